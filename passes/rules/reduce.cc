// Reductions.
#include <algorithm>

#include "onnx_opt/passes/rules/emit.h"
#include "onnx_opt/passes/rules/families.h"
#include "onnx_opt/passes/rules/query.h"

namespace onnx_opt {
namespace {

// Those that leave a single element as it is, and can be taken in stages.
bool IsPlain(const Node& node) {
  return node.Is("ReduceSum") || node.Is("ReduceMean") || node.Is("ReduceMax") ||
         node.Is("ReduceMin") || node.Is("ReduceProd");
}

Rewrite RemoveReduction(const Match& m, Patch& patch) {
  const Value* x = m["x"];
  const std::optional<Ints> axes = ReducedAxes(m, m.root());
  if (!IsPlain(m.root()) || !axes ||
      std::ranges::any_of(*axes, [&](int64_t axis) { return x->type().dim(axis) != 1; })) {
    return Skip("it may combine elements");
  }
  return KeepsDims(m.root()) ? x : EmitSqueeze(patch, x, *axes);
}

Rewrite ToggleKeepDims(const Match& m, Patch& patch) {
  const Node& node = m.node("y");
  const bool keep_dims = !KeepsDims(node);
  const Value* result =
      patch.Copy(node, InputsOf(node), {{"keepdims", int64_t{keep_dims}}}).output();
  if (!SameShape(result, m.out())) return Skip("the reshape does more than that");
  return result;
}

Rewrite MergeReductions(const Match& m, Patch& patch) {
  const Node &first = m.node("y"), &second = m.root();
  std::optional<Ints> axes = ReducedAxes(m, first);
  const std::optional<Ints> later = ReducedAxes(m, second);
  // A mean of integers truncates at each stage.
  const DType dtype = m["x"]->dtype();
  if (first.op() != second.op() || !IsPlain(first) || (first.Is("ReduceMean") && !IsFloat(dtype)))
    return Skip("they do not combine");
  if (!axes || !later || axes->empty() || KeepsDims(first) != KeepsDims(second))
    return Skip("the axes do not combine");
  Ints remaining = Iota(m["x"]->rank());
  if (!KeepsDims(first))
    std::erase_if(remaining, [&](int64_t axis) { return std::ranges::count(*axes, axis) > 0; });
  for (const int64_t axis : *later) axes->push_back(remaining[axis]);
  std::ranges::sort(*axes);
  axes->erase(std::unique(axes->begin(), axes->end()), axes->end());
  return EmitReduce(patch, first, m["x"], *axes, KeepsDims(first));
}

constexpr Rule kRules[] = {
    {.name = "remove-reduction",
     .summary = "A reduction over axes of size 1 goes",
     .pattern = "@reduction(x)",
     .numerics = Numerics::kSignOfZero,
     .rewrite = RemoveReduction},
    {.name = "toggle-keepdims",
     .summary = "A reduction absorbs the Squeeze or Unsqueeze of its axes",
     .pattern = "@reshape(y:@reduction|ArgMax|ArgMin)",
     .rewrite = ToggleKeepDims},
    {.name = "merge-reductions",
     .summary = "Two like reductions become one",
     .pattern = "@reduction(y:@reduction(x))",
     .numerics = Numerics::kRounding,
     .rewrite = MergeReductions},
};

}  // namespace

std::span<const Rule> ReduceRules() { return kRules; }

}  // namespace onnx_opt
