#include "onnx_opt/passes/rules/chain.h"

#include <algorithm>

#include "onnx_opt/passes/rules/query.h"

namespace onnx_opt {
namespace {

constexpr size_t kMaxChain = 8;

// Also an Expand that only adds axes of size 1.
bool IsReshape(const Match& m, const Node& node) {
  if (!m.Has(node, kMovesData) || !node.output() || !node.output()->shape() || !node.input(0) ||
      !node.input(0)->shape()) {
    return false;
  }
  return m.Has(node, kReshapes) ||
         ((node.Is("Expand") || node.Is("Tile")) &&
          Product(*node.input(0)->shape()) == Product(*node.output()->shape()) &&
          BroadcastsTo(node.input(0), node.output()) && Product(*node.input(0)->shape()) != 0);
}

}  // namespace

bool IsLink(const Match& m, const Node& node) {
  return node.graph() == m.root().graph() &&
         (IsReshape(m, node) || (ProducedBy(node.output(), "Transpose") && node.input(0)->shape()));
}

Chain ChainAbove(const Match& m, const Value* value) {
  Chain chain;
  for (const Node* node = value->producer(); node && chain.size() < kMaxChain && IsLink(m, *node);
       node = node->input(0)->producer()) {
    chain.push_back(node);
  }
  std::ranges::reverse(chain);
  return chain;
}

Chain ChainBelow(const Match& m, const Value* value) {
  Chain chain;
  for (const Node* node = SoleUser(value);
       node && chain.size() < kMaxChain && node->input(0) == value && IsLink(m, *node);
       node = SoleUser(value)) {
    chain.push_back(node);
    value = node->output();
  }
  return chain;
}

bool Follow(Rearrangement& rearrangement, std::span<const Node* const> chain) {
  for (const Node* node : chain) {
    if (!node->Is("Transpose")) {
      rearrangement.Reshape(*node->output()->shape());
    } else if (!rearrangement.Transpose(*Permutation(*node))) {
      return false;
    }
  }
  return true;
}

}  // namespace onnx_opt
