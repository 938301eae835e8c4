// Elementwise operators with one operand.
#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>
#include <limits>

#include "absl/numeric/int128.h"
#include "onnx_opt/ops/math/compute.h"
#include "onnx_opt/ops/math/families.h"
#include "onnx_opt/ops/math/simd.h"
#include "onnx_opt/ops/parallel.h"
#include "onnx_opt/ops/tensor/parameters.h"

namespace onnx_opt {
namespace {

template <typename X, typename Y = X, typename Function>
absl::Status MapElements(const Tensor& x, Tensor& y, Function function) {
  ParallelFor(x.size(), kElementsPerTask, [&](int64_t begin, int64_t end) {
    std::transform(x.data<X>() + begin, x.data<X>() + end, y.mutable_data<Y>() + begin, function);
  });
  return absl::OkStatus();
}

absl::Status MapFloats(KernelContext& c, UnaryRow row, Coefficients k) {
  const float* x = c.input(0).data<float>();
  float* y = c.output(0).mutable_data<float>();
  ParallelFor(c.input(0).size(), kElementsPerTask,
              [&](int64_t begin, int64_t end) { row(x + begin, y + begin, end - begin, k); });
  return absl::OkStatus();
}

struct Parameter {
  std::string_view attribute;
  float fallback = 0;
};

// An operator as a function of one number.
struct Formula {
  std::string_view name;
  int since;
  double (*real)(double, Coefficients);
  UnaryRow FloatFunctions::* vectorized = nullptr;
  Parameter alpha;
  Parameter beta;
  absl::Status (*integers)(const Tensor& x, Tensor& y, Coefficients) = nullptr;
};

template <const auto& kFunction>
absl::Status MapIntegers(const Tensor& x, Tensor& y, Coefficients k) {
  return VisitWord(x.dtype(), [&]<typename T>(T) {
    if constexpr (std::is_integral_v<T>) {
      return MapElements<T>(x, y, [k](T v) { return kFunction(v, k); });
    }
    return WrongDType(x.dtype());
  });
}

template <double (*kFunction)(double)>
double Plain(double x, Coefficients /*unused*/) {
  return kFunction(x);
}

// Results that an integer type cannot hold wrap around.
constexpr auto kNeg = []<typename T>(T x, Coefficients) -> T { return -Wrapping<T>(x); };
constexpr auto kAbs = []<typename T>(T x, Coefficients k) { return x < 0 ? kNeg(x, k) : x; };
constexpr auto kRelu = []<typename T>(T x, Coefficients) { return x < 0 ? T{0} : x; };
constexpr auto kSign = []<typename T>(T x, Coefficients) -> T {
  return x > 0 ? 1 : x < 0 ? -1 : x;
};
constexpr auto kErf = []<typename T>(T x, Coefficients) {
  return static_cast<T>(std::erf(static_cast<double>(x)));
};
constexpr auto kShrink = []<typename T>(T given, Coefficients k) -> T {
  const auto x = static_cast<double>(given);
  const double y = x < -k.alpha ? x + k.beta : x > k.alpha ? x - k.beta : 0;
  if constexpr (std::is_same_v<T, double>) return y;
  return static_cast<T>(absl::int128(std::abs(y) < 0x1p100 ? y : 0));
};

double Reciprocal(double x) { return 1 / x; }
double Sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double Softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }
double Softsign(double x) { return x / (1 + std::abs(x)); }
double Mish(double x) { return x * std::tanh(Softplus(x)); }
double HardSwish(double x) { return x * std::clamp(x / 6 + 0.5, 0.0, 1.0); }
double Gelu(double x) { return 0.5 * x * std::erfc(-x * M_SQRT1_2); }
double TanhGelu(double x) { return x * Sigmoid(M_2_SQRTPI * M_SQRT2 * (x + 0.044715 * x * x * x)); }
double LeakyRelu(double x, Coefficients k) { return x < 0 ? k.alpha * x : x; }
double Selu(double x, Coefficients k) { return k.beta * (x < 0 ? k.alpha * std::expm1(x) : x); }
double Celu(double x, Coefficients k) { return x < 0 ? k.alpha * std::expm1(x / k.alpha) : x; }
double ThresholdedRelu(double x, Coefficients k) { return x > k.alpha ? x : 0; }
double HardSigmoid(double x, Coefficients k) { return std::clamp(k.alpha * x + k.beta, 0.0, 1.0); }
double Swish(double x, Coefficients k) { return x * Sigmoid(k.alpha * x); }

using F = FloatFunctions;
constexpr Formula kFormulas[] = {
    {"Abs", 1, Plain<fabs>, &F::abs, {}, {}, MapIntegers<kAbs>},
    {"Neg", 1, kNeg, &F::neg, {}, {}, MapIntegers<kNeg>},
    {"Sign", 9, kSign, &F::sign, {}, {}, MapIntegers<kSign>},
    {"Floor", 1, Plain<floor>, &F::floor},
    {"Ceil", 1, Plain<ceil>, &F::ceil},
    {"Round", 11, Plain<nearbyint>, &F::round},
    {"Reciprocal", 1, Plain<Reciprocal>, &F::reciprocal},
    {"Sqrt", 1, Plain<sqrt>, &F::sqrt},
    {"Exp", 1, Plain<exp>, &F::exp},
    {"Log", 1, Plain<log>, &F::log},
    {"Erf", 9, kErf, &F::erf, {}, {}, MapIntegers<kErf>},
    {"Sin", 7, Plain<sin>, &F::sin},
    {"Cos", 7, Plain<cos>, &F::cos},
    {"Tan", 7, Plain<tan>},
    {"Asin", 7, Plain<asin>, &F::asin},
    {"Acos", 7, Plain<acos>, &F::acos},
    {"Atan", 7, Plain<atan>, &F::atan},
    {"Sinh", 9, Plain<sinh>},
    {"Cosh", 9, Plain<cosh>},
    {"Tanh", 1, Plain<tanh>, &F::tanh},
    {"Asinh", 9, Plain<asinh>},
    {"Acosh", 9, Plain<acosh>},
    {"Atanh", 9, Plain<atanh>},
    {"Sigmoid", 1, Plain<Sigmoid>, &F::sigmoid},
    {"Relu", 1, kRelu, &F::relu, {}, {}, MapIntegers<kRelu>},
    {"LeakyRelu", 1, LeakyRelu, &F::leaky_relu, {"alpha", 0.01f}},
    {"Elu", 1, Selu, &F::selu, {"alpha", 1}, {.fallback = 1}},
    {"Selu", 1, Selu, &F::selu, {"alpha", 1.67326319f}, {"gamma", 1.05070102f}},
    {"Celu", 12, Celu, &F::celu, {"alpha", 1}},
    {"ThresholdedRelu", 10, ThresholdedRelu, &F::thresholded_relu, {"alpha", 1}},
    {"HardSigmoid", 1, HardSigmoid, &F::hard_sigmoid, {"alpha", 0.2f}, {"beta", 0.5f}},
    {"HardSwish", 14, Plain<HardSwish>, &F::hard_swish},
    {"Softplus", 1, Plain<Softplus>, &F::softplus},
    {"Softsign", 1, Plain<Softsign>, &F::softsign},
    {"Shrink", 9, kShrink, nullptr, {"lambd", 0.5f}, {"bias", 0}, MapIntegers<kShrink>},
    {"Mish", 18, Plain<Mish>, &F::mish},
    {"Swish", 24, Swish, &F::swish, {"alpha", 1}},
};

absl::Status Apply(KernelContext& c, const Formula& formula) {
  const auto get = [&](Parameter p) { return c.node().GetFloat(p.attribute, p.fallback); };
  const Coefficients k = {get(formula.alpha), get(formula.beta)};
  const Tensor& x = c.input(0);
  if (x.dtype() == DType::kFloat && formula.vectorized) {
    return MapFloats(c, SimdFunctions().*formula.vectorized, k);
  }
  if (IsInteger(x.dtype())) {
    if (!formula.integers) return Invalid("does not take integers");
    return formula.integers(x, c.output(0), k);
  }
  const auto real = [&](double v) { return formula.real(v, k); };
  if (x.dtype() == DType::kFloat) return MapElements<float>(x, c.output(0), real);
  return IsFloat(x.dtype()) ? MapElements<double>(x, c.output(0), real) : WrongDType(x.dtype());
}

absl::Status RunFormula(KernelContext& c) {
  return Apply(c, *std::ranges::find(kFormulas, c.node().op_type(), &Formula::name));
}

constexpr auto kFormulaOps = [] {
  std::array<OpDef, std::size(kFormulas)> ops;
  std::ranges::transform(kFormulas, ops.begin(), [](const Formula& formula) {
    return OpDef{.name = formula.name,
                 .since = formula.since,
                 .traits = kElementwise,
                 .infer = InferLikeInput,
                 .run = Widened<RunFormula, WidenToWord>};
  });
  return ops;
}();

absl::Status RunGelu(KernelContext& c) {
  ASSIGN_OR_RETURN(const bool by_tanh, Choice<bool>(c.node(), "approximate", {"none", "tanh"}));
  return Apply(c, {.real = by_tanh ? Plain<TanhGelu> : Plain<Gelu>,
                   .vectorized = by_tanh ? &F::tanh_gelu : &F::gelu});
}

absl::Status InferClip(InferContext& c) {
  ASSIGN_OR_RETURN(const DType dtype, CommonDType(c));
  for (const int bound : {1, 2}) RETURN_IF_ERROR(RequireOneElement(c, bound));
  return c.SetOutput(0, dtype, c.input(0).shape);
}

absl::Status RunClip(KernelContext& c) {
  return VisitWord(c.input(0).dtype(), [&]<typename T>(T) {
    using Limits = std::numeric_limits<T>;
    T low = Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
    T high = Limits::has_infinity ? Limits::infinity() : Limits::max();
    if (c.opset() < 11) {
      if (std::is_integral_v<T>) return Invalid("does not take integers");
      low = c.node().GetFloat("min", -FLT_MAX);
      high = c.node().GetFloat("max", FLT_MAX);
    }
    if (c.has_input(1)) low = *c.input(1).data<T>();
    if (c.has_input(2)) high = *c.input(2).data<T>();
    if constexpr (std::is_same_v<T, float>) return MapFloats(c, SimdFunctions().clip, {low, high});
    return MapElements<T>(c.input(0), c.output(0),
                          [=](T x) { return std::min(std::max(x, low), high); });
  });
}

absl::Status InferPredicate(InferContext& c) {
  return c.SetOutput(0, DType::kBool, c.input(0).shape);
}

template <typename T>
absl::Status RunIsNan(KernelContext& c) {
  return MapElements<T, uint8_t>(c.input(0), c.output(0), [](T x) { return std::isnan(x); });
}

template <typename T>
absl::Status RunIsInf(KernelContext& c) {
  // Nothing equals NaN.
  const T high = c.node().GetInt("detect_positive", 1) != 0 ? INFINITY : NAN;
  const T low = c.node().GetInt("detect_negative", 1) != 0 ? -INFINITY : NAN;
  return MapElements<T, uint8_t>(c.input(0), c.output(0),
                                 [=](T x) { return (x == high) | (x == low); });
}

absl::Status RunNot(KernelContext& c) {
  if (c.input(0).dtype() != DType::kBool) return WrongDType(c.input(0).dtype());
  return MapElements<uint8_t>(c.input(0), c.output(0), [](uint8_t x) { return x == 0; });
}

constexpr auto kComplement = [](auto x, Coefficients) { return ~x; };

absl::Status RunBitwiseNot(KernelContext& c) {
  return MapIntegers<kComplement>(c.input(0), c.output(0), {});
}

constexpr OpDef Row(std::string_view name, int since, absl::Status (*infer)(InferContext&),
                    Kernel run, int max_inputs = 1) {
  return {name, "", since, 1, max_inputs, kElementwise, infer, run};
}

constexpr OpDef kOtherOps[] = {
    Row("Gelu", 20, InferLikeInput, Widened<RunGelu>),
    Row("Clip", 1, InferLikeInput, Widened<RunClip, WidenToWord>),
    Row("Clip", 11, InferClip, Widened<RunClip, WidenToWord>, 3),
    Row("IsNaN", 9, InferPredicate, OnFloats<RunIsNan<float>, RunIsNan<double>>),
    Row("IsInf", 10, InferPredicate, OnFloats<RunIsInf<float>, RunIsInf<double>>),
    Row("Not", 1, InferLikeInput, Widened<RunNot>),
    Row("BitwiseNot", 18, InferLikeInput, Widened<RunBitwiseNot, WidenToWord>),
};

}  // namespace

std::span<const OpDef> FormulaOps() { return kFormulaOps; }
std::span<const OpDef> OtherUnaryOps() { return kOtherOps; }

}  // namespace onnx_opt
