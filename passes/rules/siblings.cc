// Nodes that do the same to one tensor, or to its parts, do it together. The queries, keys and
// values of attention are the usual case.
#include <algorithm>

#include "onnx_opt/ops/tensor/layout.h"
#include "onnx_opt/passes/node_state.h"
#include "onnx_opt/passes/rules/axis_selection.h"
#include "onnx_opt/passes/rules/chain.h"
#include "onnx_opt/passes/rules/emit.h"
#include "onnx_opt/passes/rules/families.h"
#include "onnx_opt/passes/rules/fusable.h"
#include "onnx_opt/passes/rules/query.h"

namespace onnx_opt {
namespace {

constexpr size_t kMaxParts = 16;

// MatMul(x, weights) + bias, whose result is split into heads.
struct Projection {
  static std::optional<Projection> Of(const Match& m, const Node& node) {
    const auto is_own = [](const Value* v, int rank) {
      return v->is_initializer() && v->constant() && v->rank() == rank && v->HasOneUse();
    };
    if (!ProducedBy(node.output(), "MatMul") || node.graph() != m.root().graph() ||
        !is_own(node.input(1), 2) || node.input(1)->constant()->size() == 0) {
      return std::nullopt;
    }
    Projection projection{&node, node.input(1), nullptr, node.output()};
    if (const Node* sum = SoleUser(node.output());
        sum && sum->graph() == node.graph() && ProducedBy(sum->output(), "Add")) {
      const Value* bias = sum->input(sum->input(0) == node.output() ? 1 : 0);
      if (!bias->is_initializer() || !bias->constant() ||
          bias->shape() != Shape{projection.columns()}) {
        return std::nullopt;
      }
      projection.bias = bias;
      projection.result = sum->output();
    }
    const Node* user = SoleUser(projection.result);
    const bool has_heads =
        user && (IsLink(m, *user) || user->Is("Attention") || user->Is("RotaryEmbedding"));
    return has_heads ? std::optional(projection) : std::nullopt;
  }

  int64_t columns() const { return weights->constant()->dim(1); }

  const Node* product;
  const Value* weights;
  const Value* bias;
  const Value* result;
};

Rewrite MergeProjections(const Match& m, Patch& patch) {
  // Results that are computed long before they are needed would hold memory.
  constexpr uint32_t kMaxDistance = 48;
  const Value* x = m["x"];
  if (x->uses().size() < 2 || x->uses().size() > 256 || x->rank() < 1 ||
      !IsCommonFloat(x->dtype()) || ProducedBy(x, "DequantizeLinear") ||
      !Projection::Of(m, m.root())) {
    return Skip("it is not a projection into heads");
  }
  std::vector<Projection> parts;
  for (const Node* node = &m.root(); node && parts.size() < kMaxParts; node = node->next()) {
    if (NodeState::Of(*node).position - NodeState::Of(m.root()).position > kMaxDistance) break;
    const std::optional<Projection> part =
        node->input(0) == x ? Projection::Of(m, *node) : std::nullopt;
    if (part) parts.push_back(*part);
  }
  const int64_t biases = std::ranges::count_if(parts, [](const Projection& p) { return p.bias; });
  if (std::ssize(parts) + biases <= 2 + (biases > 0)) return Skip("it would take more nodes");
  if (std::ranges::any_of(parts,
                          [](const Projection& p) { return FeedsMaskedAttention(p.result); })) {
    return Skip("runtimes fuse this attention");
  }

  Values weights, shifts;
  Ints sizes;
  for (const Projection& part : parts) {
    weights.push_back(part.weights);
    sizes.push_back(part.columns());
    if (biases == 0) continue;
    shifts.push_back(part.bias ? part.bias
                               : EmitNumbers(patch, x->dtype(), std::vector(part.columns(), 0.0),
                                             {part.columns()}));
  }
  const Value* all =
      patch.Add("MatMul", {x, patch.Fold("Concat", weights, {{"axis", int64_t{1}}})});
  if (biases > 0)
    all = patch.Add("Add", {all, patch.Fold("Concat", shifts, {{"axis", int64_t{0}}})});
  const Values results = EmitSplit(patch, all, x->rank() - 1, sizes);
  for (size_t i = 0; i < parts.size(); ++i) patch.Replace(parts[i].result, results[i]);
  return Values();
}

// Replaces the end of the chain below `part`, given `piece` and the steps that turn that into
// `part`.
bool Continue(const Match& m, Patch& patch, const Value* part, const Value* piece,
              Rearrangement steps) {
  const Chain chain = ChainBelow(m, part);
  const Value* result = Follow(steps, chain) ? steps.Emit(m, patch, piece) : nullptr;
  if (result) patch.Replace(chain.empty() ? part : chain.back()->output(), result);
  return result != nullptr;
}

// Gives the whole the layout of one part's chain: a Reshape that divides the split axis, then a
// Transpose.
bool SplitInLayoutOf(const Match& m, Patch& patch, const Chain& chain) {
  const Node& split = m.root();
  const Value* x = split.input(0);
  const int axis = AxisIn(split, 0, x->rank());
  auto step = chain.begin();
  Shape grouped = *(*step)->input(0)->shape();
  const Shape before = grouped;
  if (!(*step)->Is("Transpose")) grouped = *(*step++)->output()->shape();
  const bool transposes = step != chain.end() && (*step)->Is("Transpose");
  const Ints permutation = transposes ? *Permutation(**step) : Iota(std::ssize(grouped));

  if (std::ssize(grouped) <= axis || !before[axis].is_constant() || !grouped[axis].is_constant() ||
      !std::equal(before.begin(), before.begin() + axis, grouped.begin()) || grouped[axis] == 0 ||
      before[axis] == 0 || before[axis].value() % grouped[axis].value() != 0 ||
      Product(std::span(before).subspan(axis)) != Product(std::span(grouped).subspan(axis))) {
    return false;
  }
  const int64_t unit = before[axis].value() / grouped[axis].value();
  Ints sizes;
  int64_t total = 0;
  for (const Value* part : split.outputs()) {
    const std::optional<int64_t> size = part->type().dim(axis).constant();
    if (!size || *size % unit != 0) return false;
    total += sizes.emplace_back(*size / unit);
  }
  grouped[axis] = total;
  const Value* whole = EmitReshape(m, patch, x, grouped);
  if (!whole) return false;
  const Values pieces =
      EmitSplit(patch, EmitTranspose(patch, whole, permutation), Inverse(permutation)[axis], sizes);
  for (size_t i = 0; i < pieces.size(); ++i) {
    grouped[axis] = sizes[i];
    Rearrangement back(Permute(grouped, permutation));
    if (!back.Transpose(Inverse(permutation))) return false;
    back.Reshape(*split.output(i)->shape());
    if (!Continue(m, patch, split.output(i), pieces[i], back)) return false;
  }
  return true;
}

Rewrite SplitLater(const Match& m, Patch& patch) {
  const Node& split = m.root();
  const auto is_rearranged = [&](const Value* part) {
    return part && !ChainBelow(m, part).empty();
  };
  if (!m["x"]->shape() || split.outputs().size() > kMaxParts ||
      !std::ranges::all_of(split.outputs(), is_rearranged)) {
    return Skip("a part keeps its layout");
  }
  if (std::ranges::any_of(split.outputs(), FeedsMaskedAttention)) {
    return Skip("runtimes fuse this attention");
  }
  int best_gain = 0;
  Chain best;
  for (const Value* part : split.outputs()) {
    const Chain chain = ChainBelow(m, part);
    if (const int gain = SplitInLayoutOf(m, patch, chain) ? patch.Gain() : 0; gain > best_gain) {
      best_gain = gain;
      best = chain;
    }
    patch.Clear();
  }
  if (best.empty() || !SplitInLayoutOf(m, patch, best)) return Skip("it would take more nodes");
  return Values();
}

// What Gathers or a Split take from each index of one axis, if the root takes the first.
Values Layers(const Match& m, int& axis) {
  const std::optional<AxisSelection> first = m.out() ? AxisSelection::Of(m, m.out()) : std::nullopt;
  if (!first || first->indices != Ints{0} || first->axis_size() > kMaxParts) return {};
  axis = first->axis;
  Values layers(first->axis_size());
  for (const Use& use : first->source->uses()) {
    for (const Value* output : use.node->outputs()) {
      const std::optional<AxisSelection> layer =
          output && use.index == 0 && use.node->graph() == m.root().graph()
              ? AxisSelection::Of(m, output)
              : std::nullopt;
      if (!layer || layer->axis != axis || layer->indices.size() != 1) return {};
      layers[layer->indices[0]] = output;
    }
  }
  return std::ranges::count(layers, nullptr) == 0 ? layers : Values();
}

// The stacking axis merges into another one, along which a Split then gives the layers as they are.
Rewrite Unstack(const Match& m, Patch& patch) {
  const Value* stack = m["x"];
  int axis = 0;
  const Values layers = Layers(m, axis);
  Chain chain = layers.size() < 2 ? Chain() : ChainAbove(m, stack);
  if (chain.empty()) return Skip("it does not unstack a rearranged tensor");
  const auto is_shared = [](const Node* node) { return !node->output()->HasOneUse(); };
  chain.erase(chain.begin(), std::find_if(chain.rbegin() + 1, chain.rend(), is_shared).base());

  Shape layer = *stack->shape();
  layer.erase(layer.begin() + axis);
  const Value* source = chain.front()->input(0);
  for (int host = 0; host < std::ssize(layer); ++host, patch.Clear()) {
    Ints order = Iota(stack->rank());
    order.erase(order.begin() + axis);
    order.insert(order.begin() + host, axis);
    Shape merged = layer;
    merged[host] *= std::ssize(layers);
    Rearrangement steps(*source->shape());
    if (!layer[host].is_constant() || !Follow(steps, chain) || !steps.Transpose(order)) continue;
    steps.Reshape(merged);
    patch.InsertBefore(*stack->producer());
    const Value* whole = steps.Emit(m, patch, source);
    if (!whole) continue;
    const Values pieces = EmitSplit(patch, whole, host, Ints(layers.size(), layer[host].value()));
    bool is_complete = true;
    for (size_t i = 0; i < layers.size(); ++i) {
      Rearrangement back(layer);
      back.Reshape(*layers[i]->shape());
      is_complete = is_complete && Continue(m, patch, layers[i], pieces[i], back);
    }
    // One node less is what a Split alone would gain, with a Reshape for each layer's trouble.
    if (is_complete && patch.Gain() > 1) return Values();
  }
  return Skip("it would take more nodes");
}

constexpr Rule kRules[] = {
    {.name = "merge-projections",
     .summary = "MatMuls that project one tensor into heads become one MatMul and a Split",
     .pattern = "MatMul(x, #w)",
     .numerics = Numerics::kRounding,
     .phase = Phase::kLast,
     .rewrite = MergeProjections},
    {.name = "split-later",
     .summary = "The Reshapes and Transposes of all parts of a Split are done once, before it",
     .pattern = "Split(x)",
     .phase = Phase::kLate,
     .rewrite = SplitLater},
    {.name = "unstack-to-split",
     .summary = "Taking a rearranged tensor apart along an axis becomes one Split",
     .pattern = "Gather|Split(x)",
     .rewrite = Unstack},
};

}  // namespace

std::span<const Rule> SiblingRules() { return kRules; }

}  // namespace onnx_opt
