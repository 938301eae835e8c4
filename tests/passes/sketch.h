// Sketches: a notation in which a small graph fits on one line.
//
//   x[N,4] i:int64[2] | t = Relu(x); Gather<axis=1>(t, i), MatMul(t, float[4,8])
//
// Before the bar are the inputs, float by default; `x[2,3]?` hides its rank. Then come assignments
// and the outputs. Constants are `2`, `0.5`, `true`, `[1,2]`, `float16{1}`, `int32[2,1]{5,6}`, and
// `float[4,8]` for random positive weights. `_` is left out. `{i:int64[] | ...}` is a subgraph.
#pragma once

#include <string>
#include <string_view>

#include "onnx_opt/ir/model.h"

namespace onnx_opt {

// A name that is not defined becomes an input of unknown type.
absl::StatusOr<Model> ParseSketch(std::string_view text, int opset);

// The part after the bar, in one normal form. Float tensors show only their shape.
std::string ToSketch(const Graph& graph);

// The shape that the sketch gave an input, even where it hides it from the model.
Shape SketchedShape(Value& input);

}  // namespace onnx_opt
