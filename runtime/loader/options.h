#pragma once

#include "onnx_opt/runtime/loader/sampler.h"
#include "onnx_opt/runtime/loader/source.h"
#include "onnx_opt/runtime/loader/transform.h"

namespace onnx_opt {

struct LoaderOptions {
  SamplerOptions sampler;
  // With 0, the consumer's own thread does the work.
  int workers = kAutoWorkers;
  // How many batches for each worker may be under way or waiting.
  int prefetch = 2;
  // Keeps samples in memory for later epochs, up to this size.
  int64_t cache_bytes = 0;
  // If set, bad samples are left out, and are reported here: in order, on the consumer's thread.
  std::function<void(const BadSample&)> on_skip;

  // The workers do these in turn.
  // An error makes the sample bad.
  std::function<absl::Status(NamedData& sample)> prepare;
  Collation collation;
  bool keeps_samples = false;
  std::vector<Transform> transforms;
  // Batches are padded and transformed there, and are complete when they are handed over. Its queue
  // should be one of their own, so that this overlaps with the consumer's work.
  std::shared_ptr<Device> device;
};

}  // namespace onnx_opt
