// Slice, Gather, Split and their kin.
#include <algorithm>

#include "onnx_opt/ops/tensor/slice.h"
#include "onnx_opt/passes/rules/affine.h"
#include "onnx_opt/passes/rules/axis_selection.h"
#include "onnx_opt/passes/rules/emit.h"
#include "onnx_opt/passes/rules/families.h"
#include "onnx_opt/passes/rules/query.h"

namespace onnx_opt {
namespace {

std::optional<std::vector<SliceRange>> ConstantRanges(const Match& m, const Node& node) {
  const auto axes = node.input(0)->shape()
                        ? SliceAxesOf(m.view(node), node.input(0)->rank()).value_or(std::nullopt)
                        : std::nullopt;
  if (!axes) return std::nullopt;
  std::vector<SliceRange> ranges;
  for (const SliceAxis& slice : *axes) {
    if (!slice.start.is_constant() || !slice.end.is_constant() || !slice.step.is_constant())
      return std::nullopt;
    ranges.push_back({slice.axis, slice.start.value(), slice.end.value(), slice.step.value()});
  }
  return ranges;
}

Rewrite MergeSlices(const Match& m, Patch& patch) {
  auto ranges = ConstantRanges(m, m.node("inner"));
  const auto outer = ConstantRanges(m, m.root());
  if (!ranges || !outer) return Skip("the bounds are not constant");
  for (const SliceRange& second : *outer) {
    const auto first = std::ranges::find(*ranges, second.axis, &SliceRange::axis);
    if (first == ranges->end()) {
      ranges->push_back(second);
      continue;
    }
    if (first->step != 1 || second.step < 1 ||
        std::min({first->start, first->end, second.start, second.end}) < 0) {
      return Skip("a bound counts from the end");
    }
    const auto shifted = [offset = first->start](int64_t bound) {
      return bound > INT64_MAX - offset ? INT64_MAX : bound + offset;
    };
    *first = {second.axis, shifted(second.start), std::min(first->end, shifted(second.end)),
              second.step};
  }
  return EmitSlice(patch, m["x"], *ranges);
}

Rewrite ComposeSelections(const Match& m, Patch& patch) {
  std::optional<AxisSelection> outer = AxisSelection::Of(m, m.out());
  const std::optional<AxisSelection> inner =
      outer ? AxisSelection::Of(m, outer->source) : std::nullopt;
  if (!inner || inner->drops_axis || inner->axis != outer->axis)
    return Skip("they do not select from one axis");
  for (int64_t& index : outer->indices) index = inner->indices[index];
  outer->source = inner->source;
  const Value* result = outer->Emit(patch);
  if (!result) return Skip("gathering short rows is slow");
  return result;
}

Rewrite RemoveWholeGather(const Match& m, Patch& patch) {
  const std::optional<AxisSelection> selection = AxisSelection::Of(m, m.out());
  if (!selection || !selection->is_contiguous() ||
      std::ssize(selection->indices) != selection->axis_size()) {
    return Skip("it does not take everything");
  }
  return selection->drops_axis ? EmitSqueeze(patch, selection->source, {selection->axis})
                               : selection->source;
}

Rewrite SelectFromConcat(const Match& m, Patch& patch) {
  const Node& concat = m.node("c");
  for (const Value* output : m.root().outputs()) {
    std::optional<AxisSelection> selection = output ? AxisSelection::Of(m, output) : std::nullopt;
    if (!selection || selection->axis != AxisIn(concat, 0, m["c"]->rank()))
      return Skip("it selects from another axis");
    const auto [low, high] = std::ranges::minmax(selection->indices);
    const Value* result = nullptr;
    int64_t offset = 0;
    for (const Value* part : concat.inputs()) {
      const std::optional<int64_t> size =
          part->shape() ? part->type().dim(selection->axis).constant() : std::nullopt;
      if (!size || low < offset) break;
      if (high < offset + *size) {
        for (int64_t& index : selection->indices) index -= offset;
        selection->source = part;
        result = selection->Emit(patch);
        break;
      }
      offset += *size;
    }
    if (!result) return Skip("it spans several parts");
    patch.Replace(output, result);
  }
  if (patch.Gain() < 0) return Skip("it would take more nodes");
  return Values();
}

Rewrite SiblingsToSplit(const Match& m, Patch& patch) {
  const std::optional<AxisSelection> own = AxisSelection::Of(m, m.out());
  if (!own || own->indices[0] != 0 || own->source->constant() || own->source->uses().size() > 256) {
    return Skip("it is not the first part");
  }
  std::vector<std::pair<AxisSelection, const Value*>> parts;
  for (const Use& use : own->source->uses()) {
    if (use.index != 0 || use.node->graph() != m.root().graph() || use.node->num_outputs() != 1 ||
        !use.node->output())
      continue;
    const std::optional<AxisSelection> part = AxisSelection::Of(m, use.node->output());
    if (part && part->axis == own->axis && !part->drops_axis && part->is_contiguous())
      parts.emplace_back(*part, use.node->output());
  }
  // Only a partition, so that Split copies nothing more than they did.
  Ints sizes;
  Values siblings;
  for (int64_t next = 0; next < own->axis_size(); next += sizes.back()) {
    const auto part = std::ranges::find_if(parts, [&](const auto& entry) {
      return next == 0 ? entry.second == m.out() : entry.first.indices[0] == next;
    });
    if (part == parts.end()) return Skip("the parts do not cover the axis");
    sizes.push_back(std::ssize(part->first.indices));
    siblings.push_back(part->second);
  }
  if (sizes.size() < 2) return Skip("the parts do not cover the axis");
  patch.InsertAfter(own->source);
  const Values outputs = EmitSplit(patch, own->source, own->axis, sizes);
  for (size_t i = 0; i < siblings.size(); ++i) patch.Replace(siblings[i], outputs[i]);
  return Values();
}

// Split into single rows, each of which is squeezed, takes one node more than a Gather for each.
Rewrite DissolveSplit(const Match& m, Patch& patch) {
  int used = 0;
  for (const Value* output : m.root().outputs()) used += output && output->IsUsed();
  for (const Value* output : m.root().outputs()) {
    if (!output || !output->IsUsed()) continue;
    std::optional<AxisSelection> part = AxisSelection::Of(m, output);
    if (!part) return Skip("the sizes are dynamic");
    if (used == 1) {
      patch.Replace(output, part->Emit(patch));
      return Values();
    }
    const Node* user = SoleUser(output);
    Shape squeezed = *output->shape();
    squeezed.erase(squeezed.begin() + part->axis);
    part->drops_axis = part->indices.size() == 1 && user && user->input(0) == output &&
                       m.Has(*user, kReshapes) && user->graph() == m.root().graph() &&
                       user->output()->shape() == squeezed;
    patch.Replace(part->drops_axis ? user->output() : output, part->Emit(patch));
  }
  if (patch.Gain() <= 0) return Skip("it would take more nodes");
  return Values();
}

// The indices give a Gather's result their own shape, and a constant table does the same around
// them.
Rewrite ReshapeGathered(const Match& m, Patch& patch) {
  const Value *x = m["x"], *indices = m["indices"];
  if (!x->shape() || !m.out()->shape() || !indices->is_initializer())
    return Skip("the rank is unknown");
  const int axis = AxisIn(m.node("g"), 0, x->rank());
  const Shape &from = *x->shape(), &to = *m.out()->shape();
  const int64_t behind = x->rank() - axis - 1;
  const Dim count = Product(*indices->shape());
  for (int64_t ahead = x->is_initializer() ? std::ssize(to) - behind : axis; ahead >= axis;
       --ahead) {
    if (ahead + behind > std::ssize(to) ||
        !std::equal(from.end() - behind, from.end(), to.end() - behind))
      continue;
    const std::optional<Ints> dims =
        ToInts(std::span(to).subspan(ahead, to.size() - ahead - behind));
    Shape table(to.begin(), to.begin() + ahead);
    table.insert(table.end(), from.begin() + axis, from.end());
    if (!dims || Product(ToShape(*dims)) != count || count == 0 ||
        Product(table) != Product(from) || (!x->is_initializer() && table != from)) {
      continue;
    }
    const Value* data = EmitReshape(m, patch, x, table);
    const Value* places = patch.Fold("Reshape", {indices, patch.IntList(*dims)});
    if (data) return patch.Add("Gather", {data, places}, {{"axis", ahead}});
  }
  return Skip("the reshape reaches past the indices");
}

// Transposing the table instead, where the axes of the indices stay together.
Rewrite TransposeGathered(const Match& m, Patch& patch) {
  const Value *table = m["table"], *indices = m["indices"];
  const std::optional<Ints> permutation = Permutation(m.root());
  if (!permutation || !table->is_initializer() || indices->rank() < 1)
    return Skip("the rank is unknown");
  const int64_t axis = AxisIn(m.node("g"), 0, table->rank()), extra = indices->rank() - 1;
  const int64_t place = Inverse(*permutation)[axis];
  Ints of_table;
  for (int64_t i = 0; i < std::ssize(*permutation); ++i) {
    const int64_t from = (*permutation)[i];
    const bool is_index_axis = from >= axis && from <= axis + extra;
    if (is_index_axis && i - place != from - axis)
      return Skip("the axes of the indices are torn apart");
    if (!is_index_axis || from == axis) of_table.push_back(from > axis ? from - extra : from);
  }
  // Rows of one element are slow to gather, unless the runtime does it once at start-up.
  if (!indices->constant() && of_table.back() != table->rank() - 1)
    return Skip("gathering short rows is slow");
  return patch.Add("Gather", {EmitTranspose(patch, table, of_table), indices}, {{"axis", place}});
}

// Whether the indices count 0, 1, ... size - 1 through the axes [first, last), and ignore the
// others.
bool CountsUpTo(const Value* indices, int first, int last, const Dim& size) {
  const std::optional<Affine> affine = AffineOf(indices);
  if (!affine || affine->offset != 0) return false;
  Dim stride = 1;
  for (int axis = indices->rank() - 1; axis >= 0; --axis) {
    const Dim& dim = indices->type().dim(axis);
    const bool counts = axis >= first && axis < last;
    if (dim != 1 && affine->steps[axis] != (counts ? stride : 0)) return false;
    if (counts) stride *= dim;
  }
  return stride == size;
}

Rewrite RemoveIdentityGather(const Match& m, Patch& patch) {
  const Value *x = m["x"], *indices = m["indices"];
  if (!x->shape() || !m.out()->shape() ||
      !CountsUpTo(indices, 0, indices->rank(), x->type().dim(AxisIn(m.root(), 0, x->rank())))) {
    return Skip("the indices may not be the identity");
  }
  const Value* result = EmitReshape(m, patch, x, *m.out()->shape());
  if (!result || patch.Gain(result) < 0) return Skip("it would take more nodes");
  return result;
}

// Whether index tuples, stacked along the last axis, visit the first axes of x in order.
bool VisitsInOrder(const Value* indices, const Value* x) {
  if (!x->shape() || indices->rank() < 1) return false;
  const Node* stack = ProducedBy(indices, "Concat");
  const Values parts = stack && AxisIn(*stack, 0, indices->rank()) == indices->rank() - 1
                           ? InputsOf(*stack)
                           : Values{indices};
  if (indices->type().dim(-1) != std::ssize(parts) || std::ssize(parts) > x->rank()) return false;
  const Shape& dims = *indices->shape();
  int first = 0;
  for (int k = 0; k < std::ssize(parts); ++k) {
    if (parts[k]->rank() != indices->rank() || parts[k]->type().dim(-1) != 1) return false;
    int last = first;
    for (Dim size = 1; last < std::ssize(dims) && size != x->type().dim(k);) size *= dims[last++];
    if (!CountsUpTo(parts[k], first, last, x->type().dim(k))) return false;
    first = last;
  }
  return Product(std::span(dims)
                     .first(dims.size() - 1)
                     .subspan(std::min<size_t>(first, dims.size() - 1))) == 1;
}

Rewrite RemoveIdentityGatherND(const Match& m, Patch& patch) {
  const Node& node = m.root();
  const bool scatters = node.Is("ScatterND");
  if (node.GetInt("batch_dims", 0) != 0 || node.GetString("reduction", "none") != "none" ||
      !m.out()->shape() || !VisitsInOrder(m["indices"], m["x"])) {
    return Skip("the indices may not be the identity");
  }
  const Value* result = EmitReshape(m, patch, scatters ? node.input(2) : m["x"], *m.out()->shape());
  if (!result || patch.Gain(result) < 0) return Skip("it would take more nodes");
  return result;
}

constexpr Rule kRules[] = {
    {.name = "remove-gather",
     .summary = "A Gather that takes a whole axis in order goes",
     .pattern = "Gather(x, #indices)",
     .rewrite = RemoveWholeGather},
    {.name = "remove-identity-gather",
     .summary = "The same where the indices are computed from Range",
     .pattern = "Gather(x, indices)",
     .rewrite = RemoveIdentityGather},
    {.name = "remove-identity-nd",
     .summary = "GatherND or ScatterND over all elements in order becomes a Reshape",
     .pattern = "GatherND|ScatterND(x, indices)",
     .rewrite = RemoveIdentityGatherND},
    {.name = "merge-slices",
     .summary = "Two Slices become one",
     .pattern = "Slice(inner:Slice(x))",
     .rewrite = MergeSlices},
    {.name = "merge-selections",
     .summary = "Slices and Gathers of one axis become one",
     .pattern = "Slice|Gather(Slice|Gather)",
     .rewrite = ComposeSelections},
    {.name = "select-from-concat",
     .summary = "What Slice, Gather or Split takes from a Concat comes from its parts",
     .pattern = "Slice|Gather|Split(c:*Concat)",
     .rewrite = SelectFromConcat},
    {.name = "reshape-gathered",
     .summary = "A Gather with constant indices absorbs the Reshape after it",
     .pattern = "@reshape(g:Gather(x, #indices))",
     .rewrite = ReshapeGathered},
    {.name = "transpose-gathered",
     .summary = "A Gather from a constant table absorbs the Transpose after it",
     .pattern = "Transpose(g:Gather(#table, indices))",
     .rewrite = TransposeGathered},
    {.name = "dissolve-split",
     .summary = "A Split whose parts are unused or squeezed becomes Slices or Gathers",
     .pattern = "Split",
     .phase = Phase::kLate,
     .rewrite = DissolveSplit},
    {.name = "siblings-to-split",
     .summary = "Slices or Gathers that partition an axis become one Split",
     .pattern = "Slice|Gather",
     .phase = Phase::kLate,
     .rewrite = SiblingsToSplit},
};

}  // namespace

std::span<const Rule> SliceRules() { return kRules; }

}  // namespace onnx_opt
