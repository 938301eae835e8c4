// A queue of work on one GPU: all that the kernels' host code needs of CUDA.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "onnx_opt/ir/status.h"

namespace onnx_opt::cuda {

struct Launch;

using Bytes = std::span<const std::byte>;

class Stream {
 public:
  virtual ~Stream() = default;

  // Device memory from a pool, to which it returns in the order of this queue.
  virtual absl::StatusOr<std::shared_ptr<void>> Allocate(int64_t bytes) = 0;
  // Puts the pieces one after the other. They may change as soon as this returns.
  virtual absl::Status CopyToDevice(void* to, std::span<const Bytes> pieces) = 0;
  // Waits for the queue.
  virtual absl::Status CopyToHost(void* to, const void* from, int64_t bytes) = 0;
  virtual absl::Status Enqueue(const Launch& launch) = 0;
  virtual absl::Status Synchronize() = 0;
  // Makes later work on another cudaStream_t wait for what this one holds now.
  virtual absl::Status Precede(uintptr_t other) = 0;
  // This one's cudaStream_t.
  virtual uintptr_t handle() const = 0;
};

// A new stream, or the caller's cudaStream_t. It fails if there is no such GPU, and in a build
// without CUDA.
absl::StatusOr<std::shared_ptr<Stream>> OpenStream(int gpu = 0,
                                                   std::optional<uintptr_t> existing = {});

}  // namespace onnx_opt::cuda
