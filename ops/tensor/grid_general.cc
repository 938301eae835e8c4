// GridSample for any rank, size and element type, a point at a time.
#include <algorithm>
#include <complex>

#include "onnx_opt/ops/parallel.h"
#include "onnx_opt/ops/tensor/copy.h"
#include "onnx_opt/ops/tensor/grid_kernels.h"

namespace onnx_opt {
namespace {

// The taps of a block of points are computed once, and stay in cache for all channels.
constexpr int64_t kTapsPerBlock = 2048;

// The geometry of one GridSample, for a grid of floats or doubles.
class Sampler {
 public:
  Sampler(const Tensor& x, const Tensor& grid, const GridOptions& options)
      : grid_(grid),
        channels_(x.dim(1)),
        plane_(x.size() / x.dim(0) / channels_),
        points_(grid.size() / grid.dim(0) / grid.dim(-1)) {
    for (int axis = 2; axis < x.rank(); ++axis) {
      axes_.push_back({x.dim(axis), {x.dim(axis), options}, {x.dim(axis), options}});
    }
  }

  void CopyNearest(const Tensor& x, Tensor& y) const {
    ForEachBlock(1, [&](const Block& block) {
      Ints offsets(block.count);
      for (int64_t i = 0; i < block.count; ++i) offsets[i] = NearestOffset(block.first_point + i);
      DispatchWidth(x.dtype(), [&]<typename V>() {
        ForEachChannel<V>(block, x, y, [&](const V* in, V* out) {
          for (const int64_t offset : offsets) *out++ = offset < 0 ? V{} : in[offset];
        });
      });
    });
  }

  // Elements of type V are blended with weights of type T.
  template <int kTaps, typename V, typename T>
  void Blend(const Tensor& x, Tensor& y) const {
    const int64_t taps_per_point = std::pow(kTaps, axes_.size());
    ForEachBlock(taps_per_point, [&](const Block& block) {
      const auto taps = std::make_unique_for_overwrite<Tap<T>[]>(block.count * taps_per_point);
      std::vector<const Tap<T>*> ends(block.count);
      Tap<T>* next = taps.get();
      for (int64_t i = 0; i < block.count; ++i) {
        ends[i] = next = WriteTaps<kTaps>(block.first_point + i, next);
      }
      ForEachChannel<V>(block, x, y, [&](const V* in, V* out) {
        const Tap<T>* tap = taps.get();
        for (const Tap<T>* end : ends) {
          V sum{};
          for (; tap != end; ++tap) sum += in[tap->offset] * tap->weight;
          *out++ = sum;
        }
      });
    });
  }

 private:
  template <typename T>
  struct Tap {
    int64_t offset;
    T weight;
  };

  struct Axis {
    int64_t size;
    scalar::GridAxis<float> narrow;
    scalar::GridAxis<double> wide;
  };

  // Consecutive points of one image.
  struct Block {
    int64_t first_point;  // Counted through the whole batch.
    int64_t count;
  };

  void ForEachBlock(int64_t taps_per_point, absl::FunctionRef<void(const Block&)> visit) const {
    const int64_t size = std::clamp<int64_t>(kTapsPerBlock / taps_per_point, 1, points_);
    const int64_t per_image = (points_ + size - 1) / size;
    const int64_t grain = GrainFor(size * taps_per_point * (channels_ + 1));
    ParallelFor(grid_.dim(0) * per_image, grain, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t start = i % per_image * size;
        visit({i / per_image * points_ + start, std::min(size, points_ - start)});
      }
    });
  }

  template <typename V, typename Visit>
  void ForEachChannel(const Block& block, const Tensor& x, Tensor& y, Visit visit) const {
    const int64_t first = block.first_point / points_ * channels_;
    V* out = y.mutable_data<V>() + block.first_point % points_;
    for (int64_t plane = first; plane < first + channels_; ++plane) {
      visit(x.data<V>() + plane * plane_, out + plane * points_);
    }
  }

  // Computed in the grid's own precision. Its coordinates run from the innermost axis outwards.
  double Position(int64_t point, size_t axis) const {
    const int64_t at = (point + 1) * axes_.size() - 1 - axis;
    return grid_.dtype() == DType::kFloat ? axes_[axis].narrow.Position(grid_.data<float>()[at])
                                          : axes_[axis].wide.Position(grid_.data<double>()[at]);
  }

  int64_t NearestOffset(int64_t point) const {
    int64_t offset = 0;
    for (size_t axis = 0; axis < axes_.size(); ++axis) {
      const int64_t index = axes_[axis].wide.Taps<1>(Position(point, axis)).indices[0];
      if (index < 0) return -1;
      offset = offset * axes_[axis].size + index;
    }
    return offset;
  }

  // Writes the taps that lie inside, and returns their end.
  template <int kTaps, typename T>
  Tap<T>* WriteTaps(int64_t point, Tap<T>* taps) const {
    taps[0] = {0, 1};
    int64_t count = 1;
    for (size_t axis = 0; axis < axes_.size(); ++axis) {
      const double position = Position(point, axis);
      if (std::isnan(position)) {
        taps[0] = {0, static_cast<T>(position)};
        return taps + 1;
      }
      const auto along = axes_[axis].wide.template Taps<kTaps>(position);
      int inside = 0;
      for (const double index : along.indices) inside += index >= 0;
      // Each tap so far splits into `inside` taps, in place and so from the back.
      Tap<T>* out = taps + count * inside;
      for (int64_t i = count - 1; i >= 0; --i) {
        const Tap<T> outer{taps[i].offset * axes_[axis].size, taps[i].weight};
        for (int k = kTaps - 1; k >= 0; --k) {
          if (along.indices[k] < 0) continue;
          *--out = {outer.offset + static_cast<int64_t>(along.indices[k]),
                    outer.weight * static_cast<T>(along.weights[k])};
        }
      }
      count *= inside;
    }
    return taps + count;
  }

  const Tensor& grid_;
  int64_t channels_;
  int64_t plane_;
  int64_t points_;
  std::vector<Axis> axes_;
};

template <typename V, typename T = V>
void Blend(const Sampler& sampler, GridMode mode, const Tensor& x, Tensor& y) {
  if (mode == GridMode::kCubic) {
    sampler.Blend<4, V, T>(x, y);
  } else {
    sampler.Blend<2, V, T>(x, y);
  }
}

}  // namespace

void SampleAnything(const Tensor& x, const Tensor& grid, const GridOptions& options, Tensor& y) {
  const Sampler sampler(x, grid, options);
  if (options.mode == GridMode::kNearest) return sampler.CopyNearest(x, y);
  switch (x.dtype()) {
    case DType::kFloat:
      return Blend<float>(sampler, options.mode, x, y);
    case DType::kComplex64:
      return Blend<std::complex<float>, float>(sampler, options.mode, x, y);
    case DType::kComplex128:
      return Blend<std::complex<double>, double>(sampler, options.mode, x, y);
    default:
      return Blend<double>(sampler, options.mode, x, y);
  }
}

}  // namespace onnx_opt
