#pragma once

#include <unordered_map>
#include <vector>

#include "onnx_opt/ir/graph.h"

namespace onnx_opt {

// The model's constants, as initializers of its main graph: one for each distinct tensor. It also
// keeps the account of how much the file grows.
class ConstantPool {
 public:
  // One rewrite may add this much; all together may add kTotalGrowthBytes and kTotalGrowthShare.
  static constexpr int64_t kMaxGrowthBytes = 64 << 10;
  static constexpr int64_t kTotalGrowthBytes = 512 << 10;
  static constexpr double kTotalGrowthShare = 0.03;

  ConstantPool(Graph& graph, bool merge_equal) : graph_(graph), merge_equal_(merge_equal) {}

  // Takes in a constant initializer of the main graph. Returns an earlier one with the same bits,
  // if there is one, else the value itself.
  Value* Adopt(Value* initializer);
  // From here on, added constants count as growth.
  void StartAccount();

  // The most that the constants may come to.
  int64_t max_bytes() const { return max_bytes_; }

  // An initializer with this tensor; `name` is for the case that it is new.
  Value* Get(const Tensor& tensor, const std::string& name = "");
  // Removes an initializer if nothing uses it.
  void ReleaseIfUnused(Value* value);

  // `pending` bytes are in the pool already, on behalf of the same rewrite.
  bool AllowsGrowth(int64_t bytes, int64_t pending = 0) const;

 private:
  // Null for a tensor that would have to be computed for the comparison.
  std::vector<Value*>* BucketOf(const Tensor& tensor);

  Graph& graph_;
  const bool merge_equal_;
  std::unordered_map<uint64_t, std::vector<Value*>> by_hash_;
  int64_t bytes_ = 0;
  int64_t max_bytes_ = 0;
};

}  // namespace onnx_opt
