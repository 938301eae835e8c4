#pragma once

#include <cuda_runtime_api.h>

namespace onnx_opt::cuda {

struct Launch;

cudaError_t Enqueue(const Launch& launch, cudaStream_t stream);

}  // namespace onnx_opt::cuda
