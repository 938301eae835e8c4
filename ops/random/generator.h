#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <random>
#include <utility>

namespace onnx_opt {

// The standard fixes the engine's numbers but not its distributions, so those are written out.
class Generator {
 public:
  explicit Generator(uint64_t seed) : engine_(seed) {}

  // In [0, 1), and still so as a float.
  double Uniform() {
    return std::min(static_cast<int64_t>(engine_() >> 11) * 0x1p-53, 1 - 0x1p-24);
  }
  // Marsaglia's polar method, which gives two numbers at a time.
  double Normal() {
    if (spare_) return *std::exchange(spare_, std::nullopt);
    for (;;) {
      const uint64_t bits = engine_();
      const double x = (static_cast<int32_t>(bits) + 0.5) * 0x1p-31;
      const double y = (static_cast<int32_t>(bits >> 32) + 0.5) * 0x1p-31;
      const double square = x * x + y * y;
      if (square >= 1) continue;
      const double factor = std::sqrt(-2 * std::log(square) / square);
      spare_ = y * factor;
      return x * factor;
    }
  }

 private:
  std::mt19937_64 engine_;
  std::optional<double> spare_;
};

}  // namespace onnx_opt
