// The taps of a block of points are put into a table, and then serve many channels. No gather
// instruction is used, as plain loads are faster on most CPUs. There are two layouts:
//
// - Planes. The taps of a point along the last axis lie side by side, so one load fetches them all.
//   Where the points are few, a block spans several planes, so that its vectors are full.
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
#include "onnx_opt/ops/tensor/grid_table-inl.h"

// A larger transposed image would stay in no cache.
constexpr int64_t kMaxTransposedPixels = 1 << 19;
constexpr int64_t kMaxCachedPixels = 1 << 14;
constexpr int64_t kMinPrefetchedPlane = 1 << 18;
constexpr int64_t kPointsPerPrefetch = 8;
// A table is used at least this often, if there are the channels for it.
constexpr int64_t kMinUses = 4;

template <typename T, int kTaps>
class Sampler {
 public:
  explicit Sampler(const Problem& problem) : p_(problem), table_(problem) {}

  // Samples a block, and the same points of the following planes up to `end`. If the block spans
  // several planes, its last use may overlap the one before.
  HWY_FLATTEN void SamplePlanes(Block block, int64_t end) {
    table_.Fill(block, TapForm::kRuns);
    const int64_t step = block.size > p_.points ? block.size / p_.points : 1;
    for (int64_t next = block.plane; next < end; next += step) {
      const int64_t plane = std::min(next, end - step);
      const int64_t source = plane * p_.plane, target = plane * p_.points + block.first_point;
      Prefetch(source);
      if constexpr (kTaps == 1) {
        DispatchWidth(p_.x.dtype(), [&]<typename Element>() HWY_ATTR {
          if constexpr (std::is_integral_v<Element>) {
            CopyNearest(p_.x.data<Element>() + source, p_.y.mutable_data<Element>() + target);
          }
        });
      } else {
        FetchRuns(p_.x.data<T>() + source);
        BlendRuns(p_.y.mutable_data<T>() + target);
      }
    }
  }

  // The same for some channels, from their pixels and a last one of zeros.
  HWY_FLATTEN void SamplePixels(Block block, const T* pixels, int64_t channels) {
    table_.Fill(block, TapForm::kSingle);
    const int64_t pitch = table_.pitch, end = table_.rows * pitch, stride = p_.points;
    T* y = p_.y.mutable_data<T>() + block.plane * stride + block.first_point;
    I* offsets = table_.offsets;
    const T* weights = table_.weights;
    for (int64_t row = 0; row < end; row += pitch) {
      for (int64_t at = row; at < row + block.size; at += kStep) {
        const Indices offset = Get(offsets + at);
        Put(hn::IfThenElse(hn::IsNegative(offset), Splat<I>(p_.plane), offset) * Splat<I>(kStep),
            offsets + at);
      }
    }
    for (int64_t i = 0; i < block.size; i += kStep) {
      V sums[kStep];
      const auto tap = [&](int64_t at) HWY_ATTR { return Get(pixels + offsets[at]); };
      HWY_UNROLL(16)
      for (int j = 0; j < kStep; ++j) {
        sums[j] = kTaps == 1 ? tap(i + j) : tap(i + j) * Splat(weights[i + j]);
      }
      for (int64_t at = pitch + i; at < end; at += pitch) {
        HWY_UNROLL(16)
        for (int j = 0; j < kStep; ++j) {
          sums[j] = hn::MulAdd(tap(at + j), Splat(weights[at + j]), sums[j]);
        }
      }
      TransposeSquare(sums);
      HWY_UNROLL(16)
      for (int j = 0; j < kStep; ++j) {
        if (j < channels) StoreSome(sums[j], y + i + j * stride, block.size - i);
      }
    }
  }

 private:
  using I = hwy::MakeSigned<T>;
  using V = Vector<T>;
  using Indices = Vector<I>;
  static constexpr hn::ScalableTag<T> kTag = {};
  static constexpr int64_t kStep = kLanes<T>;

  static HWY_INLINE V ZeroIfNegative(Indices index, V v) {
    return hn::IfThenZeroElse(hn::RebindMask(kTag, hn::IsNegative(index)), v);
  }

  template <typename Element>
  void CopyNearest(const Element* HWY_RESTRICT in, Element* HWY_RESTRICT out) const {
    const I *starts = table_.run_starts, *offsets = table_.offsets;
    const int64_t size = table_.size;
    int64_t i = 0;
    if constexpr (sizeof(Element) == 4 && sizeof(I) == 4) {
      constexpr hn::Full128<Element> kFour;
      HWY_UNROLL(4)
      for (; i < (size & ~3); i += 4) {
        const auto four = hn::Dup128VecFromValues(kFour, in[starts[i]], in[starts[i + 1]],
                                                  in[starts[i + 2]], in[starts[i + 3]]);
        const auto is_outside = hn::BroadcastSignBit(hn::Load(hn::Full128<I>(), offsets + i));
        hn::StoreU(hn::AndNot(hn::BitCast(kFour, is_outside), four), kFour, out + i);
      }
    }
    for (; i < size; ++i) out[i] = in[starts[i]] & (int64_t{~offsets[i]} >> 63);
  }

  // A grid that turns a large image crosses its rows, which the CPU's prefetcher cannot follow.
  // Later blocks are then likely to read just below this one.
  void Prefetch(int64_t source) const {
    if (p_.plane < kMinPrefetchedPlane || p_.points <= table_.pitch) return;
    const std::byte* below = p_.x.data() + (source + 2 * p_.x.dim(-1)) * p_.width;
    const I* starts = table_.run_starts + (table_.rows - 1) * table_.pitch;
    for (int64_t i = 0; i < table_.size; i += kPointsPerPrefetch)
      hwy::Prefetch(below + starts[i] * p_.width);
  }

  void FetchRuns(const T* HWY_RESTRICT plane) {
    const int64_t size = table_.size, pitch = table_.pitch;
    for (int64_t row = 0, rows = table_.rows; row < rows; ++row) {
      const I* HWY_RESTRICT starts = table_.run_starts + row * pitch;
      T* HWY_RESTRICT runs = runs_ + row * pitch * kTaps;
      for (int64_t i = 0; i < size; i += kStep) {
        HWY_UNROLL(16)
        for (int j = 0; j < kStep; ++j) {
          std::memcpy(runs + (i + j) * kTaps, plane + starts[i + j], kTaps * sizeof(T));
        }
      }
    }
  }

  void BlendRuns(T* y) const {
    const int64_t size = table_.size, pitch = table_.pitch, end = table_.rows * pitch;
    for (int64_t i = 0; i < size; i += kStep) {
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
        const Indices offset = Get(table_.offsets + at);
        const V weight = Get(table_.weights + at);
        HWY_UNROLL(4)
        for (int k = 0; k < kTaps; ++k) {
          columns[k] = hn::MulAdd(ZeroIfNegative(offset, run[k]), weight, columns[k]);
        }
      }
      V sum = hn::Zero(kTag);
      HWY_UNROLL(4)
      for (int k = 0; k < kTaps; ++k) {
        const Indices place = Get(table_.places[k] + i);
        V tap = hn::Zero(kTag);
        HWY_UNROLL(4)
        for (int j = 0; j < kTaps; ++j) {
          tap = hn::IfThenElse(hn::RebindMask(kTag, place == Splat<I>(j)), columns[j], tap);
        }
        sum = hn::MulAdd(tap, Get(table_.run_weights[k] + i), sum);
      }
      hwy::Prefetch(y + i + pitch);
      StoreSome(sum, y + i, size - i);
    }
  }

  const Problem& p_;
  TapTable<T, kTaps> table_;
  HWY_ALIGN T runs_[kMaxTaps];
};

// How many planes a block can span.
int64_t MaxPlanesPerBlock(const Problem& p) {
  return std::max<int64_t>(std::min<int64_t>(p.block_size / p.points, INT32_MAX / p.plane), 1);
}

// For images with so few results that one table should hold several of them.
template <typename T, int kTaps>
void SampleAcrossImages(const Problem& p) {
  const int64_t planes = p.x.dim(0) * p.channels, step = MaxPlanesPerBlock(p);
  const int64_t grain = step * GrainFor(2 * step * p.points * p.taps);
  ParallelFor(planes, grain, [&](int64_t begin, int64_t end) HWY_ATTR {
    Sampler<T, kTaps> sampler(p);
    for (int64_t plane = begin; plane < end; plane += step) {
      const int64_t count = std::min(step, end - plane);
      sampler.SamplePlanes({plane, 0, count * p.points}, plane + count);
    }
  });
}

template <typename T, int kTaps>
void SampleAsPlanes(const Problem& p) {
  const int64_t images = p.x.dim(0), blocks = hwy::DivCeil(p.points, p.block_size);
  const int64_t results = p.channels * p.points;
  if (results <= (p.channels == 1 ? p.block_size / 2 : kMinUses * kLanes<T>)) {
    return SampleAcrossImages<T, kTaps>(p);
  }
  // Where the blocks are too few for the threads, those share the channels too.
  const int64_t work = std::min(p.points, p.block_size) * p.taps * (p.channels + 2);
  const int64_t wanted = ThreadCount() > 1 ? hwy::DivCeil(4 * ThreadCount(), images * blocks) : 1;
  const int64_t slices =
      std::clamp<int64_t>(std::min(wanted, 4 * work / kCopyGrain), 1, p.channels);
  const int64_t channels = p.channels / slices;
  const int64_t span = std::clamp<int64_t>(std::max(channels / kMinUses, kLanes<T> / p.points), 1,
                                           std::min(channels, MaxPlanesPerBlock(p)));
  const auto run = [&](int64_t begin, int64_t end) HWY_ATTR {
    Sampler<T, kTaps> sampler(p);
    for (int64_t task = begin; task < end; ++task) {
      const int64_t first = task % blocks * p.block_size, part = task / blocks;
      const int64_t size = span * std::min(p.block_size, p.points - first);
      sampler.SamplePlanes({part * p.channels / slices, first, size},
                           (part + 1) * p.channels / slices);
    }
  };
  ParallelFor(images * slices * blocks, GrainFor(4 * work / slices), run);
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
    const int64_t grain = p.block_size * GrainFor(p.block_size * (p.taps + kStep));
    ParallelFor(p.points, grain, [&](int64_t begin, int64_t end) HWY_ATTR {
      Sampler<T, kTaps> sampler(p);
      for (int64_t i = begin; i < end; i += p.block_size) {
        sampler.SamplePixels({first, i, std::min(p.block_size, end - i)}, pixels, channels);
      }
    });
  });
}

template <typename T, int kTaps>
bool SampleWith(const Problem& p) {
  const bool fits_runs = p.x.dim(-1) >= kTaps;
  const bool fits_pixels = p.width == sizeof(T) && p.plane <= kMaxTransposedPixels;
  // Enough lanes must be filled, and each pixel be read about once. To copy from cached planes is
  // so cheap that it takes more of both.
  const bool is_cached = p.plane <= kMaxCachedPixels;
  const bool pays =
      kTaps == 1 && is_cached
          ? 4 * p.channels >= 3 * hwy::RoundUpTo(p.channels, kLanes<T>) && p.points >= 2 * p.plane
          : p.channels * (is_cached ? 3 : 2) >= kLanes<T> &&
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
