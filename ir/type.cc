#include "onnx_opt/ir/type.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "onnx_opt/ir/status.h"

namespace onnx_opt {
namespace {

bool IdenticalDims(const Shape* a, const Shape* b) {
  if (!a || !b) return a == b;
  return std::ranges::equal(*a, *b, [](const Dim& x, const Dim& y) {
    return x == y || (!x.is_known() && !y.is_known());
  });
}

Type Container(Type::Kind kind, Type element, DType key = DType::kUndefined) {
  return {.kind = kind, .dtype = key, .element = std::make_shared<Type>(std::move(element))};
}

}  // namespace

Shape ToShape(std::span<const int64_t> dims) { return {dims.begin(), dims.end()}; }

std::optional<std::vector<int64_t>> ToInts(std::span<const Dim> dims) {
  if (!std::ranges::all_of(dims, &Dim::is_constant)) return std::nullopt;
  std::vector<int64_t> ints(dims.size());
  std::ranges::transform(dims, ints.begin(), &Dim::value);
  return ints;
}

Dim Product(std::span<const Dim> dims) {
  // Constants apart, since each product with a symbol allocates.
  Dim constants = 1, symbols = 1;
  for (const Dim& dim : dims) (dim.is_constant() ? constants : symbols) *= dim;
  return constants * symbols;
}

std::string ToString(std::span<const Dim> dims) {
  return Printable(absl::StrCat("[", absl::StrJoin(dims, ","), "]"));
}

Type Type::Tensor(DType dtype, std::optional<Shape> shape) {
  return {.kind = Kind::kTensor, .dtype = dtype, .shape = std::move(shape)};
}

Type Type::SparseTensor(DType dtype, std::optional<Shape> shape) {
  return {.kind = Kind::kSparseTensor, .dtype = dtype, .shape = std::move(shape)};
}

Type Type::Sequence(Type element) { return Container(Kind::kSequence, std::move(element)); }
Type Type::Optional(Type element) { return Container(Kind::kOptional, std::move(element)); }
Type Type::Map(DType key, Type value) { return Container(Kind::kMap, std::move(value), key); }

std::string Type::ToString() const {
  const std::string inner = element ? element->ToString() : "?";
  const std::string tensor = absl::StrCat(dtype, shape ? onnx_opt::ToString(*shape) : "[...]");
  switch (kind) {
    case Kind::kTensor:
      return tensor;
    case Kind::kSparseTensor:
      return absl::StrCat("sparse_tensor(", tensor, ")");
    case Kind::kSequence:
      return absl::StrCat("seq(", inner, ")");
    case Kind::kOptional:
      return absl::StrCat("optional(", inner, ")");
    case Kind::kMap:
      return absl::StrCat("map(", dtype, ", ", inner, ")");
    case Kind::kOpaque:
      return "opaque";
    case Kind::kUnknown:
      break;
  }
  return "?";
}

bool Identical(const Type& a, const Type& b) {
  return a.kind == b.kind && a.dtype == b.dtype &&
         IdenticalDims(a.shape ? &*a.shape : nullptr, b.shape ? &*b.shape : nullptr) &&
         IdenticalDims(a.contents.get(), b.contents.get()) &&
         (a.element && b.element ? Identical(*a.element, *b.element) : a.element == b.element);
}

}  // namespace onnx_opt
