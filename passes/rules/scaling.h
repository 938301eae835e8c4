// What the rules that reassociate floating-point arithmetic share.
#pragma once

#include <optional>
#include <vector>

#include "onnx_opt/passes/rule.h"

namespace onnx_opt {

// Whether factors are so far from the type's limits that regrouping them neither overflows nor
// underflows where the original did not. Zero is no such factor, as 0 * Inf is NaN.
bool AreTameFactors(const std::vector<double>& factors, DType dtype);

// y = x * scale + shift, with one number or one for each index of an axis.
struct ChannelAffine {
  // For a BatchNormalization in inference mode, or Add, Sub, Mul or Div with a constant, that has
  // `x` as its data. `axis` of x must have a static size, unless the numbers are all equal.
  static std::optional<ChannelAffine> Of(const Match& m, const Node& node, const Value* x,
                                         int axis);

  bool scales() const;
  bool shifts() const;

  std::vector<double> scale;
  std::vector<double> shift;
};

// weights * factors, where the factors have these dims; null if float16 weights would overflow.
const Value* ScaleWeights(Patch& patch, const Value* weights, const std::vector<double>& factors,
                          Ints dims);

}  // namespace onnx_opt
