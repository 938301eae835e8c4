// Guesses at sizes for the dynamic dims of a model's inputs. Only a run tells which are right.
#pragma once

#include <vector>

#include "onnx_opt/runtime/check/input_specs.h"

namespace onnx_opt {

struct SizeGuess {
  // The dims of each input.
  std::vector<Ints> dims;
  // The shortest dynamic axis other than a batch; what a length can be at most.
  int64_t max_length = 1;
};

// The likeliest first. Each round gives other sizes, where a guess leaves a choice, and the guess
// at one place in the list follows the same pattern in all rounds.
std::vector<SizeGuess> GuessSizes(const std::vector<InputSpec>& specs, int round);

}  // namespace onnx_opt
