#include <algorithm>
#include <random>

#include "onnx_opt/ir/clone.h"
#include "onnx_opt/ir/io/load.h"
#include "onnx_opt/ir/io/save.h"
#include "onnx_opt/ir/names.h"
#include "onnx_opt/ir/print.h"
#include "onnx_opt/ir/traverse.h"
#include "onnx_opt/ir/verify.h"
#include "onnx_opt/tests/support/support.h"

namespace onnx_opt {
namespace {

constexpr char kBranching[] = R"(
  g (float[N] x, bool c, float[1] d = {1}) => (float[N] y, float[N] b) <float[1] w = {2}> {
    a = Add(x, x)
    b = Mul(a, w)
    y = If(c) <then_branch = t () => (float[N] r) { r = Sub(a, d) },
               else_branch = e () => (float[N] b) {}>
  })";

Model Reloaded(const Model& model) { return Ok(ParseModel(Ok(SerializeModel(model)))); }

std::string Ops(const Graph& graph) {
  std::string ops;
  ForEachNode(graph, [&](const Node& node) { ops += node.op_type() + " "; });
  return ops;
}

TEST_CASE("a value knows its origin and its uses") {
  const Model model = Parse(kBranching);
  const Graph& graph = model.graph();
  const Value *x = graph.FindValue("x"), *a = graph.FindValue("a"), *b = graph.FindValue("b");
  Node* add = graph.first();
  CHECK(x->type().ToString() == "float[N]");
  CHECK(b->type().ToString() == "float[N]");
  CHECK((x->is_graph_input() && !x->producer() && x->index() == -1));
  CHECK(std::ranges::equal(x->uses(), std::vector<Use>{{add, 0}, {add, 1}}));
  CHECK(x->consumers() == std::vector{add});
  CHECK((a->producer() == add && a->index() == 0 && a->graph() == &graph));
  CHECK((b->is_graph_output() && b->uses().empty() && b->output_uses().size() == 2));
  CHECK(a->consumers() == std::vector{add->next(), graph.last()->GetGraph("then_branch")->first()});

  const Value *w = graph.FindValue("w"), *d = graph.FindValue("d");
  CHECK((w->is_initializer() && w->constant()));
  CHECK((d->is_initializer() && d->const_value() && !d->constant()));
  CHECK(Dependencies(*graph.last()).size() == 4);
}

TEST_CASE("only an initializer's const_value is saved, and meta never is") {
  Model model = Parse(kBranching);
  Value* a = model.graph().FindValue("a");
  a->set_const_value(Tensor::Scalar(1.F));
  a->meta()["seen"] = true;
  a->SetMetadata("origin", "old");
  a->SetMetadata("origin", "new");
  a->set_doc_string("twice x");
  const Model saved = Reloaded(model);
  Value* again = saved.graph().FindValue("a");
  CHECK((!again->const_value() && again->meta().empty()));
  CHECK(again->doc_string() == "twice x");
  REQUIRE(again->metadata_props().size() == 1);
  CHECK(again->metadata_props()[0].value == "new");
}

TEST_CASE("replace_all_uses_with reaches captures, and outputs only when told") {
  Model model = Parse(kBranching);
  Graph& graph = model.graph();
  Value *x = graph.FindValue("x"), *a = graph.FindValue("a"), *b = graph.FindValue("b");
  graph.Append("Neg", {b});
  const std::string before = ToText(model);
  CheckError(b->replace_all_uses_with(x), "graph output");
  CheckError(graph.Remove(a->producer()), "still used");
  CHECK(ToText(model) == before);

  Ok(a->replace_all_uses_with(x));
  Ok(graph.Remove(a->producer()));
  CHECK(x->uses().size() == 2);
  Ok(b->replace_all_uses_with(x, /*replace_graph_outputs=*/true));
  CHECK((!b->IsUsed() && graph.outputs()[1] == x));
  Ok(Verify(model));
}

TEST_CASE("a removed node gives up its captures, and stays readable") {
  Model model = Parse(kBranching);
  Graph& graph = model.graph();
  Node* branch = graph.last();
  graph.RemoveOutput(0);
  Ok(graph.Remove(branch));
  CHECK((graph.FindValue("a")->HasOneUse() && graph.FindValue("b")->HasOneUse()));
  CHECK((branch->is_removed() && branch->output()->name() == "y" && !graph.FindValue("y")));
  CheckError(graph.Remove(branch), "not in this graph");
  Ok(Verify(model));
}

TEST_CASE("iteration skips removed nodes and reaches new ones") {
  Graph graph;
  for (const char* op : {"A", "B", "C", "D"}) graph.Append(op, {});
  std::string visited;
  for (Node* node : graph) {
    visited += node->op_type();
    if (node->Is("A")) {
      graph.Insert(node, "Before", {});
      graph.Insert(node->next(), "X", {});
    } else if (node->Is("B")) {
      Node* next = node->next();
      Ok(graph.Remove(node));
      Ok(graph.Remove(next));
    } else if (node->Is("D")) {
      graph.Append("Y", {});
    }
  }
  CHECK(visited == "AXBDY");
  CHECK(Ops(graph) == "Before A X D Y ");
}

TEST_CASE("sorting minds captures, and names a cycle") {
  Model model = Parse(kBranching);
  Graph& graph = model.graph();
  Node *add = graph.first(), *branch = graph.last();
  graph.Move(branch, add);
  CheckError(Verify(model), "not defined before");
  Ok(SortTopologically(graph));
  CHECK(Ops(graph) == "Add Mul If Sub ");
  add->SetInput(1, branch->output());
  CheckError(SortTopologically(graph), "cycle");
}

TEST_CASE("a clone shares no edge with its original") {
  const Model model = Parse(kBranching);
  const std::string text = ToText(model);
  Model copy = Clone(model);
  CHECK(ToText(copy) == text);
  Ok(copy.graph().FindValue("a")->replace_all_uses_with(copy.graph().FindValue("x")));
  CHECK(ToText(model) == text);
  Ok(Verify(model));
  Ok(Verify(copy));
}

// The edges of a graph, without names: values are numbered in the order of their definition.
std::vector<int64_t> Wiring(Graph& root) {
  std::vector<const Value*> defined;
  for (const Graph* graph : AllGraphs(root)) {
    for (const Value* value : DefinedValues(*graph)) defined.push_back(value);
  }
  std::vector<int64_t> edges;
  const auto note = [&](std::span<Value* const> values) {
    for (const Value* value : values) {
      edges.push_back(std::ranges::find(defined, value) - defined.begin());
    }
    edges.push_back(-1);
  };
  ForEachNode(root, [&](const Node& node) { note(node.inputs()); });
  for (const Graph* graph : AllGraphs(root)) note(graph->outputs());
  return edges;
}

class Editor {
 public:
  Editor(Graph& root, int seed) : root_(root), random_(seed) {}

  void Edit() {
    Graph& graph = *Pick(AllGraphs(root_));
    std::vector<Node*> nodes = {nullptr};
    for (Node* node : graph) nodes.push_back(node);
    Node* node = Pick(nodes);
    const std::vector<Value*> visible = Visible(graph, node);
    switch (node ? random_() % 9 : random_() % 4) {
      case 0:
        return Name(graph.Insert(node, "Op", std::vector{Pick(visible), Pick(visible)})->output());
      case 1: {
        const Node* branch = graph.Insert(node, "Branch", {}, {{"g", std::make_shared<Graph>()}});
        return branch->GetGraph("g")->AddOutput(Pick(visible));
      }
      case 2:
        return Name(graph.AddInitializer("", Tensor::Scalar(1.F)));
      case 3:
        return graph.SetOutput(0, Pick(visible));
      case 4:
        return node->SetInput(static_cast<int>(random_() % 3), Pick(visible));
      case 5:
        return node->ResizeInputs(static_cast<int>(random_() % 3));
      case 6:
        Ok(node->output()->replace_all_uses_with(Pick(visible), true));
        return Ok(graph.Remove(node));
      case 7:
        return node->RemoveAttribute("g");
      default:
        graph.Move(node, Pick(nodes));
        return Ok(SortTopologically(root_));
    }
  }

 private:
  template <typename T>
  T Pick(const std::vector<T>& items) {
    return items[random_() % items.size()];
  }

  // Names clash and shadow each other, which saving has to sort out.
  void Name(Value* value) { value->set_name(Pick<const char*>({"", "x", "a", "a_1", "Op_1"})); }

  // What a node in front of `position` can read.
  static std::vector<Value*> Visible(const Graph& graph, const Node* position) {
    std::vector<Value*> values = graph.initializers();
    values.insert(values.end(), graph.inputs().begin(), graph.inputs().end());
    for (const Node* node = graph.first(); node != position; node = node->next()) {
      values.push_back(node->output());
    }
    if (!graph.outer()) return values;
    for (Value* value : Visible(*graph.outer(), graph.parent())) values.push_back(value);
    return values;
  }

  Graph& root_;
  std::mt19937 random_;
};

TEST_CASE("random edits keep the invariants, and survive cloning and saving") {
  for (int seed = 0; seed < 100; ++seed) {
    INFO("seed " << seed);
    Model model = Parse(kBranching);
    Editor editor(model.graph(), seed);
    for (int step = 0; step < 80; ++step) {
      editor.Edit();
      Ok(Verify(model));
    }
    const std::vector<int64_t> wiring = Wiring(model.graph());
    CHECK(Wiring(Clone(model).graph()) == wiring);
    CHECK(Wiring(Reloaded(model).graph()) == wiring);
    MakeNamesUnique(model.graph());
    CHECK(Wiring(Reloaded(model).graph()) == wiring);
  }
}

}  // namespace
}  // namespace onnx_opt
