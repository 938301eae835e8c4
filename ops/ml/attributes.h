// Lists that these operators keep in one of several attributes, named after their element types.
#pragma once

#include "onnx_opt/ir/node.h"

namespace onnx_opt {

// The first of these list or tensor attributes that has elements, as a vector. A tensor attribute
// is not loaded. Without any, an empty vector.
Tensor FirstList(const Node& node, std::initializer_list<std::string_view> names);

// Numbers from the attribute `name` or `name`_as_tensor; empty if there is neither.
absl::StatusOr<std::vector<double>> NumbersOf(const Node& node, std::string_view name);

// The strings or integers that a classifier or ZipMap names its classes by; at least one.
absl::StatusOr<Tensor> ClassLabelsOf(const Node& node);

}  // namespace onnx_opt
