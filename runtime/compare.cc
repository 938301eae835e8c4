#include "onnx_opt/runtime/compare.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "absl/strings/str_format.h"
#include "onnx_opt/ops/convert.h"

namespace onnx_opt {
namespace {

// The median is taken from about this many elements.
constexpr size_t kMedianSample = 1 << 16;

// A median is not swayed by the huge values that stand for masked positions.
double TypicalMagnitude(std::span<const double> elements) {
  std::vector<double> magnitudes;
  const size_t stride = (elements.size() / kMedianSample) | 1;
  for (size_t i = 0; i < elements.size(); i += stride) {
    if (std::isfinite(elements[i]) && elements[i] != 0) magnitudes.push_back(std::abs(elements[i]));
  }
  // Around an expected tensor of zeros, leave room for the rounding of values near 1.
  if (magnitudes.empty()) return 1e-2;
  const auto middle = magnitudes.begin() + std::ssize(magnitudes) / 2;
  std::ranges::nth_element(magnitudes, middle);
  return *middle;
}

// A complex tensor as a real one with a last axis of two.
Tensor AsReal(const Tensor& tensor) {
  if (tensor.dtype() != DType::kComplex64 && tensor.dtype() != DType::kComplex128) return tensor;
  Ints dims = tensor.dims();
  dims.push_back(2);
  return Tensor::Wrap(tensor.dtype() == DType::kComplex64 ? DType::kFloat : DType::kDouble,
                      std::move(dims),
                      {std::make_shared<Tensor>(tensor), const_cast<std::byte*>(tensor.data())});
}

class Comparer {
 public:
  explicit Comparer(const Tolerance& tolerance) : tolerance_(tolerance) {}

  absl::Status Add(const Datum& actual, const Datum& expected) {
    const bool are_tensors = actual.is_tensor() && expected.is_tensor();
    if (actual.kind() != expected.kind() ||
        (are_tensors && !Identical(actual.type(), expected.type()))) {
      return Invalid("is ", actual.type(), ", expected ", expected.type());
    }
    if (are_tensors) return AddTensors(AsReal(actual.tensor()), AsReal(expected.tensor()));
    if (expected.kind() == Datum::Kind::kNone) return absl::OkStatus();
    if (actual.items().size() != expected.items().size()) {
      return Invalid("has ", actual.items().size(), " items, expected ", expected.items().size());
    }
    for (size_t i = 0; i < expected.items().size(); ++i) {
      path_.push_back(static_cast<int64_t>(i));
      RETURN_IF_ERROR(
          Annotate(Add(actual.items()[i], expected.items()[i]), absl::StrCat("item ", i)));
      path_.pop_back();
    }
    return absl::OkStatus();
  }

  Comparison Finish() {
    if (actual_squares_ > 0 || expected_squares_ > 0) {
      const long double norms = std::sqrt(actual_squares_) * std::sqrt(expected_squares_);
      result_.cosine = norms > 0 ? static_cast<double>(products_ / norms) : 0;
    }
    return std::move(result_);
  }

 private:
  Ints IndexOf(int64_t offset, const Tensor& tensor) const {
    Ints index = path_;
    for (const int64_t stride : tensor.strides()) {
      index.push_back(offset / stride);
      offset %= stride;
    }
    return index;
  }

  void Fail(int64_t offset, const Tensor& tensor) {
    if (result_.out_of_tolerance++ == 0) result_.first_failure = IndexOf(offset, tensor);
  }

  absl::Status AddTensors(const Tensor& actual, const Tensor& expected) {
    result_.elements += expected.size();
    if (expected.dtype() == DType::kString) {
      for (int64_t i = 0; i < expected.size(); ++i) {
        if (actual.data<std::string>()[i] != expected.data<std::string>()[i]) Fail(i, expected);
      }
      return absl::OkStatus();
    }
    // Flat, since the axis that AsReal() adds can take a shape over the limits.
    const auto widen = [](const Tensor& t) {
      return Convert(t.Reshaped({t.size()}), DType::kDouble);
    };
    ASSIGN_OR_RETURN(const Tensor wide_actual, widen(actual));
    ASSIGN_OR_RETURN(const Tensor wide_expected, widen(expected));
    const std::span<const double> wanted = wide_expected.elements<double>();
    const double relative =
        tolerance_.relative.value_or(DefaultRelativeTolerance(expected.dtype()));
    const double absolute = tolerance_.absolute.value_or(relative * TypicalMagnitude(wanted));
    // Integers are compared by their bits, as a double cannot hold them all.
    const int exact_bytes = IsFloat(expected.dtype()) ? 0 : ElementSize(expected.dtype());
    for (int64_t i = 0; i < expected.size(); ++i) {
      const double got = wide_actual.data<double>()[i], want = wanted[i];
      bool passes;
      if (!std::isfinite(got) || !std::isfinite(want)) {
        passes = AddNonFinite(got, want);
      } else {
        AddFinite(got, want, i, expected);
        passes = exact_bytes == 0
                     ? std::abs(got - want) <= absolute + relative * std::abs(want)
                     : std::memcmp(actual.data() + i * exact_bytes,
                                   expected.data() + i * exact_bytes, exact_bytes) == 0;
      }
      if (!passes) Fail(i, expected);
    }
    return absl::OkStatus();
  }

  // Returns whether the two agree.
  bool AddNonFinite(double got, double want) {
    const bool both_nan = std::isnan(got) && std::isnan(want);
    result_.shared_nans += both_nan;
    if (both_nan || got == want) return true;
    ++result_.non_finite_mismatches;
    return false;
  }

  void AddFinite(double got, double want, int64_t offset, const Tensor& tensor) {
    const auto note = [&](WorstElement& worst, double error) {
      if (error > worst.error) worst = {error, IndexOf(offset, tensor), got, want};
    };
    note(result_.absolute, std::abs(got - want));
    if (want != 0) note(result_.relative, std::abs((got - want) / want));
    products_ += static_cast<long double>(got) * want;
    actual_squares_ += static_cast<long double>(got) * got;
    expected_squares_ += static_cast<long double>(want) * want;
  }

  const Tolerance& tolerance_;
  Comparison result_;
  Ints path_;
  // The square of any double fits.
  long double products_ = 0;
  long double actual_squares_ = 0;
  long double expected_squares_ = 0;
};

}  // namespace

double DefaultRelativeTolerance(DType dtype) {
  switch (dtype) {
    case DType::kDouble:
      return 1e-7;
    case DType::kFloat:
      return 1e-4;
    case DType::kFloat16:
      return 1e-2;
    case DType::kBfloat16:
      return 5e-2;
    default:
      return 0;
  }
}

std::string Comparison::ToString() const {
  if (!mismatch.empty()) return mismatch;
  if (elements == 0) return "empty";
  std::string text;
  if (out_of_tolerance > 0) {
    text = absl::StrFormat("%d of %d elements (%.3g%%) out of tolerance, first at %s",
                           out_of_tolerance, elements, 100.0 * out_of_tolerance / elements,
                           onnx_opt::ToString(first_failure));
  } else {
    text = absl::StrCat(elements, elements == 1 ? " element " : " elements ",
                        absolute.error > 0 ? "within tolerance" : "equal");
  }
  if (non_finite_mismatches > 0) {
    absl::StrAppend(&text, "; ", non_finite_mismatches, " NaN or infinite on one side only");
  }
  if (shared_nans > 0) absl::StrAppend(&text, "; ", shared_nans, " NaN on both sides");
  if (absolute.error > 0) {
    absl::StrAppendFormat(&text, "; max abs %.3g at %s (%.8g, expected %.8g)", absolute.error,
                          onnx_opt::ToString(absolute.index), absolute.actual, absolute.expected);
    if (relative.error > 0) {
      absl::StrAppendFormat(&text, "; max rel %.3g at %s", relative.error,
                            onnx_opt::ToString(relative.index));
    }
    absl::StrAppendFormat(&text, "; cosine %.8f", cosine);
  }
  return text;
}

Comparison Compare(const Datum& actual, const Datum& expected, const Tolerance& tolerance) {
  Comparer comparer(tolerance);
  const absl::Status status = comparer.Add(actual, expected);
  if (!status.ok()) return {.mismatch = std::string(status.message())};
  return comparer.Finish();
}

}  // namespace onnx_opt
