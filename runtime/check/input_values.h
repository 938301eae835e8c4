#pragma once

#include <cstdint>

#include "onnx_opt/ops/datum.h"
#include "onnx_opt/runtime/check/input_specs.h"

namespace onnx_opt {

// From the most telling values to those that nearly any model accepts.
enum class ValueStyle {
  // Normal floats, and indices from all over their tables.
  kVaried,
  // Floats in [0.1, 1), and small indices.
  kPositive,
  // The same floats, indices of 0, and other integers of 1.
  kPlain,
};

struct ValueRecipe {
  ValueStyle style = ValueStyle::kVaried;
  // What a length can be at most.
  int64_t max_length = 1;
  // Flags and optionals change from round to round, so that both branches of an If are taken.
  int round = 0;
  // Which of the model's inputs this is.
  int position = 0;
  uint64_t seed = 0;
};

// Random data that suits the input's role. The same arguments give the same data everywhere.
absl::StatusOr<Datum> MakeInput(const InputSpec& spec, const Ints& dims, const ValueRecipe& recipe);

}  // namespace onnx_opt
