// Errors are absl::Status values whose message names the node, value or file concerned.
#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

#define RETURN_IF_ERROR(expression)                                                           \
  do {                                                                                        \
    if (absl::Status status_line_0 = (expression); !status_line_0.ok()) return status_line_0; \
  } while (false)

#define ONNX_OPT_JOIN_AGAIN(a, b) a##b
#define ONNX_OPT_JOIN(a, b) ONNX_OPT_JOIN_AGAIN(a, b)
#define ONNX_OPT_ASSIGN_OR_RETURN(result, target, ...) \
  auto result = (__VA_ARGS__);                         \
  if (!result.ok()) return std::move(result).status(); \
  target = *std::move(result)
#define ASSIGN_OR_RETURN(target, ...) \
  ONNX_OPT_ASSIGN_OR_RETURN(ONNX_OPT_JOIN(result_line_, __LINE__), target, __VA_ARGS__)

namespace onnx_opt {

// Bad input. The parts are joined as by absl::StrCat.
template <typename... Parts>
[[gnu::cold, gnu::noinline]] absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

// Valid input that this program cannot handle.
template <typename... Parts>
[[gnu::cold, gnu::noinline]] absl::Status Unsupported(const Parts&... parts) {
  return absl::UnimplementedError(absl::StrCat(parts...));
}

// Puts "context: " in front of an error's message.
absl::Status Annotate(const absl::Status& status, std::string_view context);

// The failure of a system call, from errno: "cannot read 'path': No such file or directory".
absl::Status SystemError(std::string_view action, std::string_view path);

// Users' text with control characters escaped, so that it stays one inert line on a terminal.
std::string Printable(std::string_view text);

// Printable(text) in single quotes.
std::string Quote(std::string_view text);

}  // namespace onnx_opt
