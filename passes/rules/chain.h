// Runs of nodes that only reshape and transpose.
#pragma once

#include <span>
#include <vector>

#include "onnx_opt/passes/rules/rearrangement.h"

namespace onnx_opt {

// In the order in which they run.
using Chain = std::vector<const Node*>;

// Whether the node is such a step, with known ranks, in the root's graph.
bool IsLink(const Match& m, const Node& node);

// The steps that lead to a value.
Chain ChainAbove(const Match& m, const Value* value);
// The steps that follow a value, for as long as nothing else uses what they read.
Chain ChainBelow(const Match& m, const Value* value);

// False if the steps cannot be followed.
bool Follow(Rearrangement& rearrangement, std::span<const Node* const> chain);

}  // namespace onnx_opt
