#pragma once

#include <string>
#include <vector>

#include "onnx_opt/ir/tensor.h"
#include "tests/passes/dice.h"

namespace onnx_opt {

// A value of a graph that is being made up, as two runs of different sizes have computed it.
struct Sample {
  std::string name;
  Tensor runs[2];
};

// A sketch of a few nodes on `x` and other values. It is likely, but not sure, to be valid.
std::string RandomStep(Dice& dice, int opset, const Sample& x, const std::vector<Sample>& pool);

}  // namespace onnx_opt
