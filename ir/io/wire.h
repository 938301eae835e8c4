// ONNX's messages as bytes, for the jobs that must not parse all of a model.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace onnx_opt::wire {

// The messages on the way from a model to its tensors and values.
enum class Message {
  kModel,
  kTrainingInfo,
  kFunction,
  kGraph,
  kNode,
  kAttribute,
  kSparseTensor,
  kTensor,
  kValueInfo,
};

// The message that a field holds, if it is one of the above.
std::optional<Message> Child(Message parent, int field);

// Fields of TensorProto.
inline constexpr int kFloatData = 4;
inline constexpr int kRawData = 9;
inline constexpr int kDoubleData = 10;
inline constexpr int kExternalData = 13;

struct Field {
  int number;
  std::string_view whole;                   // With its tag.
  std::optional<std::string_view> content;  // If it is length-delimited.
};

// The fields of a well-formed message.
std::vector<Field> Fields(std::string_view message);

// The tag and length that go in front of a length-delimited field's content.
std::string Header(int field, uint64_t length);
std::string Delimited(int field, std::string_view content);

}  // namespace onnx_opt::wire
