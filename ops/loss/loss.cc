// The two classification losses. Scores are [batch, classes, ...] and labels [batch, ...].
#include <algorithm>
#include <cmath>

#include "onnx_opt/ops/convert.h"
#include "onnx_opt/ops/math/compute.h"
#include "onnx_opt/ops/math/lanes.h"
#include "onnx_opt/ops/nn/softmax.h"
#include "onnx_opt/ops/registry.h"
#include "onnx_opt/ops/shapes.h"
#include "onnx_opt/ops/tensor/copy.h"
#include "onnx_opt/ops/tensor/parameters.h"

namespace onnx_opt {
namespace {

enum class Reduction { kMean, kSum, kNone };

absl::StatusOr<Reduction> ReductionOf(const Node& node) {
  return Choice<Reduction>(node, "reduction", {"mean", "sum", "none"});
}

absl::Status InferLoss(InferContext& c) {
  const Type& scores = c.input(0);
  ASSIGN_OR_RETURN(const Reduction reduction, ReductionOf(c.node()));
  RETURN_IF_ERROR(RequireMinRank(c, 0, 2));
  RETURN_IF_ERROR(RequireIntegers(c, {1}));
  RETURN_IF_ERROR(RequireRank(c, 2, 1));
  std::optional<Shape> labels = c.input(1).shape;
  if (scores.shape) {
    RETURN_IF_ERROR(RequireRank(c, 1, scores.rank() - 1));
    if (!labels) labels = Shape(scores.rank() - 1);
    for (int axis = 0; axis < std::ssize(*labels); ++axis) {
      ASSIGN_OR_RETURN((*labels)[axis], c.Unify((*labels)[axis], scores.dim(axis + (axis > 0)),
                                                "the sizes of scores and labels"));
    }
    if (c.has_input(2) && c.input(2).shape) {
      RETURN_IF_ERROR(
          c.Unify(scores.dim(1), c.input(2).dim(0), "the numbers of classes and weights").status());
    }
  }
  RETURN_IF_ERROR(c.SetOutput(0, scores.dtype, reduction == Reduction::kNone ? labels : Shape()));
  return c.SetOutput(1, scores.dtype, scores.shape);
}

template <typename T>
absl::Status NegativeLogLikelihood(KernelContext& c, const T* log_chances) {
  const AroundAxis classes(c.input(0).dims(), 1);
  const Ints labels = *c.ints(1);
  const int64_t* ignored = c.node().Find<int64_t>("ignore_index");
  ASSIGN_OR_RETURN(const std::vector<double> weights,
                   c.has_input(2) ? ToDoubles(c.input(2)) : std::vector<double>(classes.size, 1));
  std::vector<double> losses(labels.size());
  double total = 0, total_weight = 0;
  for (int64_t i = 0; i < std::ssize(labels); ++i) {
    const int64_t label = labels[i];
    if (ignored && label == *ignored) continue;
    if (label < 0 || label >= classes.size) {
      return Invalid("label ", label, " is not one of ", classes.size, " classes");
    }
    const int64_t row = i / classes.inner * classes.size + label;
    total += losses[i] = -log_chances[row * classes.inner + i % classes.inner] * weights[label];
    total_weight += weights[label];
  }
  ASSIGN_OR_RETURN(const Reduction reduction, ReductionOf(c.node()));
  if (reduction == Reduction::kSum) losses = {total};
  if (reduction == Reduction::kMean) losses = {total / total_weight};
  return ConvertInto(Tensor::Of(losses, c.output(0).dims()), c.output(0));
}

template <typename T>
absl::Status RunLikelihood(KernelContext& c) {
  return NegativeLogLikelihood(c, c.input(0).data<T>());
}

template <typename T>
absl::Status CrossEntropy(KernelContext& c) {
  const Tensor& scores = c.input(0);
  ASSIGN_OR_RETURN(Tensor logs,
                   c.has_output(1) ? c.output(1) : Tensor::Allocate(scores.dtype(), scores.dims()));
  const auto row = [](std::span<const T> x, T* y) { LogSoftmaxRow(x.data(), y, x.size()); };
  if (scores.size() > 0) RETURN_IF_ERROR(ForEachLane<T>(scores, {1}, logs, row));
  return c.has_output(0) ? NegativeLogLikelihood(c, logs.data<T>()) : absl::OkStatus();
}

absl::Status RunCrossEntropy(KernelContext& c) {
  return RunOnFloats(c, CrossEntropy<float>, CrossEntropy<double>, FirstOutput::kOptional);
}

constexpr OpDef kOps[] = {
    {.name = "NegativeLogLikelihoodLoss",
     .since = 12,
     .required = 2,
     .max_inputs = 3,
     .infer = InferLoss,
     .run = OnFloats<RunLikelihood<float>, RunLikelihood<double>>},
    {.name = "SoftmaxCrossEntropyLoss",
     .since = 12,
     .required = 2,
     .max_inputs = 3,
     .infer = InferLoss,
     .run = RunCrossEntropy},
};

}  // namespace

OpFamilies LossFamilies() { return {kOps}; }

}  // namespace onnx_opt
