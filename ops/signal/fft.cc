#include "onnx_opt/ops/signal/fft.h"

#include <bit>
#include <numbers>

namespace onnx_opt {
namespace {

// exp(-2 pi i * step / steps)
Complex Rotation(int64_t step, int64_t steps) {
  return std::polar(1.0, -2 * std::numbers::pi * step / steps);
}

}  // namespace

Fft::Fft(int64_t length) {
  const auto wanted = static_cast<uint64_t>(length);
  const int64_t size = std::has_single_bit(wanted) ? length : std::bit_ceil(2 * wanted - 1);
  twiddles_.resize(size / 2);
  for (int64_t k = 0; k < size / 2; ++k) twiddles_[k] = Rotation(k, size);
  if (size == length) return;
  chirp_.resize(length);
  chirp_spectrum_.resize(size);
  for (int64_t k = 0, square = 0; k < length; square = (square + 2 * k + 1) % (2 * length), ++k) {
    chirp_[k] = Rotation(square, 2 * length);
    chirp_spectrum_[k] = chirp_spectrum_[(size - k) % size] = std::conj(chirp_[k]);
  }
  TransformPowerOfTwo(chirp_spectrum_);
}

void Fft::Transform(std::vector<Complex>& signal) const {
  if (chirp_.empty()) return TransformPowerOfTwo(signal);
  const size_t length = chirp_.size(), size = chirp_spectrum_.size();
  for (size_t k = 0; k < length; ++k) signal[k] *= chirp_[k];
  signal.resize(size);
  TransformPowerOfTwo(signal);
  // The inverse transform is the forward one between two conjugations.
  for (size_t k = 0; k < size; ++k) signal[k] = std::conj(signal[k] * chirp_spectrum_[k]);
  TransformPowerOfTwo(signal);
  signal.resize(length);
  for (size_t k = 0; k < length; ++k) {
    signal[k] = std::conj(signal[k]) * chirp_[k] / static_cast<double>(size);
  }
}

void Fft::TransformPowerOfTwo(std::vector<Complex>& signal) const {
  const size_t size = signal.size();
  for (size_t k = 1, reversed = 0; k < size; ++k) {
    size_t bit = size / 2;
    for (; reversed & bit; bit /= 2) reversed ^= bit;
    reversed |= bit;
    if (k < reversed) std::swap(signal[k], signal[reversed]);
  }
  for (size_t half = 1; half < size; half *= 2) {
    const size_t stride = size / (2 * half);
    for (size_t first = 0; first < size; first += 2 * half) {
      for (size_t k = 0; k < half; ++k) {
        const Complex odd = signal[first + half + k] * twiddles_[k * stride];
        signal[first + half + k] = signal[first + k] - odd;
        signal[first + k] += odd;
      }
    }
  }
}

}  // namespace onnx_opt
