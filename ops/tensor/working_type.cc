#include "onnx_opt/ops/tensor/working_type.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "onnx_opt/ops/convert.h"

namespace onnx_opt {
namespace {

constexpr uint64_t kSignBit = uint64_t{1} << 63;

uint64_t FloatKey(double value) {
  if (std::isnan(value)) return UINT64_MAX;
  const auto bits = std::bit_cast<uint64_t>(value == 0 ? 0.0 : value);
  return value < 0 ? ~bits : bits | kSignBit;
}

template <typename T, typename KeyOf>
std::vector<uint64_t> KeysOf(const Tensor& x, KeyOf key_of) {
  std::vector<uint64_t> keys(x.bytes_in_memory() / sizeof(T));
  std::transform(x.data<T>(), x.data<T>() + keys.size(), keys.begin(), key_of);
  return keys;
}

// A conversion saturates only at the ends of the 64-bit types.
void Saturate(Tensor& doubles, DType integer) {
  const double limit = std::exp2(BitWidth(integer) - (IsUnsigned(integer) ? 0 : 1));
  for (double& value : std::span(doubles.mutable_data<double>(), doubles.size())) {
    value = std::clamp(value, IsUnsigned(integer) ? 0 : -limit, limit - 1);
  }
}

}  // namespace

DType RealWorkingType(DType dtype) {
  return IsFloat(dtype) && dtype != DType::kDouble ? DType::kFloat : DType::kDouble;
}

absl::Status ComputeAs(DType working, Tensor& out,
                       absl::FunctionRef<absl::Status(Tensor&)> compute) {
  if (out.dtype() == working) return compute(out);
  ASSIGN_OR_RETURN(Tensor result, Tensor::Allocate(working, out.dims()));
  RETURN_IF_ERROR(compute(result));
  if (working == DType::kDouble && IsInteger(out.dtype())) Saturate(result, out.dtype());
  return ConvertInto(result, out);
}

absl::StatusOr<std::vector<uint64_t>> OrderKeys(const Tensor& x) {
  const DType dtype = x.dtype();
  if (dtype == DType::kFloat || dtype == DType::kComplex64) return KeysOf<float>(x, FloatKey);
  if (dtype == DType::kDouble || dtype == DType::kComplex128) return KeysOf<double>(x, FloatKey);
  if (IsFloat(dtype)) {
    ASSIGN_OR_RETURN(const Tensor wide, Convert(x, DType::kFloat));
    return KeysOf<float>(wide, FloatKey);
  }
  if (dtype == DType::kString) {
    std::vector<std::string_view> sorted(x.data<std::string>(), x.data<std::string>() + x.size());
    std::ranges::sort(sorted);
    return KeysOf<std::string>(x, [&](std::string_view text) {
      return std::ranges::lower_bound(sorted, text) - sorted.begin();
    });
  }
  ASSIGN_OR_RETURN(const Tensor wide, dtype == DType::kUint64 ? x : Convert(x, DType::kInt64));
  const uint64_t flip = dtype == DType::kUint64 ? 0 : kSignBit;
  return KeysOf<uint64_t>(wide, [&](uint64_t bits) { return bits ^ flip; });
}

}  // namespace onnx_opt
