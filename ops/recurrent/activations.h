// The activation functions that recurrent operators name in their attributes.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "onnx_opt/ir/node.h"
#include "onnx_opt/ops/math/simd.h"

namespace onnx_opt {

struct GateActivation {
  // In place.
  void Apply(std::span<float> row) const;
  void Apply(std::span<double> row) const;

  double (*function)(double x, double alpha, double beta);
  // Null for all but the usual ones.
  UnaryRow vectorized;
  Coefficients coefficients;
};

// For each direction in turn, as many as there are `defaults`.
absl::StatusOr<std::vector<GateActivation>> ReadActivations(
    const Node& node, std::span<const std::string_view> defaults, int directions);

}  // namespace onnx_opt
