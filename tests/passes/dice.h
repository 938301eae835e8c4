#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <random>
#include <vector>

namespace onnx_opt {

// Seeded choices that are the same with every standard library.
class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) {}

  int64_t Below(int64_t count) { return count > 0 ? static_cast<int64_t>(engine_() % count) : 0; }
  int64_t Between(int64_t low, int64_t high) { return low + Below(high - low + 1); }
  bool OneIn(int count) { return Below(count) == 0; }

  template <typename T>
  T Pick(std::initializer_list<T> options) {
    return options.begin()[Below(std::ssize(options))];
  }
  template <typename T>
  const T& Pick(const std::vector<T>& options) {
    return options[Below(std::ssize(options))];
  }
  template <typename T>
  std::vector<T> Shuffled(std::vector<T> items) {
    for (int64_t i = std::ssize(items); i > 1; --i) std::swap(items[i - 1], items[Below(i)]);
    return items;
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace onnx_opt
