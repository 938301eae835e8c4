#include "onnx_opt/ir/clone.h"

namespace onnx_opt {
Value* Cloner::Lookup(Value* value) const {
  const auto found = copies_.find(value);
  return found == copies_.end() ? value : found->second;
}

void Cloner::Describe(const Value& from, Value* to) {
  to->set_type(from.type());
  to->set_info_position(from.info_position());
  if (from.const_value()) to->set_const_value(*from.const_value());
  to->CopyAnnotationsFrom(from);
  Bind(&from, to);
}

void Cloner::CloneInitializer(Value& value, Graph& target) {
  if (value.is_graph_input()) {
    if (value.sparse_value()) return target.SetInitializer(Lookup(&value), *value.sparse_value());
    return target.SetInitializer(Lookup(&value), *value.const_value());
  }
  Describe(value, value.sparse_value() ? target.AddInitializer(value.name(), *value.sparse_value())
                                       : target.AddInitializer(value.name(), *value.const_value()));
}

Attribute Cloner::CloneAttribute(const Attribute& attribute) {
  Attribute copy = attribute;
  const auto clone = [&](std::shared_ptr<Graph>& graph) {
    if (!graph) return;
    auto target = std::make_shared<Graph>();
    CloneGraph(*graph, *target);
    graph = std::move(target);
  };
  if (auto* graph = std::get_if<std::shared_ptr<Graph>>(&copy.payload)) clone(*graph);
  if (auto* graphs = std::get_if<std::vector<std::shared_ptr<Graph>>>(&copy.payload)) {
    for (auto& graph : *graphs) clone(graph);
  }
  return copy;
}

Node* Cloner::CloneNode(const Node& node, Graph& target, Node* position) {
  std::vector<Value*> inputs;
  for (Value* value : node.inputs()) inputs.push_back(Lookup(value));
  std::vector<Attribute> attributes;
  for (const Attribute& attribute : node.attributes()) {
    if (attribute.reference.empty() || !resolve_) {
      attributes.push_back(CloneAttribute(attribute));
    } else if (const std::optional<Attribute> actual = resolve_(attribute)) {
      // The caller's attribute belongs to the caller's scope, not to the one being copied.
      attributes.push_back(Cloner().CloneAttribute(*actual));
      attributes.back().name = attribute.name;
    }
  }
  Node* copy = target.Insert(position, node.op(), inputs, std::move(attributes), 0);
  copy->set_name(node.name());
  copy->CopyAnnotationsFrom(node);
  for (const Value* value : node.outputs()) {
    if (value) {
      Describe(*value, copy->AddOutput(value->name()));
    } else {
      copy->OmitOutput(copy->num_outputs());
    }
  }
  return copy;
}

std::vector<Value*> Cloner::Splice(const Graph& source, Graph& target, Node* position) {
  for (Value* value : source.initializers()) {
    if (!value->is_graph_input()) CloneInitializer(*value, target);
  }
  for (const Node* node : source) CloneNode(*node, target, position);
  std::vector<Value*> outputs;
  for (Value* value : source.outputs()) outputs.push_back(Lookup(value));
  return outputs;
}

void Cloner::CloneGraph(const Graph& source, Graph& target) {
  target.set_name(source.name());
  target.CopyAnnotationsFrom(source);
  target.record() = source.record();
  for (const Value* value : source.inputs()) Describe(*value, target.AddInput(value->name()));
  for (Value* value : source.initializers()) CloneInitializer(*value, target);
  for (const Value* value : source.free_values()) {
    Describe(*value, target.AddFreeValue(value->name()));
  }
  for (const Node* node : source) CloneNode(*node, target, nullptr);
  for (Value* value : source.outputs()) {
    Value* copy = Lookup(value);
    target.AddOutput(copy ? copy : target.AddFreeValue(value->name()));
  }
}

std::unique_ptr<Graph> Clone(const Graph& graph) {
  auto copy = std::make_unique<Graph>();
  Cloner().CloneGraph(graph, *copy);
  return copy;
}

Model CloneWithoutGraph(const Model& model) {
  Model copy;
  copy.CopyAnnotationsFrom(model);
  copy.ir_version = model.ir_version;
  copy.opsets = model.opsets;
  copy.producer_name = model.producer_name;
  copy.producer_version = model.producer_version;
  copy.domain = model.domain;
  copy.model_version = model.model_version;
  copy.has_device_configurations = model.has_device_configurations;
  copy.source_file = model.source_file;
  copy.data_files = model.data_files;
  for (const Function& function : model.functions) {
    Function& twin = copy.functions.emplace_back(function.id);
    twin.CopyAnnotationsFrom(function);
    twin.opsets = function.opsets;
    twin.attribute_names = function.attribute_names;
    for (const Attribute& attribute : function.attribute_defaults) {
      twin.attribute_defaults.push_back(Cloner().CloneAttribute(attribute));
    }
    twin.body = Clone(*function.body);
  }
  return copy;
}

Model Clone(const Model& model) {
  Model copy = CloneWithoutGraph(model);
  Cloner().CloneGraph(model.graph(), copy.graph());
  for (const TrainingInfo& info : model.training_info) {
    copy.training_info.push_back({info.initialization ? Clone(*info.initialization) : nullptr,
                                  info.algorithm ? Clone(*info.algorithm) : nullptr, info.residue});
  }
  return copy;
}

}  // namespace onnx_opt
