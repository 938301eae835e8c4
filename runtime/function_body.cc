#include "onnx_opt/runtime/function_body.h"

#include <algorithm>
#include <stdexcept>

#include "onnx/defs/schema.h"
#include "onnx_opt/ir/clone.h"
#include "onnx_opt/ir/io/proto.h"
#include "onnx_opt/ir/traverse.h"

namespace onnx_opt {
namespace {

absl::StatusOr<const onnx::OpSchema*> SchemaWithFunction(OpId op, int opset) {
  const std::string domain(CanonicalDomain(op.domain()));
  if (domain == onnx::AI_ONNX_PREVIEW_TRAINING_DOMAIN) {
    return Unsupported("training operators are not supported");
  }
  const auto& versions = onnx::OpSchemaRegistry::DomainToVersionRange::Instance().Map();
  const auto known = versions.find(domain);
  if (known == versions.end()) {
    return Unsupported("operators of the domain ", Quote(domain), " are not supported");
  }
  if (opset == 0) return Invalid("the model imports no opset of its domain");
  if (opset > known->second.second) {
    return Unsupported("opset ", opset, " is not supported; the latest is ", known->second.second);
  }
  const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(op.type(), opset, domain);
  if (!schema) return Unsupported("the operator is not supported: opset ", opset, " lacks it");
  if (!schema->HasFunction() && !schema->HasContextDependentFunction()) {
    return Unsupported("the operator is not supported");
  }
  return schema;
}

// A body may be written for a later opset than the one that brought its operator.
int BodyVersion(const std::vector<int>& versions, int opset) {
  const auto later = std::ranges::upper_bound(versions, opset);
  return later == versions.begin() ? *later : *(later - 1);
}

// Not every builder looks whether it got the type that it asked for.
struct BuildContext : onnx::FunctionBodyBuildContextImpl {
  using FunctionBodyBuildContextImpl::FunctionBodyBuildContextImpl;

  const onnx::TypeProto* getInputType(int i) const override {
    const onnx::TypeProto* type = FunctionBodyBuildContextImpl::getInputType(i);
    if (type || !hasInput(i)) return type;
    throw std::invalid_argument(absl::StrCat("the type of input ", i, " is not known"));
  }
};

absl::Status BuildBody(const onnx::OpSchema& schema, const Node& call, int opset,
                       std::span<const Type> input_types, onnx::FunctionProto& body) {
  if (!schema.HasContextDependentFunction()) {
    body = *schema.GetFunction(BodyVersion(schema.function_opset_versions(), opset));
    return absl::OkStatus();
  }
  onnx::NodeProto node;
  RETURN_IF_ERROR(ToProto(call, node));
  std::vector<onnx::TypeProto> types(input_types.size());
  for (size_t i = 0; i < types.size(); ++i) ToProto(input_types[i], types[i]);
  const int version = BodyVersion(schema.context_dependent_function_opset_versions(), opset);
  try {
    if (schema.BuildContextDependentFunction(BuildContext(node, types), body, version)) {
      return absl::OkStatus();
    }
  } catch (const std::exception& error) {
    return Invalid(Printable(error.what()));
  }
  return Invalid("the operator is not defined for these attributes and input types");
}

// A builder does not produce the outputs that the call leaves out, and it pastes in the call's
// graphs, which name what they capture.
void FitSignature(const Node& call, onnx::FunctionProto& body) {
  for (int i = 0; i < body.output_size(); ++i) {
    if (!call.output(i)) body.set_output(i, body.output(0));
  }
  if (call.num_inputs() > body.input_size()) return;
  const std::vector<Value*> arguments = CallArguments(call);
  for (size_t i = call.num_inputs(); i < arguments.size(); ++i) {
    body.add_input(arguments[i]->name());
    auto& inputs = *body.mutable_input();
    std::rotate(inputs.begin() + i, inputs.end() - 1, inputs.end());
  }
}

// The function's first parameters stand for `passed`, a prefix of the call's arguments.
absl::StatusOr<FunctionBody> Specialize(const Function& function, const Node& call,
                                        std::span<Value* const> passed) {
  const std::span<Value* const> parameters = function.body->inputs();
  if (call.inputs().size() > parameters.size()) {
    return Invalid("has ", call.num_inputs(), " inputs, but takes ", parameters.size());
  }
  if (call.outputs().size() > function.body->outputs().size()) {
    return Invalid("has ", call.num_outputs(), " outputs, but gives ",
                   function.body->outputs().size());
  }
  FunctionBody body = {.graph = std::make_unique<Graph>(), .opsets = function.opsets};
  // Rewires the call's graphs from what they capture to the body's inputs.
  Cloner detacher;
  for (const Value* argument : CallArguments(call)) {
    Value* input = body.graph->AddInput(argument ? argument->name() : "");
    if (argument) detacher.Bind(argument, input);
  }
  Cloner cloner([&](const Attribute& reference) -> std::optional<Attribute> {
    if (const Attribute* given = call.FindAttribute(reference.reference)) {
      return detacher.CloneAttribute(*given);
    }
    const auto& defaults = function.attribute_defaults;
    const auto fallback = std::ranges::find(defaults, reference.reference, &Attribute::name);
    return fallback == defaults.end() ? std::nullopt : std::optional(*fallback);
  });
  for (size_t i = 0; i < parameters.size(); ++i) {
    cloner.Bind(parameters[i], i < passed.size() && passed[i] ? body.graph->inputs()[i] : nullptr);
  }
  const std::vector<Value*> results = cloner.Splice(*function.body, *body.graph, nullptr);
  for (int i = 0; i < call.num_outputs(); ++i) {
    body.results.push_back(call.output(i) ? results[i] : nullptr);
  }
  return body;
}

}  // namespace

std::vector<Value*> CallArguments(const Node& call) {
  std::vector<Value*> arguments(call.inputs().begin(), call.inputs().end());
  for (const Graph* subgraph : call.subgraphs()) {
    for (Value* captured : Captures(*subgraph)) {
      if (std::find(arguments.begin() + call.num_inputs(), arguments.end(), captured) ==
          arguments.end()) {
        arguments.push_back(captured);
      }
    }
  }
  return arguments;
}

absl::StatusOr<FunctionBody> Instantiate(const Function& function, const Node& call) {
  return Specialize(function, call, call.inputs());
}

absl::Status RequireStandardFunction(OpId op, int opset) {
  return SchemaWithFunction(op, opset).status();
}

absl::StatusOr<FunctionBody> InstantiateStandard(const Node& call, int opset,
                                                 std::span<const Type> input_types) {
  ASSIGN_OR_RETURN(const onnx::OpSchema* schema, SchemaWithFunction(call.op(), opset));
  for (int i = 0; i < schema->min_input(); ++i) {
    if (!call.input(i)) return Invalid("input ", i, " is missing");
  }
  onnx::FunctionProto body;
  RETURN_IF_ERROR(BuildBody(*schema, call, opset, input_types, body));
  body.clear_attribute();
  for (const auto& [name, attribute] : schema->attributes()) {
    if (attribute.required && !call.FindAttribute(name)) {
      return Invalid("the attribute ", Quote(name), " is missing");
    }
    if (attribute.default_value.has_name()) *body.add_attribute_proto() = attribute.default_value;
  }
  FitSignature(call, body);
  ASSIGN_OR_RETURN(const Function function, FromProto(body));
  return Specialize(function, call, CallArguments(call));
}

}  // namespace onnx_opt
