#include "onnx_opt/ops/recurrent/activations.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/match.h"
#include "onnx_opt/ops/tensor/parameters.h"

namespace onnx_opt {
namespace {

struct Definition {
  std::string_view name;
  // Whether it takes no coefficient, alpha, or alpha and beta.
  int num_coefficients;
  Coefficients defaults;
  double (*function)(double x, double alpha, double beta);
  UnaryRow FloatFunctions::* vectorized = nullptr;
};

// clang-format off
constexpr Definition kDefinitions[] = {
    {"Affine", 2, {1, 0}, [](double x, double a, double b) { return a * x + b; }},
    {"Elu", 1, {1}, [](double x, double a, double) { return x < 0 ? a * std::expm1(x) : x; }},
    {"HardSigmoid", 2, {0.2, 0.5},
     [](double x, double a, double b) { return std::clamp(a * x + b, 0.0, 1.0); }},
    {"LeakyRelu", 1, {0.01}, [](double x, double a, double) { return x < 0 ? a * x : x; }},
    {"Relu", 0, {}, [](double x, double, double) { return std::max(x, 0.0); },
     &FloatFunctions::relu},
    {"ScaledTanh", 2, {1, 1}, [](double x, double a, double b) { return a * std::tanh(b * x); }},
    {"Sigmoid", 0, {}, [](double x, double, double) { return 1 / (1 + std::exp(-x)); },
     &FloatFunctions::sigmoid},
    {"Softplus", 0, {},
     [](double x, double, double) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }},
    {"Softsign", 0, {}, [](double x, double, double) { return x / (1 + std::abs(x)); }},
    {"Tanh", 0, {}, [](double x, double, double) { return std::tanh(x); }, &FloatFunctions::tanh},
    {"ThresholdedRelu", 1, {1}, [](double x, double a, double) { return x > a ? x : 0; }},
};
// clang-format on

void TakeNext(std::span<const float>& list, float& coefficient) {
  if (list.empty()) return;
  coefficient = list.front();
  list = list.subspan(1);
}

}  // namespace

void GateActivation::Apply(std::span<float> row) const {
  if (vectorized) return vectorized(row.data(), row.data(), std::ssize(row), coefficients);
  for (float& x : row) x = static_cast<float>(function(x, coefficients.alpha, coefficients.beta));
}

void GateActivation::Apply(std::span<double> row) const {
  for (double& x : row) x = function(x, coefficients.alpha, coefficients.beta);
}

absl::StatusOr<std::vector<GateActivation>> ReadActivations(
    const Node& node, std::span<const std::string_view> defaults, int directions) {
  const auto names = ListOf<std::string>(node, "activations");
  const size_t count = defaults.size() * directions;
  if (!names.empty() && names.size() < count) {
    return Invalid("has ", names.size(), " activations, but needs ", count);
  }
  // Only the functions that take a coefficient use one up.
  auto alphas = ListOf<float>(node, "activation_alpha");
  auto betas = ListOf<float>(node, "activation_beta");
  std::vector<GateActivation> activations;
  for (size_t i = 0; i < count; ++i) {
    const std::string_view name = names.empty() ? defaults[i % defaults.size()] : names[i];
    const Definition* found = std::ranges::find_if(kDefinitions, [&](const Definition& row) {
      return absl::EqualsIgnoreCase(row.name, name);
    });
    if (found == std::end(kDefinitions))
      return Invalid("the activation ", Quote(name), " is unknown");
    Coefficients coefficients = found->defaults;
    if (found->num_coefficients > 0) TakeNext(alphas, coefficients.alpha);
    if (found->num_coefficients > 1) TakeNext(betas, coefficients.beta);
    activations.push_back({found->function,
                           found->vectorized ? SimdFunctions().*found->vectorized : nullptr,
                           coefficients});
  }
  return activations;
}

}  // namespace onnx_opt
