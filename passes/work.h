// How much computing a node takes, as far as its types tell.
#pragma once

#include "absl/functional/function_ref.h"
#include "onnx_opt/ir/node.h"

namespace onnx_opt {

// Of matrix products, convolutions and their like; 0 for other operators.
Dim MultiplyAdds(const Node& node, absl::FunctionRef<const Type&(const Value*)> type_of);

// A rough upper bound for a node with constant inputs, in steps of about a nanosecond. A string's
// bytes count several times, so that this bounds their memory too. Subgraphs are left out.
double StepsToRun(const Node& node);

}  // namespace onnx_opt
