# Defines onnx_opt::onnx_opt. The tree can be moved.
if(TARGET onnx_opt::onnx_opt)
  return()
endif()

get_filename_component(_onnx_opt_root "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
file(GLOB _onnx_opt_abseil "${_onnx_opt_root}/lib/onnx_opt/libabsl_*")

add_library(onnx_opt::onnx_opt SHARED IMPORTED)
set_target_properties(onnx_opt::onnx_opt PROPERTIES
  IMPORTED_LOCATION "${_onnx_opt_root}/lib/libonnx_opt.so"
  INTERFACE_COMPILE_FEATURES cxx_std_20
  INTERFACE_INCLUDE_DIRECTORIES
    "${_onnx_opt_root}/include;${_onnx_opt_root}/include/onnx_opt/third_party"
  INTERFACE_LINK_LIBRARIES "${_onnx_opt_abseil}")
