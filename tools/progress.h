#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "absl/functional/function_ref.h"

namespace onnx_opt {

// One line that rewrites itself on the standard error, if that is a terminal, once the work has
// taken a while.
class ProgressLine {
 public:
  ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { Clear(); }

  // Shows a bar, the text and the time that is left. It clears the line once all is done.
  void Update(int64_t done, int64_t total, absl::FunctionRef<std::string()> text);
  void Clear();

 private:
  using Clock = std::chrono::steady_clock;

  const bool is_terminal_;
  bool is_shown_ = false;
  const Clock::time_point start_ = Clock::now();
  Clock::time_point next_ = start_ + std::chrono::milliseconds(500);
};

}  // namespace onnx_opt
