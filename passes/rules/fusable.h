// Shapes of graph that runtimes fuse into one kernel, and that rules must therefore leave alone.
#pragma once

#include "onnx_opt/ir/node.h"

namespace onnx_opt {

// Whether the node is one of the steps of Unsqueeze, Unsqueeze, Cast, 1 - x, x * large, by which a
// BERT's mask is recognized as part of its attention.
bool IsAttentionMaskStep(const Node& node);

// Whether the value is the query of an attention that has such a mask, or the causal mask of GPT-2.
bool FeedsMaskedAttention(const Value* value);

// Whether the node is the last Mul or Add of a GELU or a normalization that is written out.
bool EndsWrittenOutOperator(const Node& node);

}  // namespace onnx_opt
