// Reading and checking the attributes and small inputs that steer an operator.
#pragma once

#include <initializer_list>

#include "onnx_opt/ops/op.h"

namespace onnx_opt {

// As OpContext::IntsFrom(), but a shape rule also gets symbolic and unknown entries. Nullopt if
// not even their number is known.
std::optional<Shape> DimsFrom(const OpContext& c, std::string_view attribute, int input);

// The one element of an integer input. It is unknown unless a shape rule can tell it.
absl::StatusOr<Dim> ScalarDim(const InferContext& c, int input);

// The axes that `given` lists, or the first `count` if it is empty.
absl::StatusOr<Ints> AxesOrFirst(Ints given, int64_t count, int rank);

// The `axis` attribute, in [0, rank).
absl::StatusOr<int> AxisOf(const Node& node, int64_t fallback, int rank);

// The place of a string attribute's value in `names`, the first of which is its default.
absl::StatusOr<int> ChoiceIndex(const Node& node, std::string_view attribute,
                                std::initializer_list<std::string_view> names);
// For an enum whose constants are in the order of `names`.
template <typename Enum>
absl::StatusOr<Enum> Choice(const Node& node, std::string_view attribute,
                            std::initializer_list<std::string_view> names) {
  ASSIGN_OR_RETURN(const int index, ChoiceIndex(node, attribute, names));
  return static_cast<Enum>(index);
}

// A list attribute; empty if absent.
template <typename T>
std::span<const T> ListOf(const Node& node, std::string_view attribute) {
  const std::vector<T>* list = node.Find<std::vector<T>>(attribute);
  return list ? std::span<const T>(*list) : std::span<const T>();
}

// A shape of unknown dims, or nullopt if the rank is unknown (negative).
std::optional<Shape> UnknownDims(int rank);

// Each fails only if an input is present and known to break the requirement.
absl::Status RequireIntegers(const InferContext& c, std::initializer_list<int> inputs);
absl::Status RequireOneElement(const InferContext& c, int input);
absl::Status RequireMinRank(const InferContext& c, int input, int rank);
absl::Status RequireDType(const InferContext& c, int input, DType dtype);

// Fails if a size is provably negative.
absl::Status RequireSizes(std::span<const Dim> sizes);

// Turns an index in [-size, size) into one in [0, size); false for any other.
inline bool WrapIndex(int64_t& index, int64_t size) {
  if (index < -size || index >= size) return false;
  if (index < 0) index += size;
  return true;
}
absl::Status IndexError(int64_t index, int64_t size);

// The elements of an integer tensor, each after WrapIndex().
absl::StatusOr<Ints> WrappedIndices(const Tensor& indices, int64_t size);

// The elements of a numeric tensor, which need not be loaded.
absl::StatusOr<std::vector<double>> ToDoubles(const Tensor& tensor);

}  // namespace onnx_opt
