// Shape arithmetic, rebuilt from what it is known to compute.
#include <algorithm>

#include "onnx_opt/ops/tensor/slice.h"
#include "onnx_opt/passes/contents.h"
#include "onnx_opt/passes/rules/emit.h"
#include "onnx_opt/passes/rules/families.h"
#include "onnx_opt/passes/rules/query.h"
#include "onnx_opt/passes/rules/shape_builder.h"

namespace onnx_opt {
namespace {

Rewrite ConstantTarget(const Match& m, Patch& patch) {
  const Value *x = m["x"], *target = m["target"];
  if (target->constant()) return Skip("the target is constant");
  if (!x->shape() || !m.out()->shape()) return Skip("the rank is unknown");
  const Value* result = EmitReshape(m, patch, x, *m.out()->shape());
  if (!result) return Skip("the sizes cannot be had");
  const Node* node = result->producer();
  const bool is_static = result == x || !node || !node->input(1) || node->input(1)->constant();
  if (!is_static && patch.Gain(result) <= 0) return Skip("it is no cheaper");
  return result;
}

// Where Expand need not widen an axis, a 1 says the same as the size.
Rewrite SimplifyExpand(const Match& m, Patch& patch) {
  const Value* x = m["x"];
  if (m["target"]->constant()) return Skip("the target is constant");
  if (!x->shape() || !m.out()->shape()) return Skip("the rank is unknown");
  const std::optional<Shape> given = KnownContents(*m["target"]);
  if (!given) return Skip("the sizes cannot be had");
  Shape target = *given;
  for (int back = 1; back <= std::min<int>(x->rank(), std::ssize(target)); ++back) {
    if (x->type().dim(-back) == m.out()->type().dim(-back)) target[target.size() - back] = 1;
  }
  const Value* cheaper = ShapeBuilder(m, patch).Vector(target);
  if (!cheaper) return Skip("the sizes cannot be had");
  const Value* result = patch.Add("Expand", {x, cheaper});
  if (!cheaper->constant() && patch.Gain(result) <= 0) return Skip("it is no cheaper");
  return result;
}

Rewrite Rebuild(const Match& m, Patch& patch) {
  const Value* out = m.out();
  const std::optional<Shape> contents =
      out && out->rank() <= 1 && m.root().num_outputs() == 1 &&
              (out->dtype() == DType::kInt64 || out->dtype() == DType::kInt32)
          ? KnownContents(*out)
          : std::nullopt;
  if (!contents || out->constant()) return Skip("the contents are unknown");
  ShapeBuilder builder(m, patch);
  const Value* result =
      out->rank() == 0 ? builder.Scalar((*contents)[0]) : builder.Vector(*contents);
  if (!result) return Skip("the sizes cannot be had");
  result = EmitCast(patch, result, out->dtype());
  if (patch.Gain(result) <= 0) return Skip("it is no cheaper");
  return result;
}

// The earlier a Shape looks, the fewer values it keeps from being fused.
Rewrite HoistShape(const Match& m, Patch& patch) {
  constexpr int kMaxSteps = 256;
  const Value* source = m["x"];
  const auto sizes = m.out()->type().contents;
  if (!sizes || !source->shape()) return Skip("the rank is unknown");
  const auto gives_sizes = [&](const Value* value) {
    if (!value || !value->type().is_tensor() || value->constant() || !value->shape()) return false;
    return m.opset() >= 15 ? !std::ranges::search(*value->shape(), *sizes).empty()
                           : *value->shape() == *sizes;
  };
  for (int step = 0; step < kMaxSteps && source->producer(); ++step) {
    const auto inputs = source->producer()->inputs();
    const auto earlier = std::ranges::find_if(inputs, gives_sizes);
    if (earlier == inputs.end()) break;
    source = *earlier;
  }
  if (source == m["x"]) return Skip("no earlier value has these sizes");
  const Shape& dims = *source->shape();
  if (dims == *sizes) return patch.Add("Shape", {source});
  const int64_t start = std::ranges::search(dims, *sizes).begin() - dims.begin();
  return patch.Add("Shape", {source}, {{"start", start}, {"end", start + std::ssize(*sizes)}});
}

// A bound that is provably at or past the end needs no computing.
Rewrite SimplifySliceBounds(const Match& m, Patch& patch) {
  const Node& node = m.root();
  const Value* x = m["x"];
  if (m["starts"]->constant() && m["ends"]->constant()) return Skip("the bounds are constant");
  const auto axes =
      x->shape() ? SliceAxesOf(m.view(node), x->rank()).value_or(std::nullopt) : std::nullopt;
  if (!axes) return Skip("the axes are unknown");
  std::vector<SliceRange> ranges;
  for (const SliceAxis& slice : *axes) {
    const Dim& size = x->type().dim(slice.axis);
    const auto constant_for = [&](const Dim& bound) -> std::optional<int64_t> {
      if (bound.is_constant()) return bound.value();
      if (ProvablyLessEqual(size, bound)) return INT64_MAX;
      return ProvablyLessEqual(0, bound) && ProvablyLess(bound, size) ? (bound - size).constant()
                                                                      : std::nullopt;
    };
    const std::optional<int64_t> start = constant_for(slice.start), end = constant_for(slice.end);
    if (!start || !end || !slice.step.is_constant() || slice.step.value() < 0) {
      return Skip("a bound depends on other sizes");
    }
    ranges.push_back({slice.axis, *start, *end, slice.step.value()});
  }
  return EmitSlice(patch, x, ranges);
}

constexpr Rule kRules[] = {
    {.name = "simplify-reshape",
     .summary = "A computed Reshape target becomes a constant with 0 and -1, or a cheaper one",
     .pattern = "Reshape(x, target)",
     .rewrite = ConstantTarget},
    {.name = "simplify-expand",
     .summary = "A computed Expand target names only the sizes that grow",
     .pattern = "Expand(x, target)",
     .rewrite = SimplifyExpand},
    {.name = "simplify-slice",
     .summary = "Computed Slice bounds become constants that count from the end",
     .pattern = "Slice(x, starts, ends)",
     .rewrite = SimplifySliceBounds},
    {.name = "hoist-shape",
     .summary = "Shape reads the earliest value that has the sizes",
     .pattern = "Shape(x)",
     .rewrite = HoistShape},
    {.name = "rebuild-shape",
     .summary = "Shape arithmetic is rebuilt from fewer nodes",
     .pattern = "@elementwise|@reshape|@reduction|Shape|Size|Gather|Slice|Concat|Expand|Tile|"
                "ConstantOfShape",
     .phase = Phase::kLate,
     .rewrite = Rebuild},
};

}  // namespace

std::span<const Rule> ShapeRules() { return kRules; }

}  // namespace onnx_opt
