#pragma once

#include <optional>
#include <string>

#include "onnx_opt/ir/node.h"

namespace onnx_opt {

// Bytes that are equal for nodes with the same operator, inputs, attributes and set of outputs.
// Nullopt for a node with an attribute that is too large to compare, such as a graph.
std::optional<std::string> Signature(const Node& node, bool commutative);

}  // namespace onnx_opt
