#include "onnx_opt/passes/patch.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "onnx_opt/ir/clone.h"
#include "onnx_opt/ir/traverse.h"
#include "onnx_opt/ops/convert.h"
#include "onnx_opt/passes/node_state.h"

namespace onnx_opt {
namespace {

// Rules see the graph as const, so that only the patch and the driver can change it.
template <typename T>
T* Mutable(const T* object) {
  return const_cast<T*>(object);
}

// What was inferred for the original, or in another iteration, says nothing of a copy.
void ForgetTypes(const Node& node) {
  for (Value* value : node.outputs()) {
    if (value) value->set_type(WithoutDims(value->type(), /*keep_rank=*/false));
  }
}

}  // namespace

Patch::Patch(const Node& root, Inference& inference, ConstantPool& pool, Folder& folder)
    : inference_(inference), pool_(pool), folder_(folder), root_(root), position_(Mutable(&root)) {}

void Patch::Clear() {
  for (auto node = nodes_.rbegin(); node != nodes_.rend(); ++node) {
    if ((*node)->is_removed()) continue;
    const std::vector<Value*> dependencies = Dependencies(**node);
    if (!(*node)->graph()->Remove(*node).ok()) continue;
    constants_.insert(constants_.end(), dependencies.begin(), dependencies.end());
  }
  for (Value* constant : constants_) pool_.ReleaseIfUnused(constant);
  nodes_.clear();
  constants_.clear();
  replacements_.clear();
  consumed_.clear();
  failure_ = {};
  position_ = Mutable(&root_);
}

void Patch::Check(Node& node) {
  nodes_.push_back(&node);
  inference_.InferProposal(node);
  if (IsUnderstood(node) || !failure_.empty()) return;
  failure_ = inference_.Definition(node.op()) ? "the replacement is invalid"
                                              : "the opset lacks the operator";
}

Node& Patch::Insert(OpId op, const Values& inputs, Attributes attributes, int num_outputs) {
  std::vector<Value*> operands(inputs.size());
  std::ranges::transform(inputs, operands.begin(), Mutable<Value>);
  // A rule may pass on another node's attributes, but a subgraph has one owner.
  for (Attribute& attribute : attributes) {
    if (!attribute.graphs().empty() && attribute.graphs()[0]->parent())
      attribute = Cloner().CloneAttribute(attribute);
  }
  Node& node =
      *position_->graph()->Insert(position_, op, operands, std::move(attributes), num_outputs);
  node.TrimOmitted();
  return node;
}

const Value* Patch::Add(OpId op, const Values& inputs, Attributes attributes) {
  return AddMulti(op, inputs, std::move(attributes), 1)[0];
}

Values Patch::AddMulti(OpId op, const Values& inputs, Attributes attributes, int num_outputs) {
  Node& node = Insert(op, inputs, std::move(attributes), num_outputs);
  Check(node);
  return {node.outputs().begin(), node.outputs().end()};
}

const Node& Patch::Copy(const Node& node, const Values& inputs, const Attributes& changes) {
  Node& copy = Insert(node.op(), inputs, {}, node.num_outputs());
  for (const Attribute& attribute : node.attributes()) {
    if (std::ranges::count(changes, attribute.name, &Attribute::name) > 0) continue;
    copy.SetAttribute(Cloner().CloneAttribute(attribute));
  }
  for (const Attribute& attribute : changes) {
    if (attribute.payload.index() != 0) copy.SetAttribute(attribute);
  }
  for (int i = 0; i < node.num_outputs(); ++i) {
    if (!node.output(i)) copy.OmitOutput(i);
  }
  copy.set_name(node.name());
  copy.CopyAnnotationsFrom(node);
  Check(copy);
  return copy;
}

Values Patch::Splice(const Graph& graph, const Values& inputs) {
  Cloner cloner;
  for (size_t i = 0; i < inputs.size(); ++i) cloner.Bind(graph.inputs()[i], Mutable(inputs[i]));
  for (const Value* value : graph.initializers()) {
    if (value->is_graph_input()) continue;
    if (!value->const_value()) failure_ = "the subgraph has a sparse initializer";
    if (value->const_value()) cloner.Bind(value, Mutable(Constant(*value->const_value())));
  }
  for (const Node* node : graph) {
    if (!failure_.empty()) break;
    Node* copy = cloner.CloneNode(*node, *position_->graph(), position_);
    ForgetTypes(*copy);
    nodes_.push_back(copy);
    inference_.InferProposal(*copy);
  }
  Values outputs;
  for (Value* value : graph.outputs()) outputs.push_back(cloner.Lookup(value));
  return outputs;
}

const Value* Patch::Constant(const Tensor& tensor) {
  return constants_.emplace_back(pool_.Get(tensor));
}

const Value* Patch::Scalar(DType dtype, double number) {
  const absl::StatusOr<Tensor> tensor = Convert(Tensor::Scalar(number), dtype);
  if (!tensor.ok()) failure_ = "the element type is unknown";
  return Constant(tensor.value_or(Tensor::Scalar(number)));
}

const Value* Patch::Fold(OpId op, const Values& inputs, Attributes attributes) {
  for (const Value* input : inputs) {
    if (input && input->is_initializer() && input->HasOneUse()) consumed_.push_back(input);
  }
  const Value* output = Add(op, inputs, std::move(attributes));
  if (!failure_.empty()) return output;
  Node* node = output->producer();
  const absl::StatusOr<std::vector<Value*>> results = folder_.Fold(*node);
  if (!results.ok()) {
    failure_ = "the constants cannot be computed";
    return output;
  }
  node->graph()->Remove(node).IgnoreError();
  return constants_.emplace_back((*results)[0]);
}

const Value* Patch::AddOrFold(OpId op, const Values& inputs, Attributes attributes) {
  const bool is_constant = std::ranges::all_of(
      inputs, [](const Value* v) { return !v || (v->is_initializer() && v->constant()); });
  return is_constant ? Fold(op, inputs, std::move(attributes))
                     : Add(op, inputs, std::move(attributes));
}

void Patch::InsertBefore(const Node& node) { position_ = Mutable(&node); }

void Patch::InsertAfter(const Value* value) {
  const Graph& graph = *position_->graph();
  position_ =
      value->producer() && value->graph() == &graph ? value->producer()->next() : graph.first();
}

const Node& Patch::follower() const {
  const Node* node = position_;
  while (NodeState::Of(*node).position == 0) node = node->next();
  return *node;
}

int Patch::Gain(const Value* result) const {
  if (!failure_.empty()) return -1;
  // Plays the commit through on counts of uses.
  absl::flat_hash_map<const Value*, int64_t> changes;
  std::vector<const Node*> suspects(nodes_.begin(), nodes_.end());
  const auto uses_of = [&](const Value* value) {
    return std::ssize(value->uses()) + std::ssize(value->output_uses()) + changes[value];
  };
  int gain = -static_cast<int>(std::ranges::count_if(nodes_, std::not_fn(&Node::is_removed)));
  const auto replace = [&](const Value* value, const Value* replacement) {
    if (value == replacement) return;
    const int64_t moved = uses_of(value);
    changes[replacement] += moved;
    changes[value] -= moved;
    suspects.push_back(value->producer());
    // A graph output needs a node of its own.
    gain -=
        value->is_graph_output() && (!replacement->producer() || replacement->is_graph_output());
  };
  for (const auto& [value, replacement] : replacements_) replace(value, replacement);
  if (result) replace(root_.output(), result);

  absl::flat_hash_set<const Node*> dead;
  while (!suspects.empty()) {
    const Node* node = suspects.back();
    suspects.pop_back();
    if (!node || node->is_removed() ||
        std::ranges::any_of(node->outputs(), [&](const Value* v) { return v && uses_of(v) > 0; }) ||
        !dead.insert(node).second) {
      continue;
    }
    ++gain;
    for (const Value* input : node->inputs()) {
      if (!input) continue;
      // The node will read the replacement by then.
      for (const auto& [value, replacement] : replacements_) {
        if (input == value) input = replacement;
      }
      --changes[input];
      suspects.push_back(input->producer());
    }
  }
  return gain;
}

void Patch::Replace(const Value* value, const Value* replacement) {
  if (value && replacement && value != replacement) {
    replacements_.emplace_back(Mutable(value), Mutable(replacement));
  }
}

std::string_view Patch::Objection() const {
  if (!failure_.empty()) return failure_;
  for (const auto& [value, replacement] : replacements_) {
    const Type &before = value->type(), &after = replacement->type();
    bool differs = IsKnown(before.dtype) && IsKnown(after.dtype) && before.dtype != after.dtype;
    if (before.shape && after.shape) {
      differs |= !std::ranges::equal(*before.shape, *after.shape, std::not_fn(ProvablyDifferent));
    }
    if (differs) return "the replacement has another type";
  }
  const auto bytes_of = [](std::vector<const Value*> values) {
    std::ranges::sort(values);
    values.erase(std::unique(values.begin(), values.end()), values.end());
    int64_t bytes = 0;
    for (const Value* value : values) bytes += value->const_value()->bytes_in_file();
    return bytes;
  };
  // A constant is new to the file if only the patch uses it.
  std::vector<const Value*> added;
  for (const Value* constant : constants_) {
    const auto is_new = [](const Use& use) { return NodeState::Of(*use.node).position == 0; };
    const bool is_replacement = std::ranges::any_of(
        replacements_, [&](const auto& pair) { return pair.second == constant; });
    if ((constant->IsUsed() || is_replacement) && std::ranges::all_of(constant->uses(), is_new)) {
      added.push_back(constant);
    }
  }
  const int64_t pending = bytes_of(added);
  return pool_.AllowsGrowth(pending - bytes_of(consumed_), pending) ? "" : "the file would grow";
}

}  // namespace onnx_opt
