#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <random>

namespace onnx_opt {

// The standard fixes the engine's numbers but not its distributions, so those are written out.
class Generator {
 public:
  explicit Generator(uint64_t seed) : engine_(seed) {}

  // In [0, 1), and still so as a float.
  double Uniform() { return std::min(std::ldexp(engine_() >> 11, -53), 1 - 0x1p-24); }
  double Normal() {
    const double radius = std::sqrt(-2 * std::log1p(-Uniform()));
    return radius * std::cos(2 * std::numbers::pi * Uniform());
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace onnx_opt
