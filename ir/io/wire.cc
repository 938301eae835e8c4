#include "onnx_opt/ir/io/wire.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

namespace onnx_opt::wire {
namespace {

using google::protobuf::internal::WireFormatLite;
using enum Message;

struct Nesting {
  Message parent;
  int field;
  Message child;
};

// From onnx.proto.
constexpr Nesting kNestings[] = {
    {kGraph, 1, kNode},
    {kGraph, 5, kTensor},
    {kGraph, 15, kSparseTensor},
    {kGraph, 11, kValueInfo},
    {kGraph, 12, kValueInfo},
    {kGraph, 13, kValueInfo},
    {kNode, 5, kAttribute},
    {kAttribute, 5, kTensor},
    {kAttribute, 10, kTensor},
    {kAttribute, 6, kGraph},
    {kAttribute, 11, kGraph},
    {kAttribute, 22, kSparseTensor},
    {kAttribute, 23, kSparseTensor},
    {kSparseTensor, 1, kTensor},
    {kSparseTensor, 2, kTensor},
    {kModel, 7, kGraph},
    {kModel, 20, kTrainingInfo},
    {kModel, 25, kFunction},
    {kTrainingInfo, 1, kGraph},
    {kTrainingInfo, 2, kGraph},
    {kFunction, 7, kNode},
    {kFunction, 11, kAttribute},
    {kFunction, 12, kValueInfo},
};

}  // namespace

std::optional<Message> Child(Message parent, int field) {
  for (const Nesting& nesting : kNestings) {
    if (nesting.parent == parent && nesting.field == field) return nesting.child;
  }
  return std::nullopt;
}

std::vector<Field> Fields(std::string_view message) {
  google::protobuf::io::CodedInputStream in(reinterpret_cast<const uint8_t*>(message.data()),
                                            static_cast<int>(message.size()));
  std::vector<Field> fields;
  for (int start = 0; const uint32_t tag = in.ReadTag(); start = in.CurrentPosition()) {
    Field field{WireFormatLite::GetTagFieldNumber(tag)};
    if (WireFormatLite::GetTagWireType(tag) == WireFormatLite::WIRETYPE_LENGTH_DELIMITED) {
      int length;
      if (!in.ReadVarintSizeAsInt(&length) || !in.Skip(length)) break;
      field.content = message.substr(in.CurrentPosition() - length, length);
    } else if (!WireFormatLite::SkipField(&in, tag)) {
      break;
    }
    field.whole = message.substr(start, in.CurrentPosition() - start);
    fields.push_back(field);
  }
  return fields;
}

std::string Header(int field, uint64_t length) {
  uint8_t bytes[16];
  uint8_t* end =
      WireFormatLite::WriteTagToArray(field, WireFormatLite::WIRETYPE_LENGTH_DELIMITED, bytes);
  end = WireFormatLite::WriteUInt64NoTagToArray(length, end);
  return {bytes, end};
}

std::string Delimited(int field, std::string_view content) {
  return Header(field, content.size()).append(content);
}

}  // namespace onnx_opt::wire
