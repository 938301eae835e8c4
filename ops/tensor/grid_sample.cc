#include "onnx_opt/ops/tensor/grid_sample.h"

#include <algorithm>
#include <numeric>

#include "onnx_opt/ops/convert.h"
#include "onnx_opt/ops/math/compute.h"
#include "onnx_opt/ops/parallel.h"
#include "onnx_opt/ops/shapes.h"
#include "onnx_opt/ops/tensor/copy.h"
#include "onnx_opt/ops/tensor/families.h"
#include "onnx_opt/ops/tensor/grid_kernels.h"
#include "onnx_opt/ops/tensor/parameters.h"
#include "onnx_opt/ops/tensor/working_type.h"

namespace onnx_opt {
namespace {

// A point may blend two to the power of this many elements.
constexpr int kMaxTapBits = 24;

bool IsComplex(DType dtype) { return dtype == DType::kComplex64 || dtype == DType::kComplex128; }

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

template <typename T, int kRank>
void FillAffineGrid(const std::vector<double>& theta, bool aligned, Tensor& grid) {
  const auto coordinate = [&](int64_t index, int64_t size) {
    return aligned ? 2.0 * index / std::max<int64_t>(size - 1, 1) - 1
                   : (2.0 * index + 1) / size - 1;
  };
  const int64_t width = grid.dim(kRank);
  std::vector<double> across(width);
  for (int64_t i = 0; i < width; ++i) across[i] = coordinate(i, width);
  ParallelFor(grid.size() / kRank / width, GrainFor(width * kRank),
              [&](int64_t begin, int64_t end) {
                for (int64_t line = begin; line < end; ++line) {
                  double place[kRank] = {}, starts[kRank], slopes[kRank];
                  int64_t rest = line;
                  for (int k = 1; k < kRank; rest /= grid.dim(kRank - k++)) {
                    place[k] = coordinate(rest % grid.dim(kRank - k), grid.dim(kRank - k));
                  }
                  for (int k = 0; k < kRank; ++k) {
                    const double* row = &theta[(rest * kRank + k) * (kRank + 1)];
                    starts[k] = std::inner_product(row + 1, row + kRank, place + 1, row[kRank]);
                    slopes[k] = row[0];
                  }
                  T* out = grid.mutable_data<T>() + line * width * kRank;
                  for (const double x : across) {
                    for (int k = 0; k < kRank; ++k) *out++ = starts[k] + slopes[k] * x;
                  }
                }
              });
}

template <typename T>
absl::Status RunAffineGrid(KernelContext& c) {
  ASSIGN_OR_RETURN(const std::vector<double> theta, ToDoubles(c.input(0)));
  const auto fill = c.output(0).dim(-1) == 2 ? FillAffineGrid<T, 2> : FillAffineGrid<T, 3>;
  fill(theta, c.node().GetInt("align_corners", 0) != 0, c.output(0));
  return absl::OkStatus();
}

// clang-format off
constexpr OpDef kOps[] = {
    {.name = "AffineGrid", .since = 20, .required = 2,
     .infer = InferAffineGrid, .run = OnFloats<RunAffineGrid<float>, RunAffineGrid<double>>},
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

absl::StatusOr<Ints> CheckGridSample(DType x_type, const Ints& x, DType grid_type, const Ints& grid,
                                     GridMode mode) {
  const int64_t rank = std::ssize(x) - 2;
  if (rank < 1 || grid.size() != x.size() || grid[0] != x[0] || grid.back() != rank) {
    return Invalid("an image [N,C,d1..dr] needs a grid [N,o1..or,r], but they are ", ToString(x),
                   " and ", ToString(grid));
  }
  if (!IsFloat(grid_type)) return Invalid("the grid is ", grid_type, ", but must hold floats");
  Ints dims = {x[0], x[1]};
  dims.insert(dims.end(), grid.begin() + 1, grid.end() - 1);
  if (std::ranges::count(dims, 0) > 0) return dims;
  if (std::ranges::count(x, 0) > 0) return Invalid("cannot sample the empty image ", ToString(x));
  if (mode == GridMode::kNearest) return dims;
  if (rank * TapCount(mode) / 2 > kMaxTapBits) {
    return Unsupported("interpolation over ", rank, " axes");
  }
  if (!IsFloat(x_type) && !IsInteger(x_type) && !IsComplex(x_type)) {
    return Invalid("elements of type ", x_type, " can be sampled only in the mode 'nearest'");
  }
  return dims;
}

absl::Status GridSampleInto(const Tensor& x, const Tensor& grid, const GridOptions& options,
                            Tensor& y) {
  RETURN_IF_ERROR(
      CheckGridSample(x.dtype(), x.dims(), grid.dtype(), grid.dims(), options.mode).status());
  if (y.size() == 0) return absl::OkStatus();
  DType working = grid.dtype() == DType::kDouble ? DType::kDouble : RealWorkingType(x.dtype());
  if (options.mode == GridMode::kNearest || IsComplex(x.dtype())) working = x.dtype();
  ASSIGN_OR_RETURN(const Tensor wide_grid, Convert(grid, RealWorkingType(grid.dtype())));
  ASSIGN_OR_RETURN(const Tensor wide, Convert(x, working));
  return ComputeAs(working, y, [&](Tensor& result) {
    if (IsComplex(working) || !SampleVectorized(wide, wide_grid, options, result)) {
      SampleAnything(wide, wide_grid, options, result);
    }
    return absl::OkStatus();
  });
}

std::span<const OpDef> GridSampleOps() { return kOps; }

}  // namespace onnx_opt
