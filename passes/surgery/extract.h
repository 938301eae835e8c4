// Cuts parts out of a model's main graph.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "onnx_opt/ir/model.h"
#include "onnx_opt/runtime/named_data.h"

namespace onnx_opt {

// A model that computes `outputs`, with the header and functions of `model`. It goes up the graph
// until it meets a constant, an input, or a value that `is_cut`; the latter two become its inputs,
// in the order of `inputs` and then as they are met. `type_of` declares its inputs and outputs.
Model Extract(const Model& model, const std::vector<const Value*>& inputs,
              const std::vector<const Value*>& outputs,
              const std::function<bool(const Value&)>& is_cut,
              const std::function<Type(const Value&)>& type_of);

// Gives the model these inputs and outputs, which may be any named values. An empty list keeps the
// old ones, as far as they are needed. Fails if an output needs an input that is not listed.
absl::Status CutModel(Model& model, const std::vector<std::string>& inputs,
                      const std::vector<std::string>& outputs);

// `inputs`, and what the model computes from them for the values of these names.
absl::StatusOr<NamedData> WithValuesAtCut(const Model& model, NamedData inputs,
                                          const std::vector<std::string>& names);

}  // namespace onnx_opt
