// Elementwise operators that broadcast two or more operands.
#include "onnx_opt/ops/math/binary.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "onnx_opt/ops/convert.h"
#include "onnx_opt/ops/math/broadcast.h"
#include "onnx_opt/ops/math/compute.h"
#include "onnx_opt/ops/math/families.h"
#include "onnx_opt/ops/math/simd.h"
#include "onnx_opt/ops/tensor/copy.h"

namespace onnx_opt {
namespace {

// The first opset with multidirectional broadcasting.
constexpr int kBroadcastOpset = 7;

absl::Status InferBroadcast(InferContext& c, DType dtype) {
  if (c.opset() < kBroadcastOpset) return c.SetOutput(0, dtype, c.input(0).shape);
  std::optional<Shape> shape = c.input(0).shape;
  for (int i = 1; i < c.num_inputs() && shape; ++i) {
    if (!c.has_input(i)) continue;
    if (!c.input(i).shape) return c.SetOutput(0, dtype, std::nullopt);
    ASSIGN_OR_RETURN(shape, BroadcastShapes(*shape, *c.input(i).shape));
  }
  return c.SetOutput(0, dtype, std::move(shape));
}

absl::Status InferArithmetic(InferContext& c) {
  ASSIGN_OR_RETURN(const DType dtype, CommonDType(c));
  return InferBroadcast(c, dtype);
}

absl::Status InferComparison(InferContext& c) {
  RETURN_IF_ERROR(CommonDType(c).status());
  return InferBroadcast(c, DType::kBool);
}

absl::Status InferPow(InferContext& c) { return InferBroadcast(c, c.input(0).dtype); }

absl::Status InferWhere(InferContext& c) {
  ASSIGN_OR_RETURN(const DType dtype, CommonDType(c, {1, 2}));
  return InferBroadcast(c, dtype);
}

absl::Status InferPRelu(InferContext& c) {
  ASSIGN_OR_RETURN(const DType dtype, CommonDType(c));
  return c.SetOutput(0, dtype, c.input(0).shape);
}

// y = function(a, b)
template <typename T, typename Y = T, typename Function>
absl::Status Zip(const Tensor& a, const Tensor& b, Tensor& y, Function function) {
  ForEachBroadcastRow(y.dims(), {a.dims(), b.dims()}, [&](const BroadcastRow& row) {
    const T* left = a.data<T>() + row.offsets[0];
    const T* right = b.data<T>() + row.offsets[1];
    Y* out = y.mutable_data<Y>() + row.begin;
    const int64_t size = row.size;
    // Each of these loops is simple enough for the compiler to vectorize.
    if (row.steps[1] == 0) {
      const T fixed = *right;
      if (row.steps[0] == 0) return void(std::fill_n(out, size, function(*left, fixed)));
      for (int64_t i = 0; i < size; ++i) out[i] = function(left[i], fixed);
    } else if (row.steps[0] == 0) {
      const T fixed = *left;
      for (int64_t i = 0; i < size; ++i) out[i] = function(fixed, right[i]);
    } else {
      for (int64_t i = 0; i < size; ++i) out[i] = function(left[i], right[i]);
    }
  });
  return absl::OkStatus();
}

// The operation on integers in which they wrap around. It serves signed and unsigned ones.
template <typename Function>
absl::Status ZipBits(const Tensor& a, const Tensor& b, Tensor& y) {
  if (a.dtype() == DType::kInt32) return Zip<uint32_t>(a, b, y, Function());
  const bool is_wide = a.dtype() == DType::kInt64 || a.dtype() == DType::kUint64;
  return is_wide ? Zip<uint64_t>(a, b, y, Function()) : WrongDType(a.dtype());
}

template <typename Function>
absl::Status ZipIntegers(const Tensor& a, const Tensor& b, Tensor& y) {
  return VisitWord(a.dtype(), [&]<typename T>(T) {
    if constexpr (std::is_integral_v<T>) return Zip<T>(a, b, y, Function());
    return WrongDType(a.dtype());
  });
}

using Combine = absl::Status (*)(const Tensor&, const Tensor&, Tensor&);

// Floats go through the kernel that `pick` takes from RowKernels, integers through `on_integers`.
template <typename Pick>
absl::Status ZipNumbers(const Tensor& a, const Tensor& b, Tensor& y, Pick pick,
                        Combine on_integers) {
  if (!IsFloat(a.dtype())) return on_integers(a, b, y);
  const auto zip = [&]<typename T>(T) {
    const auto kernel = pick(SimdRows<T>());
    ForEachBroadcastRow(y.dims(), {a.dims(), b.dims()}, [&](const BroadcastRow& row) {
      kernel(a.data<T>() + row.offsets[0], row.steps[0], b.data<T>() + row.offsets[1], row.steps[1],
             y.mutable_data<T>() + row.begin, row.size);
    });
    return absl::OkStatus();
  };
  if (a.dtype() == DType::kFloat) return zip(float{});
  return a.dtype() == DType::kDouble ? zip(double{}) : WrongDType(a.dtype());
}

using Smaller = decltype([](auto p, auto q) { return q < p ? q : p; });
using Larger = decltype([](auto p, auto q) { return q > p ? q : p; });

absl::Status Min(const Tensor& a, const Tensor& b, Tensor& y) {
  return ZipNumbers(a, b, y, [](auto& rows) { return rows.min; }, ZipIntegers<Smaller>);
}

absl::Status Max(const Tensor& a, const Tensor& b, Tensor& y) {
  return ZipNumbers(a, b, y, [](auto& rows) { return rows.max; }, ZipIntegers<Larger>);
}

absl::Status CheckDivisor(const Tensor& b) {
  const auto has_zero = [&]<typename T>(T zero) {
    return std::ranges::count(b.elements<T>(), zero);
  };
  if (!IsInteger(b.dtype())) return absl::OkStatus();
  const bool fails = b.dtype() == DType::kInt32 ? has_zero(int32_t{}) : has_zero(int64_t{});
  return fails ? Invalid("integer division by zero") : absl::OkStatus();
}

// The lowest integer divided by -1 would trap.
template <typename T>
bool IsMinusOne(T divisor) {
  return std::is_signed_v<T> && divisor == static_cast<T>(-1);
}

using Quotient = decltype([]<typename T>(T p, T q) -> T {
  return IsMinusOne(q) ? -static_cast<Wrapping<T>>(p) : p / q;
});

template <typename Compare>
absl::Status CompareNumbers(const Tensor& a, const Tensor& b, Tensor& y) {
  return VisitWord(a.dtype(), [&]<typename T>(T) { return Zip<T, uint8_t>(a, b, y, Compare()); });
}

template <Combine kCombine>
absl::Status Swapped(const Tensor& a, const Tensor& b, Tensor& y) {
  return kCombine(b, a, y);
}

constexpr Combine kLess = CompareNumbers<std::less<>>;
constexpr Combine kLessOrEqual = CompareNumbers<std::less_equal<>>;

template <typename Function>
absl::Status Logic(const Tensor& a, const Tensor& b, Tensor& y) {
  if (a.dtype() != DType::kBool) return WrongDType(a.dtype());
  return Zip<uint8_t>(a, b, y, [](uint8_t p, uint8_t q) { return Function()(p != 0, q != 0); });
}

absl::Status Equal(const Tensor& a, const Tensor& b, Tensor& y) {
  if (a.dtype() == DType::kString) return Zip<std::string, bool>(a, b, y, std::equal_to());
  if (a.dtype() == DType::kBool) return Logic<std::equal_to<>>(a, b, y);
  return CompareNumbers<std::equal_to<>>(a, b, y);
}

uint64_t IntegerPower(uint64_t base, uint64_t exponent) {
  uint64_t power = 1;
  for (; exponent > 0; exponent /= 2, base *= base) {
    if (exponent % 2 == 1) power *= base;
  }
  return power;
}

absl::Status Power(const Tensor& a, const Tensor& b, Tensor& y) {
  if (IsFloat(a.dtype()) && b.size() == 1) {
    // The squares and cubes of normalizations and Gelu.
    ASSIGN_OR_RETURN(const Tensor only, Convert(b, DType::kDouble));
    if (const double exponent = *only.data<double>(); exponent == 2 || exponent == 3) {
      RETURN_IF_ERROR(MultiplyInto(a, a, y));
      return exponent == 2 ? absl::OkStatus() : MultiplyInto(y, a, y);
    }
  }
  if (a.dtype() == DType::kFloat && b.dtype() == DType::kFloat) return Zip<float>(a, b, y, powf);
  if (IsInteger(a.dtype()) && IsInteger(b.dtype())) {
    return Zip<int64_t>(a, b, y, [is_signed = !IsUnsigned(b.dtype())](int64_t p, int64_t q) {
      return is_signed && q < 0 && p != 1 && p != -1 ? 0 : IntegerPower(p, q);
    });
  }
  ASSIGN_OR_RETURN(const Tensor base, Convert(a, DType::kDouble));
  ASSIGN_OR_RETURN(const Tensor exponent, Convert(b, DType::kDouble));
  ASSIGN_OR_RETURN(Tensor power, Tensor::Allocate(DType::kDouble, y.dims()));
  RETURN_IF_ERROR(Zip<double>(base, exponent, power, [](double p, double q) { return pow(p, q); }));
  return ConvertInto(power, y);
}

using Leaky = decltype([]<typename T>(T v, T slope) -> T {
  return static_cast<Wrapping<T>>(v) * (v > 0 ? 1 : slope);
});

absl::Status PRelu(const Tensor& x, const Tensor& slope, Tensor& y) {
  return ZipNumbers(x, slope, y, [](auto& rows) { return rows.leak; }, ZipIntegers<Leaky>);
}

// Input `i` under dims that broadcast to the output's. Old opsets align them at a given axis.
absl::StatusOr<Tensor> Operand(KernelContext& c, int i) {
  const Ints& wanted = c.output(0).dims();
  Tensor operand = c.input(i);
  if (c.opset() < kBroadcastOpset && operand.size() > 1) {
    const int64_t spare = std::ssize(wanted) - operand.rank();
    const bool per_channel = c.node().Is("PRelu") && operand.rank() == 1 && spare > 0;
    const int64_t axis = c.node().GetInt("axis", per_channel ? 1 : spare);
    if (axis < 0 || axis > spare) return Invalid("cannot broadcast at axis ", axis);
    Ints dims = operand.dims();
    dims.resize(wanted.size() - axis, 1);
    operand = operand.Reshaped(std::move(dims));
  }
  RETURN_IF_ERROR(RequireBroadcast(operand.dims(), wanted));
  return operand;
}

// Combines the inputs from left to right.
absl::Status Fold(KernelContext& c, Combine combine) {
  Tensor& y = c.output(0);
  if (c.num_inputs() == 1) return ConvertInto(c.input(0), y);
  for (int i = 1; i < c.num_inputs(); ++i) {
    if (!c.has_input(i)) continue;
    ASSIGN_OR_RETURN(const Tensor operand, Operand(c, i));
    RETURN_IF_ERROR(combine(i == 1 ? c.input(0) : y, operand, y));
  }
  return absl::OkStatus();
}

template <Combine kCombine, DType (*kWiden)(DType) = WidenToWord>
absl::Status RunFold(KernelContext& c) {
  return RunConverted(c, kWiden, [](KernelContext& wide) { return Fold(wide, kCombine); });
}

template <typename T>
absl::Status RunMean(KernelContext& c) {
  RETURN_IF_ERROR(Fold(c, AddInto));
  return DivideInto(c.output(0), Tensor::Scalar<T>(c.num_inputs()), c.output(0));
}

absl::Status RunMod(KernelContext& c) {
  RETURN_IF_ERROR(CheckDivisor(c.input(1)));
  const bool truncates = c.node().GetInt("fmod", 0) != 0;
  return VisitWord(c.input(0).dtype(), [&]<typename T>(T) {
    return Zip<T>(c.input(0), c.input(1), c.output(0), [&](T p, T q) {
      T rest;
      if constexpr (std::is_integral_v<T>) {
        rest = IsMinusOne(q) ? 0 : p % q;
      } else {
        rest = std::fmod(p, q);
      }
      return truncates || rest == 0 || (rest > 0) == (q > 0) ? rest : rest + q;
    });
  });
}

absl::Status RunBitShift(KernelContext& c) {
  if (!IsUnsigned(c.output_type(0).dtype)) return WrongDType(c.output_type(0).dtype);
  const std::string_view direction = c.node().GetString("direction", "");
  const bool left = direction == "LEFT";
  if (!left && direction != "RIGHT") return Invalid("direction ", Quote(direction), " is unknown");
  const auto shift = [left]<typename T>(T x, T bits) -> T {
    return bits >= 8 * sizeof(T) ? 0 : left ? x << bits : x >> bits;
  };
  return c.input(0).dtype() == DType::kInt32
             ? Zip<uint32_t>(c.input(0), c.input(1), c.output(0), shift)
             : Zip<uint64_t>(c.input(0), c.input(1), c.output(0), shift);
}

template <typename T>
absl::Status Select(KernelContext& c) {
  const Tensor &condition = c.input(0), &a = c.input(1), &b = c.input(2);
  T* y = c.output(0).mutable_data<T>();
  ForEachBroadcastRow(c.output(0).dims(), {b.dims(), a.dims(), condition.dims()},
                      [&](const BroadcastRow& row) {
                        // Indexing, as a branch would be mispredicted.
                        const T* sources[] = {b.data<T>(), a.data<T>()};
                        for (int64_t i = 0; i < row.size; ++i) {
                          const int chosen = condition.data<uint8_t>()[row.at(2, i)] != 0;
                          y[row.begin + i] = sources[chosen][row.at(chosen, i)];
                        }
                      });
  return absl::OkStatus();
}

absl::Status RunWhere(KernelContext& c) {
  if (c.input(0).dtype() != DType::kBool) return WrongDType(c.input(0).dtype());
  return DispatchWidth(c.input(1).dtype(), [&]<typename T>() { return Select<T>(c); });
}

using Infer = absl::Status (*)(InferContext&);
constexpr OpTraits kSymmetric = kElementwise | kCommutative;

constexpr OpDef Binary(std::string_view name, int since, OpTraits traits, Infer infer, Kernel run) {
  return {name, "", since, 2, 2, traits, infer, run};
}

constexpr OpDef Variadic(std::string_view name, Kernel run) {
  return {name, "", 8, 1, OpDef::kVariadic, kSymmetric, InferArithmetic, run};
}

// These also exist before they broadcast in all directions.
constexpr OpDef kOldestOps[] = {
    Binary("Add", 7, kSymmetric, InferArithmetic, RunFold<AddInto>),
    Binary("Sub", 7, kElementwise, InferArithmetic, RunFold<SubtractInto>),
    Binary("Mul", 7, kSymmetric, InferArithmetic, RunFold<MultiplyInto>),
    Binary("Div", 7, kElementwise, InferArithmetic, RunFold<DivideInto>),
    Binary("Pow", 7, kElementwise, InferPow, RunFold<Power, Widen>),
    Binary("Equal", 7, kSymmetric, InferComparison, RunFold<Equal>),
    Binary("Less", 7, kElementwise, InferComparison, RunFold<kLess>),
    Binary("Greater", 7, kElementwise, InferComparison, RunFold<Swapped<kLess>>),
    Binary("And", 7, kSymmetric, InferComparison, RunFold<Logic<std::bit_and<>>>),
    Binary("Or", 7, kSymmetric, InferComparison, RunFold<Logic<std::bit_or<>>>),
    Binary("Xor", 7, kSymmetric, InferComparison, RunFold<Logic<std::bit_xor<>>>),
    Variadic("Min", RunFold<Min>),
    Variadic("Max", RunFold<Max>),
    Variadic("Sum", RunFold<AddInto>),
    Variadic("Mean", OnFloats<RunMean<float>, RunMean<double>>),
};

constexpr OpDef kNewerOps[] = {
    Binary("Mod", 10, kElementwise, InferArithmetic, Widened<RunMod, WidenToWord>),
    Binary("LessOrEqual", 12, kElementwise, InferComparison, RunFold<kLessOrEqual>),
    Binary("GreaterOrEqual", 12, kElementwise, InferComparison, RunFold<Swapped<kLessOrEqual>>),
    Binary("BitwiseAnd", 18, kSymmetric, InferArithmetic, RunFold<ZipBits<std::bit_and<>>>),
    Binary("BitwiseOr", 18, kSymmetric, InferArithmetic, RunFold<ZipBits<std::bit_or<>>>),
    Binary("BitwiseXor", 18, kSymmetric, InferArithmetic, RunFold<ZipBits<std::bit_xor<>>>),
    Binary("BitShift", 11, kElementwise, InferArithmetic, Widened<RunBitShift, WidenToWord>),
    // Not kElementwise, as only the slope is broadcast.
    Binary("PRelu", 1, kNoTraits, InferPRelu, RunFold<PRelu>),
    {"Where", "", 9, 3, 3, kElementwise, InferWhere, UnlessEmpty<RunWhere>},
};

constexpr auto kOps = [] {
  std::array<OpDef, 2 * std::size(kOldestOps) + std::size(kNewerOps)> ops;
  auto next = std::ranges::copy(kNewerOps, ops.begin()).out;
  for (OpDef def : kOldestOps) {
    *next++ = def;
    def.since = 1;
    def.traits = kNoTraits;
    *next++ = def;
  }
  return ops;
}();

}  // namespace

absl::Status AddInto(const Tensor& a, const Tensor& b, Tensor& y) {
  return ZipNumbers(a, b, y, [](auto& rows) { return rows.add; }, ZipBits<std::plus<>>);
}

absl::Status MultiplyInto(const Tensor& a, const Tensor& b, Tensor& y) {
  return ZipNumbers(a, b, y, [](auto& rows) { return rows.multiply; }, ZipBits<std::multiplies<>>);
}

absl::Status SubtractInto(const Tensor& a, const Tensor& b, Tensor& y) {
  return ZipNumbers(a, b, y, [](auto& rows) { return rows.subtract; }, ZipBits<std::minus<>>);
}

absl::Status DivideInto(const Tensor& a, const Tensor& b, Tensor& y) {
  RETURN_IF_ERROR(CheckDivisor(b));
  return ZipNumbers(a, b, y, [](auto& rows) { return rows.divide; }, ZipIntegers<Quotient>);
}

std::span<const OpDef> BinaryOps() { return kOps; }

}  // namespace onnx_opt
