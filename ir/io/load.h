#pragma once

#include <string>
#include <string_view>

#include "onnx_opt/ir/model.h"

namespace onnx_opt {

// Reads a binary model, or a text model if the path ends in .onnxtxt. Large tensors stay in their
// files until someone needs them. Nodes come out in topological order.
absl::StatusOr<Model> LoadModel(const std::string& path);

// These two cannot refer to external data.
absl::StatusOr<Model> ParseModel(std::string_view bytes);
absl::StatusOr<Model> ParseModelText(std::string_view text);

// Whether the path ends in .onnxtxt, in any case.
bool IsTextModelPath(std::string_view path);

}  // namespace onnx_opt
