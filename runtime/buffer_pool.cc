#include "onnx_opt/runtime/buffer_pool.h"

#include <sys/mman.h>

#include <bit>
#include <cstdlib>

namespace onnx_opt {
namespace {

// Below this, malloc is faster and keeps its pages anyway.
constexpr size_t kMinPooledBytes = 16 << 10;
constexpr size_t kCacheLine = 64;
constexpr size_t kHugePage = 2 << 20;
// A block is not lent to a tensor that is more than this many times smaller.
constexpr size_t kMaxSlack = 4;

// Four sizes to each doubling, so that a slowly growing tensor leaves few blocks behind.
size_t SizeClass(size_t bytes) {
  const size_t step = std::bit_floor(bytes) / 4;
  return (bytes + step - 1) / step * step;
}

void* NewBlock(size_t size) {
  void* data = nullptr;
  if (posix_memalign(&data, size >= kHugePage ? kHugePage : kCacheLine, size) != 0) return nullptr;
  if (size >= kHugePage) madvise(data, size, MADV_HUGEPAGE);
  return data;
}

}  // namespace

BufferPool::~BufferPool() {
  for (const auto& [size, data] : idle_) std::free(data);
}

absl::StatusOr<Tensor> BufferPool::Allocate(DType dtype, Ints dims) {
  ASSIGN_OR_RETURN(const int64_t count, CheckedElementCount(dims));
  const size_t bytes = count * ElementSize(dtype);
  const Block block = bytes >= kMinPooledBytes && dtype != DType::kString ? Take(bytes) : Block{};
  if (!block.data) return Tensor::Allocate(dtype, std::move(dims));
  const auto release = [owner = weak_from_this(), block](void* data) {
    if (const std::shared_ptr<BufferPool> pool = owner.lock()) return pool->Return(block);
    std::free(data);
  };
  return Tensor::Wrap(dtype, std::move(dims), std::shared_ptr<void>(block.data, release));
}

BufferPool::Block BufferPool::Take(size_t bytes) {
  const std::scoped_lock lock(mutex_);
  const auto found = idle_.lower_bound(bytes);
  if (found == idle_.end() || found->first > kMaxSlack * bytes) {
    return {SizeClass(bytes), NewBlock(SizeClass(bytes))};
  }
  const Block block = {found->first, found->second};
  idle_bytes_ -= block.size;
  idle_.erase(found);
  return block;
}

void BufferPool::Return(Block block) {
  if (block.size > max_idle_bytes_) return std::free(block.data);
  const std::scoped_lock lock(mutex_);
  for (idle_bytes_ += block.size; idle_bytes_ > max_idle_bytes_;) {
    const auto largest = idle_.extract(std::prev(idle_.end()));
    idle_bytes_ -= largest.key();
    std::free(largest.mapped());
  }
  idle_.emplace_hint(idle_.lower_bound(block.size), block.size, block.data);
}

}  // namespace onnx_opt
