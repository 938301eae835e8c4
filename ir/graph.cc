#include "onnx_opt/ir/graph.h"

#include <algorithm>

namespace onnx_opt {

Graph::Iterator& Graph::Iterator::operator++() {
  // A removed node keeps pointing at what followed it.
  do {
    node_ = node_->next();
  } while (node_ && node_->is_removed());
  if (!node_) return *this;
  // A large graph outgrows the cache. Nodes and their values mostly lie in memory in their order.
  for (uintptr_t offset = 4096; offset < 4096 + 512; offset += 64) {
    __builtin_prefetch(reinterpret_cast<const char*>(node_) + offset);
  }
  return *this;
}

Graph::Graph(std::string name) : name_(std::move(name)) {}

// Values of outer graphs live on, and must not keep uses from this one.
Graph::~Graph() { DetachAll(); }

Value* Graph::NewValue(std::string name) {
  return owned_values_.emplace_back(new Value(this, std::move(name))).get();
}

Value* Graph::AddInput(std::string name, Type type) {
  Value* value = NewValue(std::move(name));
  value->set_type(std::move(type));
  AddInput(value);
  return value;
}

void Graph::AddInput(Value* initializer) {
  if (!std::exchange(initializer->is_graph_input_, true)) inputs_.push_back(initializer);
}

void Graph::RemoveInputs(const std::function<bool(const Value&)>& should_remove) {
  std::erase_if(inputs_, [&](Value* value) {
    value->is_graph_input_ = !should_remove(*value);
    return !value->is_graph_input_;
  });
}

void Graph::AddOutput(Value* value) {
  value->output_uses_.push_back({this, static_cast<int>(outputs_.size())});
  outputs_.push_back(value);
}

void Graph::SetOutput(int index, Value* value) {
  std::erase(outputs_[index]->output_uses_, OutputUse{this, index});
  outputs_[index] = value;
  value->output_uses_.push_back({this, index});
}

void Graph::RemoveOutput(int index) {
  const int last = static_cast<int>(outputs_.size()) - 1;
  for (int i = index; i < last; ++i) SetOutput(i, outputs_[i + 1]);
  std::erase(outputs_[last]->output_uses_, OutputUse{this, last});
  outputs_.pop_back();
}

std::vector<Value*> Graph::initializers() const {
  std::vector<Value*> values = initializers_;
  std::erase_if(values, [](const Value* value) { return !value->is_initializer(); });
  return values;
}

Value* Graph::AddInitializer(std::string name, Tensor tensor) {
  Value* value = NewValue(std::move(name));
  SetInitializer(value, std::move(tensor));
  return value;
}

Value* Graph::AddInitializer(std::string name, SparseTensor tensor) {
  Value* value = NewValue(std::move(name));
  SetInitializer(value, std::move(tensor));
  return value;
}

void Graph::SetInitializer(Value* value, Tensor tensor) {
  if (!value->is_graph_input()) value->set_type(TypeOf(tensor));
  value->set_const_value(std::move(tensor));
  value->sparse_value_ = nullptr;
  ListInitializer(value);
}

void Graph::SetInitializer(Value* value, SparseTensor tensor) {
  value->const_value_ = nullptr;
  value->sparse_value_ = std::make_unique<SparseTensor>(std::move(tensor));
  ListInitializer(value);
}

void Graph::ListInitializer(Value* value) {
  value->is_initializer_ = true;
  if (!std::exchange(value->in_initializer_list_, true)) initializers_.push_back(value);
}

void Graph::RemoveInitializer(Value* value) {
  value->is_initializer_ = false;
  value->const_value_ = nullptr;
  value->sparse_value_ = nullptr;
}

Value* Graph::FindValue(std::string_view name) const {
  for (const auto& value : owned_values_) {
    const bool is_live = value->producer() ? !value->producer()->is_removed()
                                           : value->is_graph_input() || value->is_initializer();
    if (is_live && value->name() == name) return value.get();
  }
  return nullptr;
}

Node* Graph::Insert(Node* position, OpId op, std::span<Value* const> inputs,
                    std::vector<Attribute> attributes, int num_outputs) {
  Node* node = owned_nodes_.emplace_back(new Node(this, op)).get();
  node->ResizeInputs(static_cast<int>(inputs.size()));
  for (int i = 0; i < node->num_inputs(); ++i) node->SetInput(i, inputs[i]);
  node->attributes_ = std::move(attributes);
  for (Graph* graph : node->subgraphs()) graph->parent_ = node;
  for (int i = 0; i < num_outputs; ++i) node->AddOutput();
  Link(node, position);
  return node;
}

void Graph::Link(Node* node, Node* position) {
  node->next_ = position;
  node->previous_ = position ? position->previous_ : last_;
  (node->previous_ ? node->previous_->next_ : first_) = node;
  (position ? position->previous_ : last_) = node;
  ++num_nodes_;
}

void Graph::Unlink(Node* node) {
  (node->previous_ ? node->previous_->next_ : first_) = node->next_;
  (node->next_ ? node->next_->previous_ : last_) = node->previous_;
  --num_nodes_;
}

void Graph::Move(Node* node, Node* position) {
  if (node == position) return;
  Unlink(node);
  Link(node, position);
}

absl::Status Graph::Remove(Node* node) {
  if (node->graph() != this || node->is_removed()) {
    return absl::FailedPreconditionError(absl::StrCat(node->Describe(), " is not in this graph"));
  }
  for (const Value* value : node->outputs()) {
    if (!value || !value->IsUsed()) continue;
    return absl::FailedPreconditionError(absl::StrCat("cannot remove ", node->Describe(), ": ",
                                                      Quote(value->name()), " is still used"));
  }
  Detach(node);
  return absl::OkStatus();
}

void Graph::Detach(Node* node) {
  Unlink(node);
  node->is_removed_ = true;
  node->ResizeInputs(0);
  for (Graph* graph : node->subgraphs()) graph->DetachAll();
}

void Graph::DetachAll() {
  while (!outputs_.empty()) RemoveOutput(static_cast<int>(outputs_.size()) - 1);
  while (last_) Detach(last_);
}

void Graph::Retire(const std::shared_ptr<Graph>& graph) {
  graph->DetachAll();
  retired_graphs_.push_back(graph);
}

}  // namespace onnx_opt
