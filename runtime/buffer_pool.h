#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "onnx_opt/ir/tensor.h"

namespace onnx_opt {

// Keeps the memory of dead tensors for later ones, which then cause no page faults. It must be
// owned by a shared_ptr. Any thread may use it, and tensors may outlive it.
class BufferPool : public std::enable_shared_from_this<BufferPool> {
 public:
  explicit BufferPool(size_t max_idle_bytes = SIZE_MAX) : max_idle_bytes_(max_idle_bytes) {}
  ~BufferPool();

  // As Tensor::Allocate().
  absl::StatusOr<Tensor> Allocate(DType dtype, Ints dims);

 private:
  struct Block {
    size_t size;
    void* data;
  };

  Block Take(size_t bytes);
  void Return(Block block);

  const size_t max_idle_bytes_;
  std::mutex mutex_;
  size_t idle_bytes_ = 0;
  // Among blocks of one size the latest comes first, as it is the likeliest to be in a cache.
  std::multimap<size_t, void*> idle_;
};

}  // namespace onnx_opt
