// The one pool of threads.
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"

namespace onnx_opt {

// Calls body(begin, end) for the pieces [0, grain), [grain, 2 * grain), ... of [0, count). They do
// not depend on the number of threads, and so neither do results. Calls may nest, and may come from
// several threads at once.
void ParallelFor(int64_t count, int64_t grain, absl::FunctionRef<void(int64_t, int64_t)> body);

// The default, 0, is one thread for each CPU that the process may use.
void SetThreadCount(int count);
int ThreadCount();

}  // namespace onnx_opt
