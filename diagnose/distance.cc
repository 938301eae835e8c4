#include "onnx_opt/diagnose/distance.h"

#include <cmath>

#include "onnx_opt/ops/convert.h"

namespace onnx_opt {
namespace {

// Beside such a number all others would vanish from a norm.
constexpr double kMask = 1e30;

}  // namespace

bool IsNumeric(const Datum& datum) {
  const DType dtype = datum.tensor().dtype();
  return datum.is_tensor() && (IsFloat(dtype) || IsInteger(dtype) || dtype == DType::kBool);
}

Measure Measure::Of(const Tensor& tensor) {
  Measure measure;
  const Tensor numbers = Convert(tensor, DType::kDouble).value();
  for (const double number : numbers.elements<double>()) {
    measure.has_nan |= std::isnan(number);
    measure.has_infinity |= std::isinf(number);
    if (std::abs(number) < kMask) measure.norm += number * number;
  }
  measure.norm = std::sqrt(measure.norm);
  return measure;
}

double RelativeDistance(const Tensor& actual, const Tensor& expected) {
  if (actual.size() != expected.size()) return INFINITY;
  const Tensor a = Convert(actual, DType::kDouble).value(),
               b = Convert(expected, DType::kDouble).value();
  double difference = 0, size = 0;
  for (int64_t i = 0; i < a.size(); ++i) {
    const double x = a.data<double>()[i], y = b.data<double>()[i];
    if (std::abs(y) < kMask && std::abs(x) < kMask) {
      difference += (x - y) * (x - y);
      size += y * y;
    } else if (x != y && !(std::isnan(x) && std::isnan(y)) && !(std::abs(x / y - 1) < 1e-3)) {
      return INFINITY;
    }
  }
  return difference == 0 ? 0 : std::sqrt(difference / size);
}

double Epsilon(DType dtype) {
  if (dtype == DType::kDouble) return 0x1p-52;
  if (dtype == DType::kFloat) return 0x1p-23;
  if (dtype == DType::kFloat16) return 0x1p-10;
  return IsFloat(dtype) ? 0x1p-7 : 0;
}

}  // namespace onnx_opt
