#include "onnx_opt/passes/rules/emit.h"

#include <algorithm>

#include "onnx_opt/ops/convert.h"
#include "onnx_opt/passes/rules/query.h"
#include "onnx_opt/passes/rules/shape_builder.h"

namespace onnx_opt {
namespace {

const Value* EmitWithAxes(Patch& patch, OpId op, const Value* x, const Ints& axes) {
  if (axes.empty()) return x;
  return patch.opset() >= 13 ? patch.AddOrFold(op, {x, patch.IntList(axes)})
                             : patch.AddOrFold(op, {x}, {{"axes", axes}});
}

// The axes of size 1 by which `longer` exceeds `shorter`, if that is all.
std::optional<Ints> ExtraOnes(const Shape& shorter, const Shape& longer) {
  Ints axes;
  size_t matched = 0;
  for (int64_t axis = 0; axis < std::ssize(longer); ++axis) {
    if (matched < shorter.size() && longer[axis] == shorter[matched]) {
      ++matched;
    } else if (longer[axis] == 1) {
      axes.push_back(axis);
    } else {
      return std::nullopt;
    }
  }
  return matched == shorter.size() ? std::optional(axes) : std::nullopt;
}

}  // namespace

const Value* EmitTranspose(Patch& patch, const Value* x, const Ints& permutation) {
  return std::ranges::is_sorted(permutation)
             ? x
             : patch.AddOrFold("Transpose", {x}, {{"perm", permutation}});
}

const Value* EmitUnsqueeze(Patch& patch, const Value* x, const Ints& axes) {
  return EmitWithAxes(patch, "Unsqueeze", x, axes);
}

const Value* EmitSqueeze(Patch& patch, const Value* x, const Ints& axes) {
  return EmitWithAxes(patch, "Squeeze", x, axes);
}

const Value* EmitCast(Patch& patch, const Value* x, DType to) {
  return x->dtype() == to ? x : patch.AddOrFold("Cast", {x}, {{"to", static_cast<int64_t>(to)}});
}

std::optional<Shape> ReshapeTarget(const Shape& from, const Shape& to) {
  Shape target = to;
  std::vector<size_t> open;
  for (size_t i = 0; i < to.size(); ++i) {
    if (to[i].is_constant() && to[i] != 0) continue;
    if (i < from.size() && to[i] == from[i]) {
      target[i] = 0;
    } else {
      open.push_back(i);
    }
  }
  const auto is_safe = [&](size_t i) {
    return IsZeroWhenever(i < from.size() ? from[i] : 1, to[i]);
  };
  // A -1 needs all the other sizes to be positive. It goes where it is needed most.
  std::optional<size_t> inferred;
  for (const size_t i : open) {
    bool others_are_positive = true;
    for (size_t k = 0; k < to.size(); ++k) others_are_positive &= k == i || ProvablyLess(0, to[k]);
    if (others_are_positive && (!inferred || !is_safe(i) || (is_safe(*inferred) && !to[i].atom())))
      inferred = i;
  }
  for (const size_t i : open) {
    if (i == inferred) {
      target[i] = -1;
    } else if (!is_safe(i)) {
      return std::nullopt;
    }
  }
  return target;
}

const Value* EmitReshape(const Match& m, Patch& patch, const Value* x, const Shape& shape) {
  if (!x->shape()) return nullptr;
  const Shape from = *x->shape();
  if (const std::optional<Ints> axes = ExtraOnes(from, shape))
    return EmitUnsqueeze(patch, x, *axes);
  if (const std::optional<Ints> axes = ExtraOnes(shape, from)) return EmitSqueeze(patch, x, *axes);
  const std::optional<Shape> target = ReshapeTarget(from, shape);
  if (const std::optional<Ints> ints = target ? ToInts(*target) : std::nullopt) {
    return patch.AddOrFold("Reshape", {x, patch.IntList(*ints)});
  }
  for (int64_t axis = 0; shape.size() == 2 && axis <= std::ssize(from); ++axis) {
    const std::span<const Dim> dims = from;
    if (Product(dims.first(axis)) == shape[0] && Product(dims.subspan(axis)) == shape[1] &&
        (patch.opset() >= 9 || IsFloat(x->dtype()))) {
      return patch.Add("Flatten", {x}, {{"axis", axis}});
    }
  }
  ShapeBuilder builder(m, patch, x);
  const bool has_allowzero = patch.opset() >= 14;
  const Value* exact = has_allowzero && (!target || m.FindComputed(shape, 1, patch.follower()))
                           ? builder.Vector(shape)
                           : nullptr;
  if (exact) return patch.Add("Reshape", {x, exact}, {{"allowzero", int64_t{1}}});
  const Value* computed = target ? builder.Vector(*target) : nullptr;
  return computed ? patch.Add("Reshape", {x, computed}) : nullptr;
}

const Value* EmitSlice(Patch& patch, const Value* x, const std::vector<SliceRange>& ranges) {
  if (ranges.empty()) return x;
  Ints starts, ends, axes, steps;
  for (const SliceRange& range : ranges) {
    starts.push_back(range.start);
    ends.push_back(range.end);
    axes.push_back(range.axis);
    steps.push_back(range.step);
  }
  const bool has_steps = std::ranges::count(steps, 1) < std::ssize(steps);
  if (patch.opset() < 10) {
    return has_steps
               ? nullptr
               : patch.Add("Slice", {x}, {{"starts", starts}, {"ends", ends}, {"axes", axes}});
  }
  return patch.Add("Slice", {x, patch.IntList(starts), patch.IntList(ends), patch.IntList(axes),
                             has_steps ? patch.IntList(steps) : nullptr});
}

Values EmitSplit(Patch& patch, const Value* x, int64_t axis, const Ints& sizes) {
  const int count = static_cast<int>(sizes.size());
  return patch.opset() >= 13
             ? patch.AddMulti("Split", {x, patch.IntList(sizes)}, {{"axis", axis}}, count)
             : patch.AddMulti("Split", {x}, {{"axis", axis}, {"split", sizes}}, count);
}

const Value* EmitReduce(Patch& patch, const Node& like, const Value* x, const Ints& axes,
                        bool keep_dims) {
  const Attribute keep("keepdims", int64_t{keep_dims});
  return patch.opset() >= (like.Is("ReduceSum") ? 13 : 18)
             ? patch.Add(like.op(), {x, patch.IntList(axes)}, {keep})
             : patch.Add(like.op(), {x}, {{"axes", axes}, keep});
}

const Value* EmitPad(Patch& patch, const Node& like, const Value* x, const Ints& pads) {
  return patch.opset() >= 11 ? patch.Copy(like, {x, patch.IntList(pads), like.input(2)}).output()
                             : patch.Copy(like, {x}, {{"pads", pads}}).output();
}

const Value* EmitNumbers(Patch& patch, DType dtype, const std::vector<double>& numbers, Ints dims) {
  return patch.Constant(Convert(Tensor::Of(numbers, std::move(dims)), dtype).value());
}

}  // namespace onnx_opt
