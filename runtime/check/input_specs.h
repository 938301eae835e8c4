// What a model's graph reveals about the inputs that it accepts.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "onnx_opt/ir/model.h"

namespace onnx_opt {

enum class InputRole { kData, kIndex, kMask, kLength, kPosition };

struct InputSpec {
  // The type of the tensor, or of the tensors in a sequence or optional.
  DType dtype = DType::kUndefined;
  // Each dim is a constant, a symbol, or unknown. One that an operator allows only one size for,
  // such as the channels of an image, is that constant.
  Shape shape;

  const Value* value = nullptr;
  InputRole role = InputRole::kData;
  // For kIndex: the size of the smallest table that it indexes.
  int64_t table_size = 0;
};

// For the inputs without an initializer.
absl::StatusOr<std::vector<InputSpec>> SpecifyInputs(const Model& model);

}  // namespace onnx_opt
