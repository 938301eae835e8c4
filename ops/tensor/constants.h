#pragma once

#include "onnx_opt/ir/node.h"

namespace onnx_opt {

// What a Constant node gives, whichever attribute holds it. It need not be loaded: a sparse value
// is made dense only then.
absl::StatusOr<Tensor> ConstantValue(const Node& node);

// The dense form of a sparse tensor, as a deferred computation.
absl::StatusOr<Tensor> Densified(const SparseTensor& sparse);

// The axes [first, second) whose sizes a Shape node gives for an input of this rank.
std::pair<int, int> ShapeAxes(const Node& node, int rank);

}  // namespace onnx_opt
