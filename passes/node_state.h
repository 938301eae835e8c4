#pragma once

#include <bit>
#include <cstdint>

#include "onnx_opt/ir/graph.h"

namespace onnx_opt {

// What the optimizer keeps in Node::scratch. All zero is a node that it has not seen.
struct NodeState {
  static NodeState Of(const Node& node) { return std::bit_cast<NodeState>(node.scratch); }
  void StoreIn(const Node& node) const { node.scratch = std::bit_cast<int64_t>(*this); }

  // Its shape rule has passed, so its inputs and attributes are well-formed.
  bool is_understood = false;
  bool is_queued = false;
  bool is_visited = false;
  // An input has changed since its shape rule ran.
  bool is_stale = false;
  // Its place among all nodes when the sweep began, from 1. A new node shares that of its origin.
  uint32_t position = 0;
};

// Also the nodes around it, whose shape rules look into their subgraphs.
inline void MarkStale(const Node& node) {
  for (const Node* each = &node; each; each = each->graph()->parent()) {
    NodeState state = NodeState::Of(*each);
    state.is_stale = true;
    state.StoreIn(*each);
  }
}

inline bool IsUnderstood(const Node& node) { return NodeState::Of(node).is_understood; }

}  // namespace onnx_opt
