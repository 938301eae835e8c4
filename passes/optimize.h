#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "onnx_opt/ir/model.h"
#include "onnx_opt/runtime/named_data.h"

namespace onnx_opt {

// What became of one attempt to rewrite a node.
struct RewriteEvent {
  std::string_view pass;
  const Node& node;
  // Why the rule declined. Empty if the rewrite was made; the node may then be removed already.
  std::string_view refusal;
};

// A rewrite that is about to be made. Its new nodes are in the graph, but nothing reads them yet.
struct Proposal {
  std::string_view pass;
  const Node& root;
  // Each value that gives way, and what stands for it.
  std::span<const std::pair<Value*, Value*>> replacements;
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
  // Values of the main graph that become its inputs and outputs. Empty keeps the old ones.
  std::vector<std::string> inputs, outputs;
  // The version of ONNX's own domain to convert to; 0 keeps it. It also turns on the fusions of
  // attention and its relatives.
  int opset = 0;
  // Computes in float16 where that is safe, and where `samples` of the inputs show no overflow.
  bool fp16 = false;
  std::vector<NamedData> samples;
  // These run whatever `passes` and `skip` say.
  std::vector<CustomRule> custom_rules;
  std::vector<CustomPass> custom_passes;
  std::function<void(const RewriteEvent&)> observer;
  // Sees each rewrite first, and returns whether it may be made.
  std::function<bool(const Proposal&)> review;
};

struct OptimizeReport {
  // Takes in the report of a later run.
  void Add(const OptimizeReport& later);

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
