cmake_minimum_required(VERSION 3.16)
project(converter CXX)

find_package(onnx_opt 0.1 REQUIRED)

add_executable(converter converter.cc)
target_link_libraries(converter PRIVATE onnx_opt::onnx_opt)
