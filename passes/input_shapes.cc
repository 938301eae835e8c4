#include "onnx_opt/passes/input_shapes.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace onnx_opt {
namespace {

absl::StatusOr<Value*> FindInput(const Graph& graph, const std::string& name) {
  std::vector<Value*> required;
  std::vector<std::string> listing;
  for (Value* input : graph.inputs()) {
    if (input->name() == name) return input;
    if (input->is_initializer()) continue;
    required.push_back(input);
    listing.push_back(absl::StrCat(Quote(input->name()), " ", input->type()));
  }
  if (name.empty() && required.size() == 1) return required[0];
  return Invalid(
      name.empty() ? "the shape needs an input's name" : "there is no input " + Quote(name),
      "; the model takes ", absl::StrJoin(listing, ", "));
}

absl::Status SetDim(const Graph& graph, const std::string& name, int64_t size) {
  if (size < 0 || size > Dim::kMaxSize)
    return Invalid("the dim ", Quote(name), " cannot be ", size);
  std::set<std::string> others;
  bool found = false;
  for (Value* input : graph.inputs()) {
    if (!input->shape()) continue;
    Shape shape = *input->shape();
    for (Dim& dim : shape) {
      if (dim == Dim::Symbol(name)) {
        dim = size;
        found = true;
      } else if (!dim.terms().empty()) {
        others.insert(Quote(dim.ToString()));
      }
    }
    input->set_shape(std::move(shape));
  }
  if (found) return absl::OkStatus();
  return Invalid("no input has a dim ", Quote(name),
                 "; the named dims are: ", others.empty() ? "none" : absl::StrJoin(others, ", "));
}

std::optional<Dim> ParseDim(std::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  if (text == "?" || text == "-1" || text == "None") return Dim();
  if (int64_t size; absl::SimpleAtoi(text, &size))
    return size >= 0 && size <= Dim::kMaxSize ? std::optional<Dim>(size) : std::nullopt;
  // Python prints the names in a shape with quotes.
  if (text.size() > 2 && absl::StrContains("'\"", text[0]) && text.ends_with(text[0]))
    text = text.substr(1, text.size() - 2);
  const bool is_name = !text.empty() && text.find_first_of("=;[]'\"") == std::string_view::npos &&
                       (absl::ascii_isalpha(text[0]) || text[0] == '_' || text[0] & 0x80);
  return is_name ? std::optional(Dim::Symbol(std::string(text))) : std::nullopt;
}

std::vector<std::string> SplitDims(std::string_view typed) {
  const std::string list = absl::StrReplaceAll(absl::StripSuffix(typed, ","), {{"×", ","}});
  if (list.empty()) return {};
  // An x separates only where there are no commas, and a size appears: "max_len" is one name.
  std::vector<std::string> parts = absl::StrSplit(list, absl::ByAnyChar("xX"));
  const auto is_size = [](const std::string& part) {
    const std::optional<Dim> dim = ParseDim(part);
    return dim && !dim->atom();
  };
  if (!absl::StrContains(typed, ',') && list == typed && std::ranges::any_of(parts, is_size))
    return parts;
  return absl::StrSplit(list, ',');
}

}  // namespace

absl::Status SetInputShapes(Graph& graph, const OptimizeOptions& options) {
  for (const auto& [name, shape] : options.input_shapes) {
    ASSIGN_OR_RETURN(Value* const input, FindInput(graph, name));
    if (!input->type().is_tensor() || (input->shape() && input->rank() != std::ssize(shape))) {
      return Invalid("the input ", Quote(input->name()), " is ", input->type(),
                     " and cannot take the shape ", ToString(shape));
    }
    const std::optional<Ints> sizes = ToInts(shape);
    if (sizes) RETURN_IF_ERROR(CheckedElementCount(*sizes).status());
    input->set_shape(shape);
  }
  for (const auto& [name, size] : options.dims) RETURN_IF_ERROR(SetDim(graph, name, size));
  return absl::OkStatus();
}

absl::StatusOr<Shape> ParseShape(std::string_view text) {
  std::string_view list = absl::StripAsciiWhitespace(text);
  if ((list.starts_with('[') && list.ends_with(']')) ||
      (list.starts_with('(') && list.ends_with(')'))) {
    list = absl::StripAsciiWhitespace(list.substr(1, list.size() - 2));
  }
  Shape shape;
  for (const std::string& entry : SplitDims(list)) {
    const std::optional<Dim> dim = ParseDim(entry);
    if (!dim)
      return Invalid(Quote(entry), " in the shape ", Quote(text), " is neither a size nor a name");
    shape.push_back(*dim);
  }
  return shape;
}

}  // namespace onnx_opt
