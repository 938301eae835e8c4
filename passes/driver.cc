#include "onnx_opt/passes/driver.h"

#include <algorithm>

#include "onnx_opt/ir/traverse.h"
#include "onnx_opt/ops/tensor/constants.h"
#include "onnx_opt/passes/node_state.h"
#include "onnx_opt/passes/rules/families.h"
#include "onnx_opt/passes/steps.h"
#include "onnx_opt/runtime/interrupt.h"

namespace onnx_opt {
namespace {

constexpr int kMaxSweeps = 40;
constexpr int64_t kNodesPerLateChange = 8;
// Per sweep. Unrolling and inlining multiply nodes, so a small graph gets a head start.
constexpr int64_t kChangesPerNode = 50;
constexpr int64_t kMinChanges = 100'000;

bool IsDead(const Node& node) {
  // An unknown operator without outputs can only be there for its effects.
  return node.num_outputs() > 0 &&
         std::ranges::none_of(node.outputs(), [](const Value* v) { return v && v->IsUsed(); });
}

// A new value takes over the identity of the one that it replaces, and what was known of it.
void Inherit(const Value& value, Value& heir) {
  if (heir.name().empty()) {
    heir.set_name(value.name());
    heir.CopyAnnotationsFrom(value);
  }
  if (Node* node = heir.producer(); node && node->name().empty())
    node->set_name(value.producer()->name());
  if (heir.producer() && heir.graph() == value.graph())
    heir.set_type(Completed(value.type(), heir.type()));
}

}  // namespace

Driver::Driver(Model& model, const OptimizeOptions& options, const Selection& selection,
               Inference& inference, OptimizeReport& report)
    : model_(model),
      options_(options),
      selection_(selection),
      removes_dead_code_(selection.contains(kDeadCode)),
      merges_nodes_(selection.contains(kMergeNodes)),
      folds_constants_(selection.contains(kFoldConstants)),
      inference_(inference),
      report_(report),
      pool_(model.graph(), selection.contains(kMergeWeights)),
      folder_(inference, pool_) {
  for (const CustomRule& rule : options.custom_rules) {
    custom_rows_.push_back(
        {.name = rule.name,
         .pattern = rule.pattern,
         .numerics = rule.changes_rounding ? Numerics::kRounding : Numerics::kExact});
  }
  for (const Rule& rule : custom_rows_) {
    if (options.exact && rule.numerics != Numerics::kExact) continue;
    rules_.emplace_back(&rule, Pattern::Parse(rule.pattern).value());
  }
  for (const RuleFamily& family : RuleFamilies()) {
    for (const Rule& rule : family.rules) {
      if (selection.contains(rule.name))
        rules_.emplace_back(&rule, Pattern::Parse(rule.pattern).value());
    }
  }
}

void Driver::Count(std::string_view pass, int64_t changes) {
  if (changes == 0) return;
  report_.rewrites[std::string(pass)] += changes;
  changes_ += changes;
  if (pass != last_passes_[0] && pass != kDeadCode)
    last_passes_[1] = std::exchange(last_passes_[0], pass);
}

void Driver::Prepare() {
  for (Value* value : model_.graph().initializers()) {
    if (!value->constant()) continue;
    value->set_type(TypeOf(*value->constant()));
    Value* twin = pool_.Adopt(value);
    if (twin == value || !value->replace_all_uses_with(twin).ok()) continue;
    pool_.ReleaseIfUnused(value);
    Count(kMergeWeights);
  }
  LiftConstants(model_.graph());
  if (removes_dead_code_) RemoveDeadCode();
  pool_.StartAccount();
}

void Driver::LiftConstants(Graph& graph) {
  // A graph output stays where it is, since it must be defined in its own graph.
  const auto lift = [&](Value& value, const Tensor& tensor) {
    if (!selection_.contains(kLiftConstants) || value.is_graph_output()) return false;
    Value* constant = pool_.Get(tensor, value.name());
    value.replace_all_uses_with(constant).IgnoreError();
    Count(kLiftConstants);
    return true;
  };
  for (Value* value : graph.parent() ? graph.initializers() : std::vector<Value*>()) {
    if (!value->constant()) continue;
    value->set_type(TypeOf(*value->constant()));
    if (lift(*value, *value->constant())) graph.RemoveInitializer(value);
  }
  for (Node* node : graph) {
    if (!inference_.Definition(node->op())) continue;
    for (Graph* subgraph : node->subgraphs()) LiftConstants(*subgraph);
    // A sparse constant would grow.
    if (!node->Is("Constant") || !node->output() || node->FindAttribute("sparse_value")) continue;
    const absl::StatusOr<Tensor> tensor = ConstantValue(*node);
    if (!tensor.ok()) continue;
    node->output()->set_const_value(*tensor);
    if (lift(*node->output(), *tensor)) graph.Remove(node).IgnoreError();
  }
}

void Driver::RemoveDeadCode() {
  const auto clean = [&](const auto& self, Graph& graph) -> void {
    for (Node* node : graph) {
      if (inference_.Definition(node->op())) {
        for (Graph* subgraph : node->subgraphs()) self(self, *subgraph);
      }
      Count(kDeadCode, IsDead(*node));
      EraseIfDead(*node);
    }
    for (Value* value : graph.initializers()) {
      pool_.ReleaseIfUnused(value);
      Count(kDeadCode, !value->is_initializer());
    }
  };
  clean(clean, model_.graph());
}

absl::StatusOr<bool> Driver::Run() {
  const int64_t start = changes_;
  for (int sweep = 0; sweep < kMaxSweeps; ++sweep) {
    const int64_t before = changes_;
    if (!Sweep().ok()) break;
    const int64_t changes = changes_ - before;
    // A sweep follows up its own edits, so only a busy one is likely to have left any.
    const bool is_quiet = changes * kNodesPerLateChange <= num_tracked_;
    const bool was_new_phase = std::exchange(is_new_phase_, is_quiet && phase_ != Phase::kLast);
    if (is_new_phase_) {
      phase_ = phase_ == Phase::kCanonical ? Phase::kLate : Phase::kLast;
    } else if (changes == 0 || (is_quiet && was_new_phase)) {
      return changes_ != start;
    }
    if (changes > 0) inference_.InferModel();
  }
  return absl::AbortedError(absl::StrCat("stopped early, as the passes ", last_passes_[0], " and ",
                                         last_passes_[1], " kept finding work"));
}

absl::Status Driver::Sweep() {
  table_.Clear();
  in_order_ = {};
  out_of_order_ = {};
  serial_ = num_tracked_ = last_magnifier_ = 0;
  for (Node* node : model_.graph()) Track(*node, num_tracked_, 1);
  const int64_t budget = changes_ + kMinChanges + kChangesPerNode * num_tracked_;
  while (Node* node = Dequeue()) {
    if (changes_ > budget) return absl::AbortedError("too many changes");
    RETURN_IF_ERROR(CheckInterrupt());
    if (!node->is_removed()) Visit(*node);
  }
  return absl::OkStatus();
}

void Driver::Track(Node& node, uint32_t& position, uint32_t step) {
  position += step;
  NodeState{.is_understood = IsUnderstood(node),
            .is_stale = NodeState::Of(node).is_stale,
            .position = position}
      .StoreIn(node);
  Enqueue(node);
  if (MagnifiesAllRounding(node)) last_magnifier_ = std::max(last_magnifier_, position);
  if (!IsUnderstood(node)) return;
  for (const Graph* subgraph : node.subgraphs()) {
    for (Node* inner : *subgraph) Track(*inner, position, step);
  }
}

void Driver::TrackNew(const Node& node) {
  const auto is_new = [](const Node* each) { return each && NodeState::Of(*each).position == 0; };
  if (!is_new(&node)) return;
  // A run of new nodes takes the position of the node that follows it, and is queued in its order.
  Node* follower = node.next();
  while (is_new(follower)) follower = follower->next();
  Node* first = follower->previous();
  while (is_new(first->previous())) first = first->previous();
  uint32_t position = NodeState::Of(*follower).position;
  for (Node* each = first; each != follower; each = each->next()) Track(*each, position, 0);
}

void Driver::Enqueue(Node& node) {
  NodeState state = NodeState::Of(node);
  if (state.position == 0 || state.is_queued) return;
  state.is_queued = true;
  state.StoreIn(node);
  const Entry entry{uint64_t{state.position} << 32 | ++serial_, &node};
  if (in_order_.empty() || in_order_.back().order < entry.order) return in_order_.push(entry);
  out_of_order_.push(entry);
}

Node* Driver::Dequeue() {
  Node* node = nullptr;
  if (!out_of_order_.empty() &&
      (in_order_.empty() || out_of_order_.top().order < in_order_.front().order)) {
    node = out_of_order_.top().node;
    out_of_order_.pop();
  } else if (!in_order_.empty()) {
    node = in_order_.front().node;
    in_order_.pop();
  }
  return node;
}

void Driver::Visit(Node& node) {
  NodeState state = NodeState::Of(node);
  const bool is_first_visit = !state.is_visited;
  state.is_queued = false;
  state.is_visited = true;
  state.StoreIn(node);
  if (removes_dead_code_ && IsDead(node)) {
    Count(kDeadCode);
    return EraseIfDead(node);
  }
  // Types travel only forwards, in step with the sweep. Those that lag behind are still true.
  if (state.is_stale && is_first_visit) inference_.InferNode(node);
  if (!IsUnderstood(node)) return;

  const OpDef& def = *inference_.Definition(node.op());
  if (merges_nodes_ && Commit(kMergeNodes, node, table_.FindOrAdd(node, def))) return;
  if (folds_constants_ && Commit(kFoldConstants, node, folder_.TryFold(node))) return;
  if (folds_constants_ && options_.observer && !folder_.refusal().empty()) {
    options_.observer({kFoldConstants, node, folder_.refusal()});
  }
  const bool knows_old_rules = is_new_phase_ && is_first_visit && !state.is_stale;
  Match match(node, inference_, table_);
  for (const Candidate& candidate : CandidatesFor(node)) {
    if (knows_old_rules ? candidate.rule->phase != phase_ : candidate.rule->phase > phase_)
      continue;
    const auto attempt = [&] { return TryRule(*candidate.rule, match, node); };
    if (candidate.pattern->ForEachMatch(match, attempt)) return;
  }
}

const std::vector<Driver::Candidate>& Driver::CandidatesFor(const Node& node) {
  const size_t index = node.op().index();
  if (index >= candidates_.size()) candidates_.resize(index + 1);
  if (candidates_[index]) return *candidates_[index];
  std::vector<Candidate>& candidates = candidates_[index].emplace();
  for (const auto& [rule, patterns] : rules_) {
    for (const Pattern& pattern : patterns) {
      if (pattern.AcceptsRoot(*inference_.Definition(node.op())))
        candidates.push_back({rule, &pattern});
    }
  }
  return candidates;
}

bool Driver::MagnifiesRounding(const Node& node) const {
  return NodeState::Of(node).position <= last_magnifier_ || FeedsStep(node, inference_);
}

Rewrite Driver::Propose(const Rule& rule, const Match& match, Patch& patch) const {
  if (rule.rewrite) return rule.rewrite(match, patch);
  return options_.custom_rules[&rule - custom_rows_.data()].rewrite(match, patch);
}

bool Driver::PassesReview(const Proposal& proposal) const {
  // An Identity that a graph output needs is proposed again and again, and stays.
  const bool is_idle = proposal.replacements.empty() ||
                       (proposal.root.Is("Identity") && proposal.root.output()->uses().empty());
  return !options_.review || is_idle || options_.review(proposal);
}

bool Driver::TryRule(const Rule& rule, const Match& match, Node& root) {
  Patch patch(root, inference_, pool_, folder_);
  const Rewrite rewrite = match.HasEscapingValue() ? Skip("an intermediate value is shared")
                          : rule.numerics == Numerics::kRounding && MagnifiesRounding(root)
                              ? Skip("rounding would be magnified")
                              : Propose(rule, match, patch);
  std::string_view refusal = rewrite.refusal;
  if (refusal.empty()) {
    for (size_t i = 0; i < rewrite.outputs.size(); ++i)
      patch.Replace(root.output(i), rewrite.outputs[i]);
    refusal = patch.Objection();
  }
  if (refusal.empty() && !PassesReview({rule.name, root, patch.replacements_}))
    refusal = "the results would differ";
  if (refusal.empty()) {
    for (const auto& [value, replacement] : patch.replacements_) {
      const Node* producer = replacement->producer();
      if (!producer || NodeState::Of(*producer).position == 0) Inherit(*value, *replacement);
    }
    for (const Node* node : patch.nodes_) {
      if (!node->is_removed()) TrackNew(*node);
    }
    if (Commit(rule.name, root, patch.replacements_)) return true;
    refusal = "a graph output needs the node";
  }
  if (options_.observer) options_.observer({rule.name, root, refusal});
  return false;
}

bool Driver::Commit(std::string_view pass, Node& root, const std::vector<Value*>& outputs) {
  std::vector<std::pair<Value*, Value*>> replacements;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (root.output(i)) replacements.emplace_back(root.output(i), outputs[i]);
  }
  const bool changed = PassesReview({pass, root, replacements}) && Commit(pass, root, replacements);
  for (const auto& [value, replacement] : replacements) pool_.ReleaseIfUnused(replacement);
  return changed;
}

bool Driver::Commit(std::string_view pass, Node& root,
                    std::span<const std::pair<Value*, Value*>> replacements) {
  bool changed = false;
  for (const auto& [value, replacement] : replacements) changed |= Forward(*value, *replacement);
  if (!changed) return false;
  for (const auto& [value, replacement] : replacements) {
    if (value->producer()) EraseIfDead(*value->producer());
  }
  Count(pass);
  if (options_.observer) options_.observer({pass, root, ""});
  return true;
}

bool Driver::Forward(Value& value, Value& replacement) {
  bool changed = !value.uses().empty();
  for (const Use& use : std::vector(value.uses().begin(), value.uses().end())) {
    use.node->SetInput(use.index, &replacement);
    MarkStale(*use.node);
    Enqueue(*use.node);
  }
  Node* producer = value.producer();
  if (!value.is_graph_output() || !producer) return changed;

  Value* holder = &replacement;
  if (!replacement.producer() || replacement.graph() != value.graph() ||
      replacement.is_graph_output()) {
    if (producer->Is("Identity") && producer->input(0) == &replacement) return changed;
    Node* identity = value.graph()->Insert(producer, "Identity", {&holder, 1});
    holder = identity->output();
    inference_.InferNode(*identity);
    Inherit(value, *holder);
    TrackNew(*identity);
  }
  value.replace_all_uses_with(holder, /*replace_graph_outputs=*/true).IgnoreError();
  return true;
}

void Driver::EraseIfDead(Node& first) {
  for (std::vector<Node*> stack = {&first}; !stack.empty();) {
    Node& node = *stack.back();
    stack.pop_back();
    if (node.is_removed() || !IsDead(node)) continue;
    const std::vector<Value*> dependencies = Dependencies(node);
    node.graph()->Remove(&node).IgnoreError();
    for (Value* output : node.outputs()) {
      if (output) output->set_const_value(std::nullopt);
    }
    for (Value* value : dependencies) {
      pool_.ReleaseIfUnused(value);
      if (value->producer()) stack.push_back(value->producer());
      // Its last user may now have it for itself.
      if (value->producer() && value->uses().size() == 1) Enqueue(*value->uses()[0].node);
    }
  }
}

}  // namespace onnx_opt
