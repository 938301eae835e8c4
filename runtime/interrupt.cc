#include "onnx_opt/runtime/interrupt.h"

namespace onnx_opt {
namespace {

thread_local const InterruptScope* innermost = nullptr;

}  // namespace

InterruptScope::InterruptScope(std::function<absl::Status()> poll)
    : poll_(std::move(poll)), outer_(std::exchange(innermost, this)) {}

InterruptScope::~InterruptScope() { innermost = outer_; }

absl::Status CheckInterrupt() { return innermost ? innermost->poll_() : absl::OkStatus(); }

}  // namespace onnx_opt
