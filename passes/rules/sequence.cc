// Sequences and optionals whose parts are known give way to the parts.
#include <algorithm>

#include "onnx_opt/passes/rules/emit.h"
#include "onnx_opt/passes/rules/families.h"
#include "onnx_opt/passes/rules/query.h"

namespace onnx_opt {
namespace {

constexpr int64_t kMaxItems = 1024;

std::optional<Values> ItemsOf(const Value* sequence) {
  if (ProducedBy(sequence, "SequenceEmpty")) return Values();
  const Node* node = ProducedBy(sequence, "SequenceConstruct");
  return node && node->num_inputs() <= kMaxItems ? std::optional(InputsOf(*node)) : std::nullopt;
}

// A position in [-size, size), or up to `size` itself for an insertion.
std::optional<int64_t> Position(const Value* given, int64_t size, bool may_be_end) {
  const std::optional<double> number = ScalarOf(given);
  if (!number || *number < -size || *number >= size + may_be_end) return std::nullopt;
  return static_cast<int64_t>(*number < 0 ? *number + size : *number);
}

Rewrite TakeItem(const Match& m, Patch& /*patch*/) {
  const std::optional<Values> items = ItemsOf(m["s"]);
  const std::optional<int64_t> position =
      items ? Position(m["i"], std::ssize(*items), false) : std::nullopt;
  if (!position) return Skip("the item is unknown");
  return (*items)[*position];
}

Rewrite CountItems(const Match& m, Patch& patch) {
  const std::optional<Values> items = ItemsOf(m["s"]);
  if (!items) return Skip("the items are unknown");
  return patch.Constant(Tensor::Scalar<int64_t>(std::ssize(*items)));
}

Rewrite EditItems(const Match& m, Patch& patch) {
  const Node& node = m.root();
  std::optional<Values> items = ItemsOf(m["s"]);
  if (!items) return Skip("the items are unknown");
  const bool inserts = node.Is("SequenceInsert");
  const int64_t size = std::ssize(*items);
  const Value* given = node.input(inserts ? 2 : 1);
  const std::optional<int64_t> position = given ? Position(given, size, inserts) : size - !inserts;
  if (!position || (!inserts && size < 2))
    return Skip("the position is unknown, or nothing is left");
  if (inserts) {
    items->insert(items->begin() + *position, node.input(1));
  } else {
    items->erase(items->begin() + *position);
  }
  return patch.Add("SequenceConstruct", *items);
}

Rewrite ConcatItems(const Match& m, Patch& patch) {
  Values items = InputsOf(m.node("s"));
  const int64_t axis = m.root().GetInt("axis", 0);
  if (m.root().GetInt("new_axis", 0) != 0) {
    for (const Value*& item : items) item = EmitUnsqueeze(patch, item, {axis});
  }
  const Value* result = patch.Add("Concat", items, {{"axis", axis}});
  if (patch.Gain(result) < -1) return Skip("stacking by hand takes more nodes");
  return result;
}

Rewrite SplitIntoItems(const Match& m, Patch& patch) {
  const Node& node = m.root();
  const Value *x = m["x"], *split = node.input(1);
  const auto dissolves = [](const Use& use) {
    return (use.node->Is("SequenceAt") && ScalarOf(use.node->input(1))) ||
           use.node->Is("SequenceLength") ||
           (use.node->Is("ConcatFromSequence") && use.node->GetInt("new_axis", 0) == 0);
  };
  if (m.out()->is_graph_output() || !std::ranges::all_of(m.out()->uses(), dissolves))
    return Skip("the sequence is needed");
  std::optional<Ints> sizes = split ? m.view(node).ints(1) : Ints{1};
  if (!x->shape() || !sizes) return Skip("the sizes are unknown");
  const int axis = AxisIn(node, 0, x->rank());
  if (!split || split->rank() == 0) {
    const int64_t chunk = (*sizes)[0], length = x->type().dim(axis).constant().value_or(0);
    if (chunk < 1 || length < 1 || length / chunk > kMaxItems) return Skip("the sizes are unknown");
    sizes->assign(length / chunk, chunk);
    if (length % chunk != 0) sizes->push_back(length % chunk);
  }
  if (sizes->empty()) return Skip("the sizes are unknown");
  Values items;
  if (!split && node.GetInt("keepdims", 1) == 0) {
    for (int64_t i = 0; i < std::ssize(*sizes); ++i) {
      items.push_back(
          patch.Add("Gather", {x, patch.Constant(Tensor::Scalar(i))}, {{"axis", int64_t{axis}}}));
    }
  } else {
    items = EmitSplit(patch, x, axis, *sizes);
  }
  return patch.Add("SequenceConstruct", items);
}

Rewrite ResolveOptional(const Match& m, Patch& patch) {
  const Value* content = m.root().input(0);
  if (const Node* wrapper = ProducedBy(content, "Optional")) content = wrapper->input(0);
  const bool is_present =
      content && (content->type().is_tensor() || content->type().kind == Type::Kind::kSequence);
  if (content && !is_present) return Skip("the optional may be empty");
  if (m.root().Is("OptionalHasElement")) return patch.Constant(Tensor::Scalar(is_present));
  if (!content) return Skip("the optional may be empty");
  return content;
}

constexpr Rule kRules[] = {
    {.name = "split-to-items",
     .summary = "SplitToSequence with known sizes becomes Split",
     .pattern = "SplitToSequence(x)",
     .rewrite = SplitIntoItems},
    {.name = "sequence-item",
     .summary = "SequenceAt of known items is the item",
     .pattern = "SequenceAt(s, i)",
     .rewrite = TakeItem},
    {.name = "sequence-length",
     .summary = "SequenceLength of known items is a constant",
     .pattern = "SequenceLength(s)",
     .rewrite = CountItems},
    {.name = "sequence-edit",
     .summary = "Inserting into or erasing from known items gives known items",
     .pattern = "SequenceInsert|SequenceErase(s)",
     .rewrite = EditItems},
    {.name = "sequence-concat",
     .summary = "ConcatFromSequence of known items becomes Concat",
     .pattern = "ConcatFromSequence(s:*SequenceConstruct)",
     .rewrite = ConcatItems},
    {.name = "resolve-optional",
     .summary = "An optional that is known to be full or empty is resolved",
     .pattern = "OptionalHasElement|OptionalGetElement",
     .rewrite = ResolveOptional},
};

}  // namespace

std::span<const Rule> SequenceRules() { return kRules; }

}  // namespace onnx_opt
