// Casts, masks and Where.
#include <algorithm>
#include <cmath>

#include "onnx_opt/passes/rules/emit.h"
#include "onnx_opt/passes/rules/families.h"
#include "onnx_opt/passes/rules/query.h"

namespace onnx_opt {
namespace {

// Significant bits, counting the hidden one; 0 for types that are not handled here.
int Precision(DType dtype) {
  switch (dtype) {
    case DType::kBool:
      return 1;
    case DType::kBfloat16:
      return 8;
    case DType::kFloat16:
      return 11;
    case DType::kFloat:
      return 24;
    case DType::kDouble:
      return 53;
    default:
      return IsInteger(dtype) && BitWidth(dtype) >= 8 ? BitWidth(dtype) - !IsUnsigned(dtype) : 0;
  }
}

// Whether `to` holds every value of `from`.
bool IsLossless(DType from, DType to) {
  if (Precision(from) == 0 || Precision(to) < Precision(from)) return false;
  if (IsFloat(from)) return IsFloat(to) && (from == to || BitWidth(to) > BitWidth(from));
  return from == DType::kBool || IsUnsigned(from) || !IsUnsigned(to);
}

Rewrite ResolveCastLike(const Match& m, Patch& patch) {
  const DType to = m["like"]->dtype();
  if (!IsKnown(to)) return Skip("the type is unknown");
  Attributes attributes(m.root().attributes().begin(), m.root().attributes().end());
  std::erase_if(attributes, [](const Attribute& stray) { return stray.name == "to"; });
  attributes.emplace_back("to", static_cast<int64_t>(to));
  return patch.Add("Cast", {m["x"]}, attributes);
}

Rewrite MergeCasts(const Match& m, Patch& patch) {
  const DType from = m["x"]->dtype(), via = m["y"]->dtype(), to = m.out()->dtype();
  // Out of range, an integer wraps and a float does not.
  const bool keeps_kind = IsFloat(from) == IsFloat(via) || !IsInteger(to) || IsLossless(from, to);
  if (!IsLossless(from, via) || Precision(to) == 0 || !keeps_kind)
    return Skip("the first Cast may change values");
  return EmitCast(patch, m["x"], to);
}

Rewrite ResolveWhere(const Match& m, Patch& patch) {
  const Value *c = m["c"], *a = m["a"], *b = m["b"];
  const std::optional<double> condition = a == b ? 1.0 : Fill(c);
  if (condition) {
    const Value* taken = *condition != 0 ? a : b;
    if (!SameShape(taken, m.out())) return Skip("the other operands may widen the result");
    return taken;
  }
  const std::optional<double> yes = Fill(a), no = Fill(b);
  // Cast gives +0.
  if (yes != 1.0 || no != 0.0 || std::signbit(*no))
    return Skip("the result depends on the condition");
  if (!BroadcastsTo(a, c) || !BroadcastsTo(b, c))
    return Skip("the other operands may widen the result");
  return EmitCast(patch, c, m.out()->dtype());
}

Rewrite SwapWhere(const Match& m, Patch& patch) {
  return patch.Add("Where", {m["c"], m["b"], m["a"]});
}

// The inner Where's other operand is never chosen.
Rewrite MergeWheres(const Match& m, Patch& patch) {
  const Value* result = patch.Add("Where", {m["c"], m["a"], m["b"]});
  if (!SameShape(result, m.out())) return Skip("the other operands may widen the result");
  return result;
}

Rewrite NegateComparison(const Match& m, Patch& patch) {
  static constexpr std::pair<std::string_view, std::string_view> kOpposites[] = {
      {"Less", "GreaterOrEqual"},
      {"GreaterOrEqual", "Less"},
      {"Greater", "LessOrEqual"},
      {"LessOrEqual", "Greater"}};
  const Node& comparison = m.node("c");
  const DType dtype = comparison.input(0)->dtype();
  if (dtype != DType::kInt32 && dtype != DType::kInt64) return Skip("a NaN fails both comparisons");
  const auto* entry = std::ranges::find(kOpposites, comparison.op_type(),
                                        [](const auto& pair) { return pair.first; });
  return patch.Add(OpId(entry->second), InputsOf(comparison));
}

// A comparison of a mask that was cast to numbers is the mask, or its negation.
Rewrite CompareMask(const Match& m, Patch& patch) {
  const Value *mask = m["mask"], *k = m["k"];
  const std::optional<double> number = ScalarOf(k);
  if (mask->dtype() != DType::kBool || Precision(k->dtype()) == 0 || !number ||
      !BroadcastsTo(k, mask)) {
    return Skip("it is not a mask and a scalar");
  }
  const auto holds = [&](double x) {
    return m.root().Is("Equal") ? x == *number : m.root().Is("Greater") ? x > *number : x < *number;
  };
  if (holds(0) == holds(1)) return Skip("the outcome does not depend on the mask");
  return holds(1) ? mask : patch.Add("Not", {mask});
}

Rewrite RemoveSameOperand(const Match& m, Patch& /*patch*/) {
  if (m.root().num_inputs() != 2) return Skip("there are more operands");
  return m["x"];
}

constexpr Rule kRules[] = {
    {.name = "resolve-cast-like",
     .summary = "CastLike with a known type becomes Cast",
     .pattern = "CastLike(x, like)",
     .rewrite = ResolveCastLike},
    {.name = "merge-casts",
     .summary = "A Cast skips one before it that changes no value",
     .pattern = "Cast(y:*Cast(x))",
     .rewrite = MergeCasts},
    {.name = "resolve-where",
     .summary = "A Where with a known outcome is that operand; Where(c, 1, 0) => Cast(c)",
     .pattern = "Where(c, a, b)",
     .rewrite = ResolveWhere},
    {.name = "swap-where",
     .summary = "Where(Not(c), a, b) => Where(c, b, a)",
     .pattern = "Where(*Not(c), a, b)",
     .rewrite = SwapWhere},
    {.name = "merge-wheres",
     .summary = "Nested Wheres on one condition become one",
     .pattern = "Where(c, *Where(c, a), b); Where(c, a, *Where(c, unused, b))",
     .rewrite = MergeWheres},
    {.name = "negate-comparison",
     .summary = "Not(a < b) => a >= b, and the like, for integers",
     .pattern = "Not(c:Less|LessOrEqual|Greater|GreaterOrEqual)",
     .rewrite = NegateComparison},
    {.name = "compare-mask",
     .summary = "Cast(mask) == 0 => Not(mask), and the like",
     .pattern = "Equal|Greater|Less(*Cast(mask), #k)",
     .rewrite = CompareMask},
    {.name = "remove-same-operand",
     .summary = "And, Or, Min or Max of x and x is x",
     .pattern = "And|Or|Min|Max(x, x)",
     .rewrite = RemoveSameOperand},
};

}  // namespace

std::span<const Rule> LogicRules() { return kRules; }

}  // namespace onnx_opt
