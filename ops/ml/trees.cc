// The operators that evaluate a Forest.
#include <algorithm>

#include "onnx_opt/ops/ml/attributes.h"
#include "onnx_opt/ops/ml/families.h"
#include "onnx_opt/ops/ml/forest.h"
#include "onnx_opt/ops/ml/prediction.h"
#include "onnx_opt/ops/tensor/parameters.h"

namespace onnx_opt {
namespace {

using Aggregate = Forest::Aggregate;

// About the steps of one walk down a tree.
constexpr int64_t kTreeCost = 32;

// One for each of `count` scores; those that are not given are zero.
absl::StatusOr<std::vector<double>> BaseValues(const Node& node, int64_t count) {
  ASSIGN_OR_RETURN(std::vector<double> values, NumbersOf(node, "base_values"));
  if (std::ssize(values) > count) return Invalid("has more base_values than scores");
  values.resize(count);
  return values;
}

void AddTo(std::span<double> scores, const std::vector<double>& base) {
  std::ranges::transform(scores, base, scores.begin(), std::plus());
}

absl::Status RunForest(KernelContext& c, const Forest& forest, Aggregate aggregate) {
  ASSIGN_OR_RETURN(const std::vector<double> base,
                   BaseValues(c.node(), c.node().GetInt("n_targets", 1)));
  return Regress(c, kTreeCost * forest.tree_count(), [&](auto features, auto scores) {
    forest.Score(features, aggregate, scores);
    AddTo(scores, base);
    return 0;
  });
}

absl::Status InferTreeEnsemble(InferContext& c) {
  return InferRegression(c, c.node().GetInt("n_targets", 1), c.input(0).dtype);
}

absl::Status RunTreeEnsemble(KernelContext& c) {
  const Node& node = c.node();
  const int64_t aggregate = node.GetInt("aggregate_function", static_cast<int>(Aggregate::kSum));
  if (aggregate < 0 || aggregate > static_cast<int>(Aggregate::kMax)) {
    return Invalid("aggregate_function is ", aggregate);
  }
  ASSIGN_OR_RETURN(const Forest forest,
                   Forest::FromPositions(node, c.input(0).dim(-1), node.GetInt("n_targets", 1)));
  return RunForest(c, forest, static_cast<Aggregate>(aggregate));
}

absl::Status InferTreeRegressor(InferContext& c) {
  return InferRegression(c, c.node().GetInt("n_targets", 1));
}

absl::Status RunTreeRegressor(KernelContext& c) {
  constexpr Aggregate kAggregates[] = {Aggregate::kSum, Aggregate::kAverage, Aggregate::kMin,
                                       Aggregate::kMax};
  const Node& node = c.node();
  ASSIGN_OR_RETURN(const int choice,
                   ChoiceIndex(node, "aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"}));
  ASSIGN_OR_RETURN(const Forest forest, Forest::FromIds(node, "target", c.input(0).dim(-1),
                                                        node.GetInt("n_targets", 1)));
  return RunForest(c, forest, kAggregates[choice]);
}

absl::Status RunTreeClassifier(KernelContext& c) {
  const Node& node = c.node();
  ASSIGN_OR_RETURN(const Tensor labels, ClassLabelsOf(node));
  ASSIGN_OR_RETURN(const Forest forest,
                   Forest::FromIds(node, "class", c.input(0).dim(-1), labels.size()));
  ASSIGN_OR_RETURN(const std::vector<double> base, BaseValues(node, labels.size()));
  ASSIGN_OR_RETURN(const std::vector<double> weights, NumbersOf(node, "class_weights"));
  ASSIGN_OR_RETURN(const PostTransform transform, PostTransformOf(node));

  // For two classes, exporters give weights under one class id only. Their sum speaks for the
  // second class: as a probability if it cannot be negative, or else as a margin.
  const std::span<const int64_t> ids = ListOf<int64_t>(node, "class_ids");
  const bool has_one_score =
      labels.size() == 2 && !ids.empty() && std::ranges::count(ids, ids[0]) == std::ssize(ids);
  const bool is_probability =
      (transform == PostTransform::kNone || transform == PostTransform::kProbit) &&
      std::ranges::all_of(weights, [](double weight) { return weight >= 0; });
  return Classify(c, kTreeCost * forest.tree_count(), [&](auto features, auto scores) {
    forest.Score(features, Aggregate::kSum, scores);
    AddTo(scores, base);
    if (has_one_score) {
      scores[1] = scores[ids[0]];
      scores[0] = (is_probability ? 1 : 0) - scores[1];
    }
    return BestClass(scores);
  });
}

// clang-format off
constexpr OpDef kOps[] = {
    {.name = "TreeEnsemble", .domain = kMl, .since = 5,
     .infer = InferTreeEnsemble, .run = RunTreeEnsemble},
    {.name = "TreeEnsembleClassifier", .domain = kMl,
     .infer = InferScorePerClass, .run = RunTreeClassifier},
    {.name = "TreeEnsembleRegressor", .domain = kMl,
     .infer = InferTreeRegressor, .run = RunTreeRegressor},
};
// clang-format on

}  // namespace

std::span<const OpDef> TreeOps() { return kOps; }

}  // namespace onnx_opt
