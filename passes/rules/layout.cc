// Chains of Reshape, Transpose, Squeeze, Unsqueeze, Flatten and Expand.
#include <algorithm>

#include "onnx_opt/ops/tensor/layout.h"
#include "onnx_opt/passes/rules/chain.h"
#include "onnx_opt/passes/rules/emit.h"
#include "onnx_opt/passes/rules/families.h"
#include "onnx_opt/passes/rules/fusable.h"
#include "onnx_opt/passes/rules/query.h"

namespace onnx_opt {
namespace {

Rewrite ShortenChain(const Match& m, Patch& patch) {
  const Chain whole = ChainAbove(m, m.out());
  if (whole.size() < 2) return Skip("there is no chain");
  if (IsAttentionMaskStep(m.root())) return Skip("runtimes fuse this mask");
  for (std::span chain = whole; chain.size() >= 2; chain = chain.subspan(1)) {
    // A Transpose that others need stays, so doing its work again would cost time.
    const auto is_shared_transpose = [](const Node* n) {
      return n->Is("Transpose") && !n->output()->HasOneUse();
    };
    const bool repeats_work = !m.root().Is("Transpose") &&
                              std::any_of(chain.begin(), chain.end() - 1, is_shared_transpose);
    const Value* source = chain.front()->input(0);
    Rearrangement steps(*source->shape());
    const Value* result = Follow(steps, chain) ? steps.Emit(m, patch, source) : nullptr;
    const Node* last = result && result != source ? result->producer() : nullptr;
    // One node that skips a shared one is progress too: that one may lose all its users.
    const bool skips = last && last->input(0) == source &&
                       !(repeats_work && last->Is("Transpose")) &&
                       (!last->Is("Transpose") || chain.size() == 2);
    if (result && patch.Gain(result) >= (skips || result == source ? 0 : 1)) return result;
    patch.Clear();
  }
  return Skip("the chain is as short as it gets");
}

// For when the rank is unknown, which the above needs.
Rewrite MergeTransposes(const Match& m, Patch& patch) {
  const Ints first = m.node("t").GetInts("perm"), second = m.root().GetInts("perm");
  if (first.empty() || first.size() != second.size() ||
      !std::ranges::is_permutation(first, Iota(std::ssize(first))) ||
      !std::ranges::is_permutation(first, second)) {
    return Skip("the permutations are unknown");
  }
  return EmitTranspose(patch, m["x"], Permute(first, second));
}

// The target does not refer to the input's dims, so it does not matter what they were.
Rewrite SkipReshape(const Match& m, Patch& patch) {
  const std::optional<Shape> target = m.view(m.root()).contents(1);
  const auto copies = [](const Dim& dim) { return !ProvablyDifferent(dim, 0); };
  if (m.root().GetInt("allowzero", 0) == 0 && (!target || std::ranges::any_of(*target, copies))) {
    return Skip("the target may copy a dim");
  }
  return patch.Copy(m.root(), {m["x"], m["target"]});
}

Rewrite TransposeToReshape(const Match& m, Patch& patch) {
  const Value* x = m["x"];
  std::optional<Ints> moved = Permutation(m.root());
  if (moved) std::erase_if(*moved, [&](int64_t axis) { return x->type().dim(axis) == 1; });
  if (!moved || !std::ranges::is_sorted(*moved)) return Skip("elements move");
  const Value* result = EmitReshape(m, patch, x, *m.out()->shape());
  if (!result || patch.Gain(result) < 0) return Skip("the target is not constant");
  return result;
}

Rewrite MergeExpands(const Match& m, Patch& patch) {
  if (!m.out()->shape()) return Skip("the rank is unknown");
  const Value* result = patch.Add("Expand", {m["x"], m["outer"]});
  if (SameShape(result, m.out())) return result;
  const std::optional<Ints> dims = ToInts(*m.out()->shape());
  if (!dims) return Skip("the inner Expand may widen more");
  return patch.Add("Expand", {m["x"], patch.IntList(*dims)});
}

// [a, n, 1, b] expanded to [a, n, r, b] and reshaped to [a, n * r, b] repeats each of n rows.
Rewrite RepeatToGather(const Match& m, Patch& patch) {
  constexpr int64_t kMaxRows = 4096, kMinRowElements = 8;
  const Value* x = m["x"];
  const Value *narrow = m["narrow"], *wide = m["wide"];
  if (!x->shape() || narrow->rank() != x->rank() + 1 || wide->rank() != narrow->rank() ||
      m.out()->rank() != x->rank()) {
    return Skip("it does not repeat one axis");
  }
  const int axis = std::ranges::mismatch(*x->shape(), *m.out()->shape()).in1 - x->shape()->begin();
  if (axis == x->rank()) return Skip("it does not repeat one axis");
  const Dim &rows = x->type().dim(axis), &total = m.out()->type().dim(axis);
  Shape expected = *x->shape();
  expected[axis] = total;
  if (!rows.is_constant() || !total.is_constant() || rows == 0 || total.value() > kMaxRows ||
      expected != *m.out()->shape()) {
    return Skip("it does not repeat one axis");
  }
  const int64_t repeats = total.value() / rows.value();
  for (const int added : {axis + 1, axis}) {
    expected = *x->shape();
    Dim& size = *expected.insert(expected.begin() + added, 1);
    if (expected != *narrow->shape()) continue;
    size = repeats;
    if (expected != *wide->shape()) continue;
    if (ProvablyLess(Product(std::span(*x->shape()).subspan(axis + 1)), kMinRowElements)) {
      return Skip("gathering short rows is slow");
    }
    Ints indices = Iota(total.value());
    for (int64_t& index : indices) index = added > axis ? index / repeats : index % rows.value();
    return patch.Add("Gather", {x, patch.IntList(indices)}, {{"axis", int64_t{axis}}});
  }
  return Skip("it does not repeat one axis");
}

constexpr Rule kRules[] = {
    {.name = "shorten-layout-chain",
     .summary = "Reshapes and Transposes in a row become their shortest equivalent",
     .pattern = "@reshape|Transpose|Expand|Tile",
     .rewrite = ShortenChain},
    {.name = "merge-transposes",
     .summary = "Two Transposes become one, whatever the sizes",
     .pattern = "Transpose(t:Transpose(x))",
     .rewrite = MergeTransposes},
    {.name = "merge-reshapes",
     .summary = "A Reshape to a full target skips the one before it",
     .pattern = "Reshape(@reshape(x), target)",
     .rewrite = SkipReshape},
    {.name = "merge-expands",
     .summary = "Two Expands become one",
     .pattern = "Expand(Expand(x), outer)",
     .rewrite = MergeExpands},
    {.name = "repeat-to-gather",
     .summary = "Unsqueeze, Expand and Reshape that repeat rows become a Gather",
     .pattern = "Reshape(wide:Expand|Tile(narrow:@reshape(x)))",
     .rewrite = RepeatToGather},
    {.name = "transpose-to-reshape",
     .summary = "A Transpose that moves only axes of size 1 becomes a Reshape",
     .pattern = "Transpose(x)",
     .phase = Phase::kLate,
     .rewrite = TransposeToReshape},
};

}  // namespace

std::span<const Rule> LayoutRules() { return kRules; }

}  // namespace onnx_opt
