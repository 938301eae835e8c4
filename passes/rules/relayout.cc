#include "onnx_opt/passes/rules/relayout.h"

#include <algorithm>

#include "absl/hash/hash.h"
#include "onnx_opt/ops/tensor/layout.h"
#include "onnx_opt/ops/tensor/pad.h"
#include "onnx_opt/ops/tensor/slice.h"
#include "onnx_opt/passes/node_state.h"
#include "onnx_opt/passes/rules/emit.h"
#include "onnx_opt/passes/rules/query.h"

namespace onnx_opt {
namespace {

bool IsSoftmax(const Node& node) { return node.Is("Softmax") || node.Is("LogSoftmax"); }

std::optional<Ints> ConstantPads(const Match& m, const Node& node) {
  return ToInts(PadsOf(m.view(node), node.input(0)->rank()).value_or(Shape(1)));
}

// The axes that the node treats unlike the others; nullopt for other operators.
std::optional<Ints> SpecialAxes(const Match& m, const Node& node) {
  const int rank = node.input(0)->rank();
  if (m.Has(node, kReduction)) return ReducedAxes(m, node);
  if (node.Is("Concat") || node.Is("Split")) return Ints{AxisIn(node, 0, rank)};
  if (IsSoftmax(node) && m.opset() >= 13) return Ints{AxisIn(node, -1, rank)};
  Ints axes;
  if (node.Is("Slice")) {
    const auto slices = SliceAxesOf(m.view(node), rank).value_or(std::nullopt);
    if (!slices || (m.opset() >= 10 && node.input(1)->dtype() != DType::kInt64))
      return std::nullopt;
    for (const SliceAxis& slice : *slices) axes.push_back(slice.axis);
    return axes;
  }
  // Runtimes implement the other modes only for some axes.
  const bool is_plain_pad =
      node.Is("Pad") && node.GetString("mode", "constant") == "constant" && m.opset() >= 2;
  const std::optional<Ints> pads = is_plain_pad ? ConstantPads(m, node) : std::nullopt;
  if (!pads) return std::nullopt;
  for (int axis = 0; axis < rank; ++axis) {
    if ((*pads)[axis] != 0 || (*pads)[rank + axis] != 0) axes.push_back(axis);
  }
  return axes;
}

}  // namespace

Relayout Relayout::Permuting(Ints permutation, bool with_sums) {
  Relayout relayout;
  relayout.with_sums_ = with_sums;
  relayout.rank_ = static_cast<int>(permutation.size());
  relayout.permutation_ = std::move(permutation);
  return relayout;
}

Relayout Relayout::Reshaping(const Shape& from, const Shape& to) {
  Relayout relayout;
  relayout.rank_ = static_cast<int>(from.size());
  const auto [from_first, to_first] = std::ranges::mismatch(from, to);
  const auto [from_last, to_last] = std::mismatch(from.rbegin(), std::reverse_iterator(from_first),
                                                  to.rbegin(), std::reverse_iterator(to_first));
  relayout.first_ = static_cast<int>(from_first - from.begin());
  relayout.from_.assign(from_first, from_last.base());
  relayout.to_.assign(to_first, to_last.base());
  // Beside an empty axis, the regrouped ones need not have kept their product.
  if (Product(relayout.from_) != Product(relayout.to_)) relayout.rank_ = -1;
  return relayout;
}

Shape Relayout::Padded(const Shape& shape) const {
  Shape padded = shape;
  padded.insert(padded.begin(), std::max<int64_t>(rank_ - std::ssize(shape), 0), 1);
  return padded;
}

bool Relayout::Fits(const Shape& shape) const {
  if (std::ssize(shape) != rank_) return false;
  const auto first = shape.begin() + first_, last = first + std::ssize(from_);
  return std::equal(first, last, from_.begin()) || std::count(first, last, Dim(1)) == last - first;
}

uint64_t Relayout::hash() const {
  uint64_t hash = absl::HashOf(rank_, permutation_, with_sums_, first_, from_.size());
  for (const Dim& dim : from_) hash = absl::HashOf(hash, dim.hash());
  for (const Dim& dim : to_) hash = absl::HashOf(hash, dim.hash());
  return hash;
}

std::optional<Shape> Relayout::Map(const Shape& shape) const {
  if (!Fits(shape)) return std::nullopt;
  if (!permutation_.empty()) return Permute(shape, permutation_);
  const auto first = shape.begin() + first_, last = first + std::ssize(from_);
  const bool is_full = std::equal(first, last, from_.begin());
  Shape mapped(shape.begin(), first);
  for (const Dim& dim : to_) mapped.push_back(is_full ? dim : 1);
  mapped.insert(mapped.end(), last, shape.end());
  return mapped;
}

std::optional<int64_t> Relayout::MapAxis(int64_t axis) const {
  if (!permutation_.empty()) return Inverse(permutation_)[axis];
  if (axis < first_) return axis;
  if (axis < first_ + std::ssize(from_)) return std::nullopt;
  return axis - std::ssize(from_) + std::ssize(to_);
}

bool Relayout::IsIndifferent(const Value* operand) const {
  if (!permutation_.empty()) return HasOneElement(operand);
  return operand->shape() && operand->rank() < rank_ &&
         operand->rank() <= rank_ - first_ - std::ssize(from_);
}

bool Relayout::IsUndoneBy(const Match& m, const Node& node) const {
  if (!permutation_.empty())
    return ProducedBy(node.output(), "Transpose") && Permutation(node) == Inverse(permutation_);
  return m.Has(node, kReshapes) && node.output()->shape() && node.input(0)->shape() &&
         Map(*node.output()->shape()) == node.input(0)->shape();
}

bool Relayout::IsDoneBy(const Match& m, const Node& node) const {
  if (!permutation_.empty())
    return ProducedBy(node.output(), "Transpose") && Permutation(node) == permutation_;
  return m.Has(node, kReshapes) && node.output()->shape() && node.input(0)->shape() &&
         Map(*node.input(0)->shape()) == node.output()->shape();
}

const Value* Relayout::Apply(const Match& m, Patch& patch, const Value* value) const {
  if (permutation_.empty()) {
    const std::optional<Shape> shape = Map(Padded(*value->shape()));
    return shape ? EmitReshape(m, patch, value, *shape) : nullptr;
  }
  return EmitTranspose(patch, EmitUnsqueeze(patch, value, Iota(rank_ - value->rank())),
                       permutation_);
}

const Value* Relayout::Undo(const Match& m, Patch& patch, const Value* value,
                            const Shape& original) const {
  return permutation_.empty() ? EmitReshape(m, patch, value, original)
                              : EmitTranspose(patch, value, Inverse(permutation_));
}

std::optional<Ints> Relayout::MappedAxes(const Match& m, const Node& node) const {
  std::optional<Ints> axes = SpecialAxes(m, node);
  if (!axes) return std::nullopt;
  for (int64_t& axis : *axes) {
    const std::optional<int64_t> mapped = MapAxis(axis);
    if (!mapped) return std::nullopt;
    axis = *mapped;
  }
  return axes;
}

int Relayout::DataInputs(const Match& m, const Node& node) const {
  const auto fits = [&](const Value* value) {
    return value && value->shape() && Fits(*value->shape());
  };
  if (!IsUnderstood(node) || node.graph() != m.root().graph() ||
      !std::ranges::all_of(node.outputs(), fits))
    return 0;
  if (m.Has(node, kElementwise)) {
    const auto is_operand = [&](const Value* value) {
      return !value || fits(value) || IsIndifferent(value) ||
             (value->shape() && Fits(Padded(*value->shape())));
    };
    // These take only operands that broadcast to their first.
    if ((node.Is("PRelu") || node.Is("Clip")) && !fits(node.input(0))) return 0;
    return std::ranges::all_of(node.inputs(), is_operand)
               ? (node.Is("Clip") ? 1 : node.num_inputs())
               : 0;
  }
  if (!fits(node.input(0))) return 0;
  const std::optional<Ints> axes = MappedAxes(m, node);
  if (!axes || axes->empty()) return 0;
  // The last axis stays last: it is faster, and runtimes fuse only such normalizations.
  if (m.Has(node, kReduction) || IsSoftmax(node)) {
    if (!with_sums_ && !node.Is("ReduceMax") && !node.Is("ReduceMin")) return 0;
    const Ints before = *SpecialAxes(m, node);
    const int64_t last = std::ssize(*Map(*node.input(0)->shape())) - 1;
    if (before == Ints{rank_ - 1} && *axes != Ints{last}) return 0;
  }
  if (!node.Is("Concat")) return 1;
  return std::ranges::all_of(node.inputs(), fits) ? node.num_inputs() : 0;
}

Values Relayout::Rewrite(const Match& m, Patch& patch, const Node& node,
                         const Values& inputs) const {
  const auto copy = [&](const Values& operands, const Attributes& changes) {
    const Node& result = patch.Copy(node, operands, changes);
    return Values(result.outputs().begin(), result.outputs().end());
  };
  if (m.Has(node, kElementwise)) return copy(inputs, {});
  const Ints axes = *MappedAxes(m, node);
  if (m.Has(node, kReduction))
    return {EmitReduce(patch, node, inputs[0], axes, /*keep_dims=*/true)};
  if (node.Is("Slice")) {
    if (m.opset() < 10) return copy(inputs, {{"axes", axes}});
    return copy({inputs[0], inputs[1], inputs[2], patch.IntList(axes), node.input(4)}, {});
  }
  if (!node.Is("Pad")) return copy(inputs, {{"axis", axes[0]}});
  const Ints before = *SpecialAxes(m, node), pads = *ConstantPads(m, node);
  const int64_t rank = std::ssize(*Map(*node.input(0)->shape()));
  Ints moved(2 * rank, 0);
  for (size_t i = 0; i < axes.size(); ++i) {
    moved[axes[i]] = pads[before[i]];
    moved[rank + axes[i]] = pads[rank_ + before[i]];
  }
  return {EmitPad(patch, node, inputs[0], moved)};
}

}  // namespace onnx_opt
