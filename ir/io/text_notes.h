// Notes carry what ONNX's text syntax cannot, such as a node's metadata or a sparse tensor. They
// are comments, so other readers accept the text:
//
//   #@ KEY GUARD FIELDS BASE64
//
// KEY identifies a message by its own name and those of the messages around it. The note replaces
// that message's FIELDS (numbers, with commas) by the bytes in BASE64, provided that what the text
// says for those fields still hashes to GUARD. So an edit of the text always wins over a note.
#pragma once

#include <string>
#include <string_view>

#include "onnx_opt/ir/status.h"

namespace onnx_opt {

// The notes that turn the serialized model `parsed` into `exact`.
std::string MakeNotes(std::string_view exact, std::string_view parsed);

// `parsed` with the notes in `text` applied.
absl::StatusOr<std::string> ApplyNotes(std::string_view text, std::string_view parsed);

}  // namespace onnx_opt
