// Reading takes each field that the IR models out of its message. What is left is the residue, with
// which writing starts. So nothing is lost, not even the difference between empty and absent.
#pragma once

#include <string>

#include "onnx/onnx_pb.h"

// Moves a string field out of a message. An empty one stays.
#define TAKE_STRING(message, field)                    \
  [&] {                                                \
    std::string taken;                                 \
    if (!(message).field().empty()) {                  \
      taken = std::move(*(message).mutable_##field()); \
      (message).clear_##field();                       \
    }                                                  \
    return taken;                                      \
  }()

#define PUT_STRING(message, field, text)              \
  do {                                                \
    if (!(text).empty()) (message).set_##field(text); \
  } while (false)

namespace onnx_opt {

inline void Restore(const std::string& residue, google::protobuf::MessageLite& message) {
  if (!residue.empty()) static_cast<void>(message.MergeFromString(residue));
}

}  // namespace onnx_opt
