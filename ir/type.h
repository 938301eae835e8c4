#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "onnx_opt/ir/dim.h"
#include "onnx_opt/ir/dtype.h"

namespace onnx_opt {

// One Dim per axis. `==` is true only for shapes that are provably equal.
using Shape = std::vector<Dim>;

Shape ToShape(std::span<const int64_t> dims);
// Nullopt unless every dim is a constant.
std::optional<std::vector<int64_t>> ToInts(std::span<const Dim> dims);
Dim Product(std::span<const Dim> dims);
// "[batch,3]".
std::string ToString(std::span<const Dim> dims);

// What is known about a value. Every part can be unknown.
struct Type {
  enum class Kind : uint8_t {
    kUnknown,
    kTensor,
    kSparseTensor,
    kSequence,
    kOptional,
    kMap,
    kOpaque
  };

  static Type Tensor(DType dtype, std::optional<Shape> shape = std::nullopt);
  static Type SparseTensor(DType dtype, std::optional<Shape> shape = std::nullopt);
  static Type Sequence(Type element);
  static Type Optional(Type element);
  static Type Map(DType key, Type value);

  bool is_tensor() const { return kind == Kind::kTensor; }
  // -1 if unknown.
  int rank() const { return shape ? static_cast<int>(shape->size()) : -1; }
  // Needs a known rank. A negative axis counts from the end.
  const Dim& dim(int64_t axis) const { return (*shape)[axis < 0 ? axis + rank() : axis]; }
  // "float[batch,3]", "seq(float)"; for messages.
  std::string ToString() const;

  Kind kind = Kind::kUnknown;
  // Of a tensor's elements or a map's keys.
  DType dtype = DType::kUndefined;
  // Of a tensor; nullopt if even the rank is unknown.
  std::optional<Shape> shape;
  // Of a sequence, an optional or a map's values.
  std::shared_ptr<const Type> element;
  // The elements of a small integer or bool tensor, where shape inference has found them.
  std::shared_ptr<const std::vector<Dim>> contents;
  // The TypeProto that was read, if it says more than the above (denotations, unknown fields). It
  // is written back for as long as the above agree with it.
  std::shared_ptr<const std::string> record;
};

// Whether two types say the same, unknowns included.
bool Identical(const Type& a, const Type& b);

template <typename Sink>
void AbslStringify(Sink& sink, const Type& type) {
  sink.Append(type.ToString());
}

}  // namespace onnx_opt
