// Moves Transposes and Reshapes through the operators between them, so that they cancel.
#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "onnx_opt/passes/rules/emit.h"
#include "onnx_opt/passes/rules/families.h"
#include "onnx_opt/passes/rules/query.h"
#include "onnx_opt/passes/rules/relayout.h"

namespace onnx_opt {
namespace {

// All the connected nodes that can work in another layout. It is changed whole or not at all.
class Region {
 public:
  Region(const Match& m, Patch& patch, Relayout relayout)
      : m_(m), patch_(patch), relayout_(std::move(relayout)) {}

  // Returns whether the region is small, and has more layout changes to lose than to gain.
  bool Grow(const Value* seed) {
    constexpr size_t kMaxNodes = 200;
    const uint64_t question = relayout_.hash();
    for (Add(seed); next_ < values_.size(); ++next_) {
      const Value* value = values_[next_];
      if (!m_.MarkSearched(value, question)) return false;
      if (data_inputs_.size() > kMaxNodes || value->uses().size() > kMaxNodes) return false;
      if (value->producer()) Join(*value->producer());
      for (const Use& use : value->uses()) {
        if (use.index < DataInputs(*use.node)) Join(*use.node);
      }
    }
    int gain = 0;
    for (const Value* value : values_) {
      const auto is_inner = [&](const Use& use) {
        return Contains(use.node) && use.index < data_inputs_.at(use.node);
      };
      const auto is_exit = [&](const Use& use) { return use.index == 0 && IsExit(*use.node); };
      const bool is_needed =
          value->is_graph_output() || !std::ranges::all_of(value->uses(), [&](const Use& u) {
            return is_inner(u) || is_exit(u);
          });
      gain += std::ranges::count_if(value->uses(), is_exit);
      gain += Contains(value->producer()) ? -is_needed : IsEntry(value) ? !is_needed : -1;
    }
    return !data_inputs_.empty() && gain > 0;
  }

  bool Rewrite() {
    // Before the patch adds uses of its own.
    std::vector<const Node*> exits;
    for (const Value* value : values_) {
      for (const Use& use : value->uses()) {
        if (use.index == 0 && IsExit(*use.node)) exits.push_back(use.node);
      }
    }
    for (const Value* value : values_) {
      const Value* changed = Changed(value);
      if (!changed) return false;
      if (!Contains(value->producer())) continue;
      patch_.InsertBefore(*value->producer());
      const Value* restored = relayout_.Undo(m_, patch_, changed, *value->shape());
      if (!restored) return false;
      patch_.Replace(value, restored);
    }
    for (const Node* exit : exits) patch_.Replace(exit->output(), changed_.at(exit->input(0)));
    return true;
  }

 private:
  bool Contains(const Node* node) const { return data_inputs_.contains(node); }
  bool IsExit(const Node& node) const {
    return node.graph() == m_.root().graph() && relayout_.IsDoneBy(m_, node);
  }
  bool IsEntry(const Value* value) const {
    return value->producer() && relayout_.IsUndoneBy(m_, *value->producer());
  }
  int DataInputs(const Node& node) const {
    return Contains(&node) ? data_inputs_.at(&node) : relayout_.DataInputs(m_, node);
  }

  void Add(const Value* value) {
    if (seen_.insert(value).second) values_.push_back(value);
  }

  void Join(const Node& node) {
    const int count = Contains(&node) ? 0 : relayout_.DataInputs(m_, node);
    if (count == 0) return;
    data_inputs_[&node] = count;
    for (const Value* input : node.inputs().first(count)) {
      if (input && !input->is_initializer() && !relayout_.IsIndifferent(input)) Add(input);
    }
    for (const Value* output : node.outputs()) Add(output);
  }

  // The value in the new layout, or null.
  const Value* Changed(const Value* value) {
    if (const auto found = changed_.find(value); found != changed_.end()) return found->second;
    const Node* node = value->producer();
    if (!Contains(node)) {
      if (IsEntry(value)) return changed_[value] = node->input(0);
      patch_.InsertAfter(value);
      return changed_[value] = relayout_.Apply(m_, patch_, value);
    }
    Values inputs = InputsOf(*node);
    for (const Value*& input : std::span(inputs).first(data_inputs_.at(node))) {
      if (!input || (relayout_.IsIndifferent(input) && !seen_.contains(input))) continue;
      if (input = Changed(input); !input) return nullptr;
    }
    patch_.InsertBefore(*node);
    const Values outputs = relayout_.Rewrite(m_, patch_, *node, inputs);
    for (int i = 0; i < node->num_outputs(); ++i) changed_[node->output(i)] = outputs[i];
    return outputs[value->index()];
  }

  const Match& m_;
  Patch& patch_;
  const Relayout relayout_;
  Values values_;
  size_t next_ = 0;
  absl::flat_hash_set<const Value*> seen_;
  absl::flat_hash_map<const Node*, int> data_inputs_;
  absl::flat_hash_map<const Value*, const Value*> changed_;
};

// Tries the region above the root, then the one below it.
Rewrite Move(const Match& m, Patch& patch, const Relayout& forward, const Relayout& backward) {
  for (const bool is_above : {true, false}) {
    Region region(m, patch, is_above ? forward : backward);
    if (region.Grow(is_above ? m["x"] : m.out()) && region.Rewrite() && patch.Gain() > 0)
      return Values();
    patch.Clear();
  }
  return Skip("nothing would cancel");
}

template <bool kWithSums>
Rewrite MoveTranspose(const Match& m, Patch& patch) {
  const std::optional<Ints> permutation = Permutation(m.root());
  if (!permutation || permutation->empty()) return Skip("the rank is unknown");
  return Move(m, patch, Relayout::Permuting(*permutation, kWithSums),
              Relayout::Permuting(Inverse(*permutation), kWithSums));
}

Rewrite MoveReshape(const Match& m, Patch& patch) {
  const Value* x = m["x"];
  if (!x->shape() || !m.out()->shape()) return Skip("the rank is unknown");
  if (x->type().contents) return Skip("it is shape arithmetic");
  return Move(m, patch, Relayout::Reshaping(*x->shape(), *m.out()->shape()),
              Relayout::Reshaping(*m.out()->shape(), *x->shape()));
}

// A reduction that drops its axes can read the untransposed tensor, if the others keep their order.
Rewrite ReduceTransposed(const Match& m, Patch& patch) {
  const std::optional<Ints> axes = ReducedAxes(m, m.root()), permutation = Permutation(m.node("t"));
  if (!axes || axes->empty() || !permutation || KeepsDims(m.root())) return Skip("the axes stay");
  Ints reduced, kept;
  for (int64_t axis = 0; axis < std::ssize(*permutation); ++axis) {
    (std::ranges::count(*axes, axis) > 0 ? reduced : kept).push_back((*permutation)[axis]);
  }
  if (!std::ranges::is_sorted(kept)) return Skip("the other axes change their order");
  std::ranges::sort(reduced);
  return EmitReduce(patch, m.root(), m["x"], reduced, /*keep_dims=*/false);
}

// Unlike above, the two Reshapes need not be inverses.
Rewrite SinkReshape(const Match& m, Patch& patch) {
  const Node& node = m.node("y");
  const Value *x = m["x"], *inner = m["inner"];
  const auto is_scalar = [&](const Value* v) { return !v || v == inner || v->rank() == 0; };
  if (!std::ranges::all_of(node.inputs(), is_scalar))
    return Skip("an operand depends on the shape");
  if (!x->shape() || !m.out()->shape()) return Skip("the rank is unknown");
  Values inputs = InputsOf(node);
  std::ranges::replace(inputs, inner, x);
  const Value* result = EmitReshape(m, patch, patch.Copy(node, inputs).output(), *m.out()->shape());
  if (!result || patch.Gain(result) <= 0) return Skip("nothing would cancel");
  return result;
}

constexpr Rule kRules[] = {
    {.name = "move-transposes",
     .summary = "Operators between Transposes work in the layout in which those cancel",
     .pattern = "Transpose(x)",
     .phase = Phase::kLate,
     .rewrite = MoveTranspose<false>},
    {.name = "move-transposes-past-sums",
     .summary = "The same where reductions or Softmax lie between them",
     .pattern = "Transpose(x)",
     .numerics = Numerics::kRounding,
     .phase = Phase::kLate,
     .rewrite = MoveTranspose<true>},
    {.name = "move-reshapes",
     .summary = "Operators between Reshapes work in the shape in which those cancel",
     .pattern = "@reshape(x)",
     .phase = Phase::kLate,
     .rewrite = MoveReshape},
    {.name = "join-reshapes",
     .summary = "Reshape(f(Reshape(x))) => Reshape(f(x)) for an elementwise f",
     .pattern = "@reshape(y:@elementwise(inner:@reshape(x)))",
     .phase = Phase::kLate,
     .rewrite = SinkReshape},
    {.name = "reduce-transposed",
     .summary = "A reduction absorbs the Transpose before it",
     .pattern = "@reduction(t:Transpose(x))",
     .numerics = Numerics::kRounding,
     .rewrite = ReduceTransposed},
};

}  // namespace

std::span<const Rule> MotionRules() { return kRules; }

}  // namespace onnx_opt
