// Operators that draw random numbers. ONNX prescribes no generator, only the distributions.
#include <algorithm>
#include <cmath>

#include "onnx_opt/ops/convert.h"
#include "onnx_opt/ops/random/generator.h"
#include "onnx_opt/ops/registry.h"
#include "onnx_opt/ops/shapes.h"
#include "onnx_opt/ops/tensor/parameters.h"

namespace onnx_opt {
namespace {

// Sets element i of output 0 to draw(generator, i).
template <typename Draw>
absl::Status Generate(KernelContext& c, Draw draw) {
  Tensor& out = c.output(0);
  ASSIGN_OR_RETURN(Tensor wide, Tensor::Allocate(DType::kDouble, out.dims()));
  Generator generator(c.DrawSeed(out.size()));
  for (int64_t i = 0; i < out.size(); ++i) wide.mutable_data<double>()[i] = draw(generator, i);
  return ConvertInto(wide, out);
}

DType RequestedDType(const OpContext& c, DType fallback) {
  return static_cast<DType>(c.node().GetInt("dtype", static_cast<int>(fallback)));
}

absl::Status InferFromAttributes(InferContext& c) {
  const Ints* dims = c.node().Find<Ints>("shape");
  if (!dims) return Invalid("the attribute 'shape' is missing");
  RETURN_IF_ERROR(CheckedElementCount(*dims).status());
  return c.SetOutput(0, RequestedDType(c, DType::kFloat), ToShape(*dims));
}

absl::Status InferFromInput(InferContext& c) {
  return c.SetOutput(0, RequestedDType(c, c.input(0).dtype), c.input(0).shape);
}

absl::Status RunUniform(KernelContext& c) {
  if (!IsFloat(c.output(0).dtype())) return WrongDType(c.output(0).dtype());
  const double low = c.node().GetFloat("low", 0), high = c.node().GetFloat("high", 1);
  return Generate(c, [&](Generator& g, int64_t) { return low + (high - low) * g.Uniform(); });
}

absl::Status RunNormal(KernelContext& c) {
  if (!IsFloat(c.output(0).dtype())) return WrongDType(c.output(0).dtype());
  const double mean = c.node().GetFloat("mean", 0), scale = c.node().GetFloat("scale", 1);
  return Generate(c, [&](Generator& g, int64_t) { return mean + scale * g.Normal(); });
}

absl::Status RunBernoulli(KernelContext& c) {
  ASSIGN_OR_RETURN(const std::vector<double> chances, ToDoubles(c.input(0)));
  return Generate(c, [&](Generator& g, int64_t i) { return g.Uniform() < chances[i]; });
}

absl::Status InferMultinomial(InferContext& c) {
  RETURN_IF_ERROR(RequireRank(c, 0, 2));
  const Shape shape = {c.input(0).shape ? c.input(0).dim(0) : Dim(),
                       c.node().GetInt("sample_size", 1)};
  RETURN_IF_ERROR(RequireSizes(shape));
  return c.SetOutput(0, RequestedDType(c, DType::kInt32), shape);
}

absl::Status RunMultinomial(KernelContext& c) {
  const int64_t classes = c.input(0).dim(1), samples = c.output(0).dim(1);
  if (classes == 0) return Invalid("there are no classes to draw from");
  // From log-probabilities to running sums of weights.
  ASSIGN_OR_RETURN(std::vector<double> sums, ToDoubles(c.input(0)));
  for (int64_t first = 0; first < std::ssize(sums); first += classes) {
    const std::span row(sums.data() + first, classes);
    const double largest = std::ranges::max(row);
    double sum = 0;
    for (double& element : row) element = sum += std::exp(element - largest);
  }
  return Generate(c, [&](Generator& g, int64_t i) {
    const double* row = sums.data() + i / samples * classes;
    return std::upper_bound(row, row + classes - 1, g.Uniform() * row[classes - 1]) - row;
  });
}

absl::Status InferDropout(InferContext& c) {
  RETURN_IF_ERROR(RequireOneElement(c, 1));
  RETURN_IF_ERROR(RequireOneElement(c, 2));
  RETURN_IF_ERROR(RequireDType(c, 2, DType::kBool));
  RETURN_IF_ERROR(InferLikeInput(c));
  return c.SetOutput(1, c.opset() < 10 ? c.input(0).dtype : DType::kBool, c.input(0).shape);
}

// Zero outside of training.
absl::StatusOr<double> DropRatio(const KernelContext& c) {
  if (!c.has_input(2) || c.ints(2) == Ints{0}) return 0;
  if (!c.has_input(1)) return 0.5;
  ASSIGN_OR_RETURN(const std::vector<double> ratio, ToDoubles(c.input(1)));
  if (!(ratio[0] >= 0 && ratio[0] < 1)) return Invalid("ratio ", ratio[0], " is not in [0, 1)");
  return ratio[0];
}

absl::Status RunDropout(KernelContext& c) {
  const Tensor& data = c.input(0);
  ASSIGN_OR_RETURN(const double ratio, DropRatio(c));
  c.SetOutput(0, data);
  if (ratio == 0 && !c.has_output(1)) return absl::OkStatus();
  ASSIGN_OR_RETURN(Tensor mask, Tensor::Allocate(DType::kBool, data.dims()));
  const std::span kept(mask.mutable_data<bool>(), mask.size());
  std::ranges::fill(kept, true);
  if (ratio > 0) {
    ASSIGN_OR_RETURN(std::vector<double> elements, ToDoubles(data));
    Generator generator(c.DrawSeed(data.size()));
    for (int64_t i = 0; i < data.size(); ++i) {
      kept[i] = generator.Uniform() >= ratio;
      elements[i] *= kept[i] / (1 - ratio);
    }
    ASSIGN_OR_RETURN(Tensor result, Convert(Tensor::Of(elements, data.dims()), data.dtype()));
    c.SetOutput(0, std::move(result));
  }
  if (!c.has_output(1)) return absl::OkStatus();
  ASSIGN_OR_RETURN(mask, Convert(mask, c.output_type(1).dtype));
  c.SetOutput(1, std::move(mask));
  return absl::OkStatus();
}

constexpr OpDef kOps[] = {
    {.name = "Bernoulli",
     .since = 15,
     .traits = kRandom,
     .infer = InferFromInput,
     .run = RunBernoulli},
    {.name = "Dropout", .traits = kRandom | kSetsOutputs, .infer = InferDropout, .run = RunDropout},
    {.name = "Dropout",
     .since = 12,
     .max_inputs = 3,
     .traits = kRandom | kSetsOutputs,
     .infer = InferDropout,
     .run = RunDropout},
    {.name = "Multinomial",
     .since = 7,
     .traits = kRandom,
     .infer = InferMultinomial,
     .run = RunMultinomial},
    {.name = "RandomNormal",
     .required = 0,
     .traits = kRandom,
     .infer = InferFromAttributes,
     .run = RunNormal},
    {.name = "RandomNormalLike", .traits = kRandom, .infer = InferFromInput, .run = RunNormal},
    {.name = "RandomUniform",
     .required = 0,
     .traits = kRandom,
     .infer = InferFromAttributes,
     .run = RunUniform},
    {.name = "RandomUniformLike", .traits = kRandom, .infer = InferFromInput, .run = RunUniform},
};

}  // namespace

OpFamilies RandomFamilies() { return {kOps}; }

}  // namespace onnx_opt
