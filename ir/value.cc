#include "onnx_opt/ir/value.h"

#include "absl/container/flat_hash_set.h"
#include "onnx_opt/ir/graph.h"

namespace onnx_opt {

void Value::set_dtype(DType dtype) {
  if (type_.kind == Type::Kind::kUnknown) type_.kind = Type::Kind::kTensor;
  type_.dtype = dtype;
}

void Value::set_shape(std::optional<Shape> shape) {
  if (type_.kind == Type::Kind::kUnknown) type_.kind = Type::Kind::kTensor;
  type_.shape = std::move(shape);
}

void Value::set_const_value(std::optional<Tensor> tensor) {
  const_value_ = tensor ? std::make_unique<Tensor>(*std::move(tensor)) : nullptr;
}

std::vector<Node*> Value::consumers() const {
  std::vector<Node*> nodes;
  absl::flat_hash_set<const Node*> seen;
  for (const Use& use : uses_) {
    if (seen.insert(use.node).second) nodes.push_back(use.node);
  }
  return nodes;
}

absl::Status Value::replace_all_uses_with(Value* replacement, bool replace_graph_outputs) {
  if (!replacement) return Invalid("the replacement of ", Quote(name_), " is null");
  if (is_graph_output() && !replace_graph_outputs) {
    return absl::FailedPreconditionError(absl::StrCat(
        Quote(name_), " is a graph output; set replace_graph_outputs to replace it there too"));
  }
  if (replacement == this) return absl::OkStatus();
  for (const Use& use : std::vector(uses_)) use.node->SetInput(use.index, replacement);
  for (const OutputUse& use : std::vector(output_uses_))
    use.graph->SetOutput(use.index, replacement);
  return absl::OkStatus();
}

Type TypeOf(const Tensor& tensor) { return Type::Tensor(tensor.dtype(), ToShape(tensor.dims())); }

}  // namespace onnx_opt
