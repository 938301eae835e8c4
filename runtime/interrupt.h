// Lets the caller of a long run or optimization stop it.
#pragma once

#include <functional>

#include "onnx_opt/ir/status.h"

namespace onnx_opt {

// While it lives, work on this thread calls `poll` between nodes, and ends with its error. Once
// `poll` has failed it must keep failing.
class InterruptScope {
 public:
  explicit InterruptScope(std::function<absl::Status()> poll);
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;
  ~InterruptScope();

 private:
  friend absl::Status CheckInterrupt();

  std::function<absl::Status()> poll_;
  const InterruptScope* outer_;
};

// Polls the innermost scope, if there is one.
absl::Status CheckInterrupt();

}  // namespace onnx_opt
