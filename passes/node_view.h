#pragma once

#include "onnx_opt/ops/op.h"

namespace onnx_opt {

// A node of the graph as the accessors of ops/ want it, with what is known of its inputs.
class NodeView : public InferContext {
 public:
  using InferContext::InferContext;

  const Type& input(int i) const final { return node().input(i)->type(); }
  const Tensor* constant(int i) const final {
    const Tensor* tensor = has_input(i) ? node().input(i)->constant() : nullptr;
    return tensor && tensor->is_loaded() && tensor->size() <= kMaxVisibleElements ? tensor
                                                                                  : nullptr;
  }
  absl::Status SetOutput(int /*i*/, Type /*type*/) override { return absl::OkStatus(); }

 private:
  // Shape rules are run often, and must not walk through weights.
  static constexpr int64_t kMaxVisibleElements = 4096;
};

}  // namespace onnx_opt
