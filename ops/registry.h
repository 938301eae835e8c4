#pragma once

#include <span>
#include <vector>

#include "onnx_opt/ops/op.h"

namespace onnx_opt {

// The definition that holds at this version of the operator's domain. Null if the operator is
// unknown, does not exist yet, or the version is newer than this build.
const OpDef* FindOp(OpId op, int opset);

// Defines an operator of the caller's own domain for the rest of the process, so that it is
// inferred, folded, matched and run like any other. A later row for the same versions takes over.
// The names are copied.
absl::Status RegisterOp(const OpDef& def);

// Every row of every family.
std::vector<const OpDef*> AllOps();

// Each folder lists the tables of its family files.
using OpFamilies = std::vector<std::span<const OpDef>>;
OpFamilies ControlFamilies();
OpFamilies LossFamilies();
OpFamilies MathFamilies();
OpFamilies MlFamilies();
OpFamilies NnFamilies();
OpFamilies RandomFamilies();
OpFamilies RecurrentFamilies();
OpFamilies SignalFamilies();
OpFamilies TensorFamilies();

}  // namespace onnx_opt
