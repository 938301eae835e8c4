#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace onnx_opt {

// A line of a file in cases/: an input, " => ", and a part of the outcome or of the refusal. An
// indented line continues the one before it.
struct FuzzCase {
  std::string input;
  std::string outcome;
};

// `target` is "model", "tensor" or "flags". A model is text, with a default header or after
// "opset N:"; the others are in C escapes.
std::vector<FuzzCase> ReadFuzzCases(std::string_view target);

// The cases' inputs, and well-formed ones from the other tests and from ONNX's test data.
std::vector<std::string> FuzzSeeds(std::string_view target);

}  // namespace onnx_opt
