// What the fuzzers try. The everyday tests replay the seeds and findings through the same code.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "onnx_opt/ir/status.h"

namespace onnx_opt {

// Each gives the first refusal, or what the input came to. A broken promise aborts.

// A binary or text model is loaded, run, optimized, saved and run again. The bits of its
// model_version choose the options (see ModelBits), so that mutations keep them.
absl::StatusOr<std::string> TryModel(std::string_view bytes);
// An .npy, .npz or .pb file is read, written and read again.
absl::StatusOr<std::string> TryTensorFile(std::string_view bytes);
// Lines such as "--dim N=2" are parsed, and applied to a small model.
absl::StatusOr<std::string> TryFlags(std::string_view text);

enum ModelBits { kExact = 1, kTrustDims = 2, kFreeze = 4, kHalf = 8, kDescribe = 16, kOpset = 32 };

// For what no input may bring about.
void Require(const absl::Status& status);

}  // namespace onnx_opt
