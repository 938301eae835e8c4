#pragma once

#include <functional>

#include "onnx_opt/ir/model.h"
#include "onnx_opt/runtime/named_data.h"

namespace onnx_opt {

// Some of a model's nodes. What the others gave them has become inputs, with its real values.
struct Reduction {
  Model model;
  NamedData inputs;
};

// The part on which `fails` still holds, and from which no single node can go without losing that.
// Fails if the model does not run here, or if `fails` does not hold for all its nodes.
absl::StatusOr<Reduction> Reduce(
    const Model& model, const NamedData& inputs,
    const std::function<absl::StatusOr<bool>(const Reduction&)>& fails);

}  // namespace onnx_opt
