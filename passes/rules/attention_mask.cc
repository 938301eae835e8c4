#include "onnx_opt/passes/rules/attention_mask.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "onnx_opt/passes/node_state.h"
#include "onnx_opt/passes/rules/emit.h"
#include "onnx_opt/passes/rules/fusable.h"
#include "onnx_opt/passes/rules/query.h"
#include "onnx_opt/passes/rules/shape_builder.h"

namespace onnx_opt {
namespace {

double Lowest(DType dtype) {
  return dtype == DType::kFloat16 ? -65504 : std::numeric_limits<float>::lowest();
}

// No element is below this.
double LowerBound(const Match& m, const Value* value, int depth = 8) {
  if (const std::optional<std::vector<double>> numbers = Numbers(value)) {
    return numbers->empty() ? 0 : std::ranges::min(*numbers);
  }
  const Node* node = value->producer();
  if (depth == 0 || !node || !IsUnderstood(*node)) return -INFINITY;
  if (node->Is("Where")) {
    return std::min(LowerBound(m, node->input(1), depth - 1),
                    LowerBound(m, node->input(2), depth - 1));
  }
  // A mask of zeros and ones, inverted and scaled.
  if (node->Is("Mul") && IsAttentionMaskStep(*node)) return *ScalarOf(node->input(1));
  const bool moves = m.Has(*node, kReshapes) || node->Is("Transpose") || node->Is("Expand") ||
                     node->Is("Gather") || node->Is("Slice");
  return moves ? LowerBound(m, node->input(0), depth - 1) : -INFINITY;
}

}  // namespace

const Value* ExpandTo(const Match& m, Patch& patch, const Value* x, const Shape& shape,
                      const Values& sources) {
  Shape target(shape.size(), 1);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (x->type().dim(axis) != shape[axis]) target[axis] = shape[axis];
  }
  if (target == Shape(shape.size(), 1)) return x;
  ShapeBuilder builder(m, patch);
  for (const Value* source : sources) builder.Offer(source);
  const Value* sizes = builder.Vector(target);
  return sizes ? patch.Add("Expand", {x, sizes}) : nullptr;
}

std::optional<AttentionMask> PrepareMask(const Match& m, Patch& patch, const Value* mask,
                                         const Shape& scores, bool is_guarded, const Value* q,
                                         const Value* v) {
  if (!mask) return AttentionMask();
  const DType dtype = mask->dtype();
  const double lowest = Lowest(dtype), bound = LowerBound(m, mask);
  const Value* bias = EmitUnsqueeze(patch, mask, Iota(4 - mask->rank()));
  AttentionMask prepared;
  if (bound == -INFINITY) {
    const Value* best = patch.Add("ReduceMax", {bias, patch.IntList({3})});
    prepared.sees_keys =
        patch.Add("Not", {patch.Add("IsInf", {best}, {{"detect_positive", int64_t{0}}})});
    prepared.blind_result = patch.Scalar(dtype, is_guarded ? 0 : NAN);
  }
  // ONNX Runtime takes the lowest number for -inf, where Softmax weighs a row of them evenly.
  if (bound <= lowest) {
    const double next =
        dtype == DType::kFloat16 ? -65472 : std::nextafter(static_cast<float>(lowest), 0.0F);
    bias = patch.Add("Where", {patch.Add("Equal", {bias, patch.Scalar(dtype, lowest)}),
                               patch.Scalar(dtype, next), bias});
  }
  // Attention broadcasts only the batch and the heads.
  if (bias->rank() == 4) {
    prepared.bias = ExpandTo(
        m, patch, bias, {bias->type().dim(0), bias->type().dim(1), scores[2], scores[3]}, {q, v});
  }
  return prepared.bias ? std::optional(prepared) : std::nullopt;
}

}  // namespace onnx_opt
