// Chains of constant scales, shifts and bounds.
#include <algorithm>
#include <cmath>
#include <limits>

#include "onnx_opt/passes/rules/emit.h"
#include "onnx_opt/passes/rules/families.h"
#include "onnx_opt/passes/rules/fusable.h"
#include "onnx_opt/passes/rules/query.h"
#include "onnx_opt/passes/rules/scaling.h"

namespace onnx_opt {
namespace {

// Whether the two constants broadcast to no more than the larger of them.
bool CombineWithoutGrowth(const Value* a, const Value* b) {
  return a->is_initializer() && b->is_initializer() && (BroadcastsTo(a, b) || BroadcastsTo(b, a));
}

bool IsTameFactor(const Value* value) {
  const std::optional<std::vector<double>> numbers = Numbers(value);
  return numbers && AreTameFactors(*numbers, value->dtype());
}

Rewrite MergeScales(const Match& m, Patch& patch) {
  const Value *x = m["x"], *a = m["a"], *b = m["b"];
  const bool first_divides = m.node("y").Is("Div"), second_divides = m.root().Is("Div");
  if (!CombineWithoutGrowth(a, b)) return Skip("the merged constant would be larger");
  if (EndsWrittenOutOperator(m.node("y")) || IsAttentionMaskStep(m.node("y")))
    return Skip("runtimes fuse the first step with what precedes it");
  // Integers wrap, which a product does not mind and a quotient does.
  if (IsInteger(x->dtype()) && !first_divides && !second_divides)
    return patch.Add("Mul", {x, patch.Fold("Mul", {a, b})});
  if (!IsTameFactor(a) || !IsTameFactor(b)) return Skip("the factors are extreme");
  const Value* merged = first_divides == second_divides ? patch.Fold("Mul", {a, b})
                        : second_divides                ? patch.Fold("Div", {a, b})
                                                        : patch.Fold("Div", {b, a});
  if (!IsTameFactor(merged)) return Skip("the factors are extreme");
  return patch.Add(first_divides && second_divides ? "Div" : "Mul", {x, merged});
}

// Large shifts are there to round or to mask, and a tiny one is there to keep a sum from being
// zero.
bool AreTameShifts(const Value* a, const Value* b) {
  const auto largest = [](const Value* value) {
    double result = IsCommonFloat(value->dtype(), /*or_half=*/false) ? 0 : NAN;
    for (const double number : Numbers(value).value_or(std::vector<double>{NAN})) {
      if (!(std::abs(number) <= result) && !std::isnan(result)) result = std::abs(number);
    }
    return result;
  };
  const double x = largest(a), y = largest(b);
  return x <= 64 && y <= 64 && x <= y * 1024 && y <= x * 1024;
}

Rewrite MergeShifts(const Match& m, Patch& patch) {
  const Value *x = m["x"], *a = m["a"], *b = m["b"];
  const bool first_subtracts = m.node("y").Is("Sub"), second_subtracts = m.root().Is("Sub");
  if (!CombineWithoutGrowth(a, b)) return Skip("the merged constant would be larger");
  if (EndsWrittenOutOperator(m.node("y")))
    return Skip("runtimes fuse the first step with what precedes it");
  if (!IsInteger(x->dtype()) && !AreTameShifts(a, b)) return Skip("the shifts are extreme");
  return patch.Add(first_subtracts ? "Sub" : "Add",
                   {x, patch.Fold(first_subtracts == second_subtracts ? "Add" : "Sub", {a, b})});
}

// (x * a + b) * c => x * ac + bc. Without the first product, x + b would cancel more exactly.
Rewrite DistributeScale(const Match& m, Patch& patch) {
  const Value *a = m["a"], *b = m["b"], *c = m["c"];
  if (!CombineWithoutGrowth(a, c) || !CombineWithoutGrowth(b, c))
    return Skip("the merged constant would be larger");
  if (EndsWrittenOutOperator(m.node("product")))
    return Skip("runtimes fuse the first step with what precedes it");
  if (!IsTameFactor(a) || !IsTameFactor(c) || !AreTameShifts(b, b))
    return Skip("the factors are extreme");
  const OpId scaling = m.root().op();
  const Value* product = patch.Add("Mul", {m["x"], patch.Fold(scaling, {a, c})});
  return patch.Add(m.node("sum").op(), {product, patch.Fold(scaling, {b, c})});
}

// x * (1 / y) => x / y
Rewrite FuseReciprocal(const Match& m, Patch& patch) {
  const Value *x = m["x"], *y = m["y"];
  if (!IsFloat(x->dtype()) ||
      (m["one"] && (ScalarOf(m["one"]) != 1.0 || !BroadcastsTo(m["one"], y)))) {
    return Skip("it is not a reciprocal");
  }
  return patch.Add("Div", {x, y});
}

Rewrite AbsorbNegation(const Match& m, Patch& patch) {
  const Node& node = m.root();
  if (m["k"]) return patch.Add(node.op(), {m["x"], patch.Fold("Neg", {m["k"]})});
  return patch.Add(node.Is("Add") ? "Sub" : "Add", {m["x"], m["y"]});
}

struct Bounds {
  const Value* x;
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
};

// Relu, Clip, and Min or Max with a scalar constant.
std::optional<Bounds> BoundsOf(const Match& m, const Node& node) {
  Bounds bounds{node.input(0)};
  if (node.Is("Relu")) {
    bounds.low = 0;
  } else if (node.Is("Clip")) {
    // A bound that is left out is the largest finite number.
    const DType dtype = bounds.x->dtype();
    const double most = dtype == DType::kDouble  ? std::numeric_limits<double>::max()
                        : dtype == DType::kFloat ? std::numeric_limits<float>::max()
                                                 : 65504;
    const auto bound = [&](const char* name, int input, double fallback) {
      if (node.FindAttribute(name)) return static_cast<double>(node.GetFloat(name, 0));
      return node.input(input) ? ScalarOf(node.input(input)).value_or(NAN) : fallback;
    };
    bounds.low = bound("min", 1, -most);
    bounds.high = bound("max", 2, most);
  } else {
    if (node.num_inputs() != 2 || !m.Has(node, kElementwise)) return std::nullopt;
    const int other = node.input(0)->constant() ? 0 : 1;
    bounds.x = node.input(1 - other);
    if (!BroadcastsTo(node.input(other), bounds.x)) return std::nullopt;
    (node.Is("Max") ? bounds.low : bounds.high) = ScalarOf(node.input(other)).value_or(NAN);
  }
  if (std::isnan(bounds.low) || std::isnan(bounds.high)) return std::nullopt;
  bounds.low = std::min(bounds.low, bounds.high);
  return bounds;
}

Rewrite MergeBounds(const Match& m, Patch& patch) {
  const DType dtype = m.out()->dtype();
  if (!IsCommonFloat(dtype) || (dtype == DType::kDouble && m.opset() < 12))
    return Skip("runtimes lack Clip for this type");
  const std::optional<Bounds> second = BoundsOf(m, m.root()), first = BoundsOf(m, m.node("y"));
  if (!first || !second || second->x != m["y"]) return Skip("a bound is not a scalar constant");
  const double low = std::clamp(first->low, second->low, second->high),
               high = std::clamp(first->high, second->low, second->high);
  if (low == 0 && std::isinf(high) && high > 0) return patch.Add("Relu", {first->x});
  if (m.opset() >= 11)
    return patch.Add("Clip", {first->x, patch.Scalar(dtype, low), patch.Scalar(dtype, high)});
  return patch.Add("Clip", {first->x},
                   {{"min", static_cast<float>(low)}, {"max", static_cast<float>(high)}});
}

constexpr Rule kRules[] = {
    {.name = "merge-scales",
     .summary = "(x * a) * b => x * ab, and the same with Div",
     .pattern = "Mul|Div(y:Mul|Div(x, #a), #b)",
     .numerics = Numerics::kRounding,
     .phase = Phase::kLate,
     .rewrite = MergeScales},
    {.name = "merge-shifts",
     .summary = "(x + a) + b => x + (a + b), and the same with Sub",
     .pattern = "Add|Sub(y:Add|Sub(x, #a), #b)",
     .numerics = Numerics::kRounding,
     .phase = Phase::kLate,
     .rewrite = MergeShifts},
    {.name = "distribute-scale",
     .summary = "(x * a + b) * c => x * ac + bc",
     .pattern = "Mul|Div(sum:Add|Sub(product:Mul(x, #a), #b), #c)",
     .numerics = Numerics::kRounding,
     .phase = Phase::kLate,
     .rewrite = DistributeScale},
    {.name = "fuse-reciprocal",
     .summary = "x * (1 / y) => x / y",
     .pattern = "Mul(x, Reciprocal(y)); Mul(x, Div(#one, y))",
     .numerics = Numerics::kRounding,
     .rewrite = FuseReciprocal},
    {.name = "absorb-negation",
     .summary = "x + (-y) => x - y; (-x) * k => x * (-k)",
     .pattern = "Add|Sub(x, Neg(y)); Mul(Neg(x), #k)",
     .rewrite = AbsorbNegation},
    {.name = "merge-bounds",
     .summary = "Relu, Clip, Min and Max with constant bounds in a row become one",
     .pattern = "Relu|Clip(y:Relu|Clip|Min|Max); Min|Max(y:Relu|Clip|Min|Max, #k)",
     .numerics = Numerics::kSignOfZero,
     .rewrite = MergeBounds},
};

}  // namespace

std::span<const Rule> ScaleRules() { return kRules; }

}  // namespace onnx_opt
