// Elementwise functions of floats, and conversions.
#include <cmath>

#include "onnx_opt/ops/math/simd.h"
#include "onnx_opt/ops/math/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/math/simd_functions.cc"
#include "hwy/foreach_target.h"
#include "onnx_opt/ops/math/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnx_opt::HWY_NAMESPACE {
namespace {

using V = Vector<float>;
constexpr hn::ScalableTag<float> kTag;
// The exponential of this is infinite, and still within what Highway handles.
constexpr float kExpOverflow = 100;

HWY_INLINE V One() { return Splat(1.0f); }

// The coefficients start with that of the highest power.
template <typename... Rest>
HWY_INLINE V Polynomial(V x, float first, Rest... rest) {
  V y = Splat(first);
  ((y = hn::MulAdd(y, x, Splat(rest))), ...);
  return y;
}

HWY_INLINE V Clamp(V x, float low, float high) {
  const V raised = hn::IfThenElse(x < Splat(low), Splat(low), x);
  return hn::IfThenElse(raised > Splat(high), Splat(high), raised);
}

HWY_INLINE V Exp(V x) { return KeepNan(x, hn::Exp(kTag, hn::Min(x, Splat(kExpOverflow)))); }

HWY_INLINE V Log(V x) {
  const V not_positive = hn::IfThenElse(x == Splat(0.0f), Splat(-INFINITY), Splat(NAN));
  const V positive = hn::IfThenElse(x == Splat(INFINITY), x, hn::Log(kTag, x));
  return hn::IfThenElse(x > Splat(0.0f), positive, not_positive);
}

// Least-squares fits of erf(x) / x for |x| < 1, and of log(erfc(x)) from 1 to 4, where erf is 1.
HWY_INLINE V Erf(V x) {
  const V near = x * Polynomial(x * x, 7.88249745e-05f, -0.000801885501f, 0.00518931216f,
                                -0.0268543288f, 0.112835974f, -0.37612626f, 1.12837911f);
  const auto is_far = hn::Abs(x) > One();
  if (hn::AllFalse(kTag, is_far)) return near;
  const V log_erfc =
      Polynomial(hn::Min(hn::Abs(x), Splat(4.0f)) - One(), 0.000167904422f, -0.00176506746f,
                 0.0098166056f, -0.0414619446f, -0.843126774f, -2.63896632f, -1.84960556f);
  return hn::IfThenElse(is_far, hn::CopySignToAbs(One() - hn::Exp(kTag, log_erfc), x), near);
}

// Highway's range reduction loses digits on large angles, so those lanes go through libm.
HWY_INLINE V RedoLargeAngles(V x, V y, float (*exact)(float)) {
  constexpr float kLargeAngle = 8192;
  if (hn::AllTrue(kTag, hn::Abs(x) < Splat(kLargeAngle))) return y;
  HWY_ALIGN float angles[kLanes<float>];
  HWY_ALIGN float results[kLanes<float>];
  hn::Store(x, kTag, angles);
  hn::Store(y, kTag, results);
  for (int i = 0; i < kLanes<float>; ++i) {
    if (!(std::abs(angles[i]) < kLargeAngle)) results[i] = exact(angles[i]);
  }
  return hn::Load(kTag, results);
}

HWY_INLINE V ExpOfMinusAbs(V x) { return hn::Exp(kTag, hn::Or(x, hn::SignBit(kTag))); }

HWY_INLINE V Sigmoid(V x) {
  const V small = ExpOfMinusAbs(x);
  return KeepNan(x, hn::IfThenElse(x < Splat(0.0f), small, One()) / (One() + small));
}

HWY_INLINE V Abs(V x) { return hn::Abs(x); }
HWY_INLINE V Neg(V x) { return hn::Neg(x); }
HWY_INLINE V Floor(V x) { return hn::CopySign(hn::Floor(x), x); }
HWY_INLINE V Ceil(V x) { return hn::CopySign(hn::Ceil(x), x); }
HWY_INLINE V Round(V x) { return hn::CopySign(hn::Round(x), x); }
HWY_INLINE V Reciprocal(V x) { return One() / x; }
HWY_INLINE V Sqrt(V x) { return hn::Sqrt(x); }
HWY_INLINE V Sin(V x) { return RedoLargeAngles(x, hn::Sin(kTag, x), sinf); }
HWY_INLINE V Cos(V x) { return RedoLargeAngles(x, hn::Cos(kTag, x), cosf); }
HWY_INLINE V Tanh(V x) { return KeepNan(x, hn::Tanh(kTag, x)); }
HWY_INLINE V Asin(V x) { return KeepNan(x, hn::Asin(kTag, x)); }
HWY_INLINE V Acos(V x) { return KeepNan(x, hn::Acos(kTag, x)); }
HWY_INLINE V Atan(V x) { return KeepNan(x, hn::Atan(kTag, x)); }
HWY_INLINE V Sign(V x) {
  return hn::IfThenElse(hn::Abs(x) > Splat(0.0f), hn::CopySignToAbs(One(), x), x);
}
HWY_INLINE V Softsign(V x) { return x / (One() + hn::Abs(x)); }
HWY_INLINE V Relu(V x) { return hn::IfThenZeroElse(x < Splat(0.0f), x); }
HWY_INLINE V Softplus(V x) { return Relu(x) + hn::Log1p(kTag, ExpOfMinusAbs(x)); }
HWY_INLINE V Mish(V x) { return x * hn::Tanh(kTag, Softplus(x)); }
HWY_INLINE V Gelu(V x) { return Splat(0.5f) * x * (One() + Erf(x * Splat<float>(M_SQRT1_2))); }
// (1 + tanh(u)) / 2 = sigmoid(2 * u)
HWY_INLINE V TanhGelu(V x) {
  constexpr float kScale = M_2_SQRTPI * M_SQRT2;
  return x * Sigmoid(x * Polynomial(x * x, 0.044715f * kScale, kScale));
}
HWY_INLINE V Clip(V x, Coefficients k) { return Clamp(x, k.alpha, k.beta); }
HWY_INLINE V Swish(V x, Coefficients k) { return x * Sigmoid(x * Splat(k.alpha)); }
HWY_INLINE V LeakyRelu(V x, Coefficients k) {
  return hn::IfThenElse(x < Splat(0.0f), x * Splat(k.alpha), x);
}
HWY_INLINE V Selu(V x, Coefficients k) {
  return Splat(k.beta) * hn::IfThenElse(x < Splat(0.0f), Splat(k.alpha) * hn::Expm1(kTag, x), x);
}
HWY_INLINE V Celu(V x, Coefficients k) {
  const V scaled = hn::Min(x / Splat(k.alpha), Splat(kExpOverflow));
  return hn::IfThenElse(x < Splat(0.0f), Splat(k.alpha) * hn::Expm1(kTag, scaled), x);
}
HWY_INLINE V ThresholdedRelu(V x, Coefficients k) {
  return hn::IfThenElseZero(x > Splat(k.alpha), x);
}
HWY_INLINE V HardSigmoid(V x, Coefficients k) {
  return Clamp(x * Splat(k.alpha) + Splat(k.beta), 0, 1);
}
HWY_INLINE V HardSwish(V x) { return x * HardSigmoid(x, {1.0f / 6, 0.5f}); }

template <auto kFunction>
HWY_FLATTEN void Map(const float* x, float* y, int64_t size, Coefficients k) {
  ForEachVector<float>(size, [&](int64_t i, int64_t count) HWY_ATTR {
    if constexpr (std::is_invocable_v<decltype(kFunction), V>) {
      StoreSome(kFunction(LoadSome(x + i, count)), y + i, count);
    } else {
      StoreSome(kFunction(LoadSome(x + i, count), k), y + i, count);
    }
  });
}

const FloatFunctions* Functions() {
  static constexpr FloatFunctions kFunctions = {
      .abs = Map<Abs>,
      .neg = Map<Neg>,
      .floor = Map<Floor>,
      .ceil = Map<Ceil>,
      .round = Map<Round>,
      .reciprocal = Map<Reciprocal>,
      .sqrt = Map<Sqrt>,
      .exp = Map<Exp>,
      .log = Map<Log>,
      .erf = Map<Erf>,
      .sin = Map<Sin>,
      .cos = Map<Cos>,
      .tanh = Map<Tanh>,
      .sigmoid = Map<Sigmoid>,
      .relu = Map<Relu>,
      .leaky_relu = Map<LeakyRelu>,
      .clip = Map<Clip>,
      .selu = Map<Selu>,
      .hard_sigmoid = Map<HardSigmoid>,
      .hard_swish = Map<HardSwish>,
      .softplus = Map<Softplus>,
      .mish = Map<Mish>,
      .swish = Map<Swish>,
      .gelu = Map<Gelu>,
      .tanh_gelu = Map<TanhGelu>,
      .celu = Map<Celu>,
      .thresholded_relu = Map<ThresholdedRelu>,
      .softsign = Map<Softsign>,
      .sign = Map<Sign>,
      .asin = Map<Asin>,
      .acos = Map<Acos>,
      .atan = Map<Atan>,
  };
  return &kFunctions;
}

template <typename From>
void ToFloat(const void* from, void* to, int64_t size) {
  ForEachVector<float>(size, [&](int64_t i, int64_t count) HWY_ATTR {
    const hn::Rebind<From, decltype(kTag)> narrow;
    const auto x = LoadSome(narrow, static_cast<const From*>(from) + i, count);
    float* y = static_cast<float*>(to) + i;
    if constexpr (std::is_same_v<From, int32_t>) {
      StoreSome(hn::ConvertTo(kTag, x), y, count);
    } else if constexpr (std::is_integral_v<From>) {
      StoreSome(hn::ConvertTo(kTag, hn::PromoteTo(hn::ScalableTag<int32_t>(), x)), y, count);
    } else {
      StoreSome(hn::PromoteTo(kTag, x), y, count);
    }
  });
}

template <typename To>
void FromFloat(const void* from, void* to, int64_t size) {
  ForEachVector<float>(size, [&](int64_t i, int64_t count) HWY_ATTR {
    const V x = LoadSome(static_cast<const float*>(from) + i, count);
    StoreSome(hn::DemoteTo(hn::Rebind<To, decltype(kTag)>(), x), static_cast<To*>(to) + i, count);
  });
}

void DoubleToFloat(const void* from, void* to, int64_t size) {
  ForEachVector<double>(size, [&](int64_t i, int64_t count) HWY_ATTR {
    const auto x = LoadSome(static_cast<const double*>(from) + i, count);
    StoreSome(hn::DemoteTo(hn::Rebind<float, hn::ScalableTag<double>>(), x),
              static_cast<float*>(to) + i, count);
  });
}

ConversionRow FindConversion(DType from, DType to) {
  // Without an instruction for it, Highway knows neither the infinities nor the NaNs of float16.
  constexpr bool kEmulatesFloat16 = HWY_TARGET == HWY_SSE2 || HWY_TARGET >= HWY_EMU128;
  if (kEmulatesFloat16 && (from == DType::kFloat16 || to == DType::kFloat16)) return nullptr;
  if (from == DType::kFloat && to == DType::kFloat16) return FromFloat<hwy::float16_t>;
  if (from == DType::kFloat && to == DType::kBfloat16) return FromFloat<hwy::bfloat16_t>;
  if (to != DType::kFloat) return nullptr;
  if (from == DType::kFloat16) return ToFloat<hwy::float16_t>;
  if (from == DType::kBfloat16) return ToFloat<hwy::bfloat16_t>;
  if (from == DType::kDouble) return DoubleToFloat;
  if (from == DType::kInt32) return ToFloat<int32_t>;
  if (from == DType::kInt8 || from == DType::kInt4) return ToFloat<int8_t>;
  if (from == DType::kUint8 || from == DType::kUint4) return ToFloat<uint8_t>;
  return nullptr;
}

void Quantize(const float* x, uint8_t* y, int64_t size, float scale, float zero, float low,
              float high) {
  ForEachVector<float>(size, [&](int64_t i, int64_t count) HWY_ATTR {
    const V level = hn::Round(LoadSome(x + i, count) / Splat(scale)) + Splat(zero);
    const V clamped = hn::IfThenElse(level > Splat(low), hn::Min(level, Splat(high)), Splat(low));
    const auto bits = hn::BitCast(hn::ScalableTag<uint32_t>(),
                                  hn::ConvertInRangeTo(hn::ScalableTag<int32_t>(), clamped));
    StoreSome(hn::TruncateTo(hn::Rebind<uint8_t, decltype(kTag)>(), bits), y + i, count);
  });
}

}  // namespace
}  // namespace onnx_opt::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnx_opt {

HWY_EXPORT(Functions);
HWY_EXPORT(FindConversion);
HWY_EXPORT(Quantize);

const FloatFunctions& SimdFunctions() { return *HWY_DYNAMIC_DISPATCH(Functions)(); }

ConversionRow FindSimdConversion(DType from, DType to) {
  return HWY_DYNAMIC_DISPATCH(FindConversion)(from, to);
}

void QuantizeRow(const float* x, uint8_t* y, int64_t size, float scale, float zero, float low,
                 float high) {
  HWY_DYNAMIC_DISPATCH(Quantize)(x, y, size, scale, zero, low, high);
}

}  // namespace onnx_opt
#endif
