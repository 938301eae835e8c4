// What the vectorized files share. Highway includes this once for each target.
#if defined(ONNX_OPT_SIMD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ONNX_OPT_SIMD_INL_H
#undef ONNX_OPT_SIMD_INL_H
#else
#define ONNX_OPT_SIMD_INL_H
#endif

#include <cstdint>

#include "hwy/contrib/math/math-inl.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace onnx_opt::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <typename T>
using Vector = hn::Vec<hn::ScalableTag<T>>;

template <typename T>
inline constexpr int64_t kLanes = hn::MaxLanes(hn::ScalableTag<T>());

template <typename T>
HWY_INLINE Vector<T> Splat(T value) {
  return hn::Set(hn::ScalableTag<T>(), value);
}

// The first `count` lanes. Missing ones are 0.
template <typename D>
HWY_INLINE hn::Vec<D> LoadSome(D d, const hn::TFromD<D>* from, int64_t count) {
  return count >= hn::MaxLanes(d) ? hn::LoadU(d, from) : hn::LoadN(d, from, count);
}
template <typename T>
HWY_INLINE Vector<T> LoadSome(const T* from, int64_t count) {
  return LoadSome(hn::ScalableTag<T>(), from, count);
}
template <typename V, typename T>
HWY_INLINE void StoreSome(V v, T* to, int64_t count) {
  const hn::DFromV<V> d;
  count >= hn::MaxLanes(d) ? hn::StoreU(v, d, to) : hn::StoreN(v, d, to, count);
}

// Calls visit(index, count) for each vector of a row; only the last can be partial.
template <typename T, typename Visitor>
HWY_INLINE void ForEachVector(int64_t size, Visitor visit) {
  int64_t i = 0;
  for (; i + kLanes<T> <= size; i += kLanes<T>) visit(i, kLanes<T>);
  if (i < size) visit(i, size - i);
}

// Lane j of vector i becomes lane i of vector j.
template <typename V, size_t kSide>
HWY_INLINE void TransposeSquare(V (&square)[kSide]) {
  const hn::DFromV<V> d;
  static_assert(kSide == hn::MaxLanes(d));
  constexpr size_t kRounds = hwy::FloorLog2(kSide);
  HWY_UNROLL(4)
  for (size_t round = 0; round < kRounds; ++round) {
    V mixed[kSide];
    HWY_UNROLL(8)
    for (size_t i = 0; i < kSide / 2; ++i) {
      mixed[2 * i] = hn::InterleaveWholeLower(d, square[i], square[i + kSide / 2]);
      mixed[2 * i + 1] = hn::InterleaveWholeUpper(d, square[i], square[i + kSide / 2]);
    }
    HWY_UNROLL(16)
    for (size_t i = 0; i < kSide; ++i) square[i] = mixed[i];
  }
}

// `y`, except where `x` is NaN.
template <typename V>
HWY_INLINE V KeepNan(V x, V y) {
  return hn::IfThenElse(hn::IsNaN(x), x, y);
}

}  // namespace onnx_opt::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
