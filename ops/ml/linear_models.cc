// Linear models and support vector machines.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "onnx_opt/ops/ml/attributes.h"
#include "onnx_opt/ops/ml/families.h"
#include "onnx_opt/ops/ml/prediction.h"
#include "onnx_opt/ops/tensor/parameters.h"

namespace onnx_opt {
namespace {

using Features = std::span<const double>;
using Scores = std::span<double>;

// The sum of term(x[i], weights[i]), in several chains so that they can run side by side.
template <typename Weight, typename Term>
double SumOver(Features x, const Weight* weights, Term term) {
  constexpr size_t kChains = 8;
  double sums[kChains] = {};
  size_t i = 0;
  for (; i + kChains <= x.size(); i += kChains) {
#pragma GCC unroll 8
    for (size_t j = 0; j < kChains; ++j) sums[j] += term(x[i + j], weights[i + j]);
  }
  const double most = std::accumulate(sums, sums + kChains, 0.0);
  return std::inner_product(x.begin() + i, x.end(), weights + i, most, std::plus(), term);
}

double Dot(Features x, const auto* weights) { return SumOver(x, weights, std::multiplies()); }

// A list attribute that has `rows` * `columns` elements.
absl::StatusOr<std::span<const float>> MatrixOf(const Node& node, std::string_view name,
                                                int64_t rows, int64_t columns = 1) {
  const std::span<const float> elements = ListOf<float>(node, name);
  if (Dim(rows) * columns != std::ssize(elements)) {
    return Invalid(name, " has ", elements.size(), " elements, but needs ", rows, " x ", columns);
  }
  return elements;
}

// scores = weights * features + intercepts.
struct Hyperplanes {
  std::vector<double> weights;
  std::vector<double> intercepts;

  // There may be one intercept for all, or none.
  static absl::StatusOr<Hyperplanes> Of(const KernelContext& c, int64_t count,
                                        std::string_view intercepts) {
    Hyperplanes planes;
    ASSIGN_OR_RETURN(const std::span<const float> weights,
                     MatrixOf(c.node(), "coefficients", count, c.input(0).dim(-1)));
    planes.weights.assign(weights.begin(), weights.end());
    ASSIGN_OR_RETURN(planes.intercepts, NumbersOf(c.node(), intercepts));
    if (planes.intercepts.size() <= 1) {
      const double shared = planes.intercepts.empty() ? 0 : planes.intercepts[0];
      planes.intercepts.assign(count, shared);
    }
    if (std::ssize(planes.intercepts) != count) return Invalid("needs ", count, " ", intercepts);
    return planes;
  }

  int64_t Score(Features x, Scores scores) const {
    for (size_t i = 0; i < intercepts.size(); ++i) {
      scores[i] = Dot(x, weights.data() + i * x.size()) + intercepts[i];
    }
    // One plane can divide two classes.
    if (intercepts.size() < scores.size()) scores[1] = std::exchange(scores[0], -scores[0]);
    return BestClass(scores);
  }
};

absl::Status RunHyperplanes(KernelContext& c, decltype(Regress) run, int64_t count,
                            std::string_view intercepts) {
  ASSIGN_OR_RETURN(const Hyperplanes planes, Hyperplanes::Of(c, count, intercepts));
  return run(c, planes.weights.size(), [&](Features x, Scores y) { return planes.Score(x, y); });
}

absl::Status InferLinearRegressor(InferContext& c) {
  return InferRegression(c, c.node().GetInt("targets", 1));
}

absl::Status RunLinearRegressor(KernelContext& c) {
  return RunHyperplanes(c, Regress, c.node().GetInt("targets", 1), "intercepts");
}

absl::Status RunLinearClassifier(KernelContext& c) {
  ASSIGN_OR_RETURN(const Tensor labels, ClassLabelsOf(c.node()));
  const bool has_one_plane =
      labels.size() == 2 && ListOf<float>(c.node(), "coefficients").size() == c.input(0).dim(-1);
  return RunHyperplanes(c, Classify, has_one_plane ? 1 : labels.size(), "intercepts");
}

class SupportVectors {
 public:
  static absl::StatusOr<SupportVectors> Of(const KernelContext& c, int64_t count) {
    const Node& node = c.node();
    SupportVectors vectors;
    vectors.count_ = count;
    ASSIGN_OR_RETURN(vectors.elements_,
                     MatrixOf(node, "support_vectors", count, c.input(0).dim(-1)));
    ASSIGN_OR_RETURN(vectors.kind_,
                     Choice<Kind>(node, "kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"}));
    ASSIGN_OR_RETURN(std::vector<double> parameters, NumbersOf(node, "kernel_params"));
    parameters.resize(3);
    vectors.gamma_ = parameters[0];
    vectors.offset_ = parameters[1];
    vectors.degree_ = parameters[2];
    return vectors;
  }

  int64_t cost() const { return std::ssize(elements_); }

  // The kernel function of x and each vector.
  std::vector<double> Similarities(Features x) const {
    std::vector<double> result(count_);
    for (int64_t i = 0; i < count_; ++i) result[i] = Similarity(x, elements_.data() + i * x.size());
    return result;
  }

 private:
  enum class Kind { kLinear, kPolynomial, kRadial, kSigmoid };

  double Similarity(Features x, const float* vector) const {
    if (kind_ == Kind::kRadial) {
      const auto square = [](double a, double b) { return (a - b) * (a - b); };
      return std::exp(-gamma_ * SumOver(x, vector, square));
    }
    const double dot = Dot(x, vector), affine = gamma_ * dot + offset_;
    if (kind_ == Kind::kLinear) return dot;
    return kind_ == Kind::kSigmoid ? std::tanh(affine) : std::pow(affine, degree_);
  }

  std::span<const float> elements_;
  int64_t count_ = 0;
  Kind kind_ = Kind::kLinear;
  double gamma_ = 0, offset_ = 0, degree_ = 0;
};

absl::Status InferSvmRegressor(InferContext& c) { return InferRegression(c, 1); }

absl::Status RunSvmRegressor(KernelContext& c) {
  const Node& node = c.node();
  const int64_t count = std::max<int64_t>(node.GetInt("n_supports", 0), 0);
  std::optional<SupportVectors> vectors;
  if (count > 0) {
    ASSIGN_OR_RETURN(vectors, SupportVectors::Of(c, count));
  }
  ASSIGN_OR_RETURN(const auto weights,
                   MatrixOf(node, "coefficients", vectors ? count : c.input(0).dim(-1)));
  ASSIGN_OR_RETURN(const auto rho, MatrixOf(node, "rho", 1));
  const bool one_class = node.GetInt("one_class", 0) != 0;
  return Regress(c, vectors ? vectors->cost() : std::ssize(weights), [&](Features x, Scores y) {
    y[0] =
        rho[0] + (vectors ? Dot(vectors->Similarities(x), weights.data()) : Dot(x, weights.data()));
    if (one_class) y[0] = y[0] > 0 ? 1 : -1;
    return 0;
  });
}

// Class probabilities from wins[i * n + j], the probability that class i beats class j. This is the
// second method of Wu, Lin and Weng (2004), stopped where libsvm stops: p minimizes p'Qp.
void CoupleProbabilities(const std::vector<double>& wins, Scores p) {
  const size_t n = p.size();
  std::vector<double> q(n * n);
  for (size_t i = 0; i < n; ++i) {
    for (size_t j = 0; j < n; ++j) {
      if (i == j) continue;
      q[i * n + i] += wins[j * n + i] * wins[j * n + i];
      q[i * n + j] = -wins[j * n + i] * wins[i * n + j];
    }
  }
  std::ranges::fill(p, 1.0 / n);
  std::vector<double> gradient(n);
  const auto objective = [&] {
    for (size_t i = 0; i < n; ++i) {
      gradient[i] = std::inner_product(p.begin(), p.end(), &q[i * n], 0.0);
    }
    return std::inner_product(p.begin(), p.end(), gradient.begin(), 0.0);
  };
  for (int sweep = 0; sweep < 100; ++sweep) {
    const double level = objective();
    if (std::ranges::all_of(gradient, [&](double g) { return std::abs(g - level) < 0.005 / n; })) {
      return;
    }
    for (size_t i = 0; i < n; ++i) {
      const double current = objective();
      const double step = (current - gradient[i]) / q[i * n + i];
      p[i] += step;
      for (double& share : p) share /= 1 + step;
    }
  }
}

// One decision function for each pair of classes.
struct PairwiseMachines {
  Ints starts;  // Of each class's support vectors, and their end.
  std::span<const float> weights, rho, slopes, shifts;

  int64_t Decide(const std::vector<double>& similarities, Scores scores) const {
    const size_t n = starts.size() - 1;
    const auto weigh = [&](size_t own, size_t row) {
      return Dot(Features(similarities).subspan(starts[own], starts[own + 1] - starts[own]),
                 weights.data() + row * similarities.size() + starts[own]);
    };
    std::vector<double> votes(n), wins(slopes.empty() ? 0 : n * n);
    for (size_t i = 0, pair = 0; i < n; ++i) {
      for (size_t j = i + 1; j < n; ++j, ++pair) {
        const double margin = weigh(i, j - 1) + weigh(j, i) + rho[pair];
        ++votes[margin > 0 ? i : j];
        if (slopes.empty()) {
          scores[pair] = margin;
          continue;
        }
        const double win = 1 / (1 + std::exp(margin * slopes[pair] + shifts[pair]));
        wins[i * n + j] = std::clamp(win, 1e-7, 1 - 1e-7);
        wins[j * n + i] = 1 - wins[i * n + j];
      }
    }
    if (!slopes.empty()) {
      CoupleProbabilities(wins, scores);
    } else if (n == 2) {
      scores[1] = std::exchange(scores[0], -scores[0]);
    }
    return BestClass(votes);
  }
};

bool HasSupportVectors(const Node& node) {
  return std::ranges::any_of(ListOf<int64_t>(node, "vectors_per_class"), std::identity());
}

absl::Status InferSvmClassifier(InferContext& c) {
  ASSIGN_OR_RETURN(const Tensor labels, ClassLabelsOf(c.node()));
  const int64_t n = labels.size();
  const bool scores_pairs =
      n > 2 && HasSupportVectors(c.node()) && ListOf<float>(c.node(), "prob_a").empty();
  return InferClassification(c, scores_pairs ? n * (n - 1) / 2 : n);
}

absl::Status RunSvmClassifier(KernelContext& c) {
  const Node& node = c.node();
  ASSIGN_OR_RETURN(const Tensor labels, ClassLabelsOf(node));
  const int64_t n = labels.size(), pairs = n * (n - 1) / 2;
  if (!HasSupportVectors(node)) return RunHyperplanes(c, Classify, n, "rho");

  PairwiseMachines machines{.starts = {0}};
  for (const int64_t count : ListOf<int64_t>(node, "vectors_per_class")) {
    if (count < 0 || count > INT32_MAX) return Invalid("a class has ", count, " support vectors");
    machines.starts.push_back(machines.starts.back() + count);
  }
  if (std::ssize(machines.starts) != n + 1) return Invalid("needs ", n, " vectors_per_class");
  ASSIGN_OR_RETURN(const SupportVectors vectors, SupportVectors::Of(c, machines.starts.back()));
  ASSIGN_OR_RETURN(machines.weights, MatrixOf(node, "coefficients", n - 1, machines.starts.back()));
  ASSIGN_OR_RETURN(machines.rho, MatrixOf(node, "rho", pairs));
  if (!ListOf<float>(node, "prob_a").empty()) {
    ASSIGN_OR_RETURN(machines.slopes, MatrixOf(node, "prob_a", pairs));
    ASSIGN_OR_RETURN(machines.shifts, MatrixOf(node, "prob_b", pairs));
  }
  return Classify(c, vectors.cost(), [&](Features x, Scores y) {
    return machines.Decide(vectors.Similarities(x), y);
  });
}

// clang-format off
constexpr OpDef kOps[] = {
    {.name = "LinearClassifier", .domain = kMl,
     .infer = InferScorePerClass, .run = RunLinearClassifier},
    {.name = "LinearRegressor", .domain = kMl,
     .infer = InferLinearRegressor, .run = RunLinearRegressor},
    {.name = "SVMClassifier", .domain = kMl, .infer = InferSvmClassifier, .run = RunSvmClassifier},
    {.name = "SVMRegressor", .domain = kMl, .infer = InferSvmRegressor, .run = RunSvmRegressor},
};
// clang-format on

}  // namespace

std::span<const OpDef> LinearModelOps() { return kOps; }

}  // namespace onnx_opt
