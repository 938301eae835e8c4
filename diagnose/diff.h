#pragma once

#include <string>
#include <vector>

#include "onnx_opt/ir/model.h"

namespace onnx_opt {

struct Difference {
  enum class Kind { kRemoved, kAdded, kChanged };
  Kind kind;
  // A node, an input, an output, a function or an opset.
  std::string subject;
  std::string detail;
};

// What tells the second model from the first. Names, the order of the nodes, and whether a weight
// is an initializer or a Constant node do not count. Inputs and outputs go by position.
std::vector<Difference> Diff(const Model& first, const Model& second);

}  // namespace onnx_opt
