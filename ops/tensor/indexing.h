// Where indices point, for the Gather and Scatter operators alike.
#pragma once

#include "onnx_opt/ops/op.h"

namespace onnx_opt {

// The slices of a tensor that indices select: `length` elements from each offset.
struct Slices {
  Ints offsets;
  int64_t length = 1;
};

// As in GatherElements: an index replaces one coordinate of its own place.
absl::StatusOr<Slices> ElementSlices(const Node& node, const Tensor& data, const Tensor& indices);
// As in GatherND: the last axis of `indices` holds the coordinates that follow the batch's.
absl::StatusOr<Slices> TupleSlices(const Node& node, const Tensor& data, const Tensor& indices);

// Copies the slices into `y`, one after the other.
void GatherSlices(const Tensor& data, const Slices& slices, Tensor& y);
// The reverse. Of several slices at one place, the last wins.
void ScatterSlices(const Tensor& updates, const Slices& slices, Tensor& y);
// GatherSlices() of ElementSlices(), without keeping them all.
absl::Status GatherElements(const Node& node, const Tensor& data, const Tensor& indices, Tensor& y);

// The shapes that ElementSlices() and TupleSlices() give for inputs 0 and 1.
absl::StatusOr<std::optional<Shape>> ElementSlicesShape(InferContext& c);
absl::StatusOr<std::optional<Shape>> TupleSlicesShape(InferContext& c);

}  // namespace onnx_opt
