#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "onnx_opt/ir/model.h"

namespace onnx_opt {

// What became of one attempt to rewrite a node.
struct RewriteEvent {
  std::string_view pass;
  const Node& node;
  // Why the rule declined. Empty if the rewrite was made; the node may then be removed already.
  std::string_view refusal;
};

class Match;
class Patch;
struct Rewrite;

// A rule of the caller's, which the driver treats as its own (rule.h) and tries before those.
struct CustomRule {
  std::string name;
  // See pattern.h.
  std::string pattern;
  std::function<Rewrite(const Match&, Patch&)> rewrite;
  bool changes_rounding = false;
};

// Edits a whole model, and returns whether it did. It runs when no rule applies any more, and sees
// inferred shapes. After a change the model is sorted and verified, and the rules run again.
struct CustomPass {
  std::string name;
  std::function<absl::StatusOr<bool>(Model&)> run;
};

struct OptimizeOptions {
  // Names of passes or families, as ListPasses() gives them, or "default": all but the opt-in ones.
  std::optional<std::vector<std::string>> passes;
  std::vector<std::string> skip;
  // Leaves out the rules that can change rounding or the sign of a zero.
  bool exact = false;
  // Assumes that no dynamic dim of an input is 0, and that equal names mean equal sizes.
  bool trust_dims = false;
  // Makes constants of the inputs that have an initializer.
  bool freeze_initializers = false;
  // New shapes for inputs, by name. The name may be empty if the model has just one input.
  std::vector<std::pair<std::string, Shape>> input_shapes;
  // Sizes for the inputs' named dims.
  std::vector<std::pair<std::string, int64_t>> dims;
  // These run whatever `passes` and `skip` say.
  std::vector<CustomRule> custom_rules;
  std::vector<CustomPass> custom_passes;
  std::function<void(const RewriteEvent&)> observer;
};

struct OptimizeReport {
  // How often each pass made a change.
  std::map<std::string, int64_t> rewrites;
  // What the user should know, one line each.
  std::vector<std::string> notes;
};

// Rewrites the model in place. After an error it must not be used.
absl::StatusOr<OptimizeReport> Optimize(Model& model, const OptimizeOptions& options = {});

struct PassInfo {
  std::string_view name;
  std::string_view family;
  std::string_view summary;
  bool is_exact = true;
  bool is_opt_in = false;
};
std::vector<PassInfo> ListPasses();

}  // namespace onnx_opt
