// The .onnxtxt format: ONNX's text syntax, and after it the notes of text_notes.h.
#pragma once

#include <string>
#include <string_view>

#include "onnx_opt/ir/model.h"

namespace onnx_opt {

// The serialized ModelProto that a text stands for.
absl::StatusOr<std::string> TextToBinary(std::string_view text);

// A text for which TextToBinary() gives the model back, field for field.
absl::StatusOr<std::string> ToLosslessText(const Model& model);

}  // namespace onnx_opt
