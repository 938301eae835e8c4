#include "onnx_opt/passes/surgery/known.h"

#include "absl/algorithm/container.h"
#include "absl/strings/str_split.h"
#include "onnx_opt/ir/clone.h"
#include "onnx_opt/ir/traverse.h"
#include "onnx_opt/ops/tensor/constants.h"
#include "onnx_opt/passes/contents.h"
#include "onnx_opt/passes/inference.h"

namespace onnx_opt {

bool IsOneOf(const Node& node, std::string_view ops) {
  return absl::c_any_of(absl::StrSplit(ops, ' '), [&](std::string_view op) { return node.Is(op); });
}

Known::Known(const Model& model, bool trust_dims) : copy_(Clone(model)) {
  const auto pair_up = [&](const auto& self, const Graph& graph, const Graph& copy) -> void {
    const std::vector<Value*> values = DefinedValues(graph), twins = DefinedValues(copy);
    for (size_t i = 0; i < values.size(); ++i) twins_[values[i]] = twins[i];
    for (Node *node = graph.first(), *twin = copy.first(); node;
         node = node->next(), twin = twin->next()) {
      const std::vector<Graph*> bodies = node->subgraphs(), copies = twin->subgraphs();
      for (size_t i = 0; i < bodies.size(); ++i) self(self, *bodies[i], *copies[i]);
      if (!twin->Is("Constant") || !twin->output()) continue;
      if (const auto tensor = ConstantValue(*twin); tensor.ok())
        twin->output()->set_const_value(*tensor);
    }
    for (Value* value : copy.initializers()) {
      if (value->constant()) value->set_type(TypeOf(*value->constant()));
    }
  };
  pair_up(pair_up, model.graph(), copy_.graph());

  if (copy_.ir_version < 4) {
    copy_.graph().RemoveInputs([](const Value& input) { return input.is_initializer(); });
  }
  std::vector<Type> input_types;
  for (const Value* input : copy_.graph().inputs()) input_types.push_back(input->type());
  Inference inference(copy_, trust_dims);
  inference.Reset(input_types);
  inference.InferModel();
}

const Value& Known::TwinOf(const Value* value) const {
  const auto found = twins_.find(value);
  return found == twins_.end() ? *value : *found->second;
}

// A malformed node can lack any input, and nothing is known of that.
const Type& Known::type(const Value* value) const {
  static const Type kUnknown;
  return value ? TwinOf(value).type() : kUnknown;
}

const Tensor* Known::constant(const Value* value) const {
  return value ? TwinOf(value).constant() : nullptr;
}

std::optional<Shape> Known::contents(const Value* value) const {
  return value ? KnownContents(TwinOf(value)) : std::nullopt;
}

std::optional<Ints> Known::ints(const Value* value) const {
  const std::optional<Shape> elements = contents(value);
  return elements ? ToInts(*elements) : std::nullopt;
}

}  // namespace onnx_opt
