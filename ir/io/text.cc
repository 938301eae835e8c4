#include "onnx_opt/ir/io/text.h"

#include <stdexcept>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "onnx/defs/parser.h"
#include "onnx_opt/ir/io/proto.h"
#include "onnx_opt/ir/io/save.h"
#include "onnx_opt/ir/io/skeleton.h"
#include "onnx_opt/ir/io/text_notes.h"
#include "onnx_opt/ir/io/wire.h"
#include "onnx_opt/ir/print.h"

namespace onnx_opt {
namespace {

// The parser recurses at every bracket, without a limit of its own.
absl::Status CheckNesting(std::string_view text) {
  int depth = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '#') {
      i = std::min(text.find('\n', i), text.size());
    } else if (c == '"') {
      for (++i; i < text.size() && text[i] != '"'; ++i) i += text[i] == '\\';
    } else if (c == '(' || c == '{' || c == '[' || c == '<') {
      if (++depth > kMaxMessageDepth) return Invalid("its brackets are nested too deeply");
    } else if (c == ')' || c == '}' || c == ']' || (c == '>' && (i == 0 || text[i - 1] != '='))) {
      depth = std::max(depth - 1, 0);
    }
  }
  return absl::OkStatus();
}

// "[ParseError at position (line: 3 column: 5)]\nError context: ...\nExpected ..." as one line.
absl::Status SyntaxError(onnx::OnnxParser& parser, std::string_view message) {
  return Invalid(
      absl::StrReplaceAll(parser.GetCurrentPos(), {{"(", ""}, {")", ""}, {":", ""}, {" c", ", c"}}),
      ": ", Printable(message.substr(message.rfind('\n') + 1, 200)));
}

// Gives tensors raw data, and nodes no empty domain, as exporters write them.
std::string Normalize(wire::Message message, std::string_view bytes) {
  if (message == wire::Message::kTensor) {
    onnx::TensorProto typed, raw;
    if (!typed.ParseFromString(bytes)) return std::string(bytes);
    const absl::StatusOr<Tensor> tensor = FromProto(typed);
    // Loading reports the errors.
    if (!tensor.ok() || !ToProto(tensor->Reshaped(tensor->dims()), raw).ok())
      return std::string(bytes);
    if (!tensor->record()->name.empty()) raw.set_name(tensor->record()->name);
    return raw.SerializeAsString();
  }
  std::string out;
  for (const wire::Field& field : wire::Fields(bytes)) {
    if (const std::optional<wire::Message> child = wire::Child(message, field.number)) {
      out += wire::Delimited(field.number, Normalize(*child, *field.content));
    } else if (message != wire::Message::kNode || field.content != "" ||
               field.number != onnx::NodeProto::kDomainFieldNumber) {
      out += field.whole;
    }
  }
  return out;
}

absl::StatusOr<std::string> ParseSyntax(const std::string& text) {
  if (absl::StrContains(text, '\0'))
    return Invalid("it is binary or UTF-16, but must be UTF-8 text");
  RETURN_IF_ERROR(CheckNesting(text));
  onnx::OnnxParser parser(text.c_str());
  onnx::ModelProto proto;
  try {
    const onnx::Common::Status status = parser.Parse(proto);
    if (!status.IsOK()) return SyntaxError(parser, status.ErrorMessage());
  } catch (const std::exception&) {
    return SyntaxError(parser, "the number is malformed or out of range");
  }
  return Normalize(wire::Message::kModel, proto.SerializeAsString());
}

}  // namespace

absl::StatusOr<std::string> TextToBinary(std::string_view text) {
  absl::ConsumePrefix(&text, "\xEF\xBB\xBF");
  // Strings can span lines too. Only in a file with Unix line ends is a CR in one meant as such.
  const size_t line_end = text.find_first_of("\r\n");
  const std::string lines = line_end < text.size() && text[line_end] == '\r'
                                ? absl::StrReplaceAll(text, {{"\r\n", "\n"}, {"\r", "\n"}})
                                : std::string(text);
  ASSIGN_OR_RETURN(const std::string parsed, ParseSyntax(lines));
  return ApplyNotes(lines, parsed);
}

absl::StatusOr<std::string> ToLosslessText(const Model& model) {
  ASSIGN_OR_RETURN(const std::string exact, SerializeModel(model));
  const std::string text = ToText(model, {.flush_subnormals = true});
  const absl::StatusOr<std::string> parsed = ParseSyntax(text);
  if (!parsed.ok()) return Annotate(parsed.status(), "the model has no text form");
  return text + MakeNotes(exact, *parsed);
}

}  // namespace onnx_opt
