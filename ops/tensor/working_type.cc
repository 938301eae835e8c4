#include "onnx_opt/ops/tensor/working_type.h"

#include <algorithm>
#include <cmath>

#include "onnx_opt/ops/convert.h"

namespace onnx_opt {
namespace {

constexpr auto kKeyOf = [](auto value) { return OrderKey(value); };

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
  if (dtype == DType::kFloat || dtype == DType::kComplex64) return KeysOf<float>(x, kKeyOf);
  if (dtype == DType::kDouble || dtype == DType::kComplex128) return KeysOf<double>(x, kKeyOf);
  if (IsFloat(dtype)) {
    ASSIGN_OR_RETURN(const Tensor wide, Convert(x, DType::kFloat));
    return KeysOf<float>(wide, kKeyOf);
  }
  if (dtype == DType::kString) {
    std::vector<std::string_view> sorted(x.data<std::string>(), x.data<std::string>() + x.size());
    std::ranges::sort(sorted);
    return KeysOf<std::string>(x, [&](std::string_view text) {
      return std::ranges::lower_bound(sorted, text) - sorted.begin();
    });
  }
  if (dtype == DType::kUint64) return KeysOf<uint64_t>(x, kKeyOf);
  ASSIGN_OR_RETURN(const Tensor wide, Convert(x, DType::kInt64));
  return KeysOf<int64_t>(wide, kKeyOf);
}

}  // namespace onnx_opt
