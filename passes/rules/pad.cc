// Pad, into other Pads and into the operators that pad by themselves.
#include <algorithm>
#include <cmath>

#include "onnx_opt/ops/tensor/pad.h"
#include "onnx_opt/passes/rules/emit.h"
#include "onnx_opt/passes/rules/families.h"
#include "onnx_opt/passes/rules/query.h"

namespace onnx_opt {
namespace {

struct Padding {
  // All begins, then all ends; none is negative.
  Ints pads;
  double fill;
};

// Of a Pad in constant mode that does not crop.
std::optional<Padding> PaddingOf(const Match& m, const Node& node) {
  const Value* x = node.input(0);
  const NodeView view = m.view(node);
  if (!x->shape() || m.opset() < 2 ||
      PadModeOf(view).value_or(PadMode::kEdge) != PadMode::kConstant)
    return std::nullopt;
  const std::optional<Ints> pads = ToInts(PadsOf(view, x->rank()).value_or(Shape(1)));
  const std::optional<double> fill =
      node.input(2) ? ScalarOf(node.input(2)) : node.GetFloat("value", 0);
  if (!pads || !fill || std::ranges::any_of(*pads, [](int64_t pad) { return pad < 0; }))
    return std::nullopt;
  return Padding{*pads, *fill};
}

Rewrite MergePads(const Match& m, Patch& patch) {
  const std::optional<Padding> first = PaddingOf(m, m.node("p"));
  std::optional<Padding> second = PaddingOf(m, m.root());
  if (!first || !second) return Skip("it is not a plain padding with a constant");
  if (first->fill != second->fill || std::signbit(first->fill) != std::signbit(second->fill))
    return Skip("the fills differ");
  for (size_t i = 0; i < first->pads.size(); ++i) second->pads[i] += first->pads[i];
  return EmitPad(patch, m.root(), m["x"], second->pads);
}

// Whether the operator's own padding behaves as this fill does.
bool PadsAlike(const Node& node, const Value* x, double fill) {
  if (node.Is("Conv")) return fill == 0;
  if (node.Is("ConvInteger")) return fill == (node.input(2) ? ScalarOf(node.input(2)) : 0.0);
  if (node.GetInt("ceil_mode", 0) != 0) return false;
  const Ints own = node.GetInts("pads");
  if (node.Is("AveragePool")) {
    return fill == 0 && (node.GetInt("count_include_pad", 0) != 0 ||
                         std::ranges::count(own, 0) == std::ssize(own));
  }
  // A window of MaxPool that holds any real element ignores a fill that none is below.
  const bool never_wins = fill == -INFINITY || (fill == 0 && ProducedBy(x, "Relu"));
  const Ints dilations = node.GetInts("dilations");
  return never_wins && !node.output(1) && std::ranges::count(dilations, 1) == std::ssize(dilations);
}

Rewrite AbsorbPad(const Match& m, Patch& patch) {
  const Node& node = m.root();
  const Value* x = m["x"];
  const std::optional<Padding> padding = PaddingOf(m, m.node("p"));
  if (!padding) return Skip("it is not a plain padding with a constant");
  const std::string_view automatic = node.GetString("auto_pad", "NOTSET");
  if (automatic != "NOTSET" && automatic != "VALID")
    return Skip("the operator works out its own padding");
  if (!PadsAlike(node, x, padding->fill) || (node.Is("AveragePool") && m.opset() < 7))
    return Skip("the operator pads in another way");
  const int rank = x->rank(), spatial = rank - 2;
  const Ints& given = padding->pads;
  if (spatial < 1 || given[0] + given[1] + given[rank] + given[rank + 1] != 0)
    return Skip("it pads the batch or the channels");
  Ints pads = automatic == "VALID" ? Ints() : node.GetInts("pads");
  pads.resize(2 * spatial);
  const Ints window = node.GetInts("kernel_shape");
  for (int i = 0; i < 2 * spatial; ++i) {
    const int axis = i % spatial;
    pads[i] += given[i / spatial * rank + 2 + axis];
    if (node.op_type().ends_with("Pool") &&
        (pads[i] >= window[axis] || !ProvablyLess(0, x->type().dim(2 + axis)))) {
      return Skip("a window would lie in the padding");
    }
  }
  Attributes changes = {{"pads", pads}, {"auto_pad", {}}};
  if (node.Is("AveragePool")) changes.emplace_back("count_include_pad", int64_t{1});
  return patch.Copy(node, InputsWith(node, 0, x), changes);
}

constexpr Rule kRules[] = {
    {.name = "merge-pads",
     .summary = "Two Pads with one constant become one",
     .pattern = "Pad(p:Pad(x))",
     .rewrite = MergePads},
    {.name = "absorb-pad",
     .summary = "Conv and the pools absorb a Pad that they would do in the same way",
     .pattern = "Conv|ConvInteger|AveragePool|MaxPool(p:*Pad(x))",
     .numerics = Numerics::kSignOfZero,
     .rewrite = AbsorbPad},
};

}  // namespace

std::span<const Rule> PadRules() { return kRules; }

}  // namespace onnx_opt
