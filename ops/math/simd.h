// Vectorized loops over rows of elements, in the best instruction set that the CPU has. An
// element's result does not depend on its place in the row. Outputs may be inputs.
#pragma once

#include <cstdint>
#include <span>

#include "onnx_opt/ir/dtype.h"

namespace onnx_opt {

// The parameters of an activation.
struct Coefficients {
  float alpha = 0;
  float beta = 0;
};

using UnaryRow = void (*)(const float* x, float* y, int64_t size, Coefficients);

// Within a few units in the last place, and right on NaN and infinities.
struct FloatFunctions {
  UnaryRow abs, neg, floor, ceil, round, reciprocal, sqrt, exp, log, erf, sin, cos, tanh, sigmoid;
  UnaryRow relu, leaky_relu, clip, selu, hard_sigmoid, hard_swish, softplus, mish, swish;
  UnaryRow gelu, tanh_gelu, celu, thresholded_relu, softsign, sign, asin, acos, atan;
};
const FloatFunctions& SimdFunctions();

// `size` elements, consecutive at `dense` and a fixed step apart at `spaced`.
struct Run {
  int64_t dense;
  int64_t spaced;
  int64_t size;
};

// For float and double. Minima and maxima propagate NaN.
template <typename T>
struct RowKernels {
  // Each step is 1, or 0 to repeat an element.
  using Binary = void (*)(const T* a, int64_t a_step, const T* b, int64_t b_step, T* y,
                          int64_t size);
  Binary add, subtract, multiply, divide, min, max;
  // a < 0 ? a * b : a
  Binary leak;

  // Sums are accumulated in double.
  double (*sum)(const T* x, int64_t size);
  double (*sum_squared_distances)(const T* x, int64_t size, double center);
  void (*add_to_sums)(const T* x, double* sums, int64_t size);
  T (*smallest)(const T* x, int64_t size);
  T (*largest)(const T* x, int64_t size);

  // y = (x - center) * scale + bias
  void (*normalize)(const T* x, T* y, int64_t size, T center, T scale, T bias);
  // y = exp(x - center); returns the sum.
  double (*exponentiate)(const T* x, T* y, int64_t size, T center);

  // y[i] = bias + the sum over t of weights[t] * x[taps[t] + i]
  void (*weigh_taps)(const T* x, std::span<const int64_t> taps, const T* weights, T bias, T* y,
                     int64_t size);
  // y[i] = the maximum over t of x[taps[t] + i]
  void (*max_taps)(const T* x, std::span<const int64_t> taps, T* y, int64_t size);
  void (*gather_runs)(const T* spaced, int64_t step, std::span<const Run> runs, T* dense);
};
template <typename T>
const RowKernels<T>& SimdRows();

using ConversionRow = void (*)(const void* from, void* to, int64_t size);
// Null unless this is one of the few conversions that models do in bulk.
ConversionRow FindSimdConversion(DType from, DType to);

// The low bytes of clamp(round(x / scale) + zero, low, high).
void QuantizeRow(const float* x, uint8_t* y, int64_t size, float scale, float zero, float low,
                 float high);

}  // namespace onnx_opt
