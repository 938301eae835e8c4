#include "onnx_opt/passes/surgery/retype.h"

#include <algorithm>
#include <map>
#include <unordered_set>

#include "onnx_opt/ir/io/schema.h"
#include "onnx_opt/ir/names.h"
#include "onnx_opt/ir/traverse.h"
#include "onnx_opt/passes/surgery/weights.h"

namespace onnx_opt {
namespace {

class Retyper {
 public:
  Retyper(Model& model, const Known& known, const Retyping& retyping)
      : known_(known), retyping_(retyping), opset_(OpsetVersion(model.opsets)) {}

  int64_t Run(Graph& graph) {
    int64_t count = 0;
    for (Node* node : graph) {
      if (added_.contains(node)) continue;
      const std::optional<Schema> schema =
          node->op().is_standard() ? Schema::Find(node->op(), opset_) : std::nullopt;
      const bool moves = schema && CanMove(*node, *schema) && retyping_.should_move(*node);
      for (int i = 0; i < node->num_inputs(); ++i) {
        Value* input = node->input(i);
        if (!IsSource(input) || (ReadsNoNumbers(*node, i) && !moves)) continue;
        node->SetInput(i,
                       In(moves && schema->TakesInput(i, Type::Tensor(retyping_.to)) ? retyping_.to
                                                                                     : Old(input),
                          input));
      }
      if (moves) Move(*node);
      count += moves;
      for (Graph* body : node->subgraphs()) count += Run(*body);
    }
    if (graph.parent() || retyping_.keeps_output_types) RestoreOutputs(graph);
    for (Value* value : graph.initializers()) {
      if (!value->IsUsed() && !value->is_graph_input()) graph.RemoveInitializer(value);
    }
    return count;
  }

 private:
  DType Old(const Value* value) const { return known_.type(value).dtype; }
  bool IsSource(const Value* value) const {
    return value && known_.type(value).is_tensor() && retyping_.is_source(Old(value));
  }
  static bool ReadsNoNumbers(const Node& node, int input) {
    return input == 0 && (node.Is("Shape") || node.Is("Size") || node.Is("Cast"));
  }

  bool CanMove(const Node& node, const Schema& schema) const {
    // These name their types in attributes, or give meaning to the bits.
    for (const char* op : {"Constant", "QuantizeLinear", "DequantizeLinear", "BitCast", "EyeLike",
                           "Bernoulli", "Shape", "Size"}) {
      if (node.Is(op)) return false;
    }
    if (!node.subgraphs().empty() || node.op_type().starts_with("Random") ||
        (node.Is("ConstantOfShape") && !node.Find<Tensor>("value"))) {
      return false;
    }
    const Type wanted = Type::Tensor(retyping_.to);
    const auto is_plain = [&](const Value* v) {
      return !v || (known_.type(v).is_tensor() && IsKnown(Old(v)));
    };
    if (!std::ranges::all_of(node.inputs(), is_plain) ||
        !std::ranges::all_of(node.outputs(), is_plain))
      return false;
    bool has_source = node.Is("Cast") || node.Is("ConstantOfShape");
    for (int i = 0; i < node.num_inputs(); ++i)
      has_source |= IsSource(node.input(i)) && schema.TakesInput(i, wanted);
    for (int i = 0; i < node.num_outputs(); ++i) {
      if (IsSource(node.output(i)) && !schema.GivesOutput(i, wanted)) return false;
    }
    return has_source &&
           (node.num_inputs() == 0 || !IsSource(node.input(0)) || schema.TakesInput(0, wanted));
  }

  void Move(Node& node) {
    for (Value* output : node.outputs()) {
      if (!IsSource(output)) continue;
      moved_.insert(output);
      if (output->type().is_tensor()) output->set_dtype(retyping_.to);
      if (node.Is("Cast")) node.SetAttribute({"to", static_cast<int64_t>(retyping_.to)});
      if (node.Is("ConstantOfShape"))
        node.SetAttribute({"value", Converted(*node.Find<Tensor>("value"), retyping_.to)});
    }
  }

  // The value in this type. All users share one Cast, which stands right behind the value.
  Value* In(DType dtype, Value* value) {
    if ((moved_.contains(value) ? retyping_.to : Old(value)) == dtype) return value;
    Value*& cast = casts_[value];
    if (cast) return cast;
    Graph& graph = *value->graph();
    if (value->is_initializer() && value->constant()) {
      return cast = graph.AddInitializer(value->name(), Converted(*value->constant(), dtype));
    }
    // A weight that is stored in the wanted type needs no Cast there and back.
    const Node* source = value->producer();
    if (source && source->Is("Cast") && !moved_.contains(value) && Old(source->input(0)) == dtype &&
        BitWidth(dtype) < BitWidth(Old(value))) {
      return cast = source->input(0);
    }
    const Node* node = graph.Insert(source ? source->next() : graph.first(), "Cast", {&value, 1},
                                    {{"to", static_cast<int64_t>(dtype)}});
    added_.insert(node);
    node->output()->set_type(Type::Tensor(dtype, value->shape()));
    return cast = node->output();
  }

  void RestoreOutputs(Graph& graph) {
    for (int i = 0; i < std::ssize(graph.outputs()); ++i) {
      Value* output = graph.outputs()[i];
      if (!moved_.contains(output)) continue;
      Value* restored = In(Old(output), output);
      if (!output->name().empty()) restored->set_name(output->name());
      restored->CopyAnnotationsFrom(*output);
      output->set_name("");
      graph.SetOutput(i, restored);
    }
  }

  const Known& known_;
  const Retyping& retyping_;
  const int opset_;
  std::unordered_set<const Value*> moved_;
  std::unordered_set<const Node*> added_;
  std::map<const Value*, Value*> casts_;
};

}  // namespace

int64_t Retype(Model& model, const Known& known, const Retyping& retyping) {
  Graph& graph = model.graph();
  const bool lists_initializers = model.ir_version < 4;
  if (lists_initializers)
    graph.RemoveInputs([](const Value& input) { return input.is_initializer(); });
  const int64_t count = Retyper(model, known, retyping).Run(graph);
  MakeNamesUnique(graph);
  for (Value* value : lists_initializers ? graph.initializers() : std::vector<Value*>())
    graph.AddInput(value);
  return count;
}

}  // namespace onnx_opt
