// Nodes, inputs and outputs that change nothing.
#include <algorithm>
#include <cmath>

#include "onnx_opt/ops/tensor/pad.h"
#include "onnx_opt/ops/tensor/slice.h"
#include "onnx_opt/passes/rules/emit.h"
#include "onnx_opt/passes/rules/families.h"
#include "onnx_opt/passes/rules/query.h"

namespace onnx_opt {
namespace {

Rewrite RemoveIdentity(const Match& m, Patch& /*patch*/) { return m["x"]; }

Rewrite RemoveDropout(const Match& m, Patch& /*patch*/) {
  const Node& node = m.root();
  if (node.output(1) && node.output(1)->IsUsed()) return Skip("the mask is used");
  const bool is_inference = m.opset() < 7 ? node.GetInt("is_test", 0) != 0
                                          : !node.input(2) || ScalarOf(node.input(2)) == 0.0;
  if (!is_inference) return Skip("it may be training");
  return m["x"];
}

Rewrite RemoveCast(const Match& m, Patch& /*patch*/) {
  const DType dtype = m["x"]->dtype();
  // Saturation changes the infinities of a float8.
  if (!IsKnown(dtype) || dtype != m.out()->dtype() || (IsFloat(dtype) && BitWidth(dtype) <= 8)) {
    return Skip("the type changes");
  }
  return m["x"];
}

Rewrite RemoveSameShape(const Match& m, Patch& /*patch*/) {
  if (!SameShape(m["x"], m.out())) return Skip("the shape may change");
  return m["x"];
}

Rewrite RemoveTranspose(const Match& m, Patch& /*patch*/) {
  const std::optional<Ints> permutation = Permutation(m.root());
  const Ints given = m.root().GetInts("perm");
  if (permutation ? !std::ranges::is_sorted(*permutation)
                  : given.empty() || given != Iota(std::ssize(given))) {
    return Skip("axes move");
  }
  return m["x"];
}

Rewrite RemoveSlice(const Match& m, Patch& /*patch*/) {
  const Value* x = m["x"];
  if (!SameShape(x, m.out())) return Skip("the shape may change");
  const auto axes = SliceAxesOf(m.view(m.root()), x->rank()).value_or(std::nullopt);
  const auto is_forward = [&](const SliceAxis& s) {
    return ProvablyLess(0, s.step) || x->type().dim(s.axis) == 1;
  };
  if (!axes || !std::ranges::all_of(*axes, is_forward)) return Skip("it may reverse an axis");
  return x;
}

Rewrite RemovePad(const Match& m, Patch& /*patch*/) {
  const Value* x = m["x"];
  const NodeView view = m.view(m.root());
  const std::optional<Ints> pads =
      x->shape() ? ToInts(PadsOf(view, x->rank()).value_or(Shape(1))) : view.IntsFrom("pads", 1);
  if (!pads || std::ranges::count(*pads, 0) < std::ssize(*pads)) return Skip("it may pad");
  return x;
}

Rewrite RemoveSingleOperand(const Match& m, Patch& /*patch*/) {
  if (m.root().num_inputs() > 1 && !m.root().Is("Split")) return Skip("there are several parts");
  if (m.root().num_outputs() > 1) return Skip("there are several parts");
  return m["x"];
}

Rewrite RemoveUnitPool(const Match& m, Patch& /*patch*/) {
  const Node& node = m.root();
  const auto all_are = [&](const char* name, int64_t wanted) {
    return std::ranges::all_of(node.GetInts(name), [&](int64_t value) { return value == wanted; });
  };
  if (!all_are("kernel_shape", 1) || !all_are("strides", 1) || !all_are("pads", 0) ||
      node.output(1)) {
    return Skip("the window is not a single element");
  }
  return m["x"];
}

Rewrite RemoveUnitResize(const Match& m, Patch& /*patch*/) {
  const Node& node = m.root();
  const Value* scales = node.input(m.opset() < 11 ? 1 : 2);
  // A scale of 1.1 can keep a small size, and still moves the samples.
  const bool has_sizes =
      node.input(3) && (!scales || (scales->shape() && Product(*scales->shape()) == 0));
  if (!SameShape(m["x"], m.out()) || (!has_sizes && (!scales || Fill(scales) != 1.0)) ||
      node.GetString("coordinate_transformation_mode", "").starts_with("tf_") ||
      node.GetString("keep_aspect_ratio_policy", "stretch") != "stretch") {
    return Skip("it may resample");
  }
  return m["x"];
}

// The other operand, if this one is `neutral` and cannot widen the result.
Rewrite RemoveNeutral(const Match& m, double neutral) {
  if (Fill(m["k"]) != neutral) return Skip("the operand is not neutral");
  if (!m.Has(m.root(), kElementwise) ||
      !(BroadcastsTo(m["k"], m["x"]) || SameShape(m["x"], m.out()))) {
    return Skip("the operand may widen the result");
  }
  return m["x"];
}

Rewrite RemoveZero(const Match& m, Patch& /*patch*/) { return RemoveNeutral(m, 0); }
Rewrite RemoveOne(const Match& m, Patch& /*patch*/) { return RemoveNeutral(m, 1); }

Rewrite RemoveZeroBias(const Match& m, Patch& patch) {
  if (Fill(m["b"]) != 0.0) return Skip("the bias is not zero");
  if (m.root().Is("Gemm") && (m.opset() < 11 || !std::isfinite(m.root().GetFloat("beta", 1)))) {
    return Skip("the opset requires a bias");
  }
  return patch.Copy(m.root(), {m["x"], m["w"]});
}

Rewrite RemoveZeroState(const Match& m, Patch& patch) {
  Values inputs = InputsOf(m.root());
  for (size_t i = 5; i < std::min<size_t>(inputs.size(), 7); ++i) {
    if (inputs[i] && Fill(inputs[i]) == 0.0) inputs[i] = nullptr;
  }
  if (inputs == InputsOf(m.root())) return Skip("no state starts at zero");
  return patch.Copy(m.root(), inputs);
}

Rewrite RemoveOutputs(const Match& m, Patch& patch) {
  const Node& node = m.root();
  int count = node.num_outputs();
  while (count > 1 && (!node.output(count - 1) || !node.output(count - 1)->IsUsed())) --count;
  if (count == node.num_outputs() || !node.output(0)) return Skip("all outputs are used");
  return patch.AddMulti(node.op(), InputsOf(node),
                        {node.attributes().begin(), node.attributes().end()}, count);
}

Rewrite RemoveRepeat(const Match& m, Patch& /*patch*/) {
  if (m.root().op() != m.node("y").op()) return Skip("the operators differ");
  return m.root().Is("Neg") || m.root().Is("Not") || m.root().Is("BitwiseNot") ? m["x"] : m["y"];
}

constexpr Rule kRules[] = {
    {.name = "remove-identity",
     .summary = "Identity(x) => x",
     .pattern = "Identity(x)",
     .rewrite = RemoveIdentity},
    {.name = "remove-dropout",
     .summary = "Dropout(x) => x, unless training",
     .pattern = "Dropout(x)",
     .rewrite = RemoveDropout},
    {.name = "remove-cast",
     .summary = "A Cast to the same type goes",
     .pattern = "Cast|CastLike(x)",
     .rewrite = RemoveCast},
    {.name = "remove-reshape",
     .summary = "A Reshape, Expand or Tile to the same shape goes",
     .pattern = "@reshape|Expand|Tile(x)",
     .rewrite = RemoveSameShape},
    {.name = "remove-transpose",
     .summary = "A Transpose that moves no axis goes",
     .pattern = "Transpose(x)",
     .rewrite = RemoveTranspose},
    {.name = "remove-slice",
     .summary = "A Slice that takes everything goes",
     .pattern = "Slice(x)",
     .rewrite = RemoveSlice},
    {.name = "remove-pad",
     .summary = "A Pad by nothing goes",
     .pattern = "Pad(x)",
     .rewrite = RemovePad},
    {.name = "remove-single-part",
     .summary = "Concat, Split, Sum, Mean, Min or Max of one part goes",
     .pattern = "Concat|Split|Sum|Mean|Min|Max(x)",
     .rewrite = RemoveSingleOperand},
    {.name = "remove-pool",
     .summary = "A pool over single elements goes",
     .pattern = "MaxPool|AveragePool(x)",
     .numerics = Numerics::kSignOfZero,
     .rewrite = RemoveUnitPool},
    {.name = "remove-resize",
     .summary = "A Resize by a factor of 1 goes",
     .pattern = "Resize|Upsample(x)",
     .numerics = Numerics::kSignOfZero,
     .rewrite = RemoveUnitResize},
    {.name = "remove-zero",
     .summary = "x + 0, x - 0, x or false => x",
     .pattern = "Add|Sub|Or|Xor(x, k)",
     .numerics = Numerics::kSignOfZero,
     .rewrite = RemoveZero},
    {.name = "remove-one",
     .summary = "x * 1, x / 1, x ^ 1, x and true => x",
     .pattern = "Mul|Div|Pow|And(x, k)",
     .rewrite = RemoveOne},
    {.name = "remove-zero-bias",
     .summary = "A bias of zeros goes",
     .pattern = "Conv|ConvTranspose|Gemm(x, w, b)",
     .numerics = Numerics::kSignOfZero,
     .phase = Phase::kLate,
     .rewrite = RemoveZeroBias},
    {.name = "remove-zero-state",
     .summary = "A recurrent layer's initial state of zeros goes",
     .pattern = "RNN|GRU|LSTM",
     .numerics = Numerics::kSignOfZero,
     .rewrite = RemoveZeroState},
    {.name = "remove-outputs",
     .summary = "Optional outputs that nothing uses go",
     .pattern = "MaxPool|Dropout|LayerNormalization|Unique|RNN|GRU|LSTM",
     .rewrite = RemoveOutputs},
    {.name = "remove-repeat",
     .summary = "-(-x) => x; Abs(Abs(x)) => Abs(x); and the like",
     .pattern = "Neg|Not|BitwiseNot|Abs|Floor|Ceil|Round|Sign(y:*Neg|Not|BitwiseNot|Abs|Floor|Ceil|"
                "Round|Sign(x))",
     .rewrite = RemoveRepeat},
};

}  // namespace

std::span<const Rule> NoOpRules() { return kRules; }

}  // namespace onnx_opt
