#include "onnx_opt/ir/status.h"

#include <cerrno>
#include <system_error>

namespace onnx_opt {

absl::Status Annotate(const absl::Status& status, std::string_view context) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(context, ": ", status.message())};
}

absl::Status SystemError(std::string_view action, std::string_view path) {
  const int error = errno;
  return {absl::ErrnoToStatusCode(error), absl::StrCat("cannot ", action, " ", Quote(path), ": ",
                                                       std::generic_category().message(error))};
}

std::string Printable(std::string_view text) {
  const auto byte = [&](size_t i) { return i < text.size() ? static_cast<uint8_t>(text[i]) : 0; };
  // U+0080 to U+009F are control characters too.
  const auto starts_wide_control = [&](size_t i) {
    return byte(i) == 0xC2 && (byte(i + 1) & 0xE0) == 0x80;
  };
  std::string result;
  for (size_t i = 0; i < text.size(); ++i) {
    if (byte(i) < 0x20 || byte(i) == 0x7F || starts_wide_control(i) || starts_wide_control(i - 1)) {
      absl::StrAppend(&result, "\\x", absl::Hex(byte(i), absl::kZeroPad2));
    } else {
      result += text[i];
    }
  }
  return result;
}

std::string Quote(std::string_view text) { return absl::StrCat("'", Printable(text), "'"); }

}  // namespace onnx_opt
