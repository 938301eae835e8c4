#pragma once

#include <functional>

#include "onnx_opt/passes/surgery/known.h"

namespace onnx_opt {

// Moves chosen nodes from some floating-point types to another one, with one Cast wherever a value
// crosses between them and the rest.
struct Retyping {
  DType to;
  std::function<bool(DType)> is_source;
  // Asked in the order of the nodes, and only for those that can be moved.
  std::function<bool(const Node&)> should_move;
  bool keeps_output_types = true;
};

// Returns the number of nodes moved. Values keep their names.
int64_t Retype(Model& model, const Known& known, const Retyping& retyping);

}  // namespace onnx_opt
