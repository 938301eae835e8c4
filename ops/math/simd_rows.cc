// Arithmetic, reductions and stencils over rows of floats and doubles.
#include <limits>

#include "onnx_opt/ops/math/simd.h"
#include "onnx_opt/ops/math/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/math/simd_rows.cc"
#include "hwy/foreach_target.h"
#include "onnx_opt/ops/math/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnx_opt::HWY_NAMESPACE {
namespace {

// Independent chains of dependent operations that it takes to keep the CPU busy.
constexpr int kChains = 4;

template <typename T>
struct Rows {
  using V = Vector<T>;
  using Combine = V (*)(V, V);
  static constexpr hn::ScalableTag<T> kTag = {};
  static constexpr hn::ScalableTag<double> kWide = {};
  static constexpr T kInfinity = std::numeric_limits<T>::infinity();

  static HWY_INLINE V Add(V a, V b) { return a + b; }
  static HWY_INLINE V Subtract(V a, V b) { return a - b; }
  static HWY_INLINE V Multiply(V a, V b) { return a * b; }
  static HWY_INLINE V Divide(V a, V b) { return a / b; }
  static HWY_INLINE V Min(V a, V b) { return KeepNan(a, hn::IfThenElse(a < b, a, b)); }
  static HWY_INLINE V Max(V a, V b) { return KeepNan(a, hn::IfThenElse(a > b, a, b)); }
  static HWY_INLINE V Leak(V a, V b) { return hn::IfThenElse(a < hn::Zero(kTag), a * b, a); }

  template <Combine kCombine>
  static HWY_FLATTEN void Binary(const T* a, int64_t a_step, const T* b, int64_t b_step, T* y,
                                 int64_t size) {
    if (size == 0) return;
    const V first_a = Splat(*a);
    const V first_b = Splat(*b);
    ForEachVector<T>(size, [&](int64_t i, int64_t count) HWY_ATTR {
      StoreSome(kCombine(a_step == 0 ? first_a : LoadSome(a + i, count),
                         b_step == 0 ? first_b : LoadSome(b + i, count)),
                y + i, count);
    });
  }

  static HWY_INLINE Vector<double> LoadWide(const T* x, int64_t count) {
    const auto narrow = LoadSome(hn::Rebind<T, decltype(kWide)>(), x, count);
    if constexpr (std::is_same_v<T, double>) {
      return narrow;
    } else {
      return hn::PromoteTo(kWide, narrow);
    }
  }

  static HWY_FLATTEN void AddToSums(const T* x, double* sums, int64_t size) {
    ForEachVector<double>(size, [&](int64_t i, int64_t count) HWY_ATTR {
      StoreSome(LoadSome(sums + i, count) + LoadWide(x + i, count), sums + i, count);
    });
  }

  template <bool kSquared>
  static HWY_FLATTEN double SumDistances(const T* x, int64_t size, double center) {
    const auto term = [&](int64_t i, int64_t count) HWY_ATTR {
      const Vector<double> wide = LoadWide(x + i, count);
      return kSquared ? (wide - Splat(center)) * (wide - Splat(center)) : wide;
    };
    constexpr int64_t kStep = kLanes<double>;
    Vector<double> sums[kChains] = {Splat(0.0), Splat(0.0), Splat(0.0), Splat(0.0)};
    int64_t i = 0;
    for (; i + kChains * kStep <= size; i += kChains * kStep) {
      HWY_UNROLL(4)
      for (int j = 0; j < kChains; ++j) sums[j] += term(i + j * kStep, kStep);
    }
    for (; i < size; i += kStep) {
      const int64_t count = std::min(size - i, kStep);
      sums[0] += hn::IfThenElseZero(hn::FirstN(kWide, count), term(i, count));
    }
    return hn::ReduceSum(kWide, (sums[0] + sums[1]) + (sums[2] + sums[3]));
  }
  static double Sum(const T* x, int64_t size) { return SumDistances<false>(x, size, 0); }

  template <bool kLargest>
  static HWY_FLATTEN T Extreme(const T* x, int64_t size) {
    const V neutral = Splat(kLargest ? -kInfinity : kInfinity);
    V extreme = neutral;
    auto nans = hn::MaskFalse(kTag);
    ForEachVector<T>(size, [&](int64_t i, int64_t count) HWY_ATTR {
      const V v =
          count == kLanes<T> ? hn::LoadU(kTag, x + i) : hn::LoadNOr(neutral, kTag, x + i, count);
      extreme = kLargest ? hn::Max(extreme, v) : hn::Min(extreme, v);
      nans = hn::Or(nans, hn::IsNaN(v));
    });
    if (!hn::AllFalse(kTag, nans)) return std::numeric_limits<T>::quiet_NaN();
    return kLargest ? hn::ReduceMax(kTag, extreme) : hn::ReduceMin(kTag, extreme);
  }

  static HWY_FLATTEN void Normalize(const T* x, T* y, int64_t size, T center, T scale, T bias) {
    ForEachVector<T>(size, [&](int64_t i, int64_t count) HWY_ATTR {
      const V centered = LoadSome(x + i, count) - Splat(center);
      StoreSome(hn::MulAdd(centered, Splat(scale), Splat(bias)), y + i, count);
    });
  }

  static HWY_FLATTEN double Exponentiate(const T* x, T* y, int64_t size, T center) {
    ForEachVector<T>(size, [&](int64_t i, int64_t count) HWY_ATTR {
      const V centered = LoadSome(x + i, count) - Splat(center);
      StoreSome(KeepNan(centered, hn::Exp(kTag, centered)), y + i, count);
    });
    return Sum(y, size);
  }

  // y[i] = fold(... fold(initial, x[taps[0] + i], 0) ..., x[taps[t] + i], t)
  template <typename Fold>
  static HWY_INLINE void FoldTaps(const T* x, std::span<const int64_t> taps, T initial, T* y,
                                  int64_t size, Fold fold) {
    constexpr int64_t kStep = kLanes<T>;
    int64_t i = 0;
    for (; i + kChains * kStep <= size; i += kChains * kStep) {
      V folded[kChains] = {Splat(initial), Splat(initial), Splat(initial), Splat(initial)};
      for (size_t t = 0; t < taps.size(); ++t) {
        HWY_UNROLL(4)
        for (int j = 0; j < kChains; ++j) {
          folded[j] = fold(folded[j], hn::LoadU(kTag, x + taps[t] + i + j * kStep), t);
        }
      }
      HWY_UNROLL(4)
      for (int j = 0; j < kChains; ++j) hn::StoreU(folded[j], kTag, y + i + j * kStep);
    }
    for (; i < size; i += kStep) {
      V folded = Splat(initial);
      for (size_t t = 0; t < taps.size(); ++t) {
        folded = fold(folded, LoadSome(x + taps[t] + i, size - i), t);
      }
      StoreSome(folded, y + i, size - i);
    }
  }

  static HWY_FLATTEN void WeighTaps(const T* x, std::span<const int64_t> taps, const T* weights,
                                    T bias, T* y, int64_t size) {
    FoldTaps(x, taps, bias, y, size,
             [=](V sum, V v, size_t t) HWY_ATTR { return hn::MulAdd(v, Splat(weights[t]), sum); });
  }

  static HWY_FLATTEN void MaxTaps(const T* x, std::span<const int64_t> taps, T* y, int64_t size) {
    FoldTaps(x, taps, -kInfinity, y, size, [](V max, V v, size_t) HWY_ATTR { return Max(max, v); });
  }

  static HWY_FLATTEN void GatherRuns(const T* spaced, int64_t step, std::span<const Run> runs,
                                     T* dense) {
    for (const Run run : runs) {
      const T* from = spaced + run.spaced;
      T* to = dense + run.dense;
      if (step == 1) {
        ForEachVector<T>(run.size, [&](int64_t i, int64_t count) HWY_ATTR {
          StoreSome(LoadSome(from + i, count), to + i, count);
        });
      } else if (step == 2) {
        ForEachVector<T>(run.size, [&](int64_t i, int64_t count) HWY_ATTR {
          const int64_t extent = 2 * count - 1;
          const V high =
              LoadSome(from + 2 * i + kLanes<T>, std::max<int64_t>(extent - kLanes<T>, 0));
          StoreSome(hn::ConcatEven(kTag, high, LoadSome(from + 2 * i, extent)), to + i, count);
        });
      } else {
        for (int64_t i = 0; i < run.size; ++i) to[i] = from[i * step];
      }
    }
  }

  static constexpr RowKernels<T> kKernels = {
      .add = Binary<Add>,
      .subtract = Binary<Subtract>,
      .multiply = Binary<Multiply>,
      .divide = Binary<Divide>,
      .min = Binary<Min>,
      .max = Binary<Max>,
      .leak = Binary<Leak>,
      .sum = Sum,
      .sum_squared_distances = SumDistances<true>,
      .add_to_sums = AddToSums,
      .smallest = Extreme<false>,
      .largest = Extreme<true>,
      .normalize = Normalize,
      .exponentiate = Exponentiate,
      .weigh_taps = WeighTaps,
      .max_taps = MaxTaps,
      .gather_runs = GatherRuns,
  };
};

const RowKernels<float>* FloatRows() { return &Rows<float>::kKernels; }
const RowKernels<double>* DoubleRows() { return &Rows<double>::kKernels; }

}  // namespace
}  // namespace onnx_opt::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnx_opt {

HWY_EXPORT(FloatRows);
HWY_EXPORT(DoubleRows);

template <>
const RowKernels<float>& SimdRows() {
  return *HWY_DYNAMIC_DISPATCH(FloatRows)();
}

template <>
const RowKernels<double>& SimdRows() {
  return *HWY_DYNAMIC_DISPATCH(DoubleRows)();
}

}  // namespace onnx_opt
#endif
