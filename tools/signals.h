// How the command ends when it is told to.
#pragma once

#include <sys/types.h>

#include "onnx_opt/runtime/interrupt.h"

namespace onnx_opt {

// From here on, Ctrl-C and its like remove the unfinished files before they end the process.
void HandleSignals();

// While it lives, such a signal makes CheckInterrupt() fail, and takes effect in the destructor.
// That lets the caller clean up. A second signal takes effect at once.
class DeferredSignals {
 public:
  DeferredSignals();
  DeferredSignals(const DeferredSignals&) = delete;
  DeferredSignals& operator=(const DeferredSignals&) = delete;
  ~DeferredSignals();

  // As waitpid(), but the child gets the signal too.
  static pid_t Wait(pid_t child, int& status);

 private:
  InterruptScope scope_;
};

}  // namespace onnx_opt
