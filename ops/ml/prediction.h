// What all regressors and classifiers share: rows of features in, rows of scores out.
#pragma once

#include "absl/functional/function_ref.h"
#include "onnx_opt/ops/op.h"

namespace onnx_opt {

// Numbered as in TreeEnsemble.
enum class PostTransform { kNone, kSoftmax, kLogistic, kSoftmaxZero, kProbit };

// From the attribute `post_transform`, a name or a number.
absl::StatusOr<PostTransform> PostTransformOf(const Node& node);
void Apply(PostTransform transform, std::span<double> scores);

// N for an input [N, F], and 1 for an input [F].
absl::StatusOr<Dim> RowCount(const InferContext& c, int input = 0);

// Output 0 is [N, width].
absl::Status InferRegression(InferContext& c, int64_t width, DType dtype = DType::kFloat);
// Output 0 is N labels, and output 1 is [N, width].
absl::Status InferClassification(InferContext& c, int64_t width);
// The same with one score for each label.
absl::Status InferScorePerClass(InferContext& c);

// Fills in one row's scores, which start as zeros, and returns the index of its class, if any.
using Predictor =
    absl::FunctionRef<int64_t(std::span<const double> features, std::span<double> scores)>;

// Calls `predict` for each row, from several threads, then applies the node's post_transform and
// writes the outputs. `cost` is about the number of steps for one row.
absl::Status Regress(KernelContext& c, int64_t cost, Predictor predict);
absl::Status Classify(KernelContext& c, int64_t cost, Predictor predict);

// The index of the first greatest score.
int64_t BestClass(std::span<const double> scores);

}  // namespace onnx_opt
