#include "onnx_opt/passes/disputed.h"

#include <algorithm>

#include "onnx_opt/ir/traverse.h"
#include "onnx_opt/passes/node_state.h"

namespace onnx_opt {
namespace {

// By the standard the result is empty. ONNX Runtime goes to the start.
bool SlicesBackToLargestEnd(const InferContext& c) {
  if (!c.has_input(4)) return false;
  const Ints ends = c.ints(2).value_or(Ints()), steps = c.ints(4).value_or(Ints());
  for (size_t i = 0; i < std::min(ends.size(), steps.size()); ++i) {
    if (steps[i] < 0 && (ends[i] == INT64_MAX || ends[i] == INT32_MAX)) return true;
  }
  return false;
}

// ONNX Runtime rounds towards zero, and so may find room for one.
bool FitsNoWindow(const Type& output) {
  return output.rank() > 2 && std::count(output.shape->begin() + 2, output.shape->end(), 0) > 0;
}

bool HasUnlikeBranches(const Node& node) {
  const auto differ = [](const Value* a, const Value* b) {
    const auto fit = [](const Dim& p, const Dim& q) {
      return !p.is_constant() || !q.is_constant() || p == q;
    };
    return a->shape() && b->shape() && !std::ranges::equal(*a->shape(), *b->shape(), fit);
  };
  return !std::ranges::equal(node.GetGraph("then_branch")->outputs(),
                             node.GetGraph("else_branch")->outputs(), std::not_fn(differ));
}

}  // namespace

bool IsDisputed(const InferContext& c, const Type& output) {
  const Node& node = c.node();
  if (node.Is("Slice")) return SlicesBackToLargestEnd(c);
  return (node.Is("MaxPool") || node.Is("AveragePool") || node.Is("LpPool")) &&
         FitsNoWindow(output);
}

const Node* FindFragileIf(const Model& model) {
  const Node* found = nullptr;
  if (OpsetVersion(model.opsets) >= 11) return found;
  ForEachNode(model.graph(), [&](const Node& node) {
    if (node.Is("If") && IsUnderstood(node) && !node.input(0)->constant() &&
        HasUnlikeBranches(node))
      found = &node;
  });
  return found;
}

}  // namespace onnx_opt
