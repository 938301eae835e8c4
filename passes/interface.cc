#include "onnx_opt/passes/interface.h"

#include <algorithm>
#include <set>

#include "onnx_opt/ir/names.h"
#include "onnx_opt/ir/traverse.h"
#include "onnx_opt/passes/dim_names.h"
#include "onnx_opt/passes/input_shapes.h"
#include "onnx_opt/passes/node_state.h"

namespace onnx_opt {
namespace {

constexpr char kMetaKey[] = "onnx_opt.declared_ends";

// Below IR version 4 every initializer must be listed as an input, which then means nothing.
bool ListsInitializersAsInputs(const Model& model) { return model.ir_version < 4; }

void SetAside(Graph& graph) {
  DeclaredEnds ends;
  for (const Value* input : graph.inputs()) ends.inputs.push_back(input->type());
  for (const Value* output : graph.outputs()) {
    ends.outputs.push_back({output->name(), output->type(), output->annotations()});
  }
  graph.meta()[kMetaKey] = std::move(ends);
  graph.record().stray_infos.clear();
  for (Value* value : DefinedValues(graph)) value->set_info_position(-1);
}

// A declared type stays, except where it is provably wrong or `is_outdated` by new input shapes.
Type Reconciled(Type declared, const Type& inferred, bool is_outdated) {
  if (!declared.is_tensor() || !declared.shape) return declared;
  if (inferred.shape && inferred.rank() != declared.rank()) declared.shape = inferred.shape;
  for (int axis = 0; axis < declared.rank(); ++axis) {
    Dim& dim = (*declared.shape)[axis];
    const Dim found = inferred.shape ? inferred.dim(axis) : Dim();
    const bool is_size = dim.is_constant() && dim.value() >= 0;
    if (is_outdated ? is_size || found.is_constant() : is_size && found.is_constant()) dim = found;
  }
  return declared;
}

// An Identity that only gives a constant a place among the outputs becomes a Constant node.
void InlineConstantOutputs(Graph& graph, int opset) {
  for (Node* node : graph) {
    Value* source = node->Is("Identity") ? node->input(0) : nullptr;
    if (!source || !source->is_initializer() || !source->constant() || !node->output() ||
        !node->output()->is_graph_output() || (opset < 9 && source->dtype() != DType::kFloat) ||
        (!source->HasOneUse() && source->constant()->bytes_in_file() > 256)) {
      continue;
    }
    const Tensor& tensor = *source->constant();
    Node* constant =
        graph.Insert(node, "Constant", {}, {{"value", tensor.Reshaped(tensor.dims())}});
    constant->output()->set_type(source->type());
    node->output()->replace_all_uses_with(constant->output(), true).IgnoreError();
    graph.Remove(node).IgnoreError();
    if (!source->IsUsed()) source->graph()->RemoveInitializer(source);
  }
}

}  // namespace

DeclaredEnds& DeclaredEnds::Of(Graph& graph) {
  return std::any_cast<DeclaredEnds&>(graph.meta().at(kMetaKey));
}

absl::StatusOr<Interface> Interface::Open(Model& model, const Inference& inference,
                                          const OptimizeOptions& options, OptimizeReport& report) {
  Graph& graph = model.graph();
  if (options.freeze_initializers || ListsInitializersAsInputs(model)) {
    graph.RemoveInputs([](const Value& input) { return input.is_initializer(); });
  }
  if (const auto defaults = std::ranges::count_if(graph.inputs(), &Value::is_initializer)) {
    report.notes.push_back(absl::StrCat(
        defaults, defaults == 1 ? " initializer is also an input" : " initializers are also inputs",
        " and can be overridden; if no caller does that, --freeze-initializers optimizes further"));
  }
  RETURN_IF_ERROR(SetInputShapes(graph, options));

  Interface interface(model);
  interface.has_new_shapes_ = !options.input_shapes.empty() || !options.dims.empty();
  interface.num_outputs_ = graph.outputs().size();
  const std::set<std::string> annotated(graph.record().annotated_names.begin(),
                                        graph.record().annotated_names.end());
  for (Value* value : annotated.empty() ? std::vector<Value*>() : DefinedValues(graph)) {
    if (annotated.contains(value->name()) && !value->is_graph_output()) graph.AddOutput(value);
  }
  for (Graph* each : AllGraphs(graph)) SetAside(*each);
  ForEachNode(graph, [&](const Node& node) {
    if (inference.Definition(node.op())) return;
    for (const Value* output : node.outputs()) {
      if (!output) continue;
      interface.opaque_types_[output] =
          interface.has_new_shapes_ ? WithoutDims(output->type(), true) : output->type();
    }
  });
  return interface;
}

void Interface::Close(bool write_shapes) {
  Graph& main = model_->graph();
  DimNames dim_names;
  for (Graph* graph : AllGraphs(main)) {
    InlineConstantOutputs(*graph, OpsetVersion(model_->opsets));
    const DeclaredEnds ends = std::move(DeclaredEnds::Of(*graph));
    graph->meta().erase(kMetaKey);
    std::vector<Type> output_types;
    output_types.reserve(ends.outputs.size());
    for (size_t i = 0; i < ends.outputs.size(); ++i) {
      output_types.push_back(Reconciled(
          ends.outputs[i].type, dim_names.Display(graph->outputs()[i]->type()), has_new_shapes_));
    }
    for (const Node* node : *graph) {
      for (Value* value : node->outputs()) {
        if (!value) continue;
        value->set_const_value(std::nullopt);
        const auto opaque = opaque_types_.find(value);
        value->set_type(opaque != opaque_types_.end()         ? opaque->second
                        : write_shapes && IsUnderstood(*node) ? dim_names.Display(value->type())
                                                              : Type());
      }
    }
    for (size_t i = 0; i < ends.outputs.size(); ++i) {
      Value& output = *graph->outputs()[i];
      if (output.graph() != graph || output.is_graph_input()) continue;
      output.set_name(ends.outputs[i].name);
      output.set_type(output_types[i]);
      output.mutable_annotations() = ends.outputs[i].annotations;
    }
    for (size_t i = 0; i < ends.inputs.size(); ++i) {
      Value& input = *graph->inputs()[i];
      input.set_type(graph == &main ? ends.inputs[i]
                                    : Reconciled(ends.inputs[i], dim_names.Display(input.type()),
                                                 has_new_shapes_));
    }
    if (has_new_shapes_) graph->record().output_infos.clear();
  }
  // While the annotated values are still outputs, they have first claim to their names.
  MakeNamesUnique(main);
  while (main.outputs().size() > num_outputs_) main.RemoveOutput(std::ssize(main.outputs()) - 1);
  if (!ListsInitializersAsInputs(*model_)) return;
  for (Value* initializer : main.initializers()) main.AddInput(initializer);
}

}  // namespace onnx_opt
