#include "onnx_opt/tools/progress.h"

#include <unistd.h>

#include <iostream>
#include <utility>

#include "absl/strings/str_format.h"

namespace onnx_opt {
namespace {

constexpr int kBarWidth = 20;
constexpr std::chrono::milliseconds kInterval{100};

}  // namespace

ProgressLine::ProgressLine() : is_terminal_(isatty(STDERR_FILENO) != 0) {}

void ProgressLine::Update(int64_t done, int64_t total, absl::FunctionRef<std::string()> text) {
  if (done >= total) return Clear();
  const Clock::time_point now = Clock::now();
  if (!is_terminal_ || done == 0 || now < next_) return;
  next_ = now + kInterval;
  is_shown_ = true;
  const double seconds = std::chrono::duration<double>(now - start_).count();
  const auto left = static_cast<int64_t>(seconds * (total - done) / done) + 1;
  std::cerr << absl::StrFormat("\r\033[K[%-*s] %s, %d:%02d left", kBarWidth,
                               std::string(kBarWidth * done / total, '#'), text(), left / 60,
                               left % 60);
}

void ProgressLine::Clear() {
  if (std::exchange(is_shown_, false)) std::cerr << "\r\033[K";
}

}  // namespace onnx_opt
