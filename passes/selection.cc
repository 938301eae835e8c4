#include "onnx_opt/passes/selection.h"

#include "onnx_opt/passes/rules/families.h"

namespace onnx_opt {
namespace {

constexpr PassInfo kWholeGraphPasses[] = {
    {kInlineFunctions, "graph", "Replaces calls of the model's own functions by their bodies"},
    {kLiftConstants, "graph",
     "Makes Constant nodes and subgraphs' weights initializers of the model"},
    {kMergeWeights, "graph", "Keeps one copy of constants that have the same bits"},
    {kDeadCode, "graph", "Removes nodes and initializers that no output depends on"},
    {kMergeNodes, "graph", "Computes equal nodes, and provably equal shape arithmetic, once"},
    {kFoldConstants, "graph", "Computes what depends only on constants and known sizes"},
    {kWriteShapes, "graph", "Records the inferred type and shape of each value in value_info"},
};

absl::StatusOr<Selection> Expand(const std::vector<std::string>& names) {
  const std::vector<PassInfo> passes = ListPasses();
  Selection selection;
  for (const std::string& name : names) {
    bool is_known = name == "none";
    for (const PassInfo& pass : passes) {
      const bool is_implied = !pass.is_opt_in && (pass.family == name || name == "default");
      if (pass.name != name && !is_implied) continue;
      selection.insert(pass.name);
      is_known = true;
    }
    if (!is_known) return Invalid("there is no pass ", Quote(name), "; see --list-passes");
  }
  return selection;
}

}  // namespace

std::vector<PassInfo> ListPasses() {
  std::vector<PassInfo> passes(std::begin(kWholeGraphPasses), std::end(kWholeGraphPasses));
  for (const RuleFamily& family : RuleFamilies()) {
    for (const Rule& rule : family.rules) {
      passes.push_back({rule.name, family.name, rule.summary, rule.numerics == Numerics::kExact,
                        rule.is_opt_in});
    }
  }
  return passes;
}

absl::StatusOr<Selection> SelectPasses(const OptimizeOptions& options) {
  ASSIGN_OR_RETURN(const Selection wanted,
                   Expand(options.passes.value_or(std::vector<std::string>{"default"})));
  ASSIGN_OR_RETURN(const Selection skipped, Expand(options.skip));
  Selection selection;
  for (const PassInfo& pass : ListPasses()) {
    if (wanted.contains(pass.name) && !skipped.contains(pass.name) &&
        (pass.is_exact || !options.exact)) {
      selection.insert(pass.name);
    }
  }
  return selection;
}

}  // namespace onnx_opt
