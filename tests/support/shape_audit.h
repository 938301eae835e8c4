#pragma once

#include "onnx_opt/runtime/session.h"

namespace onnx_opt {

// Runs the model, then gives the shape rule of each node of the main graph ever less knowledge of
// its inputs: symbolic dims and contents, unknown dims, ranks and types. Fails if a rule refuses,
// or states or assumes anything that the run contradicts.
absl::Status AuditShapeRules(const Model& model, const NamedData& inputs);

}  // namespace onnx_opt
