// Adds operators to a patch in the form that the model's opset wants.
#pragma once

#include "onnx_opt/passes/rule.h"

namespace onnx_opt {

// These fold constants, and return `x` itself if there is nothing to do.
const Value* EmitTranspose(Patch& patch, const Value* x, const Ints& permutation);
const Value* EmitUnsqueeze(Patch& patch, const Value* x, const Ints& axes);
const Value* EmitSqueeze(Patch& patch, const Value* x, const Ints& axes);
const Value* EmitCast(Patch& patch, const Value* x, DType to);

// `x` under a shape that has as many elements. It is a single node wherever one will do for all
// sizes, 0 included. Null if the shape cannot be computed here.
const Value* EmitReshape(const Match& m, Patch& patch, const Value* x, const Shape& shape);

// The target for a Reshape without allowzero that says as much as it can by 0 and -1. Nullopt if an
// entry that may be 0 would then copy another size.
std::optional<Shape> ReshapeTarget(const Shape& from, const Shape& to);

struct SliceRange {
  int64_t axis;
  int64_t start;
  int64_t end;
  int64_t step = 1;
};
// Null if the opset has no steps and one is needed.
const Value* EmitSlice(Patch& patch, const Value* x, const std::vector<SliceRange>& ranges);
Values EmitSplit(Patch& patch, const Value* x, int64_t axis, const Ints& sizes);

// A reduction like `like`, which also shows how the opset passes axes. They must not be empty.
const Value* EmitReduce(Patch& patch, const Node& like, const Value* x, const Ints& axes,
                        bool keep_dims);

// A Pad like `like`, with all begins and then all ends.
const Value* EmitPad(Patch& patch, const Node& like, const Value* x, const Ints& pads);

// A constant of a floating-point type.
const Value* EmitNumbers(Patch& patch, DType dtype, const std::vector<double>& numbers, Ints dims);

}  // namespace onnx_opt
