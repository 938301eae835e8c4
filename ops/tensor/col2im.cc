// Col2Im adds blocks back into the image that they were cut from.
#include <algorithm>
#include <complex>
#include <utility>

#include "onnx_opt/ops/convert.h"
#include "onnx_opt/ops/math/compute.h"
#include "onnx_opt/ops/math/simd.h"
#include "onnx_opt/ops/parallel.h"
#include "onnx_opt/ops/shapes.h"
#include "onnx_opt/ops/tensor/copy.h"
#include "onnx_opt/ops/tensor/families.h"
#include "onnx_opt/ops/tensor/parameters.h"
#include "onnx_opt/ops/tensor/working_type.h"

namespace onnx_opt {
namespace {

// One spatial axis.
struct BlockAxis {
  Dim size, block;
  int64_t stride, dilation, pad_begin, pad_end;

  Dim Positions() const {
    return FloorDiv(size + pad_begin + pad_end - (block - 1) * dilation - 1, stride) + 1;
  }
};

absl::StatusOr<std::vector<BlockAxis>> BlockAxes(const Node& node, const Shape& image,
                                                 const Shape& block) {
  const size_t rank = image.size();
  const Ints strides = node.GetInts("strides", Ints(rank, 1));
  const Ints dilations = node.GetInts("dilations", Ints(rank, 1));
  const Ints pads = node.GetInts("pads", Ints(2 * rank));
  if (block.size() != rank || strides.size() != rank || dilations.size() != rank ||
      pads.size() != 2 * rank) {
    return Invalid("block_shape, strides, dilations and pads do not match ", rank, " axes");
  }
  RETURN_IF_ERROR(RequireSizes(image));
  std::vector<BlockAxis> axes;
  for (size_t i = 0; i < rank; ++i) {
    axes.push_back({image[i], block[i], strides[i], dilations[i], pads[i], pads[rank + i]});
    if (ProvablyLess(block[i], 1) || strides[i] < 1 || dilations[i] < 1 || pads[i] < 0 ||
        pads[rank + i] < 0 || ProvablyLess(axes.back().Positions(), 1)) {
      return Invalid("no block fits along spatial axis ", i);
    }
  }
  return axes;
}

absl::Status InferCol2Im(InferContext& c) {
  RETURN_IF_ERROR(RequireRank(c, 0, 3));
  RETURN_IF_ERROR(RequireIntegers(c, {1, 2}));
  const std::optional<Shape> image = c.contents(1);
  if (!image) return c.SetOutput(0, c.input(0).dtype, std::nullopt);
  const Shape block = c.contents(2).value_or(Shape(image->size()));
  ASSIGN_OR_RETURN(const std::vector<BlockAxis> axes, BlockAxes(c.node(), *image, block));
  const Shape x = c.input(0).shape.value_or(Shape(3));
  Dim positions = 1;
  for (const BlockAxis& axis : axes) positions *= axis.Positions();
  const Dim channels = FloorDiv(x[1], Product(block));
  const bool overflows =
      ToInts(*image) && ToInts(block) && !(positions * Product(block)).is_known();
  if (overflows || ProvablyDifferent(positions, x[2]) ||
      ProvablyDifferent(channels * Product(block), x[1])) {
    return Invalid(c.input(0), " is not ", positions, " blocks of ", ToString(block));
  }
  Shape shape{x[0], channels};
  shape.insert(shape.end(), image->begin(), image->end());
  return c.SetOutput(0, c.input(0).dtype, std::move(shape));
}

// Where one plane of the input, which is [block axes..., position axes...], goes in the image. The
// elements of a run are the last axis's stride apart there.
std::vector<Run> RunsOf(const std::vector<BlockAxis>& axes) {
  int64_t all_positions = 1;
  for (const BlockAxis& axis : axes) all_positions *= axis.Positions().value();
  // Each axis in turn refines a table of the taps and positions that lie inside so far.
  struct Place {
    int64_t tap, position, pixel;
  };
  std::vector<Place> places = {{0, 0, 0}};
  std::vector<Run> runs;
  for (const BlockAxis& axis : axes) {
    const int64_t size = axis.size.value(), positions = axis.Positions().value();
    for (const Place& outer : std::exchange(places, {})) {
      for (int64_t tap = 0; tap < axis.block.value(); ++tap) {
        const int64_t start = tap * axis.dilation - axis.pad_begin;
        const auto first_from = [&](int64_t index) {
          return index <= start ? 0 : std::min((index - start - 1) / axis.stride + 1, positions);
        };
        for (int64_t i = first_from(0), end = first_from(size); i < end; ++i) {
          const Place place{outer.tap * axis.block.value() + tap, outer.position * positions + i,
                            outer.pixel * size + start + i * axis.stride};
          if (&axis == &axes.back()) {
            runs.push_back({place.tap * all_positions + place.position, place.pixel, end - i});
            break;
          }
          places.push_back(place);
        }
      }
    }
  }
  return axes.empty() ? std::vector<Run>{{0, 0, 1}} : runs;
}

template <typename T>
void AddRuns(const Tensor& x, std::span<const Run> runs, int64_t step, Tensor& y) {
  const int64_t planes = y.dim(0) * y.dim(1), from_size = x.size() / planes;
  ParallelFor(planes, GrainFor(from_size), [&](int64_t begin, int64_t end) {
    for (int64_t plane = begin; plane < end; ++plane) {
      for (const Run run : runs) {
        const T* from = x.data<T>() + plane * from_size + run.dense;
        T* to = y.mutable_data<T>() + y.size() / planes * plane + run.spaced;
        if constexpr (std::is_floating_point_v<T>) {
          if (step == 1) {
            SimdRows<T>().add(to, 1, from, 1, to, run.size);
            continue;
          }
        }
        for (int64_t i = 0; i < run.size; ++i) to[i * step] += from[i];
      }
    }
  });
}

absl::Status RunCol2Im(KernelContext& c) {
  Tensor& y = c.output(0);
  if (c.input(0).size() == 0 || y.size() == 0) {
    Fill(y);
    return absl::OkStatus();
  }
  if (y.dtype() == DType::kString) return WrongDType(y.dtype());
  ASSIGN_OR_RETURN(const std::vector<BlockAxis> axes,
                   BlockAxes(c.node(), ToShape(*c.ints(1)), ToShape(*c.ints(2))));
  const DType working = y.dtype() == DType::kBool ? DType::kInt64 : Widen(y.dtype());
  ASSIGN_OR_RETURN(const Tensor x, Convert(c.input(0), working));
  const auto add = working == DType::kFloat        ? AddRuns<float>
                   : working == DType::kDouble     ? AddRuns<double>
                   : working == DType::kComplex64  ? AddRuns<std::complex<float>>
                   : working == DType::kComplex128 ? AddRuns<std::complex<double>>
                                                   : AddRuns<uint64_t>;
  return ComputeAs(working, y, [&](Tensor& sums) {
    Fill(sums);
    add(x, RunsOf(axes), axes.empty() ? 1 : axes.back().stride, sums);
    return absl::OkStatus();
  });
}

constexpr OpDef kOps[] = {
    {.name = "Col2Im", .since = 18, .required = 3, .infer = InferCol2Im, .run = RunCol2Im},
};

}  // namespace

std::span<const OpDef> Col2ImOps() { return kOps; }

}  // namespace onnx_opt
