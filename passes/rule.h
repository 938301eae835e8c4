// A rule is a table row and a short function over a const graph. It proposes; the driver commits.
#pragma once

#include <string_view>
#include <utility>

#include "onnx_opt/passes/patch.h"
#include "onnx_opt/passes/pattern.h"

namespace onnx_opt {

// A rule's refusal. The reason is a literal.
struct Skip {
  explicit Skip(std::string_view reason) : reason(reason) {}
  std::string_view reason;
};

// What stands for the root's outputs, or why nothing does. An unused output needs no replacement.
struct Rewrite {
  // NOLINTBEGIN: a rule returns any of these.
  Rewrite(Skip skip) : refusal(skip.reason) {}
  Rewrite(const Value* output) : outputs{output} {}
  Rewrite(Values outputs) : outputs(std::move(outputs)) {}
  Rewrite(const Node& node) : outputs(node.outputs().begin(), node.outputs().end()) {}
  // NOLINTEND

  Values outputs;
  std::string_view refusal;
};

enum class Numerics {
  kExact,
  // Only the sign of a zero can differ.
  kSignOfZero,
  // Results can differ by rounding. The driver withholds such rules in front of an operator that
  // would turn that into a jump, such as Floor or a quantizer.
  kRounding,
};

enum class Phase {
  // Towards the canonical form that docs/architecture.md describes.
  kCanonical,
  // Once nothing of the above applies, since these would hide its patterns.
  kLate,
  // Once nothing at all applies.
  kLast,
};

struct Rule {
  std::string_view name;
  std::string_view summary;
  // See pattern.h.
  std::string_view pattern;
  Numerics numerics = Numerics::kExact;
  Phase phase = Phase::kCanonical;
  // Runs only when it is asked for by name.
  bool is_opt_in = false;
  Rewrite (*rewrite)(const Match&, Patch&) = nullptr;
};

}  // namespace onnx_opt
