#include "onnx_opt/passes/constant_pool.h"

namespace onnx_opt {
namespace {

// Bounds the comparisons for tensors that differ only outside their sample.
constexpr size_t kMaxBucket = 16;

Value* FindTwin(std::vector<Value*>& bucket, const Tensor& tensor) {
  std::erase_if(bucket, [](const Value* value) { return !value->is_initializer(); });
  for (Value* value : bucket) {
    if (SameBits(*value->const_value(), tensor)) return value;
  }
  return nullptr;
}

}  // namespace

std::vector<Value*>* ConstantPool::BucketOf(const Tensor& tensor) {
  if (!merge_equal_ || (!tensor.is_loaded() && !tensor.file_range())) return nullptr;
  return &by_hash_[SampleHash(tensor)];
}

Value* ConstantPool::Adopt(Value* initializer) {
  const Tensor& tensor = *initializer->const_value();
  bytes_ += tensor.bytes_in_file();
  std::vector<Value*>* bucket = BucketOf(tensor);
  if (!bucket) return initializer;
  if (Value* twin = FindTwin(*bucket, tensor)) return twin;
  if (bucket->size() < kMaxBucket) bucket->push_back(initializer);
  return initializer;
}

void ConstantPool::StartAccount() {
  max_bytes_ = bytes_ + static_cast<int64_t>(bytes_ * kTotalGrowthShare) + kTotalGrowthBytes;
}

Value* ConstantPool::Get(const Tensor& tensor, const std::string& name) {
  std::vector<Value*>* bucket = BucketOf(tensor);
  if (Value* twin = bucket ? FindTwin(*bucket, tensor) : nullptr) return twin;
  Value* value = graph_.AddInitializer(name, tensor);
  bytes_ += tensor.bytes_in_file();
  if (bucket && bucket->size() < kMaxBucket) bucket->push_back(value);
  return value;
}

void ConstantPool::ReleaseIfUnused(Value* value) {
  if (!value->is_initializer() || value->is_graph_input() || value->IsUsed()) return;
  if (value->graph() == &graph_ && value->const_value())
    bytes_ -= value->const_value()->bytes_in_file();
  value->graph()->RemoveInitializer(value);
}

bool ConstantPool::AllowsGrowth(int64_t bytes, int64_t pending) const {
  // A node takes room too, so a few numbers in its place are no growth.
  constexpr int64_t kNodeBytes = 64;
  return bytes <= kNodeBytes ||
         (bytes <= kMaxGrowthBytes && bytes_ - pending + bytes <= max_bytes_);
}

}  // namespace onnx_opt
