// Some models amplify rounding until no two runtimes agree on their outputs: quantized ones, and
// vocoders, which accumulate a phase. These help to judge them all the same.
#pragma once

#include <queue>
#include <string>
#include <unordered_map>

#include "onnx_opt/runtime/session.h"

namespace onnx_opt {

// For RunOptions::on_value. Changes the last bits of float results that each runtime sums in an
// order of its own, such as those of MatMul.
void NudgeRounding(const Value& value, Datum& datum);

// Values of one model's run, which keep another model's rounding errors from adding up.
class Checkpoints {
 public:
  // Only values whose name is in both main graphs count.
  Checkpoints(const Graph& reference, const Graph& candidate);

  // From the reference's run. Beyond a limit on memory, the largest values are dropped.
  void Record(const Value& value, const Datum& datum);
  // In the candidate's run, puts the recorded value in place of one that is within the default
  // tolerance of it. Any larger difference is left to reach the outputs.
  void Align(const Value& value, Datum& datum);

 private:
  const Graph& reference_;
  const Graph& candidate_;
  std::unordered_map<std::string_view, Datum> values_;
  std::priority_queue<std::pair<int64_t, std::string_view>> by_size_;
  int64_t bytes_ = 0;
};

}  // namespace onnx_opt
