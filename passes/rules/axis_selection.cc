#include "onnx_opt/passes/rules/axis_selection.h"

#include <algorithm>

#include "onnx_opt/ops/tensor/parameters.h"
#include "onnx_opt/ops/tensor/slice.h"
#include "onnx_opt/passes/node_state.h"
#include "onnx_opt/passes/rules/emit.h"
#include "onnx_opt/passes/rules/query.h"

namespace onnx_opt {
namespace {

constexpr int64_t kMaxIndices = 1 << 14;
// Finding where a part of a Split begins takes a step for each part before it.
constexpr int kMaxParts = 1024;
// Below this many elements in a row, Gather is slower than Slice and Concat, unless there are few
// rows.
constexpr int64_t kMinRowElements = 8, kFewRows = 16;

std::optional<AxisSelection> Stepping(const Value* source, int axis, const Dim& first,
                                      const Dim& count, const Dim& step) {
  if (!source->type().dim(axis).is_constant() || !first.is_constant() || !count.is_constant() ||
      !step.is_constant() || count.value() < 1 || count.value() > kMaxIndices) {
    return std::nullopt;
  }
  AxisSelection selection{source, axis, Iota(count.value())};
  for (int64_t& index : selection.indices) index = first.value() + index * step.value();
  return selection;
}

}  // namespace

std::optional<AxisSelection> AxisSelection::Of(const Match& m, const Value* value) {
  const Node* node = value->producer();
  if (!node || !IsUnderstood(*node) || !node->input(0) || !node->input(0)->shape() ||
      !value->shape())
    return std::nullopt;
  const Value* source = node->input(0);
  if (node->Is("Split")) {
    if (node->num_outputs() > kMaxParts) return std::nullopt;
    const int axis = AxisIn(*node, 0, source->rank());
    Dim first = 0;
    for (const Value* part : node->outputs().first(value->index()))
      first += part && part->shape() ? part->type().dim(axis) : Dim();
    return Stepping(source, axis, first, value->type().dim(axis), 1);
  }
  if (node->Is("Slice")) {
    auto axes = SliceAxesOf(m.view(*node), source->rank()).value_or(std::nullopt);
    if (!axes) return std::nullopt;
    std::erase_if(*axes, [&](const SliceAxis& s) {
      return s.step == 1 && value->type().dim(s.axis) == source->type().dim(s.axis);
    });
    if (axes->size() != 1) return std::nullopt;
    const SliceAxis& slice = (*axes)[0];
    return Stepping(source, slice.axis, slice.First(source->type().dim(slice.axis)),
                    value->type().dim(slice.axis), slice.step);
  }
  const Tensor* indices = node->Is("Gather") ? m.view(*node).constant(1) : nullptr;
  if (!indices || indices->rank() > 1 || indices->size() == 0) return std::nullopt;
  const int axis = AxisIn(*node, 0, source->rank());
  if (!source->type().dim(axis).is_constant()) return std::nullopt;
  absl::StatusOr<Ints> wrapped = WrappedIndices(*indices, source->type().dim(axis).value());
  if (!wrapped.ok()) return std::nullopt;
  return AxisSelection{source, axis, *std::move(wrapped), indices->rank() == 0};
}

bool AxisSelection::is_contiguous() const {
  return std::ranges::adjacent_find(indices, [](int64_t a, int64_t b) { return b != a + 1; }) ==
         indices.end();
}

const Value* AxisSelection::Emit(Patch& patch) const {
  const Attribute along("axis", int64_t{axis});
  if (drops_axis)
    return patch.Add("Gather", {source, patch.Constant(Tensor::Scalar(indices[0]))}, {along});
  if (is_contiguous() && std::ssize(indices) == axis_size()) return source;
  const int64_t step = indices.size() > 1 ? indices[1] - indices[0] : 1;
  const auto breaks_step = [&](int64_t a, int64_t b) { return b - a != step; };
  if (step > 0 && std::ranges::adjacent_find(indices, breaks_step) == indices.end()) {
    if (const Value* slice =
            EmitSlice(patch, source, {{axis, indices[0], indices.back() + 1, step}}))
      return slice;
  }
  const Dim row = Product(std::span(*source->shape()).subspan(axis + 1));
  if (ProvablyLess(row, kMinRowElements) && std::ssize(indices) > kFewRows) return nullptr;
  return patch.Add("Gather", {source, patch.IntList(indices)}, {along});
}

}  // namespace onnx_opt
