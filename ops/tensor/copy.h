// Data movement. It looks only at the width of elements, and so serves every element type.
#pragma once

#include <array>
#include <optional>
#include <span>

#include "onnx_opt/ir/tensor.h"

namespace onnx_opt {

// Elements that make a piece of light work worth a thread's while.
inline constexpr int64_t kCopyGrain = 1 << 16;

// The ParallelFor grain for items that each touch this many elements.
inline int64_t GrainFor(int64_t elements) {
  return 1 + kCopyGrain / std::max<int64_t>(elements, 1);
}

// Calls visit.operator()<T>() with a type T that can carry the elements of `dtype`.
template <typename Visit>
auto DispatchWidth(DType dtype, Visit visit) {
  if (dtype == DType::kString) return visit.template operator()<std::string>();
  switch (ElementSize(dtype)) {
    case 1:
      return visit.template operator()<uint8_t>();
    case 2:
      return visit.template operator()<uint16_t>();
    case 4:
      return visit.template operator()<uint32_t>();
    case 8:
      return visit.template operator()<uint64_t>();
    default:
      return visit.template operator()<std::array<uint64_t, 2>>();
  }
}

// Element (i, j, ...) lies at offset + i * strides[0] + j * strides[1] + ...
struct Layout {
  Ints strides;
  int64_t offset = 0;
};

// Row-major.
Layout DenseLayout(std::span<const int64_t> dims);

// Copies a box of `dims` elements. Strides may be negative, and those of the source zero.
void CopyStrided(std::span<const int64_t> dims, const Tensor& from, const Layout& source,
                 Tensor& to, const Layout& target);

// Copies `count` consecutive elements, on the calling thread.
void CopyRun(const Tensor& from, int64_t source, Tensor& to, int64_t target, int64_t count);

// Copies all elements into a tensor that has as many.
void CopyAll(const Tensor& from, Tensor& to);

// A tensor that shares nothing with the loaded one.
absl::StatusOr<Tensor> DeepCopy(const Tensor& from);

// Sets every element to the first one of `element`; if that is null, to zero bits or "".
void Fill(Tensor& to, const Tensor* element = nullptr);

// For each place along an axis of the result, the index to read there. Nullopt keeps the axis.
using IndexMap = std::optional<Ints>;
// In an IndexMap, stands for the fill element.
inline constexpr int64_t kOutside = -1;

// to[i, j, ...] = from[maps[0][i], maps[1][j], ...]. Only the number of elements of `to` matters,
// not its dims. `fill` is as for Fill().
void CopyIndexed(const Tensor& from, std::span<const IndexMap> maps, Tensor& to,
                 const Tensor* fill = nullptr);

// CopyIndexed() along one axis.
void Take(const Tensor& from, int axis, Ints indices, Tensor& to);
// The same into a new tensor.
absl::StatusOr<Tensor> Take(const Tensor& from, int axis, Ints indices);

// A tensor's dims seen as [outer, size, inner].
struct AroundAxis {
  AroundAxis(std::span<const int64_t> dims, int axis);

  int64_t outer = 1;
  int64_t size;
  int64_t inner = 1;
};

}  // namespace onnx_opt
