// Pieces that many shape rules share.
#pragma once

#include <span>

#include "onnx_opt/ops/op.h"

namespace onnx_opt {

// An axis in [-rank, rank) as one in [0, rank).
absl::StatusOr<int> NormalizeAxis(int64_t axis, int rank);
// Keeps the order, and refuses repeats.
absl::StatusOr<Ints> NormalizeAxes(std::span<const int64_t> axes, int rank);

// Multidirectional broadcasting. Fails if two sizes provably conflict.
absl::StatusOr<Shape> BroadcastShapes(const Shape& a, const Shape& b);

// The element type that the present ones among these inputs share; fails if two differ.
absl::StatusOr<DType> CommonDType(const InferContext& c, std::initializer_list<int> inputs);
// The same for all inputs.
absl::StatusOr<DType> CommonDType(const InferContext& c);

// Fails if the input is present and known to have another rank.
absl::Status RequireRank(const InferContext& c, int input, int rank);

// The shape rule of an operator whose output has the element type and shape of input 0.
absl::Status InferLikeInput(InferContext& c);

// The error of a kernel for an element type that its operator does not take.
absl::Status WrongDType(DType dtype);

}  // namespace onnx_opt
