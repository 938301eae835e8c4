#include "onnx_opt/ops/ml/prediction.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "onnx_opt/ops/convert.h"
#include "onnx_opt/ops/ml/attributes.h"
#include "onnx_opt/ops/parallel.h"
#include "onnx_opt/ops/shapes.h"
#include "onnx_opt/ops/tensor/copy.h"
#include "onnx_opt/ops/tensor/parameters.h"

namespace onnx_opt {
namespace {

// The quantile function of the standard normal distribution.
double Probit(double p) {
  if (p > 0.5) return -Probit(1 - p);
  if (!(p > 0)) return p == 0 ? -INFINITY : NAN;
  if (p == 0.5) return 0;
  // Newton's method on the logarithm of the distribution function, which is concave and so is
  // approached from one side.
  double x = -std::sqrt(-2 * std::log(p));
  for (int step = 0; step < 8; ++step) {
    const double mass = std::erfc(-x / std::numbers::sqrt2) / 2;
    const double density = std::exp(-x * x / 2) / std::sqrt(2 * std::numbers::pi);
    x -= std::log(mass / p) * mass / density;
  }
  return x;
}

void Softmax(std::span<double> scores, bool keeps_zeros) {
  constexpr double kNearlyZero = 1e-7;
  const double greatest = std::ranges::max(scores);
  double sum = 0;
  for (double& score : scores) {
    score = keeps_zeros && std::abs(score) <= kNearlyZero ? 0 : std::exp(score - greatest);
    sum += score;
  }
  for (double& score : scores) score = sum == 0 ? 0 : score / sum;
}

// Returns the class of each row.
absl::StatusOr<Ints> Predict(KernelContext& c, int output, int64_t cost, Predictor predict) {
  if (!c.has_output(output)) return Invalid("output ", output, " is missing");
  ASSIGN_OR_RETURN(const PostTransform transform, PostTransformOf(c.node()));
  // Floats are widened row by row, which keeps them in the cache.
  const bool has_floats = c.input(0).dtype() == DType::kFloat;
  ASSIGN_OR_RETURN(const Tensor x, has_floats ? c.input(0) : Convert(c.input(0), DType::kDouble));
  ASSIGN_OR_RETURN(Tensor y, Tensor::Allocate(DType::kDouble, c.output(output).dims()));
  Fill(y);
  const int64_t features = x.dim(-1), width = y.dim(1);
  Ints classes(y.dim(0));
  ParallelFor(y.dim(0), GrainFor(cost), [&](int64_t begin, int64_t end) {
    std::vector<double> wide(features);
    for (int64_t row = begin; row < end; ++row) {
      if (has_floats) {
        std::copy_n(x.data<float>() + row * features, features, wide.data());
      } else {
        std::copy_n(x.data<double>() + row * features, features, wide.data());
      }
      const std::span<double> scores(y.mutable_data<double>() + row * width, width);
      classes[row] = predict(wide, scores);
      Apply(transform, scores);
    }
  });
  RETURN_IF_ERROR(ConvertInto(y, c.output(output)));
  return classes;
}

}  // namespace

absl::StatusOr<PostTransform> PostTransformOf(const Node& node) {
  if (const int64_t* number = node.Find<int64_t>("post_transform")) {
    if (*number < 0 || *number > static_cast<int>(PostTransform::kProbit)) {
      return Invalid("post_transform is ", *number);
    }
    return static_cast<PostTransform>(*number);
  }
  return Choice<PostTransform>(node, "post_transform",
                               {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"});
}

void Apply(PostTransform transform, std::span<double> scores) {
  switch (transform) {
    case PostTransform::kSoftmax:
    case PostTransform::kSoftmaxZero:
      return Softmax(scores, transform == PostTransform::kSoftmaxZero);
    case PostTransform::kLogistic:
      for (double& score : scores) score = 1 / (1 + std::exp(-score));
      return;
    case PostTransform::kProbit:
      for (double& score : scores) score = Probit(score);
      return;
    case PostTransform::kNone:
      return;
  }
}

absl::StatusOr<Dim> RowCount(const InferContext& c, int input) {
  const Type& x = c.input(input);
  if (x.dtype == DType::kString) return WrongDType(x.dtype);
  if (x.rank() == 1) return Dim(1);
  RETURN_IF_ERROR(RequireRank(c, input, 2));
  return x.shape ? x.dim(0) : Dim();
}

absl::Status InferRegression(InferContext& c, int64_t width, DType dtype) {
  if (width < 1) return Invalid("has ", width, " targets");
  ASSIGN_OR_RETURN(const Dim rows, RowCount(c));
  return c.SetOutput(0, dtype, Shape{rows, width});
}

absl::Status InferClassification(InferContext& c, int64_t width) {
  ASSIGN_OR_RETURN(const Tensor labels, ClassLabelsOf(c.node()));
  ASSIGN_OR_RETURN(const Dim rows, RowCount(c));
  RETURN_IF_ERROR(c.SetOutput(0, labels.dtype(), Shape{rows}));
  return c.SetOutput(1, DType::kFloat, Shape{rows, width});
}

absl::Status InferScorePerClass(InferContext& c) {
  ASSIGN_OR_RETURN(const Tensor labels, ClassLabelsOf(c.node()));
  return InferClassification(c, labels.size());
}

absl::Status Regress(KernelContext& c, int64_t cost, Predictor predict) {
  return Predict(c, 0, cost, predict).status();
}

absl::Status Classify(KernelContext& c, int64_t cost, Predictor predict) {
  ASSIGN_OR_RETURN(const Tensor labels, ClassLabelsOf(c.node()));
  ASSIGN_OR_RETURN(Ints classes, Predict(c, 1, cost, predict));
  if (c.has_output(0)) Take(labels, 0, std::move(classes), c.output(0));
  return absl::OkStatus();
}

int64_t BestClass(std::span<const double> scores) {
  return std::ranges::max_element(scores) - scores.begin();
}

}  // namespace onnx_opt
