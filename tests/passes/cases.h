// The examples in cases/, one file to a family. Under a line `[rule-name]` each line is a case:
//
//   x[N] | Neg(Neg(x)) => x                         the rule fires, and leaves this
//   opset 11: x[N] | Neg(Abs(x)) !! the reason      it declines, for this reason
//   with other-pass: x[N] | ...                     another pass runs too
//
// The graphs are sketches (sketch.h). A line that is indented continues the one before it.
#pragma once

#include <string>
#include <vector>

namespace onnx_opt {

struct RuleCase {
  std::string family;
  std::string rule;
  int opset = 21;
  std::vector<std::string> other_passes;
  std::string inputs;
  std::string before;
  // One of these is empty.
  std::string after;
  std::string refusal;
};

// In the order of the files' names and lines.
std::vector<RuleCase> ReadRuleCases();

}  // namespace onnx_opt
