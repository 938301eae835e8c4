#include "onnx_opt/ops/tensor/grid_sample.h"

#include <algorithm>
#include <complex>
#include <numeric>

#include "onnx_opt/ops/convert.h"
#include "onnx_opt/ops/parallel.h"
#include "onnx_opt/ops/shapes.h"
#include "onnx_opt/ops/tensor/copy.h"
#include "onnx_opt/ops/tensor/families.h"
#include "onnx_opt/ops/tensor/parameters.h"
#include "onnx_opt/ops/tensor/working_type.h"

namespace onnx_opt {
namespace {

// The taps of a block of points are computed once, and stay in cache for all channels.
constexpr int64_t kTapsPerBlock = 2048;
constexpr int kMaxTapBits = 24;

// The geometry of one GridSample, for a grid of floats or doubles.
class Sampler {
 public:
  Sampler(const Tensor& x, const Tensor& grid, const GridOptions& options)
      : grid_(grid),
        channels_(x.dim(1)),
        plane_(x.size() / x.dim(0) / channels_),
        points_(grid.size() / grid.dim(0) / grid.dim(-1)) {
    for (int axis = 2; axis < x.rank(); ++axis) {
      axes_.push_back({x.dim(axis), options.padding, options.align_corners});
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
  template <typename T>
  T Position(int64_t point, size_t axis) const {
    const int64_t at = (point + 1) * axes_.size() - 1 - axis;
    return grid_.dtype() == DType::kFloat ? T(axes_[axis].Position(grid_.data<float>()[at]))
                                          : T(axes_[axis].Position(grid_.data<double>()[at]));
  }

  int64_t NearestOffset(int64_t point) const {
    int64_t offset = 0;
    for (size_t axis = 0; axis < axes_.size(); ++axis) {
      const int64_t index = axes_[axis].Nearest(Position<double>(point, axis));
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
      const T position = Position<T>(point, axis);
      if (std::isnan(position)) {
        taps[0] = {0, position};
        return taps + 1;
      }
      const GridTaps<T, kTaps> along = axes_[axis].Taps<kTaps>(position);
      int inside = 0;
      for (const int64_t index : along.indices) inside += index >= 0;
      // Each tap so far splits into `inside` taps, in place and so from the back.
      Tap<T>* out = taps + count * inside;
      for (int64_t i = count - 1; i >= 0; --i) {
        const Tap<T> outer{taps[i].offset * axes_[axis].size, taps[i].weight};
        for (int k = kTaps - 1; k >= 0; --k) {
          if (along.indices[k] < 0) continue;
          *--out = {outer.offset + along.indices[k], outer.weight * along.weights[k]};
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
  std::vector<GridAxis> axes_;
};

template <typename V, typename T = V>
absl::Status Blend(const Sampler& sampler, GridMode mode, const Tensor& x, Tensor& y) {
  if (mode == GridMode::kCubic) {
    sampler.Blend<4, V, T>(x, y);
  } else {
    sampler.Blend<2, V, T>(x, y);
  }
  return absl::OkStatus();
}

absl::Status InferGridSample(InferContext& c) {
  RETURN_IF_ERROR(GridOptionsOf(c).status());
  const Type &x = c.input(0), &grid = c.input(1);
  const int rank = c.opset() < 20 ? 4 : std::max(x.rank(), grid.rank());
  if (rank < 0) return c.SetOutput(0, x.dtype, std::nullopt);
  for (const int input : {0, 1}) {
    RETURN_IF_ERROR(RequireMinRank(c, input, 3));
    RETURN_IF_ERROR(RequireRank(c, input, rank));
  }
  const Shape image = x.shape.value_or(Shape(rank)), points = grid.shape.value_or(Shape(rank));
  RETURN_IF_ERROR(
      c.Unify(points.back(), rank - 2, "coordinates per point and spatial axes").status());
  ASSIGN_OR_RETURN(const Dim batch, c.Unify(image[0], points[0], "batch sizes"));
  Shape shape{batch, image[1]};
  shape.insert(shape.end(), points.begin() + 1, points.end() - 1);
  return c.SetOutput(0, x.dtype, std::move(shape));
}

absl::Status RunGridSample(KernelContext& c) {
  ASSIGN_OR_RETURN(const GridOptions options, GridOptionsOf(c));
  return GridSampleInto(c.input(0), c.input(1), options, c.output(0));
}

absl::Status InferAffineGrid(InferContext& c) {
  RETURN_IF_ERROR(RequireRank(c, 0, 3));
  RETURN_IF_ERROR(RequireIntegers(c, {1}));
  const Type& theta = c.input(0);
  const std::optional<Shape> size = c.contents(1);
  if (!size) return c.SetOutput(0, theta.dtype, std::nullopt);
  const int64_t rank = std::ssize(*size) - 2;
  if (rank != 2 && rank != 3) return Invalid("size ", ToString(*size), " must have 4 or 5 entries");
  RETURN_IF_ERROR(RequireSizes(*size));
  const Shape matrices = theta.shape.value_or(Shape(3));
  if (ProvablyDifferent(matrices[1], rank) || ProvablyDifferent(matrices[2], rank + 1)) {
    return Invalid("theta ", theta, " does not match size ", ToString(*size));
  }
  Shape shape(size->begin() + 1, size->end());
  ASSIGN_OR_RETURN(shape[0], c.Unify(matrices[0], size->front(), "batch sizes"));
  shape.emplace_back(rank);
  return c.SetOutput(0, theta.dtype, std::move(shape));
}

absl::Status RunAffineGrid(KernelContext& c) {
  if (!IsFloat(c.input(0).dtype())) return WrongDType(c.input(0).dtype());
  ASSIGN_OR_RETURN(const std::vector<double> theta, ToDoubles(c.input(0)));
  const bool aligned = c.node().GetInt("align_corners", 0) != 0;
  const auto coordinate = [&](int64_t index, int64_t size) {
    return aligned ? 2.0 * index / std::max<int64_t>(size - 1, 1) - 1
                   : (2.0 * index + 1) / size - 1;
  };
  return ComputeAs(DType::kDouble, c.output(0), [&](Tensor& grid) {
    const int64_t rank = grid.dim(-1);
    ParallelFor(grid.size() / rank, GrainFor(rank * rank), [&](int64_t begin, int64_t end) {
      for (int64_t point = begin; point < end; ++point) {
        double place[3] = {};
        int64_t rest = point;
        for (int64_t k = 0; k < rank; rest /= grid.dim(rank - k++)) {
          place[k] = coordinate(rest % grid.dim(rank - k), grid.dim(rank - k));
        }
        for (int64_t k = 0; k < rank; ++k) {
          const double* row = &theta[(rest * rank + k) * (rank + 1)];
          grid.mutable_data<double>()[point * rank + k] =
              std::inner_product(row, row + rank, place, row[rank]);
        }
      }
    });
    return absl::OkStatus();
  });
}

// clang-format off
constexpr OpDef kOps[] = {
    {.name = "AffineGrid", .since = 20, .required = 2,
     .infer = InferAffineGrid, .run = RunAffineGrid},
    {.name = "GridSample", .since = 16, .required = 2,
     .infer = InferGridSample, .run = RunGridSample},
};
// clang-format on

}  // namespace

absl::StatusOr<GridOptions> GridOptionsOf(const OpContext& c) {
  const Node& node = c.node();
  GridOptions options{.align_corners = node.GetInt("align_corners", 0) != 0};
  ASSIGN_OR_RETURN(options.mode,
                   c.opset() < 20
                       ? Choice<GridMode>(node, "mode", {"bilinear", "nearest", "bicubic"})
                       : Choice<GridMode>(node, "mode", {"linear", "nearest", "cubic"}));
  ASSIGN_OR_RETURN(options.padding,
                   Choice<GridPadding>(node, "padding_mode", {"zeros", "border", "reflection"}));
  return options;
}

absl::Status GridSampleInto(const Tensor& x, const Tensor& grid, const GridOptions& options,
                            Tensor& y) {
  if (!IsFloat(grid.dtype())) return WrongDType(grid.dtype());
  if (y.size() == 0) return absl::OkStatus();
  if (x.size() == 0) return Invalid("cannot sample the empty image ", ToString(x.dims()));
  ASSIGN_OR_RETURN(const Tensor wide_grid, Convert(grid, RealWorkingType(grid.dtype())));
  const Sampler sampler(x, wide_grid, options);
  const GridMode mode = options.mode;
  if (mode == GridMode::kNearest) {
    sampler.CopyNearest(x, y);
    return absl::OkStatus();
  }

  if (grid.dim(-1) * (mode == GridMode::kCubic ? 2 : 1) > kMaxTapBits) {
    return Unsupported("interpolation over ", grid.dim(-1), " axes");
  }
  const DType dtype = x.dtype();
  if (dtype == DType::kComplex64) return Blend<std::complex<float>, float>(sampler, mode, x, y);
  if (dtype == DType::kComplex128) return Blend<std::complex<double>, double>(sampler, mode, x, y);
  if (!IsFloat(dtype) && !IsInteger(dtype)) {
    return Invalid("elements of type ", dtype, " can be sampled only in the mode 'nearest'");
  }
  const DType working = grid.dtype() == DType::kDouble ? DType::kDouble : RealWorkingType(dtype);
  ASSIGN_OR_RETURN(const Tensor wide, Convert(x, working));
  return ComputeAs(working, y, [&](Tensor& result) {
    return (working == DType::kFloat ? Blend<float> : Blend<double>)(sampler, mode, wide, result);
  });
}

std::span<const OpDef> GridSampleOps() { return kOps; }

}  // namespace onnx_opt
