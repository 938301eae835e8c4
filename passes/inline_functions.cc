#include "onnx_opt/passes/inline_functions.h"

#include <algorithm>
#include <map>
#include <set>

#include "onnx_opt/ir/clone.h"
#include "onnx_opt/ir/io/schema.h"
#include "onnx_opt/ir/traverse.h"
#include "onnx_opt/runtime/program.h"

namespace onnx_opt {
namespace {

class Inliner {
 public:
  explicit Inliner(Model& model) : model_(model) {
    for (const Function& function : model.functions) callees_[function.id.index()] = {&function};
  }

  int64_t InlineCalls(Graph& graph) {
    int64_t count = 0;
    for (Node* node = graph.first(); node;) {
      Callee* callee = Find(*node);
      if (!callee || !CanInline(*callee, *node)) {
        for (Graph* subgraph : node->subgraphs()) count += InlineCalls(*subgraph);
        node = node->next();
        continue;
      }
      Node* before = node->previous();
      Inline(*callee->function, *node);
      ++count;
      node = before ? before->next() : graph.first();
    }
    return count;
  }

  void DropUnusedFunctions() {
    std::set<const Function*> used;
    for (std::vector<const Graph*> graphs = {&model_.graph()}; !graphs.empty();) {
      const Graph* graph = graphs.back();
      graphs.pop_back();
      ForEachNode(*graph, [&](const Node& node) {
        const Callee* callee = Find(node);
        if (callee && used.insert(callee->function).second)
          graphs.push_back(callee->function->body.get());
      });
    }
    std::vector<Function> kept;
    for (Function& function : model_.functions) {
      if (used.contains(&function)) kept.push_back(std::move(function));
    }
    model_.functions = std::move(kept);
  }

 private:
  struct Callee {
    const Function* function;
    std::optional<bool> fits_model;
  };

  Callee* Find(const Node& node) {
    const auto found = callees_.find(node.op().index());
    return found == callees_.end() ? nullptr : &found->second;
  }

  // Whether each node means the same under the model's imports. Adds those that the model lacks.
  bool FitsModel(const Function& function) {
    bool fits = true;
    ForEachNode(*function.body, [&](const Node& node) {
      const int own = OpsetVersion(function.opsets, node.domain());
      const int models = OpsetVersion(model_.opsets, node.domain());
      if (models == 0 && own != 0) {
        model_.opsets.push_back({node.domain(), own});
      } else if (own != models && own != 0 && !Find(node)) {
        fits &= HasSameSchema(node.op(), own, models);
      }
    });
    return fits;
  }

  bool CanInline(Callee& callee, const Node& call) {
    if (!callee.fits_model) callee.fits_model = FitsModel(*callee.function);
    const Graph& body = *callee.function->body;
    if (call.inputs().size() > body.inputs().size() ||
        call.outputs().size() > body.outputs().size())
      return false;
    // An input that is left out cannot be passed on as an output.
    for (size_t i = 0; i < body.inputs().size(); ++i) {
      if (!call.input(i) && body.inputs()[i]->is_graph_output()) return false;
    }
    return *callee.fits_model;
  }

  static void Inline(const Function& function, Node& call) {
    Cloner cloner([&](const Attribute& reference) -> std::optional<Attribute> {
      if (const Attribute* given = call.FindAttribute(reference.reference)) return *given;
      const auto fallback =
          std::ranges::find(function.attribute_defaults, reference.reference, &Attribute::name);
      return fallback == function.attribute_defaults.end() ? std::nullopt
                                                           : std::optional(*fallback);
    });
    const Graph& body = *function.body;
    Graph& graph = *call.graph();
    for (size_t i = 0; i < body.inputs().size(); ++i) cloner.Bind(body.inputs()[i], call.input(i));
    const std::vector<Value*> results = cloner.Splice(body, graph, &call);
    for (int i = 0; i < call.num_outputs(); ++i) {
      Value* output = call.output(i);
      if (!output) continue;
      // A result that is an input, or is returned twice, needs a node to carry the second name.
      Value* result = results[i];
      if (body.outputs()[i]->is_graph_input() || std::ranges::count(results, result) > 1) {
        result = graph.Insert(&call, "Identity", {&results[i], 1})->output();
      }
      result->set_name(output->name());
      result->set_type(output->type());
      result->CopyAnnotationsFrom(*output);
      output->replace_all_uses_with(result, /*replace_graph_outputs=*/true).IgnoreError();
    }
    graph.Remove(&call).IgnoreError();
  }

  Model& model_;
  std::map<int, Callee> callees_;
};

}  // namespace

absl::StatusOr<int64_t> InlineFunctions(Model& model) {
  if (model.functions.empty()) return 0;
  if (const absl::Status status = CheckExpansion(model); !status.ok())
    return Invalid(status.message(), "; --skip inline-functions leaves calls as they are");
  Inliner inliner(model);
  const int64_t count = inliner.InlineCalls(model.graph());
  inliner.DropUnusedFunctions();
  return count;
}

}  // namespace onnx_opt
