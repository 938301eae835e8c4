#include "onnx_opt/passes/input_shapes.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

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

}  // namespace

absl::Status SetInputShapes(Graph& graph, const OptimizeOptions& options) {
  for (const auto& [name, shape] : options.input_shapes) {
    ASSIGN_OR_RETURN(Value* const input, FindInput(graph, name));
    if (!input->type().is_tensor() || (input->shape() && input->rank() != std::ssize(shape))) {
      return Invalid("the input ", Quote(input->name()), " is ", input->type(),
                     " and cannot take the shape ", ToString(shape));
    }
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
  if (list.ends_with(',')) list.remove_suffix(1);
  Shape shape;
  if (list.empty()) return shape;
  // An x separates only in a list that has no commas and ends in a number: "max_len" is one name.
  const bool uses_x = list.find(',') == std::string_view::npos && absl::ascii_isdigit(list.back());
  for (std::string_view entry : absl::StrSplit(list, absl::ByAnyChar(uses_x ? "xX" : ","))) {
    entry = absl::StripAsciiWhitespace(entry);
    int64_t size;
    if (entry == "?" || entry == "-1" || entry == "None") {
      shape.emplace_back();
    } else if (absl::SimpleAtoi(entry, &size) && size >= 0 && size <= Dim::kMaxSize) {
      shape.emplace_back(size);
    } else if (!entry.empty() && (absl::ascii_isalpha(entry[0]) || entry[0] == '_')) {
      shape.push_back(Dim::Symbol(std::string(entry)));
    } else {
      return Invalid(Quote(entry), " in the shape ", Quote(text), " is neither a size nor a name");
    }
  }
  return shape;
}

}  // namespace onnx_opt
