// Expand, ConstantOfShape and other tensors of repeated elements, which broadcasting makes
// needless.
#include <algorithm>

#include "onnx_opt/ops/convert.h"
#include "onnx_opt/passes/rules/emit.h"
#include "onnx_opt/passes/rules/families.h"
#include "onnx_opt/passes/rules/query.h"
#include "onnx_opt/passes/rules/shape_builder.h"

namespace onnx_opt {
namespace {

// These want their other operands to fit the first.
bool BroadcastsAllInputs(const Node& node) { return !node.Is("Clip") && !node.Is("PRelu"); }

// The smallest tensor that an operand is a broadcast of; the operand itself if there is none.
const Value* Narrowed(Patch& patch, const Value* operand) {
  if (const Node* expand = ProducedBy(operand, "Expand")) return expand->input(0);
  if (operand->rank() == 0 || operand->is_initializer()) return operand;
  const std::optional<double> fill = Fill(operand);
  return fill ? patch.Scalar(operand->dtype(), *fill) : operand;
}

Rewrite AbsorbExpand(const Match& m, Patch& patch) {
  const Node& node = m.root();
  if (node.num_inputs() < 2 || node.num_inputs() > 8 || !BroadcastsAllInputs(node))
    return Skip("nothing broadcasts");
  for (int i = 0; i < node.num_inputs(); ++i) {
    const Value* narrow = Narrowed(patch, node.input(i));
    if (narrow == node.input(i)) continue;
    const Value* result = patch.Copy(node, InputsWith(node, i, narrow)).output();
    if (SameShape(result, m.out())) return result;
    patch.Clear();
  }
  return Skip("the other operands may not widen the result as much");
}

// The work is then done on the small tensor, and a later operator may absorb the Expand.
Rewrite SinkExpand(const Match& m, Patch& patch) {
  const Node& node = m.root();
  const Value* wide = nullptr;
  for (const Value* input : node.inputs()) {
    if (ProducedBy(input, "Expand") && input->HasOneUse() && input->graph() == node.graph())
      wide = input;
  }
  if (!wide || node.Is("CastLike") || (!BroadcastsAllInputs(node) && wide != node.input(0)))
    return Skip("no operand is expanded");
  const Node& expand = *wide->producer();
  const auto is_small = [&](const Value* v) {
    return !v || v == wide || (HasOneElement(v) && BroadcastsTo(v, expand.input(0)));
  };
  if (!std::ranges::all_of(node.inputs(), is_small)) return Skip("another operand is large");
  const DType dtype = m.out()->dtype();
  if (!IsCommonFloat(dtype) && dtype != DType::kInt64 && dtype != DType::kInt32 &&
      dtype != DType::kBool) {
    return Skip("runtimes lack Expand for this type");
  }
  // Expanded to nothing, a zero would never have been divided by.
  if (!IsFloat(dtype) && (node.Is("Div") || node.Is("Mod"))) return Skip("it may divide by zero");
  Values inputs = InputsOf(node);
  std::ranges::replace(inputs, wide, expand.input(0));
  return patch.Add("Expand", {patch.Copy(node, inputs).output(), expand.input(1)});
}

// x * ones and its like only broadcast x.
Rewrite NeutralToExpand(const Match& m, Patch& patch) {
  const double neutral = m.root().Is("Add") || m.root().Is("Or") ? 0 : 1;
  const Value* k = m["k"];
  if (Fill(k) != neutral || !k->shape() || k->is_initializer())
    return Skip("the operand is not neutral");
  const Value* target = ShapeBuilder(m, patch).Vector(*k->shape());
  const Value* result = target ? patch.Add("Expand", {m["x"], target}) : nullptr;
  if (!result || patch.Gain(result) <= 0) return Skip("it would take more nodes");
  return result;
}

Rewrite RebuildFill(const Match& m, Patch& patch) {
  const Value* out = m.out();
  const std::optional<double> fill = out->shape() && !out->constant() ? Fill(out) : std::nullopt;
  if (!fill) return Skip("the elements may differ");
  const Value* target = ShapeBuilder(m, patch).Vector(*out->shape());
  const absl::StatusOr<Tensor> value = Convert(Tensor::Vector<double>({*fill}), out->dtype());
  if (!target || !value.ok()) return Skip("the sizes cannot be had");
  const Value* result = patch.Add("ConstantOfShape", {target}, {{"value", *value}});
  if (patch.Gain(result) <= 0) return Skip("it would take more nodes");
  return result;
}

// f(ConstantOfShape(s), constants) => ConstantOfShape(s) with another value.
Rewrite FoldIntoFill(const Match& m, Patch& patch) {
  const Node& node = m.root();
  const Node* source = nullptr;
  Values inputs = InputsOf(node);
  for (const Value*& input : inputs) {
    if (!input || (input->is_initializer() && input->constant() && input->rank() == 0)) continue;
    const std::optional<double> fill = source ? std::nullopt : Fill(input);
    if (source = ProducedBy(input, "ConstantOfShape"); !source || !fill)
      return Skip("an operand varies");
    input = patch.Scalar(input->dtype(), *fill);
  }
  if (!source || m.out()->dtype() == DType::kString || BitWidth(m.out()->dtype()) < 8 ||
      m.out()->dtype() == DType::kBfloat16) {
    return Skip("an operand varies");
  }
  const Tensor* value =
      patch.Fold(node.op(), inputs, {node.attributes().begin(), node.attributes().end()})
          ->constant();
  if (!value) return Skip("an operand varies");
  return patch.Add("ConstantOfShape", {source->input(0)}, {{"value", value->Reshaped({1})}});
}

constexpr Rule kRules[] = {
    {.name = "absorb-expand",
     .summary = "An operand is not expanded where the operator broadcasts it anyway",
     .pattern = "@elementwise",
     .rewrite = AbsorbExpand},
    {.name = "sink-expand",
     .summary = "f(Expand(x)) => Expand(f(x))",
     .pattern = "@elementwise",
     .rewrite = SinkExpand},
    {.name = "fold-into-fill",
     .summary = "Arithmetic on a ConstantOfShape changes its value",
     .pattern = "@elementwise",
     .rewrite = FoldIntoFill},
    {.name = "neutral-to-expand",
     .summary = "x * ones, x and trues => Expand(x)",
     .pattern = "Add|Mul|And|Or(x, k)",
     .numerics = Numerics::kSignOfZero,
     .rewrite = NeutralToExpand},
    {.name = "rebuild-fill",
     .summary = "A tensor whose elements are provably all equal becomes a ConstantOfShape",
     .pattern = "@reshape|Expand|Transpose|Tile|Slice|Less|LessOrEqual|Greater|GreaterOrEqual",
     .phase = Phase::kLate,
     .rewrite = RebuildFill},
};

}  // namespace

std::span<const Rule> BroadcastRules() { return kRules; }

}  // namespace onnx_opt
