#pragma once

#include <string>
#include <vector>

#include "onnx_opt/tests/passes/cases.h"

namespace onnx_opt {

struct RandomGraph {
  int opset;
  std::string sketch;
};

// A graph that runs on the first two of Feeds(model, seed). It mixes random operators, branches and
// loops with the rules' own cases, slightly changed, since mistakes lie next to what a rule
// accepts.
RandomGraph MakeRandomGraph(uint64_t seed, const std::vector<RuleCase>& cases);

}  // namespace onnx_opt
