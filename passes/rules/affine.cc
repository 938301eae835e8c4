#include "onnx_opt/passes/rules/affine.h"

#include <algorithm>

#include "onnx_opt/passes/contents.h"
#include "onnx_opt/passes/node_state.h"

namespace onnx_opt {
namespace {

bool IsFlat(const Affine& affine) {
  return std::ranges::all_of(affine.steps, [](const Dim& step) { return step == 0; });
}

// A constant or shape vector whose elements are evenly spaced.
std::optional<Affine> FromElements(const Value* value) {
  const std::optional<Ints> ints = value->constant() && value->constant()->size() <= 4096
                                       ? value->constant()->ToInts()
                                       : std::nullopt;
  const std::optional<Shape> elements = ints ? ToShape(*ints) : KnownContents(*value);
  if (!elements || elements->empty()) return std::nullopt;
  Affine affine{(*elements)[0], Shape(value->rank(), 0)};
  if (elements->size() == 1) return affine;
  const auto axis = std::ranges::find(*value->shape(), Dim(std::ssize(*elements)));
  if (axis == value->shape()->end()) return std::nullopt;
  const Dim step = affine.steps[axis - value->shape()->begin()] = (*elements)[1] - affine.offset;
  for (size_t i = 1; i < elements->size(); ++i) {
    if ((*elements)[i] != (*elements)[i - 1] + step) return std::nullopt;
  }
  return affine;
}

std::optional<Affine> Trace(const Value* value, int& budget);

// The operand as a function of the position in the result. An axis that may or may not be
// broadcast has no such form.
std::optional<Affine> Broadcasted(const Value* operand, const Value* result, int& budget) {
  std::optional<Affine> affine = Trace(operand, budget);
  if (!affine) return std::nullopt;
  for (int back = 1; back <= operand->rank(); ++back) {
    Dim& step = affine->steps[operand->rank() - back];
    if (operand->type().dim(-back) == 1) step = 0;
    if (step != 0 && operand->type().dim(-back) != result->type().dim(-back)) return std::nullopt;
  }
  affine->steps.insert(affine->steps.begin(), result->rank() - operand->rank(), 0);
  return affine;
}

// Only where axes of size 1 come and go.
std::optional<Affine> Reshaped(const Value* input, const Value* result, int& budget) {
  const std::optional<Affine> source = Trace(input, budget);
  if (!source) return std::nullopt;
  Affine affine{source->offset};
  int axis = 0;
  for (const Dim& dim : *result->shape()) {
    while (axis < input->rank() && input->type().dim(axis) == 1) ++axis;
    if (dim != 1 && (axis == input->rank() || input->type().dim(axis) != dim)) return std::nullopt;
    affine.steps.push_back(dim == 1 ? 0 : source->steps[axis++]);
  }
  return affine;
}

std::optional<Affine> Trace(const Value* value, int& budget) {
  if (--budget < 0 || value->dtype() != DType::kInt64 || !value->shape()) return std::nullopt;
  if (std::optional<Affine> affine = FromElements(value)) return affine;
  const Node* node = value->producer();
  if (!node || !IsUnderstood(*node)) return std::nullopt;
  if (node->Is("Range")) {
    const std::optional<Shape> start = KnownContents(*node->input(0)),
                               step = KnownContents(*node->input(2));
    if (!start || !step || start->size() != 1 || step->size() != 1) return std::nullopt;
    return Affine{(*start)[0], *step};
  }
  if (node->Is("Expand")) return Broadcasted(node->input(0), value, budget);
  if (node->Is("Unsqueeze") || node->Is("Squeeze") || node->Is("Reshape")) {
    return Reshaped(node->input(0), value, budget);
  }
  if ((!node->Is("Add") && !node->Is("Sub") && !node->Is("Mul")) || node->FindAttribute("axis"))
    return std::nullopt;
  std::optional<Affine> a = Broadcasted(node->input(0), value, budget);
  std::optional<Affine> b = a ? Broadcasted(node->input(1), value, budget) : std::nullopt;
  if (!b) return std::nullopt;
  if (node->Is("Mul")) {
    if (IsFlat(*a)) std::swap(a, b);
    if (!IsFlat(*b)) return std::nullopt;
    for (Dim& step : a->steps) step *= b->offset;
    a->offset *= b->offset;
    return a;
  }
  const int sign = node->Is("Add") ? 1 : -1;
  for (size_t i = 0; i < a->steps.size(); ++i) a->steps[i] += b->steps[i] * sign;
  a->offset += b->offset * sign;
  return a;
}

// The least element if `sign` is -1, the greatest if it is 1.
Dim Extreme(const Value* value, int sign) {
  const std::optional<Affine> affine = AffineOf(value);
  if (!affine) return {};
  Dim extreme = affine->offset;
  for (int axis = 0; axis < value->rank(); ++axis) {
    const Dim& step = affine->steps[axis];
    if (ProvablyLessEqual(step * sign, 0)) continue;
    if (!ProvablyLessEqual(0, step * sign)) return {};
    extreme += step * (value->type().dim(axis) - 1);
  }
  return extreme;
}

}  // namespace

std::optional<Affine> AffineOf(const Value* value) {
  int budget = 24;
  return Trace(value, budget);
}

std::optional<bool> CertainOutcome(const Node& comparison) {
  const bool is_less = comparison.Is("Less") || comparison.Is("GreaterOrEqual");
  if (!is_less && !comparison.Is("Greater") && !comparison.Is("LessOrEqual")) return std::nullopt;
  // Each is a < b, or its negation.
  const Value *a = comparison.input(is_less ? 0 : 1), *b = comparison.input(is_less ? 1 : 0);
  const bool is_negated = comparison.op_type().ends_with("Equal");
  if (ProvablyLess(Extreme(a, 1), Extreme(b, -1))) return !is_negated;
  if (ProvablyLessEqual(Extreme(b, 1), Extreme(a, -1))) return is_negated;
  return std::nullopt;
}

}  // namespace onnx_opt
