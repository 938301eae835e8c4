// Concat of other Concats, of pieces of one tensor, and of like operations on such pieces.
#include <algorithm>

#include "onnx_opt/passes/rules/axis_selection.h"
#include "onnx_opt/passes/rules/emit.h"
#include "onnx_opt/passes/rules/families.h"
#include "onnx_opt/passes/rules/query.h"

namespace onnx_opt {
namespace {

constexpr int kMaxParts = 1024;

Rewrite TidyParts(const Match& m, Patch& patch) {
  const Node& node = m.root();
  const int rank = m.out()->rank();
  const int axis = AxisIn(node, 0, std::max(rank, 0));
  Values parts;
  for (const Value* part : node.inputs()) {
    const Node* inner = ProducedBy(part, "Concat");
    if (inner && inner->graph() == node.graph() && part->HasOneUse() &&
        inner->num_inputs() < kMaxParts && AxisIn(*inner, 0, std::max(rank, 0)) == axis) {
      parts.insert(parts.end(), inner->inputs().begin(), inner->inputs().end());
    } else if (!part->shape() || part->type().dim(axis) != 0) {
      parts.push_back(part);
    }
  }
  if (parts.empty() || parts == InputsOf(node)) return Skip("no part is empty or a Concat");
  return patch.Copy(node, parts);
}

Rewrite JoinSelections(const Match& m, Patch& patch) {
  const Node& node = m.root();
  if (!m.out()->shape() || m.out()->type().contents) return Skip("the rank is unknown");
  const int axis = AxisIn(node, 0, m.out()->rank());
  Values parts;
  for (int first = 0, last; first < node.num_inputs(); first = last) {
    std::optional<AxisSelection> joined;
    for (last = first; last < node.num_inputs(); ++last) {
      const std::optional<AxisSelection> part = AxisSelection::Of(m, node.input(last));
      if (!part || part->drops_axis || part->axis != axis ||
          (joined && joined->source != part->source))
        break;
      if (joined) {
        joined->indices.insert(joined->indices.end(), part->indices.begin(), part->indices.end());
      } else {
        joined = part;
      }
    }
    const Value* result = last - first > 1 ? joined->Emit(patch) : nullptr;
    if (!result) last = first + 1;
    parts.push_back(result ? result : node.input(first));
  }
  if (std::ssize(parts) == node.num_inputs()) return Skip("no neighbours come from one tensor");
  const Value* result = parts.size() == 1 ? parts[0] : patch.Copy(node, parts).output();
  if (patch.Gain(result) < (parts.size() == 1 ? 0 : 1)) return Skip("it would take more nodes");
  return result;
}

// For sizes that are not static.
Rewrite UndoSplit(const Match& m, Patch& /*patch*/) {
  const Node* split = ProducedBy(m["x"], "Split");
  const int rank = std::max(m.out()->rank(), 0);
  if (!split || !std::ranges::equal(split->outputs(), m.root().inputs()) ||
      AxisIn(*split, 0, rank) != AxisIn(m.root(), 0, rank)) {
    return Skip("the parts are not those of one Split");
  }
  return split->input(0);
}

// The tensor that a part is a selection of, before a few elementwise operators.
const Value* OriginOf(const Match& m, const Value* part, int axis) {
  for (int step = 0; step < 6; ++step) {
    if (const std::optional<AxisSelection> selection = AxisSelection::Of(m, part)) {
      return selection->axis == axis && !selection->drops_axis ? selection->source : nullptr;
    }
    const Node* node = part->producer();
    if (!node || !m.Has(*node, kElementwise) || !part->HasOneUse()) break;
    const auto data = std::ranges::find_if(node->inputs(),
                                           [&](const Value* v) { return v && SameShape(v, part); });
    if (data == node->inputs().end()) break;
    part = *data;
  }
  return nullptr;
}

// Each operand of the parts, joined; null if that cannot be done.
const Value* JoinOperands(const Match& m, Patch& patch, int index, int axis) {
  const Node& root = m.root();
  Values operands;
  bool are_full = true, are_scalars = true;
  for (const Value* part : root.inputs()) {
    const Value* operand = operands.emplace_back(part->producer()->input(index));
    if (!operand) return nullptr;
    are_full &= SameShape(operand, part);
    // The joined scalars are worth their nodes only if they are constant, or serve other Concats
    // too.
    are_scalars &= operand->rank() == 0 && part->type().dim(axis) == 1 &&
                   (operand->constant() || !operand->HasOneUse());
  }
  if (are_full) return patch.AddOrFold("Concat", operands, {{"axis", int64_t{axis}}});
  if (operands[0]->rank() == 0 && std::ranges::count(operands, operands[0]) == std::ssize(operands))
    return operands[0];
  if (!are_scalars || root.input(0)->producer()->Is("Clip")) return nullptr;
  for (const Value*& operand : operands)
    operand = EmitUnsqueeze(patch, operand, Iota(m.out()->rank() - axis));
  return patch.AddOrFold("Concat", operands, {{"axis", int64_t{0}}});
}

// Only for pieces of one tensor, which then meet again. Elsewhere it would part a Conv from its
// Relu.
Rewrite SinkElementwise(const Match& m, Patch& patch) {
  const Node &root = m.root(), &first = m.node("x");
  if (!m.out()->shape() || root.num_inputs() < 2) return Skip("the rank is unknown");
  const int axis = AxisIn(root, 0, m.out()->rank());
  const Value* origin = OriginOf(m, m["x"], axis);
  const auto is_alike = [&](const Value* part) {
    const Node* node = part->producer();
    return node && node->op() == first.op() && node->graph() == root.graph() &&
           node->num_inputs() == first.num_inputs() &&
           std::ranges::equal(node->attributes(), first.attributes(), SameAttribute) &&
           OriginOf(m, part, axis) == origin;
  };
  if (!origin || !std::ranges::all_of(root.inputs(), is_alike))
    return Skip("the parts are not alike");
  Values inputs;
  for (int i = 0; i < first.num_inputs(); ++i) {
    if (!inputs.emplace_back(JoinOperands(m, patch, i, axis)))
      return Skip("the operands cannot be joined");
  }
  return patch.Copy(first, inputs);
}

// Concat(-a, b) * s => Concat(a, b) * (s * signs), as in rotary embeddings, where all layers share
// s.
Rewrite MoveSigns(const Match& m, Patch& patch) {
  const Node& concat = m.node("c");
  const Value* factor = m["s"];
  if (!m["c"]->shape() || !IsCommonFloat(factor->dtype())) return Skip("the rank is unknown");
  const int axis = AxisIn(concat, 0, m["c"]->rank());
  Values parts;
  std::vector<double> signs;
  for (const Value* part : concat.inputs()) {
    const Node* negation = part->HasOneUse() ? ProducedBy(part, "Neg") : nullptr;
    const std::optional<int64_t> size =
        part->shape() ? part->type().dim(axis).constant() : std::nullopt;
    if (!size || *size > kMaxParts) return Skip("the sizes are dynamic");
    parts.push_back(negation ? negation->input(0) : part);
    signs.insert(signs.end(), *size, negation ? -1 : 1);
  }
  if (parts == InputsOf(concat)) return Skip("no part is negated");
  if (factor->HasOneUse() && !factor->is_initializer()) return Skip("the factor is not shared");
  Ints dims(m["c"]->rank() - axis, 1);
  dims[0] = std::ssize(signs);
  const Value* signed_factor =
      patch.AddOrFold("Mul", {factor, EmitNumbers(patch, factor->dtype(), signs, dims)});
  return patch.Add("Mul", {patch.Copy(concat, parts).output(), signed_factor});
}

constexpr Rule kRules[] = {
    {.name = "tidy-concat",
     .summary = "A Concat drops empty parts and takes in nested Concats",
     .pattern = "Concat",
     .rewrite = TidyParts},
    {.name = "undo-split",
     .summary = "Concat(Split(x)) => x",
     .pattern = "Concat(x)",
     .rewrite = UndoSplit},
    {.name = "join-selections",
     .summary = "A Concat of pieces of one tensor becomes one Slice or Gather",
     .pattern = "Concat",
     .rewrite = JoinSelections},
    {.name = "join-elementwise",
     .summary = "Like operators on the pieces of one tensor move behind their Concat",
     .pattern = "Concat(x:@elementwise)",
     .rewrite = SinkElementwise},
    {.name = "move-signs",
     .summary = "Concat(-a, b) * s => Concat(a, b) * (s * signs) for a shared s",
     .pattern = "Mul(c:Concat, s)",
     .rewrite = MoveSigns},
};

}  // namespace

std::span<const Rule> ConcatRules() { return kRules; }

}  // namespace onnx_opt
