#include "onnx_opt/passes/surgery/extract.h"

#include <algorithm>
#include <unordered_set>

#include "onnx_opt/ir/clone.h"
#include "onnx_opt/ir/traverse.h"
#include "onnx_opt/passes/dim_names.h"
#include "onnx_opt/passes/inference.h"
#include "onnx_opt/passes/surgery/known.h"
#include "onnx_opt/runtime/session.h"

namespace onnx_opt {
namespace {

absl::StatusOr<std::vector<const Value*>> FindAll(const Graph& graph,
                                                  const std::vector<std::string>& names) {
  std::vector<const Value*> values;
  for (const std::string& name : names) {
    const Value* value = graph.FindValue(name);
    if (!value) return Invalid("the main graph has no value named ", Quote(name));
    if (std::ranges::count(values, value) == 0) values.push_back(value);
  }
  return values;
}

}  // namespace

Model Extract(const Model& model, const std::vector<const Value*>& inputs,
              const std::vector<const Value*>& outputs,
              const std::function<bool(const Value&)>& is_cut,
              const std::function<Type(const Value&)>& type_of) {
  Model part = CloneWithoutGraph(model);
  Graph& graph = part.graph();
  graph.set_name(model.graph().name());
  Cloner cloner;
  std::unordered_set<const Value*> seen;
  std::unordered_map<const Value*, Value*> cuts;
  const auto add_input = [&](const Value* value) {
    Value* input = cuts[value] = graph.AddInput(value->name(), type_of(*value));
    if (value->is_graph_input() && value->const_value())
      graph.SetInitializer(input, *value->const_value());
    input->CopyAnnotationsFrom(*value);
    cloner.Bind(value, input);
  };
  for (const Value* input : inputs) {
    if (seen.insert(input).second) add_input(input);
  }

  // Depth first. An entry that is done stands for its node, all of whose inputs are then there.
  std::unordered_set<const Node*> nodes;
  std::vector<std::pair<const Value*, bool>> stack;
  for (auto output = outputs.rbegin(); output != outputs.rend(); ++output)
    stack.emplace_back(*output, false);
  while (!stack.empty()) {
    const auto [value, is_done] = stack.back();
    stack.pop_back();
    if (is_done) {
      const Node* copy = cloner.CloneNode(*value->producer(), graph, nullptr);
      // Another output of the node may be an input of the part.
      for (int i = 0; i < copy->num_outputs(); ++i) {
        const auto cut = cuts.find(value->producer()->output(i));
        if (cut != cuts.end()) cloner.Bind(cut->first, cut->second);
      }
    } else if (!seen.insert(value).second) {
      continue;
    } else if (value->is_graph_input() || is_cut(*value)) {
      add_input(value);
    } else if (value->is_initializer()) {
      cloner.Bind(value, value->sparse_value()
                             ? graph.AddInitializer(value->name(), *value->sparse_value())
                             : graph.AddInitializer(value->name(), *value->const_value()));
    } else if (value->producer() && nodes.insert(value->producer()).second) {
      stack.emplace_back(value, true);
      const std::vector<Value*> needed = Dependencies(*value->producer());
      for (auto each = needed.rbegin(); each != needed.rend(); ++each)
        stack.emplace_back(*each, false);
    }
  }
  for (const Value* output : outputs) {
    Value* copy = cloner.Lookup(const_cast<Value*>(output));
    copy->set_type(type_of(*output));
    graph.AddOutput(copy);
  }
  return part;
}

absl::StatusOr<NamedData> WithValuesAtCut(const Model& model, NamedData inputs,
                                          const std::vector<std::string>& names) {
  if (names.empty()) return inputs;
  ASSIGN_OR_RETURN(const Session session, Session::Create(model, {names}));
  ASSIGN_OR_RETURN(const NamedData values, session.Run(inputs));
  inputs.insert(inputs.end(), values.begin(), values.end());
  return inputs;
}

absl::Status CutModel(Model& model, const std::vector<std::string>& input_names,
                      const std::vector<std::string>& output_names) {
  const Graph& graph = model.graph();
  ASSIGN_OR_RETURN(std::vector<const Value*> inputs, FindAll(graph, input_names));
  ASSIGN_OR_RETURN(std::vector<const Value*> outputs, FindAll(graph, output_names));
  if (outputs.empty()) outputs.assign(graph.outputs().begin(), graph.outputs().end());
  if (inputs.empty()) inputs.assign(graph.inputs().begin(), graph.inputs().end());

  const Known known(model);
  DimNames names;
  const auto type_of = [&](const Value& value) {
    if (value.is_graph_input() || value.is_graph_output()) return value.type();
    const Type& inferred = known.type(&value);
    return Completed(inferred.is_tensor() ? names.Display(inferred) : WithoutDims(inferred, false),
                     value.type());
  };
  Model part = Extract(model, inputs, outputs, [](const Value&) { return false; }, type_of);
  for (const Value* input : part.graph().inputs().subspan(inputs.size())) {
    if (input->is_initializer()) continue;
    return Invalid("the outputs also need the input ", Quote(input->name()),
                   ", which is not listed");
  }
  if (input_names.empty()) {
    part.graph().RemoveInputs([](const Value& input) { return !input.IsUsed(); });
  }
  for (const auto ends : {part.graph().inputs(), part.graph().outputs()}) {
    for (const Value* value : ends) {
      if (value->type().kind != Type::Kind::kUnknown) continue;
      return Invalid("the type of ", Quote(value->name()), " cannot be inferred");
    }
  }
  model = std::move(part);
  return absl::OkStatus();
}

}  // namespace onnx_opt
