#include "onnx_opt/passes/builder.h"

#include "onnx_opt/ir/io/schema.h"
#include "onnx_opt/ir/traverse.h"
#include "onnx_opt/passes/inference.h"

namespace onnx_opt {
namespace {

// Inference makes up symbols that mean nothing outside it.
void KeepNamedDims(Value& value) {
  const auto by_name = [](const DimAtom& atom) -> std::optional<Dim> {
    if (atom.kind != DimAtom::Kind::kSymbol) return std::nullopt;
    return atom.name.empty() ? Dim() : Dim::Symbol(atom.name);
  };
  Type type = value.type().is_tensor() ? value.type() : WithoutDims(value.type(), false);
  for (int axis = 0; axis < type.rank(); ++axis) {
    (*type.shape)[axis] = type.dim(axis).Substitute(by_name);
  }
  value.set_type(std::move(type));
}

}  // namespace

Model NewModel(int opset) {
  Model model;
  model.opsets.push_back({"", opset});
  model.ir_version = opset <= 14   ? 7
                     : opset <= 18 ? 8
                     : opset <= 20 ? 9
                     : opset <= 22 ? 10
                     : opset == 23 ? 11
                     : opset == 24 ? 12
                                   : kLatestIrVersion;
  return model;
}

absl::Status InferOutputs(Model& model, const Node& node) {
  const OpId op = node.op();
  if (!op.is_standard() && OpsetVersion(model.opsets, op.domain()) == 0) {
    model.opsets.push_back({op.domain(), 1});
  }
  Inference inference(model, /*trust_dims=*/true);
  const int opset = inference.opset();
  if (op.is_standard() && !inference.Definition(op) && !HasSameSchema(op, opset, opset)) {
    return Invalid("opset ", opset, " has no operator ", Quote(op.type()));
  }
  inference.InferNode(node);
  for (Value* value : node.outputs()) {
    if (value) KeepNamedDims(*value);
  }
  for (Graph* subgraph : node.subgraphs()) {
    for (const Graph* graph : AllGraphs(*subgraph)) {
      for (Value* value : DefinedValues(*graph)) KeepNamedDims(*value);
    }
  }
  return inference.contradiction();
}

Value* GraphBuilder::Input(std::string name, DType dtype, Shape shape) {
  return graph_.AddInput(std::move(name), Type::Tensor(dtype, std::move(shape)));
}

Value* GraphBuilder::Constant(Tensor tensor, std::string name) {
  return graph_.AddInitializer(std::move(name), std::move(tensor));
}

Value* GraphBuilder::Add(OpId op, const std::vector<Value*>& inputs,
                         std::vector<Attribute> attributes) {
  return AddMulti(op, inputs, std::move(attributes), 1)[0];
}

std::vector<Value*> GraphBuilder::AddMulti(OpId op, const std::vector<Value*>& inputs,
                                           std::vector<Attribute> attributes, int num_outputs) {
  const Node& node = *graph_.Append(op, inputs, std::move(attributes), num_outputs);
  status_.Update(InferOutputs(model_, node));
  return {node.outputs().begin(), node.outputs().end()};
}

Value* GraphBuilder::Output(std::string name, Value* value) {
  if (!value->producer() || value->graph() != &graph_ || value->is_graph_output()) {
    value = Add("Identity", {value});
  }
  value->set_name(std::move(name));
  graph_.AddOutput(value);
  return value;
}

std::shared_ptr<Graph> GraphBuilder::Subgraph(std::string name,
                                              const std::function<void(GraphBuilder&)>& build) {
  auto graph = std::make_shared<Graph>(std::move(name));
  GraphBuilder inner(model_, *graph);
  build(inner);
  status_.Update(inner.status());
  return graph;
}

}  // namespace onnx_opt
