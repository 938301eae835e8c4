// The IR in ONNX's text syntax. What that syntax cannot express is left out or approximated;
// SaveModel() writes text that loses nothing.
#pragma once

#include <cstdint>
#include <limits>
#include <string>

#include "onnx_opt/ir/model.h"

namespace onnx_opt {

struct PrintOptions {
  // Tensors with more elements show as {...}.
  int64_t max_elements = std::numeric_limits<int64_t>::max();
  bool value_info = true;
  bool node_names = true;
  // Writes 0 for subnormal numbers, which ONNX's parser refuses.
  bool flush_subnormals = false;
};

std::string ToText(const Model& model, const PrintOptions& options = {});
std::string ToText(const Graph& graph, const PrintOptions& options = {});

}  // namespace onnx_opt
