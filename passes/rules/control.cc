// If and Loop.
#include <algorithm>

#include "onnx_opt/ir/clone.h"
#include "onnx_opt/ir/traverse.h"
#include "onnx_opt/passes/contents.h"
#include "onnx_opt/passes/interface.h"
#include "onnx_opt/passes/node_state.h"
#include "onnx_opt/passes/rules/emit.h"
#include "onnx_opt/passes/rules/families.h"
#include "onnx_opt/passes/rules/query.h"

namespace onnx_opt {
namespace {

// Unrolling trades nodes for the cost of running a subgraph, which pays only while they are few.
constexpr int64_t kMaxUnrolledPasses = 8;
constexpr int64_t kMaxUnrolledNodes = 48;

std::optional<int64_t> SingleInt(const Value* value) {
  const std::optional<Shape> contents = value ? KnownContents(*value) : std::nullopt;
  return contents && contents->size() == 1 ? (*contents)[0].constant() : std::nullopt;
}

// What a subgraph's output only passes on.
const Value* Behind(const Value* output) {
  const Node* identity = ProducedBy(output, "Identity");
  return identity ? identity->input(0) : output;
}

// A copy of a graph attribute, for a rule to edit.
struct EditedGraph {
  EditedGraph(const Node& node, std::string_view name)
      : attribute(Cloner().CloneAttribute(*node.FindAttribute(name))),
        graph(*attribute.graphs()[0]) {}

  void RemoveInput(int index) {
    const Value* input = graph.inputs()[index];
    graph.RemoveInputs([&](const Value& value) { return &value == input; });
    std::vector<Type>& declared = DeclaredEnds::Of(graph).inputs;
    declared.erase(declared.begin() + index);
  }

  void RemoveOutput(int index) {
    graph.RemoveOutput(index);
    auto& declared = DeclaredEnds::Of(graph).outputs;
    declared.erase(declared.begin() + index);
  }

  Attribute attribute;
  Graph& graph;
};

// The node's outputs, with `other` in place of the one that the new node lacks.
Values Around(Values outputs, int index, const Value* other) {
  outputs.insert(outputs.begin() + index, other);
  return outputs;
}

Rewrite TakeBranch(const Match& m, Patch& patch) {
  const std::optional<int64_t> condition = SingleInt(m["c"]);
  if (!condition) return Skip("the condition is unknown");
  return patch.Splice(*m.root().GetGraph(*condition != 0 ? "then_branch" : "else_branch"), {});
}

Rewrite SwapBranches(const Match& m, Patch& patch) {
  EditedGraph yes(m.root(), "else_branch"), no(m.root(), "then_branch");
  std::swap(yes.attribute.name, no.attribute.name);
  return patch.Copy(m.root(), {m["c"]}, {yes.attribute, no.attribute});
}

Rewrite TrimIf(const Match& m, Patch& patch) {
  const Node& node = m.root();
  const Graph &yes = *node.GetGraph("then_branch"), &no = *node.GetGraph("else_branch");
  const auto shared = [&](int i) {
    const Value* value = Behind(yes.outputs()[i]);
    return value == Behind(no.outputs()[i]) && value->graph() != &yes ? value : nullptr;
  };
  Values outputs(node.num_outputs());
  Ints kept;
  for (int i = 0; i < node.num_outputs(); ++i) {
    outputs[i] = shared(i);
    if (!outputs[i] && node.output(i) && node.output(i)->IsUsed()) kept.push_back(i);
  }
  if (std::ssize(kept) == node.num_outputs()) return Skip("each output depends on the branch");
  if (kept.empty()) return outputs;
  Attributes branches;
  for (const char* name : {"then_branch", "else_branch"}) {
    EditedGraph branch(node, name);
    for (int i = std::ssize(branch.graph.outputs()) - 1; i >= 0; --i) {
      if (!std::ranges::binary_search(kept, i)) branch.RemoveOutput(i);
    }
    branches.push_back(branch.attribute);
  }
  const Values results = patch.AddMulti("If", InputsOf(node), branches, std::ssize(kept));
  for (size_t i = 0; i < kept.size(); ++i) outputs[kept[i]] = results[i];
  return outputs;
}

// A Loop's inputs are the trip count, the condition and the carried values. Its body takes the
// number of the pass in place of the first, and gives the condition, the carried values and the
// scans.
int NumCarried(const Node& loop) { return std::max(loop.num_inputs() - 2, 0); }

bool StartsTrue(const Node& loop) { return !loop.input(1) || SingleInt(loop.input(1)) == 1; }

bool RunsAtLeastOnce(const Node& loop) {
  const std::optional<Shape> trips = loop.input(0) ? KnownContents(*loop.input(0)) : Shape{1};
  return StartsTrue(loop) && trips && trips->size() == 1 && ProvablyLess(0, (*trips)[0]);
}

Rewrite Unroll(const Match& m, Patch& patch) {
  const Node& loop = m.root();
  const Graph& body = *loop.GetGraph("body");
  const std::optional<int64_t> trips = SingleInt(loop.input(0));
  const Value* goes_on = Behind(body.outputs()[0]);
  if (!trips || !StartsTrue(loop) || (goes_on != body.inputs()[1] && SingleInt(goes_on) != 1)) {
    return Skip("the number of passes is unknown");
  }
  int64_t size = 0;
  ForEachNode(body, [&](const Node& node) { size += !node.Is("Identity"); });
  const int carried = NumCarried(loop), scans = std::max(loop.num_outputs() - carried, 0);
  if (*trips < 1 || *trips > kMaxUnrolledPasses ||
      (*trips > 1 && *trips * (size + scans) > kMaxUnrolledNodes)) {
    return Skip("the loop is too long");
  }
  const auto dims_of = [&](int input) {
    return Ints(body.inputs()[input]->rank() == 1 ? 1 : 0, 1);
  };
  Values state = InputsOf(loop);
  state.resize(2 + carried);
  std::vector<Values> stacks(scans);
  for (int64_t pass = 0; pass < *trips; ++pass) {
    state[0] = patch.Constant(Tensor::Of<int64_t>({pass}, dims_of(0)));
    state[1] = patch.Constant(Tensor::Of<bool>({true}, dims_of(1)));
    const Values results = patch.Splice(body, state);
    std::copy_n(results.begin() + 1, carried, state.begin() + 2);
    for (int i = 0; i < scans; ++i)
      stacks[i].push_back(EmitUnsqueeze(patch, results[1 + carried + i], {0}));
  }
  Values outputs(state.begin() + 2, state.end());
  for (const Values& stack : stacks)
    outputs.push_back(patch.Add("Concat", stack, {{"axis", int64_t{0}}}));
  return outputs;
}

// Whether the node works on all inputs of its types, so that it may run where the loop would not.
bool CannotFail(const Match& m, const Node& node) {
  if (node.Is("Shape") || node.Is("Size")) return true;
  const Value* x = node.input(0);
  if (node.Is("Transpose") || node.Is("Unsqueeze") || node.Is("Flatten")) {
    return x->shape() && (!node.input(1) || node.input(1)->constant());
  }
  const auto is_harmless = [&](const Value* value) {
    return !value || value == x || value->rank() == 0;
  };
  return m.Has(node, kElementwise) && IsKnown(x->dtype()) && x->dtype() != DType::kString &&
         std::ranges::all_of(node.inputs(), is_harmless) &&
         (IsFloat(x->dtype()) || !(node.Is("Div") || node.Is("Mod")));
}

Rewrite Hoist(const Match& m, Patch& patch) {
  const Node& node = m.root();
  const Node* loop = node.graph()->parent();
  if (!loop || !(loop->Is("Loop") || loop->Is("Scan"))) return Skip("it is not in a loop");
  if (std::ranges::any_of(node.inputs(),
                          [&](const Value* v) { return v && v->graph() == node.graph(); }) ||
      m.Has(node, kRandom) || !node.subgraphs().empty() || node.Is("Identity") ||
      node.Is("Constant") || node.Is("DequantizeLinear")) {
    return Skip("it depends on the pass");
  }
  if (std::ranges::any_of(node.outputs(),
                          [](const Value* v) { return v && v->is_graph_output(); })) {
    return Skip("the body returns it");
  }
  if (!(loop->Is("Loop") && RunsAtLeastOnce(*loop)) && !CannotFail(m, node)) {
    return Skip("it may fail where the loop makes no pass");
  }
  patch.InsertBefore(*loop);
  return patch.Copy(node, InputsOf(node));
}

Rewrite TrimLoop(const Match& m, Patch& patch) {
  const Node& loop = m.root();
  const Graph& body = *loop.GetGraph("body");
  const int carried = NumCarried(loop);
  for (int i = loop.num_outputs() - 1; i >= 0 && loop.num_outputs() > 1; --i) {
    const bool is_used = loop.output(i) && loop.output(i)->IsUsed();
    const Value* start = i < carried ? loop.input(2 + i) : nullptr;
    const bool is_unchanged = start && Behind(body.outputs()[1 + i]) == body.inputs()[2 + i];
    if (!is_unchanged && (is_used || (start && body.inputs()[2 + i]->IsUsed()))) continue;
    // Before opset 11 a Loop must carry something.
    if (start && carried == 1 && m.opset() < 11) continue;
    EditedGraph edited(loop, "body");
    edited.RemoveOutput(1 + i);
    Values inputs = InputsOf(loop);
    if (start) {
      if (edited.graph.inputs()[2 + i]->is_graph_output()) continue;
      edited.graph.inputs()[2 + i]->replace_all_uses_with(loop.input(2 + i)).IgnoreError();
      edited.RemoveInput(2 + i);
      inputs.erase(inputs.begin() + 2 + i);
    }
    return Around(patch.AddMulti("Loop", inputs, {edited.attribute}, loop.num_outputs() - 1), i,
                  start);
  }
  return Skip("all that it carries is needed");
}

// An empty sequence to which each pass appends, stacked afterwards, is a scan output.
Rewrite AppendToScan(const Match& m, Patch& patch) {
  const Node& loop = m.root();
  const Graph& body = *loop.GetGraph("body");
  for (int i = 0; i < std::min(NumCarried(loop), loop.num_outputs()); ++i) {
    const Node* stack = SoleUser(loop.output(i));
    const Node* append = SoleUser(body.inputs()[2 + i]);
    if (!ProducedBy(loop.input(2 + i), "SequenceEmpty") || !stack ||
        !stack->Is("ConcatFromSequence") || stack->graph() != loop.graph() ||
        stack->GetInt("new_axis", 0) != 1 || !append ||
        append != ProducedBy(body.outputs()[1 + i], "SequenceInsert") || append->input(2) ||
        !append->output()->HasOneUse() || !append->input(1)->shape() ||
        !IsKnown(append->input(1)->dtype()) ||
        loop.num_outputs() + 1 != std::ssize(body.outputs())) {
      continue;
    }
    const int rank = append->input(1)->rank() + 1, axis = AxisIn(*stack, 0, rank);
    if (axis < 0 || axis >= rank) continue;
    EditedGraph edited(loop, "body");
    Node* copy = edited.graph.outputs()[1 + i]->producer();
    Value* item = edited.graph.Insert(copy, "Identity", copy->inputs().subspan(1, 1))->output();
    edited.RemoveOutput(1 + i);
    edited.graph.Remove(copy).IgnoreError();
    edited.RemoveInput(2 + i);
    edited.graph.AddOutput(item);
    DeclaredEnds::Of(edited.graph)
        .outputs.push_back({"", WithoutDims(append->input(1)->type(), true)});
    Values inputs = InputsOf(loop);
    inputs.erase(inputs.begin() + 2 + i);
    Values outputs = patch.AddMulti("Loop", inputs, {edited.attribute}, loop.num_outputs());
    Ints permutation = Iota(rank);
    std::rotate(permutation.begin(), permutation.begin() + 1, permutation.begin() + axis + 1);
    patch.Replace(stack->output(), EmitTranspose(patch, outputs.back(), permutation));
    outputs.pop_back();
    return Around(outputs, i, nullptr);
  }
  return Skip("no sequence is only appended to and stacked");
}

constexpr Rule kRules[] = {
    {.name = "take-branch",
     .summary = "An If with a known condition becomes its branch",
     .pattern = "If(c)",
     .rewrite = TakeBranch},
    {.name = "swap-branches",
     .summary = "If(Not(c)) => If(c) with the branches swapped",
     .pattern = "If(Not(c))",
     .rewrite = SwapBranches},
    {.name = "trim-if",
     .summary = "An If loses the outputs that are unused, or the same in both branches",
     .pattern = "If",
     .rewrite = TrimIf},
    {.name = "trim-loop",
     .summary = "A Loop stops carrying what is unused or never changes",
     .pattern = "Loop",
     .rewrite = TrimLoop},
    {.name = "append-to-scan",
     .summary = "A sequence that a Loop fills for stacking becomes a scan output",
     .pattern = "Loop",
     .rewrite = AppendToScan},
    {.name = "unroll-loop",
     .summary = "A short Loop with a known number of passes is unrolled",
     .pattern = "Loop",
     .phase = Phase::kLate,
     .rewrite = Unroll},
    {.name = "hoist-invariant",
     .summary = "What is the same in each pass moves out of the loop",
     .pattern = "@any",
     .phase = Phase::kLate,
     .rewrite = Hoist},
};

}  // namespace

std::span<const Rule> ControlRules() { return kRules; }

}  // namespace onnx_opt
