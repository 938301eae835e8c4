#pragma once

#include <complex>
#include <cstdint>
#include <vector>

namespace onnx_opt {

using Complex = std::complex<double>;

// The forward discrete Fourier transform of one length, which need not be a power of two.
class Fft {
 public:
  explicit Fft(int64_t length);

  // `signal` has that length before and after. Any thread may call this.
  void Transform(std::vector<Complex>& signal) const;

 private:
  void TransformPowerOfTwo(std::vector<Complex>& signal) const;

  std::vector<Complex> twiddles_;
  // Only for other lengths, which Bluestein's algorithm turns into a convolution with a chirp.
  std::vector<Complex> chirp_;
  std::vector<Complex> chirp_spectrum_;
};

}  // namespace onnx_opt
