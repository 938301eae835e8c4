// Makes an additive mask mean the same to the Attention operator as it did to Add and Softmax.
#pragma once

#include <optional>

#include "onnx_opt/passes/patch.h"
#include "onnx_opt/passes/pattern.h"

namespace onnx_opt {

struct AttentionMask {
  const Value* bias = nullptr;
  // Runtimes differ on a query that sees no key. Where that can happen, this tells for each query
  // whether it sees any, and `blind_result` is what the others gave.
  const Value* sees_keys = nullptr;
  const Value* blind_result = nullptr;
};

// `mask` may be null. The sizes of the `scores` are taken from `q` and `v` if need be.
std::optional<AttentionMask> PrepareMask(const Match& m, Patch& patch, const Value* mask,
                                         const Shape& scores, bool is_guarded, const Value* q,
                                         const Value* v);

// `x`, broadcast against a shape of its rank whose sizes are among those of `sources`, or null.
const Value* ExpandTo(const Match& m, Patch& patch, const Value* x, const Shape& shape,
                      const Values& sources);

}  // namespace onnx_opt
