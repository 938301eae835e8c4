#include "onnx_opt/ops/tensor/parameters.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/str_join.h"
#include "onnx_opt/ops/convert.h"
#include "onnx_opt/ops/shapes.h"

namespace onnx_opt {

std::optional<Shape> DimsFrom(const OpContext& c, std::string_view attribute, int input) {
  if (const std::optional<Ints> ints = c.IntsFrom(attribute, input)) return ToShape(*ints);
  const auto* symbolic = dynamic_cast<const InferContext*>(&c);
  return symbolic ? symbolic->contents(input) : std::nullopt;
}

absl::StatusOr<Dim> ScalarDim(const InferContext& c, int input) {
  RETURN_IF_ERROR(RequireIntegers(c, {input}));
  RETURN_IF_ERROR(RequireOneElement(c, input));
  const std::optional<Shape> contents = c.contents(input);
  return contents && contents->size() == 1 ? contents->front() : Dim();
}

absl::StatusOr<Ints> AxesOrFirst(Ints given, int64_t count, int rank) {
  if (given.empty()) {
    given.resize(count);
    std::iota(given.begin(), given.end(), 0);
  }
  return NormalizeAxes(given, rank);
}

absl::StatusOr<int> AxisOf(const Node& node, int64_t fallback, int rank) {
  return NormalizeAxis(node.GetInt("axis", fallback), rank);
}

absl::StatusOr<int> ChoiceIndex(const Node& node, std::string_view attribute,
                                std::initializer_list<std::string_view> names) {
  const std::string_view given = node.GetString(attribute, *names.begin());
  const auto* found = std::ranges::find(names, given);
  if (found != names.end()) return static_cast<int>(found - names.begin());
  return Invalid(attribute, " is ", Quote(given), ", but must be one of ",
                 absl::StrJoin(names, ", "));
}

std::optional<Shape> UnknownDims(int rank) {
  return rank < 0 ? std::nullopt : std::optional(Shape(rank));
}

absl::Status RequireIntegers(const InferContext& c, std::initializer_list<int> inputs) {
  for (const int input : inputs) {
    if (!c.has_input(input)) continue;
    const DType dtype = c.input(input).dtype;
    if (dtype != DType::kUndefined && !IsInteger(dtype)) {
      return Invalid("input ", input, " is ", c.input(input), ", but must hold integers");
    }
  }
  return absl::OkStatus();
}

absl::Status RequireOneElement(const InferContext& c, int input) {
  if (c.has_input(input) && c.input(input).shape &&
      ProvablyDifferent(Product(*c.input(input).shape), 1)) {
    return Invalid("input ", input, " is ", c.input(input), ", but must be a scalar");
  }
  return absl::OkStatus();
}

absl::Status RequireMinRank(const InferContext& c, int input, int rank) {
  if (c.has_input(input) && c.input(input).shape && c.input(input).rank() < rank) {
    return Invalid("input ", input, " is ", c.input(input), ", but needs rank ", rank, " or more");
  }
  return absl::OkStatus();
}

absl::Status RequireDType(const InferContext& c, int input, DType dtype) {
  const DType given = c.has_input(input) ? c.input(input).dtype : dtype;
  if (given == DType::kUndefined || given == dtype) return absl::OkStatus();
  return Invalid("input ", input, " is ", c.input(input), ", but must be ", dtype);
}

absl::Status RequireSizes(std::span<const Dim> sizes) {
  if (std::ranges::none_of(sizes, [](const Dim& size) { return size.range().max < 0; })) {
    return absl::OkStatus();
  }
  return Invalid(ToString(sizes), " has a negative size");
}

absl::Status IndexError(int64_t index, int64_t size) {
  return Invalid("index ", index, " is out of range for an axis of size ", size);
}

absl::StatusOr<Ints> WrappedIndices(const Tensor& indices, int64_t size) {
  std::optional<Ints> wrapped = indices.ToInts();
  if (!wrapped) return WrongDType(indices.dtype());
  for (int64_t& index : *wrapped) {
    if (!WrapIndex(index, size)) return IndexError(index, size);
  }
  return *std::move(wrapped);
}

absl::StatusOr<std::vector<double>> ToDoubles(const Tensor& tensor) {
  if (tensor.dtype() == DType::kString) return WrongDType(tensor.dtype());
  ASSIGN_OR_RETURN(const Tensor loaded, tensor.Load());
  ASSIGN_OR_RETURN(const Tensor wide, Convert(loaded, DType::kDouble));
  return std::vector<double>(wide.data<double>(), wide.data<double>() + wide.size());
}

}  // namespace onnx_opt
