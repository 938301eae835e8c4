#pragma once

#include "onnx_opt/ops/datum.h"

namespace onnx_opt {

// How large a numeric tensor is, and what it holds besides numbers.
struct Measure {
  static Measure Of(const Tensor& tensor);

  // The Euclidean norm of the elements that are neither infinite nor so large as to be a mask.
  double norm = 0;
  bool has_nan = false;
  bool has_infinity = false;
};

bool IsNumeric(const Datum& datum);

// The norm of the difference over that of `expected`, element by element whatever the shapes.
// Infinite if the counts differ, or the places of NaNs, infinities or masks.
double RelativeDistance(const Tensor& actual, const Tensor& expected);

// The spacing of the type's numbers at 1; 0 for types that are exact.
double Epsilon(DType dtype);

}  // namespace onnx_opt
