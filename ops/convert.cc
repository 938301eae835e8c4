#include "onnx_opt/ops/convert.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>

#include "absl/strings/numbers.h"
#include "onnx_opt/ops/math/cast.h"
#include "onnx_opt/ops/math/compute.h"
#include "onnx_opt/ops/math/simd.h"
#include "onnx_opt/ops/parallel.h"

namespace onnx_opt {
namespace {

// Numbers pass through one of five wide types, the narrowest that holds each of them exactly.
constexpr int64_t kBufferSize = 512;

template <typename Visitor>
void VisitWideType(DType dtype, Visitor visit) {
  if (dtype == DType::kFloat) return visit(float{});
  if (IsFloat(dtype)) return visit(double{});
  if (dtype == DType::kUint64) return visit(uint64_t{});
  if (dtype == DType::kInt64 || dtype == DType::kUint32) return visit(int64_t{});
  return visit(int32_t{});
}

// Visits the C++ type in which an integer, a float or a double is stored.
template <typename Visitor>
void VisitStoredType(DType dtype, Visitor visit) {
  const auto visit_integer = [&]<typename T>(T) {
    IsUnsigned(dtype) || dtype == DType::kBool ? visit(std::make_unsigned_t<T>{}) : visit(T{});
  };
  switch (ElementSize(dtype)) {
    case 1:
      return visit_integer(int8_t{});
    case 2:
      return visit_integer(int16_t{});
    case 4:
      return IsFloat(dtype) ? visit(float{}) : visit_integer(int32_t{});
    default:
      return IsFloat(dtype) ? visit(double{}) : visit_integer(int64_t{});
  }
}

// ONNX leaves a float beyond an integer type's range undefined. Here NaN gives 0, int32 and int64
// saturate, and the other types keep the low bits, as they do in runtimes on x86.
template <typename To, typename From>
To Narrow(From value) {
  if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    if (std::is_same_v<To, uint64_t> && value >= 0) {
      return value < 0x1p64 ? static_cast<To>(value) : std::numeric_limits<To>::max();
    }
    using Limits = std::numeric_limits<std::conditional_t<std::is_same_v<To, int>, int, int64_t>>;
    if (std::isnan(value)) return 0;
    if (value <= static_cast<From>(Limits::min())) return static_cast<To>(Limits::min());
    if (value >= static_cast<From>(Limits::max())) return static_cast<To>(Limits::max());
    return static_cast<To>(static_cast<int64_t>(value));
  } else {
    return static_cast<To>(value);
  }
}

// As many elements as the buffer holds. It is not used if they are of the wide type already.
template <typename Wide>
std::span<const Wide> Read(const Tensor& from, int64_t begin, std::span<Wide> buffer) {
  const DType dtype = from.dtype();
  if (dtype == kDTypeOf<Wide>) return {from.data<Wide>() + begin, buffer.size()};
  if constexpr (std::is_same_v<Wide, double>) {
    const bool is_byte = ElementSize(dtype) == 1;
    for (int64_t i = begin; Wide& value : buffer) {
      value = DecodeMinifloat(dtype, is_byte ? from.data<uint8_t>()[i] : from.data<uint16_t>()[i]);
      ++i;
    }
  } else {
    VisitStoredType(dtype, [&]<typename T>(T) {
      if constexpr (std::is_integral_v<T> && std::is_integral_v<Wide> &&
                    2 * sizeof(T) <= sizeof(Wide)) {
        std::copy_n(from.data<T>() + begin, buffer.size(), buffer.begin());
      }
    });
  }
  return buffer;
}

template <typename Real>
bool FitInt32(std::span<const Real> values) {
  int outliers = 0;
  for (const Real value : values) outliers += !(std::abs(value) < static_cast<Real>(0x1p31));
  return outliers == 0;
}

template <typename Wide>
void Write(std::span<const Wide> values, Tensor& to, int64_t begin, CastOptions options) {
  const DType dtype = to.dtype();
  const auto store = [&]<typename T>(T, auto convert) {
    std::transform(values.begin(), values.end(), to.mutable_data<T>() + begin, convert);
  };
  if (dtype == DType::kBool) return store(uint8_t{}, [](Wide value) { return value != 0; });
  if (IsMinifloat(dtype)) {
    const auto encode = [&](Wide value) { return EncodeMinifloat(dtype, value, options); };
    return ElementSize(dtype) == 1 ? store(uint8_t{}, encode) : store(uint16_t{}, encode);
  }
  if (const int spare_bits = 8 - BitWidth(dtype); spare_bits > 0) {
    // Unlike the wider integers, these round to nearest.
    return store(uint8_t{}, [&, is_unsigned = IsUnsigned(dtype)](Wide value) {
      if constexpr (std::is_floating_point_v<Wide>) value = std::nearbyint(value);
      const uint8_t high = Narrow<uint8_t>(value) << spare_bits;
      return (is_unsigned ? high : static_cast<int8_t>(high)) >> spare_bits;
    });
  }
  VisitStoredType(dtype, [&]<typename T>(T type) {
    if constexpr (std::is_integral_v<T> && std::is_floating_point_v<Wide>) {
      // Without Narrow()'s branches, the compiler can vectorize.
      if (FitInt32(values))
        return store(type, [](Wide value) { return static_cast<int32_t>(value); });
    }
    store(type, [](Wide value) { return Narrow<T>(value); });
  });
}

void ConvertNumbers(const Tensor& from, Tensor& to, int64_t begin, int64_t end,
                    CastOptions options) {
  if (const ConversionRow convert = FindSimdConversion(from.dtype(), to.dtype())) {
    return convert(from.data() + begin * ElementSize(from.dtype()),
                   to.mutable_data() + begin * ElementSize(to.dtype()), end - begin);
  }
  VisitWideType(from.dtype(), [&]<typename Wide>(Wide) {
    if (to.dtype() == kDTypeOf<Wide> && from.dtype() != to.dtype()) {
      Read(from, begin, std::span(to.mutable_data<Wide>() + begin, end - begin));
      return;
    }
    std::array<Wide, kBufferSize> buffer;
    for (int64_t at = begin; at < end; at += kBufferSize) {
      const size_t count = std::min(kBufferSize, end - at);
      Write(Read<Wide>(from, at, {buffer.data(), count}), to, at, options);
    }
  });
}

// The shortest text that reads back as the same number.
template <typename T>
std::string Format(T value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "INF" : "-INF";
  std::array<char, 32> text;
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr};
}

void FormatNumbers(const Tensor& from, Tensor& to) {
  const bool fits_float = IsFloat(from.dtype()) && from.dtype() != DType::kDouble;
  VisitWideType(from.dtype(), [&]<typename Wide>(Wide buffer) {
    for (int64_t i = 0; i < from.size(); ++i) {
      const Wide value = Read<Wide>(from, i, {&buffer, 1})[0];
      to.mutable_data<std::string>()[i] = fits_float ? Format<float>(value) : Format(value);
    }
  });
}

absl::Status ParseNumbers(const Tensor& from, Tensor& to, CastOptions options) {
  for (int64_t i = 0; i < from.size(); ++i) {
    const std::string& text = from.data<std::string>()[i];
    const bool exact = IsInteger(to.dtype());
    if (int64_t integer = 0; exact && absl::SimpleAtoi(text, &integer)) {
      Write<int64_t>({&integer, 1}, to, i, options);
    } else if (uint64_t large = 0; exact && absl::SimpleAtoi(text, &large)) {
      Write<uint64_t>({&large, 1}, to, i, options);
    } else if (double real = 0; absl::SimpleAtod(text, &real)) {
      Write<double>({&real, 1}, to, i, options);
    } else {
      return Invalid(Quote(text), " is not a number");
    }
  }
  return absl::OkStatus();
}

bool IsCastable(DType dtype) {
  return IsFloat(dtype) || IsInteger(dtype) || dtype == DType::kBool || dtype == DType::kString;
}

}  // namespace

absl::Status ConvertInto(const Tensor& loaded, Tensor& out, CastOptions options) {
  const DType from = loaded.dtype();
  const DType to = out.dtype();
  if (from == to && to == DType::kString) {
    std::ranges::copy(loaded.elements<std::string>(), out.mutable_data<std::string>());
  } else if (from == to) {
    std::copy_n(loaded.data(), loaded.bytes_in_memory(), out.mutable_data());
  } else if (!IsCastable(from) || !IsCastable(to)) {
    return Invalid("cannot cast ", from, " to ", to);
  } else if (from == DType::kString) {
    return ParseNumbers(loaded, out, options);
  } else if (to == DType::kString) {
    FormatNumbers(loaded, out);
  } else {
    ParallelFor(loaded.size(), kElementsPerTask, [&](int64_t begin, int64_t end) {
      ConvertNumbers(loaded, out, begin, end, options);
    });
  }
  return absl::OkStatus();
}

absl::Status ConvertInto(const Tensor& loaded, Tensor& out) { return ConvertInto(loaded, out, {}); }

absl::StatusOr<Tensor> Convert(const Tensor& loaded, DType to) {
  if (loaded.dtype() == to) return loaded;
  ASSIGN_OR_RETURN(Tensor out, Tensor::Allocate(to, loaded.dims()));
  RETURN_IF_ERROR(ConvertInto(loaded, out));
  return out;
}

}  // namespace onnx_opt
