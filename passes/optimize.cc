#include "onnx_opt/passes/optimize.h"

#include <algorithm>
#include <set>

#include "onnx_opt/ir/traverse.h"
#include "onnx_opt/ir/verify.h"
#include "onnx_opt/passes/disputed.h"
#include "onnx_opt/passes/driver.h"
#include "onnx_opt/passes/inline_functions.h"
#include "onnx_opt/passes/interface.h"
#include "onnx_opt/passes/surgery/surgery.h"
#include "onnx_opt/runtime/interrupt.h"

namespace onnx_opt {
namespace {

constexpr int kMaxRounds = 8;

// Why the model cannot be rewritten at all; empty if it can.
std::string Obstacle(const Model& model) {
  if (!model.training_info.empty())
    return "its training info refers to its weights and values by name";
  if (model.has_device_configurations)
    return "its device configurations refer to its nodes and values";
  if (const int opset = OpsetVersion(model.opsets); opset > kLatestOpset) {
    return absl::StrCat("its opset, ", opset, ", is newer than the last one known, ", kLatestOpset);
  }
  return "";
}

std::set<std::string> UsedDomains(const Model& model) {
  std::set<std::string> domains;
  const auto note = [&](const Node& node) {
    if (!node.op().is_standard()) domains.insert(node.domain());
  };
  ForEachNode(model.graph(), note);
  for (const Function& function : model.functions) {
    domains.insert(function.id.domain());
    ForEachNode(*function.body, note);
  }
  return domains;
}

absl::StatusOr<int64_t> InlineAndDropImports(Model& model) {
  if (model.functions.empty()) return 0;
  std::set<std::string> function_domains;
  for (const Function& function : model.functions) function_domains.insert(function.id.domain());
  ASSIGN_OR_RETURN(const int64_t calls, InlineFunctions(model));
  const std::set<std::string> used = UsedDomains(model);
  if (OpsetVersion(model.opsets) == 0) return calls;
  std::erase_if(model.opsets, [&](const OpsetImport& opset) {
    return !CanonicalDomain(opset.domain).empty() && function_domains.contains(opset.domain) &&
           !used.contains(opset.domain);
  });
  return calls;
}

absl::Status CheckCustomRules(const OptimizeOptions& options) {
  for (const CustomRule& rule : options.custom_rules) {
    RETURN_IF_ERROR(Annotate(Pattern::Parse(rule.pattern).status(), "rule " + Quote(rule.name)));
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> RunCustomPass(const CustomPass& pass, Model& model) {
  ASSIGN_OR_RETURN(const bool changed, pass.run(model));
  RETURN_IF_ERROR(SortTopologically(model.graph()));
  RETURN_IF_ERROR(Verify(model));
  return changed;
}

// Lets the rules and the caller's passes take turns.
absl::StatusOr<OptimizeReport> OptimizeWithPasses(Model& model, OptimizeOptions options) {
  const std::vector<CustomPass> passes = std::exchange(options.custom_passes, {});
  OptimizeReport total;
  std::string_view last_to_change;
  for (int round = 0; round < kMaxRounds; ++round) {
    ASSIGN_OR_RETURN(const OptimizeReport report, Optimize(model, options));
    total.Add(report);
    options.input_shapes.clear();
    options.dims.clear();
    bool is_settled = true;
    for (const CustomPass& pass : passes) {
      const absl::StatusOr<bool> changed = RunCustomPass(pass, model);
      if (!changed.ok()) return Annotate(changed.status(), "pass " + Quote(pass.name));
      if (!*changed) continue;
      ++total.rewrites[pass.name];
      last_to_change = pass.name;
      is_settled = false;
    }
    if (is_settled) return total;
  }
  total.notes.push_back(
      absl::StrCat("stopped early, as the pass ", Printable(last_to_change), " kept finding work"));
  return total;
}

}  // namespace

void OptimizeReport::Add(const OptimizeReport& later) {
  for (const auto& [pass, count] : later.rewrites) rewrites[pass] += count;
  for (const std::string& note : later.notes) {
    if (std::ranges::count(notes, note) == 0) notes.push_back(note);
  }
}

absl::StatusOr<OptimizeReport> Optimize(Model& model, const OptimizeOptions& options) {
  if (AsksForSurgery(options)) return OptimizeWithSurgery(model, options);
  if (!options.custom_passes.empty()) return OptimizeWithPasses(model, options);
  RETURN_IF_ERROR(CheckCustomRules(options));
  ASSIGN_OR_RETURN(const Selection selection, SelectPasses(options));
  OptimizeReport report;
  const bool has_new_shapes = !options.input_shapes.empty() || !options.dims.empty();
  const bool changes_inputs = has_new_shapes || options.freeze_initializers;
  if (selection.empty() && options.custom_rules.empty() && !changes_inputs) return report;
  if (const std::string obstacle = Obstacle(model); !obstacle.empty()) {
    if (changes_inputs) return Unsupported("the model's inputs cannot be changed: ", obstacle);
    report.notes.push_back("the model is left as it is: " + obstacle);
    return report;
  }
  RETURN_IF_ERROR(SortTopologically(model.graph()));
  if (selection.contains(kInlineFunctions)) {
    ASSIGN_OR_RETURN(const int64_t calls, InlineAndDropImports(model));
    if (calls > 0) report.rewrites[std::string(kInlineFunctions)] = calls;
  }

  Inference inference(model, options.trust_dims);
  ASSIGN_OR_RETURN(Interface interface, Interface::Open(model, inference, options, report));
  Driver driver(model, options, selection, inference, report);
  ForEachNode(model.graph(), [](const Node& node) { node.scratch = 0; });
  driver.Prepare();
  bool writes_shapes = selection.contains(kWriteShapes);
  // Each round starts from the declared inputs alone. The last one changes nothing, so neither does
  // a second run.
  for (int round = 0; round < kMaxRounds; ++round) {
    inference.Reset(interface.input_types());
    inference.InferModel();
    if (round == 0 && !inference.contradiction().ok()) {
      if (has_new_shapes || options.trust_dims) return inference.contradiction();
      report.notes.push_back(absl::StrCat("left as it is, since it cannot run: ",
                                          inference.contradiction().message()));
    }
    if (const Node* node = round == 0 ? FindFragileIf(model) : nullptr) {
      report.notes.push_back(absl::StrCat(
          "nothing is rewritten, since the branches of ", node->Describe(),
          " give different shapes, which only opset 11 and later allow; --opset 11 converts it"));
      writes_shapes = false;
      break;
    }
    const absl::StatusOr<bool> changed = driver.Run();
    RETURN_IF_ERROR(CheckInterrupt());
    if (!changed.ok()) report.notes.emplace_back(changed.status().message());
    if (!changed.value_or(false)) break;
  }
  interface.Close(writes_shapes);
  return report;
}

}  // namespace onnx_opt
