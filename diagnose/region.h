#pragma once

#include <vector>

#include "onnx_opt/passes/optimize.h"

namespace onnx_opt {

// The nodes that a rewrite takes away and those that it adds, each with producers before users.
struct Region {
  static Region Of(const Proposal& proposal);

  std::vector<const Node*> before, after;
  // What either side reads from outside, other than constants.
  std::vector<const Value*> inputs;
};

}  // namespace onnx_opt
