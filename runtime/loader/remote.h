// Samples that another process reads, as it must where a lock keeps threads from running at once.
#pragma once

#include "absl/functional/function_ref.h"
#include "onnx_opt/runtime/loader/source.h"

namespace onnx_opt {

// Both functions take over their end of a socket pair, and a descriptor of one file in memory.

// Reads from the process that runs ServeSamples().
std::unique_ptr<SampleReader> RemoteReader(int socket, int memory);

// Copies a sample of tensors at once, or notes why it is bad.
using SampleSink = absl::FunctionRef<void(const absl::StatusOr<NamedData>& sample)>;

// Answers until the reader is gone. `read` must give the sink one sample for each index.
absl::Status ServeSamples(int socket, int memory,
                          absl::FunctionRef<absl::Status(std::span<const int64_t> indices,
                                                         uint64_t seed, SampleSink sink)>
                              read);

}  // namespace onnx_opt
