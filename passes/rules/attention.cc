// Attention and its relatives, as single operators. Runtimes refuse empty tensors in these, so they
// are made only on request, which --opset is.
#include <algorithm>

#include "onnx_opt/passes/node_state.h"
#include "onnx_opt/passes/rules/attention_mask.h"
#include "onnx_opt/passes/rules/axis_selection.h"
#include "onnx_opt/passes/rules/chain.h"
#include "onnx_opt/passes/rules/emit.h"
#include "onnx_opt/passes/rules/families.h"
#include "onnx_opt/passes/rules/query.h"

namespace onnx_opt {
namespace {

enum Axis { kBatch, kHead, kToken, kFeature };

// The node that makes the value for nothing but its one user, if it is of this operator.
const Node* Private(const Match& m, const Value* value, std::string_view op) {
  const Node* node = value->HasOneUse() ? ProducedBy(value, op) : nullptr;
  return node && node->graph() == m.root().graph() ? node : nullptr;
}

// The value before any scalar factors, which are multiplied into `scale`.
const Value* Unscaled(const Match& m, const Value* value, double& scale) {
  const Node* node = Private(m, value, "Mul") ? value->producer() : Private(m, value, "Div");
  for (int i = 1; node && i >= node->Is("Div"); --i) {
    const std::optional<double> number = ScalarOf(node->input(i));
    if (!(number > 0.0) || node->input(1 - i)->rank() != value->rank()) continue;
    scale *= node->Is("Div") ? 1 / *number : *number;
    return Unscaled(m, node->input(1 - i), scale);
  }
  return value;
}

// `value` after one more Transpose and a Reshape, made from where its chain of such steps starts.
const Value* Rearranged(const Match& m, Patch& patch, const Value* value, const Ints& permutation,
                        const Shape& shape) {
  const Chain whole = ChainAbove(m, value);
  for (std::span chain = whole;; chain = chain.subspan(1)) {
    const Value* source = chain.empty() ? value : chain.front()->input(0);
    Rearrangement steps(*source->shape());
    const bool follows = Follow(steps, chain) && steps.Transpose(permutation);
    steps.Reshape(shape);
    const Value* result = follows ? steps.Emit(m, patch, source) : nullptr;
    if (result || chain.empty()) return result;
  }
}

// [batch, heads, tokens, features] as [batch, tokens, heads * features]. Null on failure.
const Value* Flat(const Match& m, Patch& patch, const Value* x) {
  const Shape& dims = *x->shape();
  const Node* source = x->producer();
  if (source && x->HasOneUse() && ProducedBy(x, "RotaryEmbedding") && dims[kHead].is_constant()) {
    const Value* input = Flat(m, patch, source->input(0));
    return input ? patch
                       .Copy(*source, InputsWith(*source, 0, input),
                             {{"num_heads", dims[kHead].value()}})
                       .output()
                 : nullptr;
  }
  if (ProducedBy(x, "Split") && AxisIn(*source, 0, 4) == kHead) {
    Ints sizes;
    for (const Value* part : source->outputs()) {
      sizes.push_back(part ? (part->type().dim(kHead) * dims[kFeature]).constant().value_or(0) : 0);
    }
    // The parts each make a Split of their own, and merge-nodes leaves one.
    const Value* whole =
        std::ranges::count(sizes, 0) == 0 ? Flat(m, patch, source->input(0)) : nullptr;
    if (whole) return EmitSplit(patch, whole, 2, sizes)[x->index()];
  }
  return Rearranged(m, patch, x, {0, 2, 1, 3},
                    {dims[kBatch], dims[kToken], dims[kHead] * dims[kFeature]});
}

// Whether Flat() only takes nodes away.
bool WasFlat(const Match& m, const Value* x) {
  if (ProducedBy(x, "RotaryEmbedding") || ProducedBy(x, "Split"))
    return WasFlat(m, x->producer()->input(0));
  return std::ranges::any_of(ChainAbove(m, x),
                             [](const Node* node) { return node->Is("Transpose"); }) ||
         (x->rank() == 4 && x->type().dim(kHead) == 1);
}

// The fewer heads of which `x` repeats each in a row; else `x`.
const Value* Unrepeated(const Match& m, const Value* x) {
  const std::optional<AxisSelection> heads = AxisSelection::Of(m, x);
  if (!heads || heads->axis != kHead || heads->drops_axis ||
      heads->indices.size() % heads->axis_size() != 0)
    return x;
  const int64_t repeats = std::ssize(heads->indices) / heads->axis_size();
  for (int64_t i = 0; i < std::ssize(heads->indices); ++i) {
    if (heads->indices[i] != i / repeats) return x;
  }
  return heads->source;
}

// Softmax(q @ k * scale + mask) @ v, with or without the guard that zeroes rows of NaN.
Rewrite FuseAttention(const Match& m, Patch& patch) {
  const Value *v = m["v"], *scores = m["scores"], *mask = nullptr;
  const bool is_guarded = m["zero"] != nullptr;
  if (scores->rank() != 4 || v->rank() != 4 || AxisIn(m.node("p"), -1, 4) != 3 ||
      (v->dtype() != DType::kFloat && v->dtype() != DType::kFloat16) ||
      (is_guarded && (Fill(m["zero"]) != 0.0 || !HasOneElement(m["zero"])))) {
    return Skip("it is no attention over heads");
  }
  double scale = 1;
  const Value* product = Unscaled(m, scores, scale);
  const Node* sum = Private(m, scores, "Add");
  for (int i = 0; sum && i < 2 && !Private(m, product, "MatMul"); ++i) {
    scale = 1;
    product = Unscaled(m, sum->input(i), scale);
    mask = sum->input(1 - i);
  }
  const Node* matmul = Private(m, product, "MatMul");
  if (!matmul || matmul->input(0)->rank() != 4 || matmul->input(1)->rank() != 4) {
    return Skip("it is no attention over heads");
  }
  const Value *q = Unscaled(m, matmul->input(0), scale),
              *keys = Unscaled(m, matmul->input(1), scale);
  const Shape &qs = *q->shape(), &ks = *keys->shape(), &vs = *v->shape();
  const Shape wanted = {qs[kBatch], qs[kHead], qs[kToken], vs[kToken]};
  if (ks[kBatch] != qs[kBatch] || vs[kBatch] != qs[kBatch] || ks[kHead] != qs[kHead] ||
      vs[kHead] != qs[kHead] || ks[3] != vs[kToken] || scores->shape() != wanted ||
      !qs[kHead].is_constant() || (mask && !mask->shape())) {
    return Skip("a size may be broadcast");
  }
  const Value* k = Rearranged(m, patch, keys, {0, 1, 3, 2}, {ks[0], ks[1], ks[3], ks[2]});
  const std::optional<AttentionMask> prepared =
      PrepareMask(m, patch, mask, wanted, is_guarded, q, v);
  if (!k || !prepared) return Skip("a size may be broadcast");

  const Value* y =
      patch.Add("Attention", {q, k, v, prepared->bias}, {{"scale", static_cast<float>(scale)}});
  return prepared->sees_keys ? patch.Add("Where", {prepared->sees_keys, y, prepared->blind_result})
                             : y;
}

Rewrite ShareHeads(const Match& m, Patch& patch) {
  const Value *k = Unrepeated(m, m["k"]), *v = Unrepeated(m, m["v"]);
  if (m["k"]->rank() != 4 || k == m["k"] || v == m["v"] ||
      k->type().dim(kHead) != v->type().dim(kHead) || m.root().num_inputs() > 4 ||
      m.root().num_outputs() > 1) {
    return Skip("the keys and values are not repeated alike");
  }
  Values inputs = InputsWith(m.root(), 1, k);
  inputs[2] = v;
  return patch.Copy(m.root(), inputs);
}

// The Concats that extend a cache become the operator's own inputs and outputs.
Rewrite AbsorbCache(const Match& m, Patch& patch) {
  const Node &node = m.root(), &keys = m.node("keys"), &values = m.node("values");
  const auto is_cache = [&](const Node& concat, const Value* past) {
    const auto is_later = [&](const Use& use) {
      return use.node == &node || NodeState::Of(*use.node).position > NodeState::Of(node).position;
    };
    return concat.num_inputs() == 2 && past->rank() == 4 && concat.input(1)->rank() == 4 &&
           AxisIn(concat, 0, 4) == kToken && std::ranges::all_of(concat.output()->uses(), is_later);
  };
  if (node.num_inputs() > 4 || node.num_outputs() > 1 || node.GetInt("is_causal", 0) != 0 ||
      &keys == &values || !is_cache(keys, m["past_k"]) || !is_cache(values, m["past_v"]) ||
      m["past_k"]->type().dim(kToken) != m["past_v"]->type().dim(kToken) || m["q"] == m["keys"] ||
      m["q"] == m["values"]) {
    return Skip("they are not the two halves of a cache");
  }
  const Values outputs =
      patch.AddMulti("Attention", {m["q"], m["k"], m["v"], node.input(3), m["past_k"], m["past_v"]},
                     {node.attributes().begin(), node.attributes().end()}, 3);
  patch.Replace(m["keys"], outputs[1]);
  patch.Replace(m["values"], outputs[2]);
  return outputs[0];
}

// The operator splits and joins the heads itself.
Rewrite AbsorbHeads(const Match& m, Patch& patch) {
  const Node& node = m.root();
  Values inputs = InputsOf(node);
  const auto has_heads = [&](const Value* x) {
    return x->rank() == 4 && x->type().dim(kHead).is_constant() && WasFlat(m, x);
  };
  // A guard for rows without keys goes along, unless it differs by head.
  const Node* guard = SoleUser(m.out());
  if (guard &&
      !(ProducedBy(guard->output(), "Where") && guard->graph() == node.graph() &&
        guard->input(1) == m.out() && guard->input(2)->rank() == 0 &&
        guard->input(0)->rank() == 4 && SameShape(guard->output(), m.out()) &&
        guard->input(0)->type().dim(kHead) == 1 && guard->input(0)->type().dim(kFeature) == 1)) {
    guard = nullptr;
  }
  const Value* heads = guard ? guard->output() : m.out();
  const Chain chain = ChainBelow(m, heads);
  if (chain.empty() || !std::all_of(inputs.begin(), inputs.begin() + 3, has_heads)) {
    return Skip("the heads do not come from one axis");
  }
  const Attributes counts = {{"q_num_heads", inputs[0]->type().dim(kHead).value()},
                             {"kv_num_heads", inputs[1]->type().dim(kHead).value()}};
  for (const Value*& input : std::span(inputs).first(3)) {
    input = Flat(m, patch, input);
    if (!input) return Skip("the heads do not come from one axis");
  }
  const Node& flat = patch.Copy(node, inputs, counts);
  const Value* y = flat.output();
  patch.InsertBefore(*chain.back());
  if (guard)
    y = patch.Add("Where", {EmitSqueeze(patch, guard->input(0), {kHead}), y, guard->input(2)});
  const Shape& dims = *heads->shape();
  Rearrangement steps({dims[kBatch], dims[kToken], dims[kHead] * dims[kFeature]});
  steps.Reshape({dims[kBatch], dims[kToken], dims[kHead], dims[kFeature]});
  y = y->shape() && steps.Transpose({0, 2, 1, 3}) && Follow(steps, chain) ? steps.Emit(m, patch, y)
                                                                          : nullptr;
  if (!y) return Skip("the heads do not come from one axis");
  patch.Replace(chain.back()->output(), y);
  for (int i = 1; i < node.num_outputs(); ++i) patch.Replace(node.output(i), flat.output(i));
  return Values();
}

// 1 if the two halves of the last axis are provably equal, -1 if they are opposites, else 0.
int Symmetry(const Match& m, const Value* value, int depth = 10) {
  if (value->rank() == 0 || (value->rank() > 0 && value->type().dim(-1) == 1)) return 1;
  if (const std::optional<std::vector<double>> numbers = Numbers(value);
      numbers && !numbers->empty()) {
    const int64_t width = value->constant()->dim(-1);
    for (const int sign : {1, -1}) {
      const auto mirrors = [&](int64_t i) {
        return i % width >= width / 2 || (*numbers)[i] == sign * (*numbers)[i + width / 2];
      };
      if (std::ranges::all_of(Iota(std::ssize(*numbers)), mirrors)) return sign;
    }
    return 0;
  }
  const Node* node = value->producer();
  if (depth == 0 || !node || !IsUnderstood(*node) || value->rank() < 0 || node->num_inputs() == 0)
    return 0;
  const Value* input = node->input(0);
  if (node->Is("Concat")) {
    return node->num_inputs() == 2 && input == node->input(1) &&
           AxisIn(*node, 0, value->rank()) == value->rank() - 1;
  }
  if (node->Is("Mul"))
    return Symmetry(m, input, depth - 1) * Symmetry(m, node->input(1), depth - 1);
  if (node->Is("Cos") || node->Is("Sin") || node->Is("Cast"))
    return Symmetry(m, input, depth - 1) == 1;
  const bool keeps_rows =
      m.Has(*node, kReshapes) || node->Is("Expand") || node->Is("Slice") ||
      (node->Is("Gather") && AxisIn(*node, 0, input->rank()) < input->rank() - 1);
  return keeps_rows && input->rank() > 0 && input->type().dim(-1) == value->type().dim(-1)
             ? Symmetry(m, input, depth - 1)
             : 0;
}

// x * cos + (x with its halves swapped) * (sin with its first half negated).
Rewrite FuseRotary(const Match& m, Patch& patch) {
  const Value* x = m["x"];
  const std::optional<AxisSelection> swap = AxisSelection::Of(m, m["swapped"]);
  const int64_t width = swap ? swap->axis_size() : 0;
  Ints order = Iota(width);
  std::rotate(order.begin(), order.begin() + width / 2, order.end());
  if (!swap || x->rank() != 4 || swap->axis != kFeature || width % 2 != 0 ||
      swap->indices != order || (x->dtype() != DType::kFloat && x->dtype() != DType::kFloat16) ||
      Symmetry(m, m["cos"]) != 1 || Symmetry(m, m["sin"]) != -1) {
    return Skip("it is no rotation of halves");
  }
  if (!SameShape(x, m.out())) return Skip("a size may be broadcast");
  const Shape wanted = {x->type().dim(kBatch), x->type().dim(kToken), width / 2};
  Values inputs = {x};
  for (const Value* table : {m["cos"], m["sin"]}) {
    if (table->rank() < 1 || table->type().dim(-1) != width ||
        (table->rank() > 2 && table->type().dim(-3) != 1)) {
      return Skip("it is no rotation of halves");
    }
    table = EmitSlice(patch, table, {{table->rank() - 1, width / 2, width}});
    table = EmitSqueeze(patch, EmitUnsqueeze(patch, table, Iota(4 - table->rank())), {kHead});
    if (!inputs.emplace_back(ExpandTo(m, patch, table, wanted, {x})))
      return Skip("a size may be broadcast");
  }
  return patch.Add("RotaryEmbedding", inputs);
}

// Exporters normalize groups as instances of a reshaped tensor.
Rewrite FuseGroupNorm(const Match& m, Patch& patch) {
  const Value *x = m["x"], *grouped = m["grouped"];
  const Node& norm = m.node("norm");
  const auto by_channel = [&](const Value* k) {
    const int axis = k->rank() - x->rank() + 1;
    return axis >= 0 && axis <= 1 && k->is_initializer() &&
           k->type().dim(axis) == x->type().dim(1) && Product(*k->shape()) == x->type().dim(1);
  };
  if (m.opset() < 21 || x->rank() < 3 || grouped->rank() != 3 || !SameShape(x, m.out()) ||
      !SameShape(x, m["back"]) || grouped->type().dim(0) != x->type().dim(0) ||
      !grouped->type().dim(1).is_constant() ||
      !ExactDiv(x->type().dim(1), grouped->type().dim(1)) || Fill(norm.input(1)) != 1.0 ||
      Fill(norm.input(2)) != 0.0 || !by_channel(m["scale"]) || !by_channel(m["bias"])) {
    return Skip("it does not normalize groups of channels");
  }
  const auto flat = [&](const Value* k) { return patch.Fold("Reshape", {k, patch.IntList({-1})}); };
  return patch.Add("GroupNormalization", {x, flat(m["scale"]), flat(m["bias"])},
                   {{"num_groups", grouped->type().dim(1).value()},
                    {"epsilon", norm.GetFloat("epsilon", 1e-5F)}});
}

constexpr Rule kRules[] = {
    {.name = "fuse-attention",
     .summary = "Softmax(q @ k * scale + mask) @ v => Attention (opset 23)",
     .pattern =
         "MatMul(p:Softmax(scores), v); MatMul(Where(IsNaN(p:Softmax(scores)), #zero, p), v)",
     .numerics = Numerics::kRounding,
     .phase = Phase::kLate,
     .is_opt_in = true,
     .rewrite = FuseAttention},
    {.name = "share-heads",
     .summary = "Attention repeats the heads of keys and values itself",
     .pattern = "Attention(q, k, v)",
     .is_opt_in = true,
     .rewrite = ShareHeads},
    {.name = "absorb-cache",
     .summary = "Attention extends the cache of keys and values itself",
     .pattern = "Attention(q, keys:*Concat(past_k, k), values:*Concat(past_v, v))",
     .is_opt_in = true,
     .rewrite = AbsorbCache},
    {.name = "absorb-heads",
     .summary = "Attention splits and joins the heads itself",
     .pattern = "Attention",
     .phase = Phase::kLate,
     .is_opt_in = true,
     .rewrite = AbsorbHeads},
    {.name = "fuse-rotary",
     .summary = "A rotation of the two halves of each head becomes RotaryEmbedding (opset 23)",
     .pattern = "Add(Mul(x, cos), Mul(swapped:Gather(x), sin))",
     .numerics = Numerics::kRounding,
     .phase = Phase::kLate,
     .is_opt_in = true,
     .rewrite = FuseRotary},
    {.name = "fuse-group-norm",
     .summary = "InstanceNormalization between Reshapes becomes GroupNormalization (opset 21)",
     .pattern =
         "Add(Mul(back:Reshape(norm:InstanceNormalization(grouped:Reshape(x))), #scale), #bias)",
     .numerics = Numerics::kRounding,
     .is_opt_in = true,
     .rewrite = FuseGroupNorm},
};

}  // namespace

std::span<const Rule> AttentionRules() { return kRules; }

}  // namespace onnx_opt
