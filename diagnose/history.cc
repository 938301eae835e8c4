#include "onnx_opt/diagnose/history.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_join.h"
#include "onnx_opt/ir/traverse.h"
#include "onnx_opt/passes/node_state.h"
#include "onnx_opt/passes/selection.h"

namespace onnx_opt {
namespace {

constexpr size_t kMaxListed = 12;

std::vector<std::string> NamesOf(const Node& node) {
  std::vector<std::string> names = {node.name()};
  for (const Value* output : node.outputs()) {
    if (output) names.push_back(output->name());
  }
  return names;
}

std::string Abridged(std::vector<std::string> items, std::string_view separator) {
  if (const size_t count = items.size(); count > kMaxListed) {
    items.resize(kMaxListed);
    items.push_back(absl::StrCat("and ", count - kMaxListed, " more"));
  }
  return absl::StrJoin(items, separator);
}

}  // namespace

History::History(const Model& model, OptimizeOptions& options) : model_(model) {
  ForEachNode(model.graph(), [&](const Node& node) {
    in_order_.push_back(&node);
    originals_[&node] = {node.Describe(), NamesOf(node)};
  });
  options.review = [this](const Proposal& proposal) {
    Step& step = steps_.emplace_back(std::string(proposal.pass), Region::Of(proposal));
    for (const auto& [value, replacement] : proposal.replacements)
      step.results.push_back(replacement);
    for (const Node* node : step.region.before) deaths_[node] = steps_.size() - 1;
    for (const Node* node : step.region.after) births_[node] = steps_.size() - 1;
    return true;
  };
  options.observer = [this](const RewriteEvent& event) {
    if (!event.refusal.empty()) refusals_[&event.node][std::string(event.pass)] = event.refusal;
  };
}

std::string History::Describe(const Node* node) const {
  if (originals_.contains(node)) return originals_.at(node).description;
  return node->is_removed() ? Printable(node->op().ToString()) : node->Describe();
}

std::string History::Describe(const Step& step) const {
  const auto list = [](const std::vector<const Node*>& nodes) {
    std::vector<std::string> ops;
    ops.reserve(nodes.size());
    for (const Node* node : nodes) ops.push_back(Printable(node->op().ToString()));
    return Abridged(ops, ", ");
  };
  const Value* result = step.results[0];
  const std::string after = !step.region.after.empty() ? list(step.region.after)
                            : result->producer() ? "the output of " + Describe(result->producer())
                            : result->is_graph_input() ? "the input " + Quote(result->name())
                                                       : "a constant";
  return absl::StrCat(Printable(step.pass), ": ", list(step.region.before), " => ", after);
}

std::string History::Fate(const Node* node) const {
  if (node->Is("Constant") && !deaths_.contains(node)) return "  became an initializer\n";
  if (!deaths_.contains(node)) return "  went, since no output depends on it, or was inlined\n";
  std::string text;
  while (node && node->is_removed() && deaths_.contains(node)) {
    const Step& step = steps_[deaths_.at(node)];
    absl::StrAppend(&text, "  ", Describe(step), "\n");
    node = step.region.after.empty() ? nullptr : step.region.after.back();
  }
  if (node && !node->is_removed())
    absl::StrAppend(&text, "  which leaves ", node->Describe(), "\n");
  return text;
}

std::string History::Ancestry(const Node* node) const {
  std::set<size_t> steps;
  std::set<const Node*> sources;
  for (std::vector<const Node*> stack = {node}; !stack.empty();) {
    const Node* each = stack.back();
    stack.pop_back();
    sources.insert(each);
    if (!births_.contains(each) || !steps.insert(births_.at(each)).second) continue;
    const std::vector<const Node*>& before = steps_[births_.at(each)].region.before;
    stack.insert(stack.end(), before.begin(), before.end());
  }
  if (steps.empty()) return "";
  std::vector<std::string> originals;
  for (const Node* each : in_order_) {
    if (sources.contains(each)) originals.push_back(Describe(each));
  }
  std::string text =
      absl::StrCat("  comes from:\n    ", Abridged(originals, "\n    "), "\n  by:\n");
  for (const size_t step : steps) absl::StrAppend(&text, "    ", Describe(steps_[step]), "\n");
  return text;
}

std::string History::Reasons(const Node* node) const {
  if (!IsUnderstood(*node))
    return "  stays, since its operator is unknown or its inputs do not fit it\n";
  std::map<std::string, std::string> reasons;
  if (refusals_.contains(node)) reasons = refusals_.at(node);
  for (const Value* input : node->inputs()) {
    if (!input || input->constant()) continue;
    reasons.try_emplace(
        std::string(kFoldConstants),
        absl::StrCat(Quote(input->name()), input->is_initializer()
                                               ? " can be overridden; see --freeze-initializers"
                                               : " is not constant"));
  }
  std::string text = "  stays, since these passes decline it:\n";
  for (const auto& [pass, reason] : reasons)
    absl::StrAppend(&text, "    ", Printable(pass), ": ", reason, "\n");
  // A fusion is tried at its last node.
  for (const Node* user : node->output() ? node->output()->consumers() : std::vector<Node*>()) {
    if (!refusals_.contains(user)) continue;
    for (const auto& [pass, reason] : refusals_.at(user)) {
      if (!pass.starts_with("fuse-") && !pass.starts_with("absorb-") && !pass.starts_with("merge-"))
        continue;
      absl::StrAppend(&text, "    ", Printable(pass), ", at ", user->Describe(), ": ", reason,
                      "\n");
    }
  }
  return text;
}

absl::StatusOr<std::string> History::Explain(std::string_view name) const {
  std::string text;
  for (const Node* node : in_order_) {
    if (!node->is_removed() || std::ranges::count(originals_.at(node).names, name) == 0) continue;
    absl::StrAppend(&text, "In the original, ", Describe(node), "\n", Fate(node));
  }
  ForEachNode(model_.graph(), [&](const Node& node) {
    const bool was_named =
        originals_.contains(&node) && std::ranges::count(originals_.at(&node).names, name) > 0;
    if (!was_named && std::ranges::count(NamesOf(node), name) == 0) return;
    absl::StrAppend(&text, "In the result, ", node.Describe(), "\n", Ancestry(&node),
                    Reasons(&node));
  });
  if (text.empty() || name.empty())
    return Invalid("no node is named ", Quote(name), ", or gives a value of that name");
  return text;
}

}  // namespace onnx_opt
