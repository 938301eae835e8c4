#include "onnx_opt/ir/node.h"

#include <algorithm>

#include "onnx_opt/ir/graph.h"

namespace onnx_opt {

std::string Node::Describe() const {
  const std::string op = Printable(op_.ToString());
  if (!name_.empty()) return absl::StrCat(op, " node ", Quote(name_));
  for (const Value* value : outputs_) {
    if (value && !value->name().empty()) return absl::StrCat(op, " node of ", Quote(value->name()));
  }
  return absl::StrCat(op, " node");
}

void Node::SetInput(int index, Value* value) {
  if (index >= num_inputs()) ResizeInputs(index + 1);
  if (Value* old = inputs_[index]) {
    const Use moved = old->uses_.back();
    old->uses_[use_positions_[index]] = moved;
    moved.node->use_positions_[moved.index] = use_positions_[index];
    old->uses_.pop_back();
  }
  inputs_[index] = value;
  if (!value) return;
  use_positions_[index] = static_cast<int>(value->uses_.size());
  value->uses_.push_back({this, index});
}

void Node::ResizeInputs(int count) {
  for (int i = count; i < num_inputs(); ++i) SetInput(i, nullptr);
  inputs_.resize(count);
  use_positions_.resize(count);
}

Value* Node::AddOutput(std::string name) {
  Value* value = graph_->NewValue(std::move(name));
  value->producer_ = this;
  value->index_ = num_outputs();
  outputs_.push_back(value);
  return value;
}

void Node::OmitOutput(int index) {
  if (index >= num_outputs()) outputs_.resize(index + 1);
  if (Value* value = std::exchange(outputs_[index], nullptr)) {
    value->producer_ = nullptr;
    value->index_ = -1;
  }
}

void Node::TrimOmitted() {
  while (!inputs_.empty() && !inputs_.back()) ResizeInputs(num_inputs() - 1);
  while (!outputs_.empty() && !outputs_.back()) outputs_.pop_back();
}

const Attribute* Node::FindAttribute(std::string_view name) const {
  const auto found = std::ranges::find(attributes_, name, &Attribute::name);
  return found == attributes_.end() ? nullptr : &*found;
}

void Node::SetAttribute(Attribute attribute) {
  for (const auto& graph : attribute.graphs()) graph->parent_ = this;
  const auto old = std::ranges::find(attributes_, attribute.name, &Attribute::name);
  if (old == attributes_.end()) return attributes_.push_back(std::move(attribute));
  for (const auto& graph : old->graphs()) {
    if (std::ranges::count(attribute.graphs(), graph) == 0) graph_->Retire(graph);
  }
  *old = std::move(attribute);
}

void Node::RemoveAttribute(std::string_view name) {
  const auto old = std::ranges::find(attributes_, name, &Attribute::name);
  if (old == attributes_.end()) return;
  for (const auto& graph : old->graphs()) graph_->Retire(graph);
  attributes_.erase(old);
}

int64_t Node::GetInt(std::string_view name, int64_t fallback) const {
  const auto* value = Find<int64_t>(name);
  return value ? *value : fallback;
}

float Node::GetFloat(std::string_view name, float fallback) const {
  const auto* value = Find<float>(name);
  return value ? *value : fallback;
}

std::string_view Node::GetString(std::string_view name, std::string_view fallback) const {
  const auto* value = Find<std::string>(name);
  return value ? *value : fallback;
}

Ints Node::GetInts(std::string_view name, Ints fallback) const {
  if (const auto* value = Find<Ints>(name)) return *value;
  return fallback;
}

Graph* Node::GetGraph(std::string_view name) const {
  const auto* value = Find<std::shared_ptr<Graph>>(name);
  return value ? value->get() : nullptr;
}

std::vector<Graph*> Node::subgraphs() const {
  std::vector<Graph*> graphs;
  for (const Attribute& attribute : attributes_) {
    for (const auto& graph : attribute.graphs()) graphs.push_back(graph.get());
  }
  return graphs;
}

}  // namespace onnx_opt
