#include <complex>
#include <numbers>

#include "onnx_opt/tests/support/run.h"

namespace onnx_opt {
namespace {

constexpr Tolerance kTight = {.relative = 1e-10};

// Of a [samples, 2] signal that is cut or padded to `length`, by the definition.
Tensor NaiveDft(const Tensor& signal, int64_t length) {
  std::vector<double> parts;
  for (int64_t k = 0; k < length; ++k) {
    std::complex<double> sum;
    for (int64_t n = 0; n < std::min(length, signal.dim(0)); ++n) {
      sum += std::complex(signal.data<double>()[2 * n], signal.data<double>()[2 * n + 1]) *
             std::polar(1.0, -2 * std::numbers::pi * k * n / length);
    }
    parts.insert(parts.end(), {sum.real(), sum.imag()});
  }
  return Tensor::Of(parts, {length, 2});
}

TEST_CASE("DFT agrees with its definition at any length") {
  const Model model = Parse("g (double[N,2] x, int64 n) => (y) { y = DFT(x, n) }");
  const Tensor signal = RandomTensor(DType::kDouble, {24, 2});
  for (const int64_t length : {1, 2, 3, 7, 16, 24, 25, 64, 97}) {
    CheckClose(Run(model, {signal, Tensor::Scalar(length)})[0], NaiveDft(signal, length), kTight);
  }
  CheckError(TryRun(model, {signal, T("int64 {0}")}).status(), "must be positive");
}

TEST_CASE("the inverse of a one-sided DFT gives the signal back") {
  const Model model = Parse(R"(
    g (double[2,N,3,1] x, int64 n) => (y) <int64 axis = {1}> {
      half = DFT<onesided = 1>(x, , axis)
      y = DFT<onesided = 1, inverse = 1>(half, n, axis)
    })");
  for (const int64_t length : {5, 8, 10}) {
    const Tensor signal = RandomTensor(DType::kDouble, {2, length, 3, 1});
    CheckClose(Run(model, {signal, Tensor::Scalar(length)})[0], signal, kTight);
  }
}

TEST_CASE("STFT transforms each windowed frame") {
  const Model model = Parse(R"(
    g (float[1,N,1] x, int64 step, float[2] window) => (y) { y = STFT(x, step, window) })");
  const Tensor signal = T("float[1,6,1] {1, 2, 3, 4, 5, 6}"), window = T("float[2] {1, 10}");
  CheckClose(Run(model, {signal, T("int64 {3}"), window})[0],
             T("float[1,2,2,2] {21, 0, -19, 0, 54, 0, -46, 0}"));
  CheckError(TryRun(model, {signal, T("int64 {0}"), window}).status(), "frame_step is 0");
  CheckError(TryRun(model, {T("float[1,1,1] {1}"), T("int64 {1}"), window}).status(),
             "longer than the signal");
}

TEST_CASE("STFT takes a real signal without its last axis") {
  const Model model = Parse("g (float[1,2] x, int64 step) => (y) { y = STFT(x, step) }");
  CheckClose(Run(model, {T("float[1,2] {1, 2}"), T("int64 {1}")})[0],
             T("float[1,1,2,2] {3, 0, -1, 0}"));
}

TEST_CASE("MelWeightMatrix refuses a range beyond the spectrum") {
  const Model model = Parse(R"(
    g () => (y) <int64 n = {8}, int64 rate = {100}, float low = {0}, float high = {900}> {
      y = MelWeightMatrix(n, n, rate, low, high)
    })");
  CheckError(TryRun(model).status(), "no range within the spectrum");
}

}  // namespace
}  // namespace onnx_opt
