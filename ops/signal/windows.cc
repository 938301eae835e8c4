// Window functions and the mel filter bank.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "onnx_opt/ops/convert.h"
#include "onnx_opt/ops/signal/families.h"
#include "onnx_opt/ops/tensor/copy.h"
#include "onnx_opt/ops/tensor/indexing.h"
#include "onnx_opt/ops/tensor/parameters.h"

namespace onnx_opt {
namespace {

absl::Status SetSizedOutput(InferContext& c, const Shape& shape) {
  RETURN_IF_ERROR(RequireSizes(shape));
  return c.SetOutput(0, static_cast<DType>(c.node().GetInt("output_datatype", 1)), shape);
}

absl::Status InferWindow(InferContext& c) {
  RETURN_IF_ERROR(RequireIntegers(c, {0}));
  ASSIGN_OR_RETURN(const Dim size, ScalarDim(c, 0));
  return SetSizedOutput(c, {size});
}

// a0 - a1 * cos(t) + a2 * cos(2 * t), over one period.
absl::Status CosineWindow(KernelContext& c, double a0, double a1, double a2) {
  std::vector<double> window(c.output(0).size());
  const int64_t period = std::ssize(window) - (c.node().GetInt("periodic", 1) ? 0 : 1);
  for (size_t i = 0; i < window.size(); ++i) {
    const double angle = 2 * std::numbers::pi * i / period;
    window[i] = a0 - a1 * std::cos(angle) + a2 * std::cos(2 * angle);
  }
  return ConvertInto(Tensor::Vector(window), c.output(0));
}

absl::Status RunBlackman(KernelContext& c) { return CosineWindow(c, 0.42, 0.5, 0.08); }
absl::Status RunHamming(KernelContext& c) { return CosineWindow(c, 25.0 / 46, 21.0 / 46, 0); }
absl::Status RunHann(KernelContext& c) { return CosineWindow(c, 0.5, 0.5, 0); }

absl::Status InferMel(InferContext& c) {
  RETURN_IF_ERROR(RequireIntegers(c, {0, 1, 2}));
  for (const int input : {2, 3, 4}) RETURN_IF_ERROR(RequireOneElement(c, input));
  ASSIGN_OR_RETURN(const Dim bands, ScalarDim(c, 0));
  ASSIGN_OR_RETURN(const Dim dft_length, ScalarDim(c, 1));
  return SetSizedOutput(c, {FloorDiv(dft_length, 2) + 1, bands});
}

double ToMel(double hertz) { return 2595 * std::log10(1 + hertz / 700); }
double ToHertz(double mel) { return 700 * (std::pow(10, mel / 2595) - 1); }

// The spectrum bins at which the triangles begin, peak and end; neighbours share two of three.
absl::StatusOr<Ints> MelCorners(const KernelContext& c, int64_t bins, int64_t bands) {
  const double dft_length = c.ints(1)->front(), sample_rate = c.ints(2)->front();
  ASSIGN_OR_RETURN(const std::vector<double> lower, ToDoubles(c.input(3)));
  ASSIGN_OR_RETURN(const std::vector<double> upper, ToDoubles(c.input(4)));
  const double step = (ToMel(upper[0]) - ToMel(lower[0])) / (bands + 2);
  Ints corners;
  for (int64_t i = 0; i < bands + 2; ++i) {
    const double hertz = i == 0 ? lower[0] : ToHertz(ToMel(lower[0]) + i * step);
    const double bin = std::floor((dft_length + 1) * hertz / sample_rate);
    if (!(bin >= 0 && bin < bins && step >= 0)) {
      return Invalid(lower[0], " to ", upper[0], " Hz is no range within the spectrum");
    }
    corners.push_back(static_cast<int64_t>(bin));
  }
  return corners;
}

absl::Status RunMel(KernelContext& c) {
  Tensor& out = c.output(0);
  const int64_t bands = out.dim(1);
  ASSIGN_OR_RETURN(const Ints corners, MelCorners(c, out.dim(0), bands));
  // Nearly all of the matrix is zero.
  Slices places;
  std::vector<double> weights;
  for (int64_t band = 0; band < bands; ++band) {
    const int64_t left = corners[band], peak = corners[band + 1], right = corners[band + 2];
    for (int64_t bin = left; bin < std::max(right, peak + 1); ++bin) {
      places.offsets.push_back(bin * bands + band);
      weights.push_back(bin == peak  ? 1
                        : bin < peak ? static_cast<double>(bin - left) / (peak - left)
                                     : static_cast<double>(right - bin) / (right - peak));
    }
  }
  ASSIGN_OR_RETURN(const Tensor converted, Convert(Tensor::Vector(weights), out.dtype()));
  Fill(out);
  ScatterSlices(converted, places, out);
  return absl::OkStatus();
}

constexpr OpDef kOps[] = {
    {.name = "BlackmanWindow", .since = 17, .infer = InferWindow, .run = RunBlackman},
    {.name = "HammingWindow", .since = 17, .infer = InferWindow, .run = RunHamming},
    {.name = "HannWindow", .since = 17, .infer = InferWindow, .run = RunHann},
    {.name = "MelWeightMatrix", .since = 17, .required = 5, .infer = InferMel, .run = RunMel},
};

}  // namespace

std::span<const OpDef> WindowOps() { return kOps; }

}  // namespace onnx_opt
