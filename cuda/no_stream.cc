// Takes the place of stream.cc where nvcc is not found.
#include "onnx_opt/cuda/stream.h"

namespace onnx_opt::cuda {

absl::StatusOr<std::shared_ptr<Stream>> OpenStream(int /*gpu*/,
                                                   std::optional<uintptr_t> /*existing*/) {
  return absl::UnavailableError("cannot use a GPU: this build has no CUDA, as nvcc was not found");
}

}  // namespace onnx_opt::cuda
