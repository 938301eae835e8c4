// DeformConv: a convolution whose taps are moved by learned offsets.
#include <cmath>

#include "onnx_opt/ops/math/compute.h"
#include "onnx_opt/ops/math/gemm.h"
#include "onnx_opt/ops/nn/conv.h"
#include "onnx_opt/ops/nn/families.h"
#include "onnx_opt/ops/nn/window.h"
#include "onnx_opt/ops/parallel.h"

namespace onnx_opt {
namespace {

enum Input { kX, kWeights, kOffsets, kBias, kMask };

absl::Status InferDeformConv(InferContext& c) {
  ASSIGN_OR_RETURN(const DType dtype, CommonDType(c));
  ASSIGN_OR_RETURN(std::optional<Shape> shape, ConvShape(c, kWeights, kBias));
  return c.SetOutput(0, dtype, std::move(shape));
}

// Offsets and masks have the output's dims, but for their channels.
absl::Status CheckChannels(KernelContext& c, Input input, int64_t channels) {
  Ints wanted = c.output(0).dims();
  wanted[1] = channels;
  return RequireDims(c, input, wanted);
}

// An element of a channel and its share in an interpolated value.
struct Corner {
  int64_t index;
  double weight;
};

// Extends linear interpolation to one more axis. Corners outside the input count as 0.
void Interpolate(std::vector<Corner>& corners, double position, int64_t size) {
  if (!(position > -1 && position < size)) return corners.clear();
  const auto low = static_cast<int64_t>(std::floor(position));
  const size_t count = corners.size();
  for (size_t i = 0; i < count; ++i) {
    for (const int64_t at : {low, low + 1}) {
      if (at < 0 || at >= size) continue;
      const Corner outer = corners[i];
      corners.push_back({outer.index * size + at, outer.weight * (1 - std::abs(position - at))});
    }
  }
  corners.erase(corners.begin(), corners.begin() + count);
}

// Fills `columns`, [channels, taps, positions], with what the taps read in one image.
template <typename T>
void Sample(KernelContext& c, const Window& window, int64_t offset_groups, int64_t image,
            Tensor& columns) {
  const Tensor& x = c.input(kX);
  const Tensor& y = c.output(0);
  const int64_t channels = columns.dim(0) / offset_groups;
  const int64_t taps = columns.dim(1);
  const int64_t positions = columns.dim(2);
  const int64_t channel_size = SizeOf(std::span(x.dims()).subspan(2));
  const T* mask = OptionalInput<T>(c, kMask);
  ParallelFor(offset_groups * taps, 1, [&](int64_t task, int64_t /*end*/) {
    const int64_t first_channel = task / taps * channels;
    const int64_t tap = task % taps;
    const int64_t field = image * offset_groups * taps + task;
    const T* offsets = c.input(kOffsets).data<T>() + field * window.rank() * positions;
    std::vector<Corner> corners;
    for (int64_t p = 0; p < positions; ++p) {
      corners = {{0, mask ? mask[field * positions + p] : 1}};
      int64_t tap_step = taps;
      int64_t position_step = positions;
      for (int axis = 0; axis < window.rank(); ++axis) {
        tap_step /= window.kernel[axis];
        position_step /= y.dim(axis + 2);
        const double regular = p / position_step % y.dim(axis + 2) * window.strides[axis] +
                               tap / tap_step % window.kernel[axis] * window.dilations[axis] -
                               window.pads[axis];
        Interpolate(corners, regular + offsets[axis * positions + p], x.dim(axis + 2));
      }
      for (int64_t channel = first_channel; channel < first_channel + channels; ++channel) {
        const T* input = x.data<T>() + (image * x.dim(1) + channel) * channel_size;
        double sum = 0;
        for (const Corner& corner : corners) sum += corner.weight * input[corner.index];
        columns.mutable_data<T>()[(channel * taps + tap) * positions + p] = sum;
      }
    }
  });
}

template <typename T>
absl::Status RunDeformConv(KernelContext& c) {
  const Tensor& x = c.input(kX);
  Tensor& y = c.output(0);
  ASSIGN_OR_RETURN(const Window window, WindowOf(c.node(), c.input(kWeights).dims()));
  const int64_t offset_groups = c.node().GetInt("offset_group", 1);
  if (offset_groups < 1 || offset_groups > x.dim(1) || x.dim(1) % offset_groups != 0) {
    return Invalid(x.dim(1), " channels do not make ", offset_groups, " offset groups");
  }
  const int64_t taps = SizeOf(window.kernel);
  const int64_t positions = y.size() / y.dim(0) / y.dim(1);
  ASSIGN_OR_RETURN(Tensor columns, Tensor::Allocate(x.dtype(), {x.dim(1), taps, positions}));
  RETURN_IF_ERROR(CheckChannels(c, kOffsets, offset_groups * taps * window.rank()));
  RETURN_IF_ERROR(CheckChannels(c, kMask, offset_groups * taps));

  const int64_t groups = window.groups;
  const int64_t filters = y.dim(1) / groups;
  const int64_t depth = x.dim(1) / groups * taps;
  const T* bias = OptionalInput<T>(c, kBias);
  for (int64_t image = 0; image < y.dim(0); ++image) {
    Sample<T>(c, window, offset_groups, image, columns);
    for (int64_t group = 0; group < groups; ++group) {
      Gemm(MatrixProduct<T>{
          .m = filters,
          .n = positions,
          .k = depth,
          .a = {c.input(kWeights).data<T>() + group * filters * depth, depth},
          .b = {columns.data<T>() + group * depth * positions, positions},
          .c = y.mutable_data<T>() + (image * groups + group) * filters * positions,
          .row_bias = bias ? bias + group * filters : nullptr});
    }
  }
  return absl::OkStatus();
}

constexpr OpDef kOps[] = {
    {.name = "DeformConv",
     .since = 19,
     .required = 3,
     .max_inputs = 5,
     .infer = InferDeformConv,
     .run = OnFloats<RunDeformConv<float>, RunDeformConv<double>>},
};

}  // namespace

std::span<const OpDef> DeformConvOps() { return kOps; }

}  // namespace onnx_opt
