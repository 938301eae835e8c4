// Finds the node at which a result goes wrong.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "onnx_opt/ir/model.h"
#include "onnx_opt/runtime/compare.h"
#include "onnx_opt/runtime/io/data_set.h"

namespace onnx_opt {

// One output of a node.
struct Place {
  static Place Of(const Value& value, double error = 0);
  // "Conv node 'stem', output 'y'".
  std::string ToString() const;

  std::string op, node, value;
  // As RelativeDistance() gives it.
  double error = 0;
};

struct Location {
  // The first node that is to blame.
  std::optional<Place> culprit;
  // Where the culprit's output has no counterpart by name, the first one behind it that has. The
  // fault lies from the one to the other.
  std::optional<Place> confirmed_at;
  // The first node to make a NaN, or else an infinity, that reaches an output.
  std::optional<Place> first_non_finite;
  // Each value that could be compared, in the order of the nodes.
  std::vector<Place> errors;
};

// The first node of `candidate` that leads to one of the `differing` outputs, and from which on no
// value is one that the reference computes too. Values are paired by what they hold, so names and
// fusions do not matter.
absl::StatusOr<Location> LocateParting(const Model& reference, const Model& candidate,
                                       const NamedData& inputs,
                                       const std::vector<std::string>& differing, uint64_t seed);

// The first node that does not give what `dump` expects of it, when it is fed the dump's own values
// wherever it has them. So a faulty node stands out from those that inherit its error.
absl::StatusOr<Location> LocateInDump(const Model& model, const DataSet& dump,
                                      const Tolerance& tolerance, uint64_t seed);

}  // namespace onnx_opt
