// Executes each rewrite before it is made.
#pragma once

#include <set>
#include <unordered_map>

#include "onnx_opt/passes/optimize.h"
#include "onnx_opt/runtime/compare.h"
#include "onnx_opt/runtime/named_data.h"

namespace onnx_opt {

// A rewrite that would have changed a result.
struct Foul {
  std::string ToString() const;

  std::string pass;
  std::string node;
  std::string difference;
  // The region before and after, and inputs on which the two differ.
  Model before, after;
  NamedData inputs;
};

// Keeps what each value of the model holds in one run. In a Loop, that is the first pass.
class Referee {
 public:
  // The model is the one that is being optimized.
  Referee(const Model& model, NamedData inputs, const Tolerance& tolerance)
      : model_(model), inputs_(std::move(inputs)), tolerance_(tolerance) {}

  // For OptimizeOptions::review.
  bool Allows(const Proposal& proposal);

  // The first of each pass.
  const std::vector<Foul>& fouls() const { return fouls_; }
  // How many rewrites were run. One is not if its region did not run before either, as in a branch
  // that is not taken.
  std::string Summary() const;

 private:
  // Null for a value that has yet to be computed.
  const Datum* Find(const Value& value);
  absl::StatusOr<std::vector<Datum>> Compute(const std::vector<const Value*>& values);
  void Start();
  void Record(const Proposal& proposal, std::string difference);

  const Model& model_;
  const NamedData inputs_;
  const Tolerance tolerance_;
  std::unordered_map<const Value*, Datum> data_;
  std::set<std::pair<std::string_view, const Node*>> refused_;
  std::vector<Foul> fouls_;
  int64_t num_checked_ = 0, num_unchecked_ = 0;
};

// Writes before.onnx, after.onnx and inputs.npz into a folder, which it makes.
absl::Status WriteReproducer(const Foul& foul, const std::string& folder);

}  // namespace onnx_opt
