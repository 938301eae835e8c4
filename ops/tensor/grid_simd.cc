// The taps of a block of points are computed a vector at a time, and then serve many channels. No
// gather instruction is used, as plain loads are faster on most CPUs. There are two layouts:
//
// - Planes. The taps of a point along the last axis lie side by side, so one load fetches them all.
// - Pixels, for many channels and many points. A vector's worth of channels is first transposed so
//   that each pixel is one vector. A tap is then one load for all those channels.
#include "onnx_opt/ops/tensor/grid_kernels.h"

#include <algorithm>
#include <cstring>

#include "onnx_opt/ops/math/gemm.h"
#include "onnx_opt/ops/math/simd_targets.h"
#include "onnx_opt/ops/parallel.h"
#include "onnx_opt/ops/tensor/copy.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/tensor/grid_simd.cc"
#include "hwy/cache_control.h"
#include "hwy/foreach_target.h"
#include "onnx_opt/ops/math/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnx_opt::HWY_NAMESPACE {
namespace {

template <typename V>
HWY_INLINE V Constant(double value) {
  return Splat(static_cast<hn::TFromV<V>>(value));
}

template <typename V>
HWY_INLINE V Remainder(V x, V period) {
  const hn::DFromV<V> tag;
  if (HWY_LIKELY(hn::AllTrue(tag, hn::Abs(x) < period))) return x;
  HWY_ALIGN hn::TFromV<V> lanes[hn::MaxLanes(tag)];
  hn::Store(x, tag, lanes);
  for (auto& lane : lanes) lane = scalar::Remainder(lane, hn::GetLane(period));
  return hn::Load(tag, lanes);
}

#include "onnx_opt/ops/tensor/grid_axis-inl.h"

constexpr int kMaxRank = 5;
constexpr int64_t kMaxTapsPerPoint = 64;
// A block's tables fit into the first-level cache.
constexpr int64_t kMaxPoints = 256;
constexpr int64_t kMaxTaps = 2048;
// A larger transposed image would stay in no cache.
constexpr int64_t kMaxTransposedPixels = 1 << 19;
constexpr int64_t kMaxCachedPixels = 1 << 14;
constexpr int64_t kMinPrefetchedPlane = 1 << 18;
constexpr int64_t kPointsPerPrefetch = 8;

struct Problem {
  Problem(const Tensor& x, const Tensor& grid, const GridOptions& options, Tensor& y)
      : x(x), grid(grid), options(options), y(y) {
    for (int axis = 0; axis < rank; ++axis) {
      plane *= x.dim(axis + 2);
      points *= y.dim(axis + 2);
      taps = std::min(taps * TapCount(options.mode), kMaxTaps);
    }
  }

  int64_t block_size() const { return std::min(kMaxPoints, kMaxTaps / taps); }
  int64_t blocks_per_image() const { return hwy::DivCeil(points, block_size()); }

  const Tensor& x;
  const Tensor& grid;
  const GridOptions& options;
  Tensor& y;
  int rank = x.rank() - 2;
  int64_t channels = x.dim(1);
  int64_t width = ElementSize(x.dtype());
  int64_t plane = 1;
  int64_t points = 1;
  int64_t taps = 1;
};

// Consecutive points of one image. A table has a row for each tap, with an entry for each point.
template <typename T, int kTaps>
class Block {
 public:
  explicit Block(const Problem& problem) : p_(problem), pitch_(problem.block_size()) {}

  // Samples all channels of an image at its `index`th block of points.
  HWY_FLATTEN void SamplePlanes(int64_t image, int64_t index) {
    Locate(image, index);
    const int64_t first = image * p_.channels;
    if constexpr (kTaps == 1) {
      Combine(p_.rank);
      ForEachEntry([&](int64_t at) HWY_ATTR {
        Put(hn::Max(Get(offsets_ + at), Splat<I>(0)), run_starts_ + at);
      });
    } else {
      Combine(p_.rank - 1);
      PlaceRuns();
    }
    for (int64_t plane = first; plane < first + p_.channels; ++plane) {
      Prefetch(plane);
      if (kTaps == 1 && p_.width != sizeof(T)) {
        DispatchWidth(p_.x.dtype(), [&]<typename Element>() HWY_ATTR {
          if constexpr (kTaps == 1 && std::is_integral_v<Element>) CopyNearest<Element>(plane);
        });
        continue;
      }
      FetchRuns(p_.x.data<T>() + plane * p_.plane);
      T* y = p_.y.mutable_data<T>() + plane * p_.points + start_;
      if constexpr (kTaps == 1) {
        ForEachVector<T>(count_, [&](int64_t i, int64_t count) HWY_ATTR {
          hwy::Prefetch(y + i + pitch_);
          StoreSome(ZeroIfNegative(Get(offsets_ + i), Get(runs_ + i)), y + i, count);
        });
      } else {
        BlendRuns(y);
      }
    }
  }

  // The same for some channels, from their pixels and a last one of zeros. `y` is the first's.
  HWY_FLATTEN void SamplePixels(int64_t image, int64_t index, const T* pixels, int64_t channels,
                                T* y) {
    Locate(image, index);
    Combine(p_.rank);
    ForEachEntry([&](int64_t at) HWY_ATTR {
      const Indices offset = Get(offsets_ + at);
      Put(hn::IfThenElse(hn::IsNegative(offset), Splat<I>(p_.plane), offset) * Splat<I>(kStep),
          offsets_ + at);
    });
    for (int64_t i = 0; i < count_; i += kStep) {
      V sums[kStep];
      const auto tap = [&](int64_t at) HWY_ATTR { return Get(pixels + offsets_[at]); };
      HWY_UNROLL(16)
      for (int j = 0; j < kStep; ++j) {
        sums[j] = kTaps == 1 ? tap(i + j) : tap(i + j) * Splat(weights_[i + j]);
      }
      for (int64_t at = pitch_ + i; at < rows_ * pitch_; at += pitch_) {
        HWY_UNROLL(16)
        for (int j = 0; j < kStep; ++j) {
          sums[j] = hn::MulAdd(tap(at + j), Splat(weights_[at + j]), sums[j]);
        }
      }
      TransposeSquare(sums);
      T* out = y + start_ + i;
      const int64_t count = count_ - i, stride = p_.points;
      HWY_UNROLL(16)
      for (int j = 0; j < kStep; ++j) {
        if (j < channels) StoreSome(sums[j], out + j * stride, count);
      }
    }
  }

 private:
  using I = hwy::MakeSigned<T>;
  using V = Vector<T>;
  using Indices = Vector<I>;
  static constexpr hn::ScalableTag<T> kTag = {};
  static constexpr int64_t kStep = kLanes<T>;

  template <typename E>
  static HWY_INLINE Vector<E> Get(const E* from) {
    return hn::Load(hn::ScalableTag<E>(), from);
  }
  template <typename E>
  static HWY_INLINE void Put(Vector<E> v, E* to) {
    hn::Store(v, hn::ScalableTag<E>(), to);
  }
  static HWY_INLINE Indices ToIndices(V whole) {
    return hn::ConvertInRangeTo(hn::ScalableTag<I>(), whole);
  }
  static HWY_INLINE V ZeroIfNegative(Indices index, V v) {
    return hn::IfThenZeroElse(hn::RebindMask(kTag, hn::IsNegative(index)), v);
  }

  template <typename Visitor>
  HWY_INLINE void ForEachEntry(Visitor visit) const {
    for (int64_t row = 0; row < rows_; ++row) {
      for (int64_t i = 0, count = count_; i < count; i += kStep) visit(row * pitch_ + i);
    }
  }

  // Fills positions_. The grid's coordinates run from the innermost axis outwards.
  void Locate(int64_t image, int64_t index) {
    start_ = index * pitch_;
    const int64_t count = count_ = std::min(pitch_, p_.points - start_);
    const int rank = p_.rank;
    const int64_t first = (image * p_.points + start_) * rank;
    if (p_.grid.dtype() != kDTypeOf<T>) return LocateInFloats(p_.grid.data<float>() + first);
    const T* grid = p_.grid.data<T>() + first;
    // Lanes past the block's end get the next points, if there are any, or zeros.
    const int64_t available = p_.grid.size() - first;
    int64_t i = 0;
    for (; (rank == 2 || rank == 3) && i < count && (i + kStep) * rank <= available; i += kStep) {
      for (int j = 0; j < rank; ++j) hwy::Prefetch(grid + (i + pitch_) * rank + j * kStep);
      V x, y, z = hn::Zero(kTag);
      if (rank == 2) {
        hn::LoadInterleaved2(kTag, grid + 2 * i, x, y);
      } else {
        hn::LoadInterleaved3(kTag, grid + 3 * i, x, y, z);
        Put(z, positions_[0] + i);
      }
      Put(y, positions_[rank - 2] + i);
      Put(x, positions_[rank - 1] + i);
    }
    for (int axis = 0; axis < rank; ++axis) {
      T* positions = positions_[axis];
      for (int64_t j = i; j < hwy::RoundUpTo(count, kStep); ++j) {
        positions[j] = j < count ? grid[(j + 1) * rank - 1 - axis] : 0;
      }
      const GridAxis<V> along(p_.x.dim(axis + 2), p_.options);
      for (int64_t j = 0; j < count; j += kStep) {
        Put(along.Position(Get(positions + j)), positions + j);
      }
    }
  }

  // Positions have the precision of the grid, even where doubles are blended.
  void LocateInFloats(const float* grid) {
    for (int axis = 0; axis < p_.rank; ++axis) {
      const scalar::GridAxis<float> along(p_.x.dim(axis + 2), p_.options);
      for (int64_t i = 0; i < hwy::RoundUpTo(count_, kStep); ++i) {
        positions_[axis][i] = i < count_ ? along.Position(grid[(i + 1) * p_.rank - 1 - axis]) : 0;
      }
    }
  }

  // Fills offsets_ and weights_ with all combinations of the taps of the first so many axes.
  void Combine(int num_axes) {
    const int64_t count = count_, pitch = pitch_;
    int64_t rows = 1, stride = p_.plane;
    for (int64_t i = 0; i < count && num_axes == 0; i += kStep) {
      Put(Splat<I>(0), offsets_ + i);
      Put(Splat<T>(1), weights_ + i);
    }
    for (int axis = 0; axis < num_axes; ++axis, rows *= kTaps) {
      const GridAxis<V> along(p_.x.dim(axis + 2), p_.options);
      stride /= p_.x.dim(axis + 2);
      for (int64_t i = 0; i < count; i += kStep) {
        const auto taps = along.template Taps<kTaps>(Get(positions_[axis] + i));
        Indices steps[kTaps];
        HWY_UNROLL(4)
        for (int k = 0; k < kTaps; ++k) steps[k] = ToIndices(taps.indices[k]) * Splat<I>(stride);
        // Each row splits into kTaps rows, in place and so from the back.
        for (int64_t row = rows - 1; row >= 0; --row) {
          const Indices offset = axis == 0 ? Splat<I>(0) : Get(offsets_ + row * pitch + i);
          const V weight = axis == 0 ? Splat<T>(1) : Get(weights_ + row * pitch + i);
          HWY_UNROLL(4)
          for (int k = 0; k < kTaps; ++k) {
            const int64_t at = (row * kTaps + k) * pitch + i;
            Put((offset + steps[k]) | hn::BroadcastSignBit(offset | steps[k]), offsets_ + at);
            if (kTaps > 1) Put(weight * taps.weights[k], weights_ + at);
          }
        }
      }
    }
    rows_ = rows;
  }

  template <typename Element>
  void CopyNearest(int64_t plane) const {
    const Element* HWY_RESTRICT in = p_.x.data<Element>() + plane * p_.plane;
    Element* HWY_RESTRICT out = p_.y.mutable_data<Element>() + plane * p_.points + start_;
    for (int64_t i = 0, count = count_; i < count; ++i) {
      out[i] = in[run_starts_[i]] & (int64_t{~offsets_[i]} >> 63);
    }
  }

  // A grid that turns a large image crosses its rows, which the CPU's prefetcher cannot follow.
  // Later blocks are then likely to read just below this one.
  void Prefetch(int64_t plane) const {
    if (p_.plane < kMinPrefetchedPlane) return;
    const std::byte* below = p_.x.data() + (plane * p_.plane + 2 * p_.x.dim(-1)) * p_.width;
    const I* starts = run_starts_ + (rows_ - 1) * pitch_;
    for (int64_t i = 0; i < count_; i += kPointsPerPrefetch)
      hwy::Prefetch(below + starts[i] * p_.width);
  }

  // However they are padded, the taps along the last axis lie within a run of kTaps elements.
  void PlaceRuns() {
    const int64_t width = p_.x.dim(-1), count = count_, rows = rows_, pitch = pitch_;
    const GridAxis<V> along(width, p_.options);
    const T* positions = positions_[p_.rank - 1];
    for (int64_t i = 0; i < count; i += kStep) {
      const auto taps = along.template Taps<kTaps>(Get(positions + i));
      V first = Splat<T>(width - kTaps);
      HWY_UNROLL(4)
      for (const V index : taps.indices) {
        first = hn::IfThenElse(index < hn::Zero(kTag), first, hn::Min(first, index));
      }
      // A NaN on an outer axis must show even where all these taps are outside.
      const V nan_or_zero = Get(weights_ + i) * hn::Zero(kTag);
      HWY_UNROLL(4)
      for (int k = 0; k < kTaps; ++k) {
        Put(ToIndices(taps.indices[k] - first), places_[k] + i);
        Put(taps.weights[k] + nan_or_zero, run_weights_[k] + i);
      }
      for (int64_t at = i; at < rows * pitch; at += pitch) {
        Put(hn::Max(Get(offsets_ + at), Splat<I>(0)) + ToIndices(first), run_starts_ + at);
      }
    }
  }

  void FetchRuns(const T* HWY_RESTRICT plane) {
    const int64_t count = count_;
    for (int64_t row = 0; row < rows_; ++row) {
      const I* HWY_RESTRICT starts = run_starts_ + row * pitch_;
      T* HWY_RESTRICT runs = runs_ + row * pitch_ * kTaps;
      for (int64_t i = 0; i < count; i += kStep) {
        HWY_UNROLL(16)
        for (int j = 0; j < kStep; ++j) {
          std::memcpy(runs + (i + j) * kTaps, plane + starts[i + j], kTaps * sizeof(T));
        }
      }
    }
  }

  void BlendRuns(T* y) const {
    const int64_t count = count_, end = rows_ * pitch_, pitch = pitch_;
    for (int64_t i = 0; i < count; i += kStep) {
      V columns[kTaps];
      HWY_UNROLL(4)
      for (V& column : columns) column = hn::Zero(kTag);
      for (int64_t at = i; at < end; at += pitch) {
        V run[kTaps];
        if constexpr (kTaps == 2) {
          hn::LoadInterleaved2(kTag, runs_ + at * kTaps, run[0], run[1]);
        } else {
          hn::LoadInterleaved4(kTag, runs_ + at * kTaps, run[0], run[1], run[2], run[3]);
        }
        const Indices offset = Get(offsets_ + at);
        const V weight = Get(weights_ + at);
        HWY_UNROLL(4)
        for (int k = 0; k < kTaps; ++k) {
          columns[k] = hn::MulAdd(ZeroIfNegative(offset, run[k]), weight, columns[k]);
        }
      }
      V sum = hn::Zero(kTag);
      HWY_UNROLL(4)
      for (int k = 0; k < kTaps; ++k) {
        const Indices place = Get(places_[k] + i);
        V tap = hn::Zero(kTag);
        HWY_UNROLL(4)
        for (int j = 0; j < kTaps; ++j) {
          tap = hn::IfThenElse(hn::RebindMask(kTag, place == Splat<I>(j)), columns[j], tap);
        }
        sum = hn::MulAdd(tap, Get(run_weights_[k] + i), sum);
      }
      hwy::Prefetch(y + i + pitch);
      StoreSome(sum, y + i, count - i);
    }
  }

  const Problem& p_;
  const int64_t pitch_;
  int64_t start_ = 0;
  int64_t count_ = 0;
  int64_t rows_ = 0;
  HWY_ALIGN T positions_[kMaxRank][kMaxPoints];
  HWY_ALIGN I offsets_[kMaxTaps];  // Negative for a tap that reads a zero.
  HWY_ALIGN T weights_[kMaxTaps];
  // With planes, a row is a combination of taps on the outer axes, and has a run for each point.
  HWY_ALIGN I run_starts_[kMaxTaps / kTaps];
  HWY_ALIGN T runs_[kMaxTaps];
  HWY_ALIGN I places_[kTaps][kMaxPoints];  // Of the taps in their run; negative if outside.
  HWY_ALIGN T run_weights_[kTaps][kMaxPoints];
};

template <typename T, int kTaps>
void SampleAsPlanes(const Problem& p) {
  const int64_t blocks = p.blocks_per_image();
  const int64_t work = std::min(p.points, p.block_size()) * p.taps * (p.channels + 2);
  ParallelFor(p.x.dim(0) * blocks, GrainFor(work), [&](int64_t begin, int64_t end) HWY_ATTR {
    Block<T, kTaps> block(p);
    for (int64_t i = begin; i < end; ++i) block.SamplePlanes(i / blocks, i % blocks);
  });
}

// Pixels [begin, end) of at most a vector's worth of planes. It may write a few pixels more.
template <typename T>
HWY_FLATTEN void Interleave(const T* planes, int64_t channels, int64_t plane, int64_t begin,
                            int64_t end, T* pixels) {
  constexpr hn::ScalableTag<T> kTag;
  for (int64_t i = begin; i < end; i += kLanes<T>) {
    Vector<T> square[kLanes<T>];
    HWY_UNROLL(16)
    for (int j = 0; j < kLanes<T>; ++j) {
      square[j] = j < channels ? LoadSome(planes + j * plane + i, end - i) : hn::Zero(kTag);
    }
    TransposeSquare(square);
    HWY_UNROLL(16)
    for (int j = 0; j < kLanes<T>; ++j) hn::Store(square[j], kTag, pixels + (i + j) * kLanes<T>);
  }
}

template <typename T, int kTaps>
void SampleAsPixels(const Problem& p) {
  constexpr int64_t kStep = kLanes<T>;
  const int64_t groups = hwy::DivCeil(p.channels, kStep);
  const int64_t work = kStep * (p.plane + p.points * p.taps);
  ForEachProduct(p.x.dim(0) * groups, work, [&](int64_t task) HWY_ATTR {
    const int64_t image = task / groups, channel = task % groups * kStep;
    const int64_t channels = std::min(kStep, p.channels - channel);
    const int64_t first = image * p.channels + channel;
    absl::StatusOr<Tensor> scratch = Tensor::Allocate(kDTypeOf<T>, {p.plane + kStep, kStep});
    if (!scratch.ok()) throw std::bad_alloc();
    T* pixels = scratch->mutable_data<T>();
    ParallelFor(p.plane, kCopyGrain / kStep, [&](int64_t begin, int64_t end) HWY_ATTR {
      Interleave(p.x.data<T>() + first * p.plane, channels, p.plane, begin, end, pixels);
    });
    std::fill_n(pixels + p.plane * kStep, kStep, 0);
    T* y = p.y.mutable_data<T>() + first * p.points;
    const int64_t grain = GrainFor(p.block_size() * (p.taps + kStep));
    ParallelFor(p.blocks_per_image(), grain, [&](int64_t begin, int64_t end) HWY_ATTR {
      Block<T, kTaps> block(p);
      for (int64_t i = begin; i < end; ++i) block.SamplePixels(image, i, pixels, channels, y);
    });
  });
}

template <typename T, int kTaps>
bool SampleWith(const Problem& p) {
  const bool fits_runs = p.x.dim(-1) >= kTaps;
  const bool fits_pixels = p.width == sizeof(T) && p.plane <= kMaxTransposedPixels;
  // Enough lanes must be filled, and each pixel be read about once.
  const bool pays = p.channels * (p.plane <= kMaxCachedPixels ? 3 : 2) >= kLanes<T> &&
                    p.points * std::max<int64_t>(p.taps, 4) >= p.plane;
  if (fits_pixels && (pays || !fits_runs)) {
    SampleAsPixels<T, kTaps>(p);
    return true;
  }
  if (fits_runs) SampleAsPlanes<T, kTaps>(p);
  return fits_runs;
}

template <typename T>
bool SampleAs(const Problem& p) {
  if (p.options.mode == GridMode::kNearest) return SampleWith<T, 1>(p);
  return p.options.mode == GridMode::kLinear ? SampleWith<T, 2>(p) : SampleWith<T, 4>(p);
}

bool Sample(const Tensor& x, const Tensor& grid, const GridOptions& options, Tensor& y) {
  const Problem p(x, grid, options, y);
  if (p.rank > kMaxRank || p.taps > kMaxTapsPerPoint) return false;
  if (x.dtype() == DType::kString || ElementSize(x.dtype()) > sizeof(double)) return false;
  const bool fits_floats = p.plane <= INT32_MAX &&
                           *std::max_element(x.dims().begin() + 2, x.dims().end()) <= kMaxFloatAxis;
  if (options.mode == GridMode::kNearest) {
    return grid.dtype() == DType::kFloat && fits_floats ? SampleAs<float>(p) : SampleAs<double>(p);
  }
  return x.dtype() == DType::kDouble ? SampleAs<double>(p) : fits_floats && SampleAs<float>(p);
}

}  // namespace
}  // namespace onnx_opt::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnx_opt {

HWY_EXPORT(Sample);

bool SampleVectorized(const Tensor& x, const Tensor& grid, const GridOptions& options, Tensor& y) {
  return HWY_DYNAMIC_DISPATCH(Sample)(x, grid, options, y);
}

}  // namespace onnx_opt
#endif
