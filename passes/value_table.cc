#include "onnx_opt/passes/value_table.h"

#include <algorithm>

#include "onnx_opt/ir/graph.h"
#include "onnx_opt/passes/node_state.h"
#include "onnx_opt/passes/signature.h"

namespace onnx_opt {
namespace {

bool Precedes(const Node& a, const Node& b) {
  return !a.is_removed() && NodeState::Of(a).position < NodeState::Of(b).position;
}

uint64_t HashContents(const Type& type) {
  uint64_t hash = static_cast<uint64_t>(type.dtype) * 64 + type.rank();
  for (const Dim& dim : *type.contents) hash = (hash ^ dim.hash()) * 0x9E3779B97F4A7C15;
  return hash;
}

// A twin reads the same values, so a node with an input of its own has none.
bool CanHaveTwin(const Node& node) {
  return std::ranges::none_of(node.inputs(),
                              [](const Value* v) { return v && v->uses().size() == 1; });
}

}  // namespace

void ValueTable::Clear() {
  by_signature_.clear();
  by_contents_.clear();
  searched_.clear();
}

Value* ValueTable::FindContents(const Type& type, const Node& user) const {
  const uint64_t hash = HashContents(type);
  for (const Graph* graph = user.graph(); graph; graph = graph->outer()) {
    const auto found = by_contents_.find({graph, hash});
    if (found == by_contents_.end()) continue;
    Value* value = found->second;
    if (value->producer() && Precedes(*value->producer(), user) && Identical(value->type(), type))
      return value;
  }
  return nullptr;
}

std::vector<Value*> ValueTable::FindOrAdd(const Node& node, const OpDef& def) {
  // Quantizers give each consumer a pair of its own on purpose.
  if (def.Has(kRandom) || node.Is("QuantizeLinear") || node.Is("DequantizeLinear") ||
      node.Is("Identity") || node.Is("Constant")) {
    return {};
  }
  // The other node gives way if it is gone or comes later.
  const auto is_better = [&](const Node* other) {
    return !other || other->is_removed() || Precedes(node, *other);
  };

  Value* output = node.num_outputs() == 1 ? node.output() : nullptr;
  if (output && output->type().contents &&
      std::ranges::all_of(*output->type().contents, &Dim::is_known)) {
    if (Value* twin = FindContents(output->type(), node)) return {twin};
    Value*& entry = by_contents_[{node.graph(), HashContents(output->type())}];
    if (!entry || is_better(entry->producer())) entry = output;
  }

  if (!CanHaveTwin(node)) return {};
  std::optional<std::string> signature = Signature(node, def.Has(kCommutative));
  if (!signature) return {};
  std::pair<const Graph*, std::string> key(node.graph(), *std::move(signature));
  for (; key.first; key.first = key.first->outer()) {
    const auto found = by_signature_.find(key);
    if (found != by_signature_.end() && Precedes(*found->second, node)) {
      return {found->second->outputs().begin(), found->second->outputs().end()};
    }
  }
  key.first = node.graph();
  const Node*& entry = by_signature_[std::move(key)];
  if (is_better(entry)) entry = &node;
  return {};
}

}  // namespace onnx_opt
