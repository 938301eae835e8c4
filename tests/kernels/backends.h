// The same cases run on the CPU, on the CUDA kernels' code compiled for the host, and on a GPU.
#pragma once

#include <catch2/generators/catch_generators.hpp>
#include <functional>

#include "onnx_opt/runtime/device.h"
#include "onnx_opt/tests/support/one_op.h"

namespace onnx_opt {

struct Traffic {
  int uploads = 0;
  int downloads = 0;
  int launches = 0;
};

// The CUDA device, but with host memory and a loop over the threads of each launch.
std::unique_ptr<Device> EmulatedDevice(Traffic* traffic = nullptr);

enum class Backend { kCpu, kEmulated, kGpu };

// Null for the CPU. Without a GPU it skips the test, or fails it if ONNX_OPT_REQUIRE_GPU is set.
Device* DeviceOf(Backend backend);

// Runs the rest of the test once for each backend.
#define EACH_DEVICE() DeviceOf(GENERATE(Backend::kCpu, Backend::kEmulated, Backend::kGpu))

// Runs `test` once, or on the CPU with each instruction set.
void ForEachVariant(const Device* device, const std::function<void()>& test);

Ints Unravel(int64_t index, const Ints& dims);

}  // namespace onnx_opt
