#include "onnx_opt/passes/surgery/opset.h"

#include <algorithm>

#include "onnx_opt/ir/clone.h"
#include "onnx_opt/ir/io/schema.h"
#include "onnx_opt/ir/traverse.h"
#include "onnx_opt/passes/builder.h"
#include "onnx_opt/passes/inline_functions.h"
#include "onnx_opt/passes/surgery/opset_changes.h"
#include "onnx_opt/runtime/function_body.h"

namespace onnx_opt {
namespace {

// Bodies call other functions, but not many levels deep.
constexpr int kMaxExpansions = 6;
// On a node from a function body: the opset that the body was written for.
constexpr char kOwnOpset[] = "onnx_opt.own_opset";

int OpsetOf(const Node& node, int fallback) {
  const auto found = node.annotations().meta.find(kOwnOpset);
  return found == node.annotations().meta.end() ? fallback : std::any_cast<int>(found->second);
}

// Negative axes came with opset 11.
absl::Status CountAxesFromStart(NodeEditor& e) {
  Node& node = e.node();
  const int64_t added = node.Is("Unsqueeze") ? std::ssize(node.GetInts("axes")) : node.Is("OneHot");
  const int64_t rank = e.input_type(0).rank();
  for (const char* name : {"axis", "axes"}) {
    const int64_t* single = node.Find<int64_t>(name);
    Ints axes = single ? Ints{*single} : node.GetInts(name);
    if (std::ranges::none_of(axes, [](int64_t axis) { return axis < 0; })) continue;
    if (rank < 0) return Unsupported("the rank of its input must be known");
    for (int64_t& axis : axes) axis += axis < 0 ? rank + added : 0;
    node.SetAttribute({name, single ? Attribute::Payload(axes[0]) : axes});
  }
  return absl::OkStatus();
}

// Drops the attributes that are unknown at the target but have their default, and checks the rest.
absl::Status FitSchema(NodeEditor& e, std::span<const Type> output_types, int source) {
  Node& node = e.node();
  const std::optional<Schema> old = Schema::Find(node.op(), source),
                              schema = Schema::Find(node.op(), e.target());
  if (!schema) return Unsupported("the operator does not exist there");
  for (const Attribute& attribute :
       std::vector(node.attributes().begin(), node.attributes().end())) {
    if (schema->HasAttribute(attribute.name)) continue;
    const Ints* list = attribute.get<Ints>();
    const bool is_idle = attribute.name == "consumed_inputs" ||
                         (old && old->IsDefault(attribute)) ||
                         (attribute.name == "dilations" && list &&
                          std::ranges::count(*list, 1) == std::ssize(*list));
    if (!is_idle) return Unsupported("it has no attribute ", Quote(attribute.name), " there");
    node.RemoveAttribute(attribute.name);
  }
  node.TrimOmitted();
  for (int i = 0; i < node.num_inputs(); ++i) {
    const Type type = node.input(i) ? e.known().type(node.input(i)) : Type();
    if (!schema->TakesInput(i, type))
      return Unsupported("it takes no input ", i, " of ", type, " there");
  }
  for (int i = 0; i < std::min<int>(node.num_outputs(), std::ssize(output_types)); ++i) {
    if (!schema->GivesOutput(i, output_types[i])) {
      return Unsupported("it gives no output ", i, " of ", output_types[i], " there");
    }
  }
  return absl::OkStatus();
}

absl::Status ConvertNode(Node& node, const Known& known, int source, int target) {
  if (!node.op().is_standard()) return Unsupported("its body needs the newer one");
  if (source == target || HasSameSchema(node.op(), source, target)) return absl::OkStatus();
  std::vector<Type> output_types;
  for (const Value* output : node.outputs())
    output_types.push_back(output ? known.type(output) : Type());
  NodeEditor editor(node, known, target);
  const std::span<const OpsetChange> changes = OpsetChanges();
  const bool goes_up = target > source;
  for (size_t i = 0; i < changes.size(); ++i) {
    const OpsetChange& change = changes[goes_up ? i : changes.size() - 1 - i];
    const auto apply = goes_up ? change.up : change.down;
    if (apply && change.version > std::min(source, target) &&
        change.version <= std::max(source, target) && IsOneOf(editor.node(), change.ops)) {
      RETURN_IF_ERROR(apply(editor));
    }
  }
  if (target < 11 && source >= 11) RETURN_IF_ERROR(CountAxesFromStart(editor));
  return FitSchema(editor, output_types, source);
}

absl::Status ConvertGraph(const Graph& graph, const Known& known, int source, int target) {
  std::vector<Node*> nodes;
  ForEachNode(graph, [&](Node& node) {
    // The preview operators are functions of whichever opset the model has.
    if (node.op().is_standard() || (target < source && node.domain() == "ai.onnx.preview"))
      nodes.push_back(&node);
  });
  for (Node* node : nodes) {
    const std::string context =
        absl::StrCat(node->Describe(), " cannot be expressed in opset ", target);
    const int own = OpsetOf(*node, source);
    if (own != source) node->meta().erase(kOwnOpset);
    RETURN_IF_ERROR(Annotate(ConvertNode(*node, known, own, target), context));
  }
  return absl::OkStatus();
}

void SetOpset(Opsets& opsets, int version) {
  for (OpsetImport& opset : opsets) {
    if (CanonicalDomain(opset.domain).empty()) opset.version = version;
  }
  if (OpsetVersion(opsets) == 0) opsets.push_back({"", version});
}

// Tries each on a copy, since a function's types and attributes may be known only at its calls.
bool ConvertFunctions(Model& model, int target) {
  Model copy = Clone(model);
  const Known known{Model()};
  for (Function& function : copy.functions) {
    const int source = OpsetVersion(function.opsets);
    bool has_changing_reference = false;
    ForEachNode(*function.body, [&](const Node& node) {
      const auto is_reference = [](const Attribute& attribute) {
        return !attribute.reference.empty();
      };
      const auto changes = [&](const OpsetChange& change) {
        return change.version > std::min(source, target) &&
               change.version <= std::max(source, target) && IsOneOf(node, change.ops);
      };
      has_changing_reference |= std::ranges::any_of(node.attributes(), is_reference) &&
                                std::ranges::any_of(OpsetChanges(), changes);
    });
    if (has_changing_reference || !ConvertGraph(*function.body, known, source, target).ok())
      return false;
    if (source != 0) SetOpset(function.opsets, target);
  }
  model.functions = std::move(copy.functions);
  return true;
}

absl::Status Expand(Node& node, const Known& known, int opset) {
  std::vector<Type> types;
  for (const Value* input : node.inputs()) types.push_back(input ? known.type(input) : Type());
  ASSIGN_OR_RETURN(const FunctionBody body, InstantiateStandard(node, opset, types));
  Cloner cloner;
  const std::vector<Value*> arguments = CallArguments(node);
  for (size_t i = 0; i < arguments.size(); ++i) cloner.Bind(body.graph->inputs()[i], arguments[i]);
  if (const int own = OpsetVersion(body.opsets); own != 0) {
    ForEachNode(*body.graph, [&](Node& inner) { inner.meta()[kOwnOpset] = own; });
  }
  cloner.Splice(*body.graph, *node.graph(), &node);
  for (int i = 0; i < node.num_outputs(); ++i) {
    if (!node.output(i)) continue;
    Value* result = cloner.Lookup(const_cast<Value*>(body.results[i]));
    Value* heir = node.graph()->Insert(&node, "Identity", {&result, 1})->output();
    heir->set_name(node.output(i)->name());
    heir->set_type(node.output(i)->type());
    heir->CopyAnnotationsFrom(*node.output(i));
    RETURN_IF_ERROR(node.output(i)->replace_all_uses_with(heir, /*replace_graph_outputs=*/true));
  }
  return node.graph()->Remove(&node);
}

}  // namespace

NodeEditor::NodeEditor(Node& node, const Known& known, int target)
    : node_(&node), known_(known), target_(target) {
  for (const Value* input : node.inputs())
    input_types_.push_back(input ? known.type(input) : Type());
}

const Type& NodeEditor::input_type(size_t i) const {
  static const Type unknown;
  return i < input_types_.size() ? input_types_[i] : unknown;
}

Value* NodeEditor::Constant(const Tensor& tensor) {
  return Before("Constant", {}, {{"value", tensor}});
}

Value* NodeEditor::Before(OpId op, const std::vector<Value*>& inputs,
                          std::vector<Attribute> attributes) {
  return node_->graph()->Insert(node_, op, inputs, std::move(attributes))->output();
}

Node& NodeEditor::After(OpId op, std::vector<Value*> others, std::vector<Attribute> attributes) {
  Value* own = node_->output();
  others.insert(others.begin(), nullptr);
  Node& next = *node_->graph()->Insert(node_->next(), op, others, std::move(attributes));
  if (!own) return next;
  next.output()->set_name(own->name());
  next.output()->set_type(own->type());
  own->replace_all_uses_with(next.output(), /*replace_graph_outputs=*/true).IgnoreError();
  own->set_name("");
  own->set_type({});
  next.SetInput(0, own);
  return next;
}

void NodeEditor::Rename(OpId op) {
  Node* renamed = node_->graph()->Insert(node_, op, node_->inputs());
  for (const Attribute& attribute : node_->attributes())
    renamed->SetAttribute(Cloner().CloneAttribute(attribute));
  renamed->set_name(node_->name());
  renamed->CopyAnnotationsFrom(*node_);
  if (Value* own = node_->output()) {
    renamed->output()->set_name(own->name());
    renamed->output()->set_type(own->type());
    own->replace_all_uses_with(renamed->output(), /*replace_graph_outputs=*/true).IgnoreError();
  }
  node_->graph()->Remove(std::exchange(node_, renamed)).IgnoreError();
}

absl::Status ExpandNewerOperators(Model& model, int target) {
  const int source = OpsetVersion(model.opsets);
  for (int round = 0; round < kMaxExpansions; ++round) {
    // A copy shows which nodes would be refused.
    const Model copy = Clone(model);
    const Known known(model), known_of_copy(copy);
    std::vector<Node*> nodes, twins;
    ForEachNode(model.graph(), [&](Node& node) { nodes.push_back(&node); });
    ForEachNode(copy.graph(), [&](Node& node) { twins.push_back(&node); });
    bool has_expanded = false;
    for (size_t i = nodes.size(); i-- > 0;) {
      Node& node = *nodes[i];
      const int own = OpsetOf(node, source);
      // ONNX's body for Bernoulli draws a 1 with the opposite probability.
      if (!node.op().is_standard() || node.Is("Bernoulli") || !node.output() ||
          !RequireStandardFunction(node.op(), own).ok() ||
          ConvertNode(*twins[i], known_of_copy, own, target).ok()) {
        continue;
      }
      // What has no body for these inputs is refused later, with its reason.
      has_expanded |= Expand(node, known, own).ok();
    }
    if (!has_expanded) break;
  }
  const Known known(model);
  absl::Status status;
  std::vector<Node*> foreign;
  ForEachNode(model.graph(), [&](Node& node) {
    if (node.annotations().meta.contains(kOwnOpset)) foreign.push_back(&node);
  });
  for (Node* node : foreign) {
    const int own = OpsetOf(*node, source);
    node->meta().erase(kOwnOpset);
    status.Update(Annotate(ConvertNode(*node, known, own, source), node->Describe()));
  }
  return status;
}

absl::Status ConvertOpset(Model& model, int target, bool trust_dims) {
  const int source = OpsetVersion(model.opsets);
  if (source == target) return absl::OkStatus();
  if (!model.functions.empty() && !ConvertFunctions(model, target)) {
    RETURN_IF_ERROR(InlineFunctions(model).status());
    if (!ConvertFunctions(model, target)) {
      return Unsupported("a function of the model cannot be expressed in opset ", target);
    }
  }
  if (source != 0)
    RETURN_IF_ERROR(ConvertGraph(model.graph(), Known(model, trust_dims), source, target));
  SetOpset(model.opsets, target);
  // From IR version 4 on, an initializer that is listed as an input can be overridden.
  if (model.ir_version < 4) {
    model.graph().RemoveInputs([](const Value& input) { return input.is_initializer(); });
  }
  // Functions came with IR version 8, and their overloads with 10.
  const int64_t least = model.functions.empty() ? 0 : std::min<int64_t>(model.ir_version, 10);
  model.ir_version =
      std::max({NewModel(target).ir_version, least, target > source ? model.ir_version : 0});
  return absl::OkStatus();
}

}  // namespace onnx_opt
