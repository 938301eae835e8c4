#include "onnx_opt/ops/shapes.h"

#include <algorithm>

namespace onnx_opt {
namespace {

absl::Status MergeDType(const InferContext& c, int input, DType& common) {
  if (!c.has_input(input) || c.input(input).dtype == DType::kUndefined) return absl::OkStatus();
  const DType dtype = c.input(input).dtype;
  if (common != DType::kUndefined && common != dtype) {
    return Invalid("inputs mix the element types ", common, " and ", dtype);
  }
  common = dtype;
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<int> NormalizeAxis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank)
    return Invalid("axis ", axis, " is out of range for rank ", rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

absl::StatusOr<Ints> NormalizeAxes(std::span<const int64_t> axes, int rank) {
  Ints normalized;
  for (const int64_t given : axes) {
    ASSIGN_OR_RETURN(const int axis, NormalizeAxis(given, rank));
    if (std::ranges::count(normalized, axis) > 0) return Invalid("axis ", given, " is repeated");
    normalized.push_back(axis);
  }
  return normalized;
}

absl::StatusOr<Shape> BroadcastShapes(const Shape& a, const Shape& b) {
  Shape result(std::max(a.size(), b.size()));
  for (size_t back = 1; back <= result.size(); ++back) {
    const Dim x = back <= a.size() ? a[a.size() - back] : 1;
    const Dim y = back <= b.size() ? b[b.size() - back] : 1;
    if (x.is_constant() && y.is_constant() && x != y && x != 1 && y != 1) {
      return Invalid("shapes ", ToString(a), " and ", ToString(b), " do not broadcast");
    }
    result[result.size() - back] = Broadcast(x, y);
  }
  return result;
}

absl::StatusOr<DType> CommonDType(const InferContext& c, std::initializer_list<int> inputs) {
  DType common = DType::kUndefined;
  for (const int input : inputs) RETURN_IF_ERROR(MergeDType(c, input, common));
  return common;
}

absl::StatusOr<DType> CommonDType(const InferContext& c) {
  DType common = DType::kUndefined;
  for (int input = 0; input < c.num_inputs(); ++input)
    RETURN_IF_ERROR(MergeDType(c, input, common));
  return common;
}

absl::Status RequireRank(const InferContext& c, int input, int rank) {
  if (!c.has_input(input) || !c.input(input).shape || c.input(input).rank() == rank) {
    return absl::OkStatus();
  }
  return Invalid("input ", input, " is ", c.input(input), ", but must have rank ", rank);
}

absl::Status InferLikeInput(InferContext& c) {
  return c.SetOutput(0, c.input(0).dtype, c.input(0).shape);
}

absl::Status WrongDType(DType dtype) { return Invalid("does not take the element type ", dtype); }

}  // namespace onnx_opt
