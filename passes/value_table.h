#pragma once

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "onnx_opt/ops/op.h"

namespace onnx_opt {

// Remembers what the visited nodes compute, to find repeats.
class ValueTable {
 public:
  void Clear();

  // Earlier values that equal the node's outputs. If there are none, the node is remembered.
  std::vector<Value*> FindOrAdd(const Node& node, const OpDef& def);

  // A small integer tensor of this type, contents included, that `user` can read; or null.
  Value* FindContents(const Type& type, const Node& user) const;

  // For a rule that searches far: it need not look at a value again with the same question, until
  // the next sweep. Returns whether this is the first time.
  bool MarkSearched(const Value* value, uint64_t question) const {
    return searched_.emplace(value, question).second;
  }

 private:
  mutable absl::flat_hash_set<std::pair<const Value*, uint64_t>> searched_;
  absl::flat_hash_map<std::pair<const Graph*, std::string>, const Node*> by_signature_;
  absl::flat_hash_map<std::pair<const Graph*, uint64_t>, Value*> by_contents_;
};

}  // namespace onnx_opt
