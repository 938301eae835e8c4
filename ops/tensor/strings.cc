// Operators on text.
#include <re2/re2.h>

#include <algorithm>
#include <clocale>
#include <cwchar>
#include <cwctype>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "onnx_opt/ops/shapes.h"
#include "onnx_opt/ops/tensor/families.h"
#include "onnx_opt/ops/tensor/layout.h"
#include "onnx_opt/ops/tensor/parameters.h"

namespace onnx_opt {
namespace {

absl::Status InferStringConcat(InferContext& c) {
  for (const int input : {0, 1}) RETURN_IF_ERROR(RequireDType(c, input, DType::kString));
  std::optional<Shape> shape;
  if (c.input(0).shape && c.input(1).shape) {
    ASSIGN_OR_RETURN(shape, BroadcastShapes(*c.input(0).shape, *c.input(1).shape));
  }
  return c.SetOutput(0, DType::kString, std::move(shape));
}

absl::Status RunStringConcat(KernelContext& c) {
  Tensor& y = c.output(0);
  ASSIGN_OR_RETURN(Tensor tails, Tensor::Allocate(DType::kString, y.dims()));
  BroadcastInto(c.input(0), y);
  BroadcastInto(c.input(1), tails);
  for (int64_t i = 0; i < y.size(); ++i) {
    y.mutable_data<std::string>()[i] += tails.data<std::string>()[i];
  }
  return absl::OkStatus();
}

absl::Status InferStringSplit(InferContext& c) {
  RETURN_IF_ERROR(RequireDType(c, 0, DType::kString));
  std::optional<Shape> shape = c.input(0).shape;
  if (shape) shape->emplace_back();
  RETURN_IF_ERROR(c.SetOutput(0, DType::kString, std::move(shape)));
  return c.SetOutput(1, DType::kInt64, c.input(0).shape);
}

std::vector<std::string_view> SplitAtWhitespace(std::string_view text, int max_splits) {
  std::vector<std::string_view> words;
  text = absl::StripAsciiWhitespace(text);
  while (!text.empty()) {
    const size_t length = std::ssize(words) == max_splits
                              ? text.size()
                              : std::ranges::find_if(text, absl::ascii_isspace) - text.begin();
    words.push_back(text.substr(0, length));
    text = absl::StripLeadingAsciiWhitespace(text.substr(length));
  }
  return words;
}

absl::Status RunStringSplit(KernelContext& c) {
  const Tensor& x = c.input(0);
  const std::string_view delimiter = c.node().GetString("delimiter", "");
  const int64_t limit = c.node().GetInt("maxsplit", -1);
  const int max_splits = limit < 0 || limit > INT_MAX ? INT_MAX : limit;
  std::vector<std::vector<std::string_view>> parts;
  Ints counts;
  for (const std::string& text : x.elements<std::string>()) {
    parts.push_back(delimiter.empty()
                        ? SplitAtWhitespace(text, max_splits)
                        : absl::StrSplit(text, absl::MaxSplits(delimiter, max_splits)));
    counts.push_back(std::ssize(parts.back()));
  }
  Ints dims = x.dims();
  dims.push_back(counts.empty() ? 0 : std::ranges::max(counts));
  ASSIGN_OR_RETURN(Tensor y, Tensor::Allocate(DType::kString, std::move(dims)));
  for (int64_t i = 0; i < x.size(); ++i) {
    std::ranges::copy(parts[i], y.mutable_data<std::string>() + i * y.dim(-1));
  }
  c.SetOutput(0, std::move(y));
  c.SetOutput(1, Tensor::Of(counts, x.dims()));
  return absl::OkStatus();
}

enum class Case { kKeep, kLower, kUpper };

// Maps UTF-8 by Unicode's simple rules, whatever the `locale` attribute and the process's locale
// are, so that results do not depend on which locales a machine has. Other bytes stay.
std::string WithCase(Case wanted, const std::string& text) {
  if (wanted == Case::kKeep) return text;
  if (std::ranges::all_of(text, absl::ascii_isascii)) {
    return wanted == Case::kLower ? absl::AsciiStrToLower(text) : absl::AsciiStrToUpper(text);
  }
  static locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  locale_t previous = uselocale(utf8);
  std::string result;
  for (size_t at = 0; at < text.size();) {
    std::mbstate_t state{};
    wchar_t letter;
    const size_t length = std::mbrtowc(&letter, &text[at], text.size() - at, &state);
    if (length == 0 || length > text.size()) {
      result += text[at++];
      continue;
    }
    char bytes[MB_LEN_MAX];
    letter = wanted == Case::kLower ? std::towlower(letter) : std::towupper(letter);
    result.append(bytes, std::wcrtomb(bytes, letter, &state));
    at += length;
  }
  uselocale(previous);
  return result;
}

absl::Status InferStringNormalizer(InferContext& c) {
  RETURN_IF_ERROR(RequireDType(c, 0, DType::kString));
  const Type& x = c.input(0);
  if (!x.shape) return c.SetOutput(0, DType::kString, std::nullopt);
  if (x.rank() != 1 && (x.rank() != 2 || ProvablyDifferent(x.dim(0), 1))) {
    return Invalid("the input is ", x, ", but must be [C] or [1,C]");
  }
  Shape shape(x.rank(), 1);
  shape.back() = ListOf<std::string>(c.node(), "stopwords").empty() ? Max(x.dim(-1), 1) : Dim();
  return c.SetOutput(0, DType::kString, std::move(shape));
}

absl::Status RunStringNormalizer(KernelContext& c) {
  const Node& node = c.node();
  ASSIGN_OR_RETURN(const Case wanted,
                   Choice<Case>(node, "case_change_action", {"NONE", "LOWER", "UPPER"}));
  const Case compared = node.GetInt("is_case_sensitive", 0) != 0 ? Case::kKeep : Case::kLower;
  std::vector<std::string> stopwords, kept;
  for (const std::string& word : ListOf<std::string>(node, "stopwords")) {
    stopwords.push_back(WithCase(compared, word));
  }
  std::ranges::sort(stopwords);
  for (const std::string& word : c.input(0).elements<std::string>()) {
    if (!std::ranges::binary_search(stopwords, WithCase(compared, word))) {
      kept.push_back(WithCase(wanted, word));
    }
  }
  if (kept.empty()) kept.emplace_back();
  Ints dims = c.input(0).dims();
  dims.back() = std::ssize(kept);
  c.SetOutput(0, Tensor::Of(kept, std::move(dims)));
  return absl::OkStatus();
}

absl::Status InferRegexFullMatch(InferContext& c) {
  RETURN_IF_ERROR(RequireDType(c, 0, DType::kString));
  return c.SetOutput(0, DType::kBool, c.input(0).shape);
}

absl::Status RunRegexFullMatch(KernelContext& c) {
  const RE2 pattern(c.node().GetString("pattern", ""), RE2::Quiet);
  if (!pattern.ok()) return Invalid("bad pattern: ", Printable(pattern.error()));
  std::ranges::transform(c.input(0).elements<std::string>(), c.output(0).mutable_data<bool>(),
                         [&](const std::string& text) { return RE2::FullMatch(text, pattern); });
  return absl::OkStatus();
}

// clang-format off
constexpr OpDef kOps[] = {
    {.name = "RegexFullMatch", .since = 20, .infer = InferRegexFullMatch, .run = RunRegexFullMatch},
    {.name = "StringConcat", .since = 20, .required = 2, .traits = kElementwise,
     .infer = InferStringConcat, .run = RunStringConcat},
    {.name = "StringNormalizer", .since = 10, .traits = kSetsOutputs,
     .infer = InferStringNormalizer, .run = RunStringNormalizer},
    {.name = "StringSplit", .since = 20, .traits = kSetsOutputs,
     .infer = InferStringSplit, .run = RunStringSplit},
};
// clang-format on

}  // namespace

std::span<const OpDef> StringOps() { return kOps; }

}  // namespace onnx_opt
