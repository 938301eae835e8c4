#include "onnx_opt/diagnose/region.h"

#include <algorithm>
#include <unordered_set>

#include "onnx_opt/ir/traverse.h"
#include "onnx_opt/passes/node_state.h"

namespace onnx_opt {

Region Region::Of(const Proposal& proposal) {
  Region region;
  std::unordered_set<const Value*> read, replaced;
  std::unordered_set<const Node*> nodes;
  const auto is_new = [](const Node* node) { return NodeState::Of(*node).position == 0; };
  const auto note_input = [&](const Value* value) {
    if (!(value->is_initializer() && value->constant()) && read.insert(value).second)
      region.inputs.push_back(value);
  };
  const auto visit_new = [&](const auto& self, const Value* value) -> void {
    const Node* node = value->producer();
    if (!node || !is_new(node)) return note_input(value);
    if (!nodes.insert(node).second) return;
    for (const Value* needed : Dependencies(*node)) self(self, needed);
    region.after.push_back(node);
  };
  for (const auto& [value, replacement] : proposal.replacements) {
    visit_new(visit_new, replacement);
    replaced.insert(value);
    if (nodes.insert(value->producer()).second) region.before.push_back(value->producer());
  }

  // A node goes if all its users do.
  const auto is_needed = [&](const Value* value) {
    const auto stays = [&](const Use& use) {
      return !nodes.contains(use.node) && !is_new(use.node);
    };
    return value && (read.contains(value) || value->is_graph_output() ||
                     std::ranges::any_of(value->uses(), stays));
  };
  for (size_t i = 0; i < region.before.size(); ++i) {
    for (const Value* needed : Dependencies(*region.before[i])) {
      const Node* node = needed->producer();
      if (node && std::ranges::none_of(node->outputs(), is_needed) && nodes.insert(node).second) {
        region.before.push_back(node);
      }
    }
  }
  std::ranges::reverse(region.before);
  std::ranges::stable_sort(region.before, {},
                           [](const Node* node) { return NodeState::Of(*node).position; });
  for (const Node* node : region.before) {
    for (const Value* needed : Dependencies(*node)) {
      if (!nodes.contains(needed->producer())) note_input(needed);
    }
  }
  return region;
}

}  // namespace onnx_opt
