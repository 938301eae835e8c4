// The only file that nvcc compiles.
#include "onnx_opt/cuda/kernels.h"
#include "onnx_opt/cuda/launch.h"

namespace onnx_opt::cuda {
namespace {

constexpr int kBlockSize = 256;

// __grid_constant__ lets a kernel index its parameters without first copying them.
template <typename Body>
__global__ void __launch_bounds__(kBlockSize)
    Run(const __grid_constant__ Body body, int64_t threads) {
  const int64_t thread = int64_t{blockIdx.x} * kBlockSize + threadIdx.x;
  if (thread < threads) body(thread, blockIdx.y);
}

}  // namespace

cudaError_t Enqueue(const Launch& launch, cudaStream_t stream) {
  int64_t threads = launch.threads;
  const int64_t blocks = (threads + kBlockSize - 1) / kBlockSize;
  if (blocks > INT32_MAX) return cudaErrorInvalidConfiguration;
  cudaError_t result;
  launch.Visit([&]<typename Body>(const Body& body) {
    void* arguments[] = {const_cast<Body*>(&body), &threads};
    result = cudaLaunchKernel(Run<Body>, dim3(blocks, launch.layers), dim3(kBlockSize), arguments,
                              0, stream);
  });
  return result;
}

}  // namespace onnx_opt::cuda
