#include "onnx_opt/ir/verify.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"

namespace onnx_opt {
namespace {

template <typename... Parts>
absl::Status Broken(const Parts&... parts) {
  return absl::InternalError(absl::StrCat("invalid graph: ", parts...));
}

class Verifier {
 public:
  absl::Status VerifyGraph(const Graph& graph) {
    std::vector<const Value*> defined(graph.inputs().begin(), graph.inputs().end());
    defined.insert(defined.end(), graph.free_values().begin(), graph.free_values().end());
    for (const Value* value : graph.initializers()) {
      if (!value->const_value() && !value->sparse_value()) {
        return Broken("the initializer ", Quote(value->name()), " has no data");
      }
      if (!value->is_graph_input()) defined.push_back(value);
    }
    for (const Value* value : defined) RETURN_IF_ERROR(Define(*value, graph, nullptr, -1));

    int64_t count = 0;
    const Node* previous = nullptr;
    for (const Node* node = graph.first(); node; previous = node, node = node->next(), ++count) {
      if (node->graph() != &graph || node->is_removed() || node->previous() != previous) {
        return Broken(node->Describe(), " is not linked into its graph");
      }
      RETURN_IF_ERROR(VerifyNode(*node, defined));
    }
    if (count != graph.num_nodes() || previous != graph.last())
      return Broken("the node list is torn");

    for (int i = 0; i < std::ssize(graph.outputs()); ++i) {
      const Value* value = graph.outputs()[i];
      if (!Read(value)) return Broken("the output ", Quote(value->name()), " is not defined");
    }
    for (const Value* value : defined) RETURN_IF_ERROR(Retire(*value));
    return absl::OkStatus();
  }

 private:
  absl::Status VerifyNode(const Node& node, std::vector<const Value*>& defined) {
    for (const Value* value : node.inputs()) {
      if (!value || Read(value)) continue;
      return Broken(node.Describe(), " reads ", Quote(value->name()),
                    ", which is not defined before it");
    }
    for (const Graph* subgraph : node.subgraphs()) {
      if (subgraph->parent() != &node) return Broken(node.Describe(), " does not own its subgraph");
      RETURN_IF_ERROR(VerifyGraph(*subgraph));
    }
    for (int i = 0; i < node.num_outputs(); ++i) {
      if (!node.output(i)) continue;
      defined.push_back(node.output(i));
      RETURN_IF_ERROR(Define(*node.output(i), *node.graph(), &node, i));
    }
    return absl::OkStatus();
  }

  absl::Status Define(const Value& value, const Graph& graph, const Node* producer, int index) {
    if (value.graph() != &graph || value.producer() != producer || value.index() != index ||
        (producer && (value.is_initializer() || value.is_graph_input())) ||
        !reads_.emplace(&value, 0).second) {
      return Broken(Quote(value.name()), " is defined in two ways");
    }
    return absl::OkStatus();
  }

  bool Read(const Value* value) {
    const auto found = reads_.find(value);
    if (found != reads_.end()) ++found->second;
    return found != reads_.end();
  }

  // At the end of its scope a value's recorded uses must be exactly the reads that were seen.
  absl::Status Retire(const Value& value) {
    const auto is_real = [&](const Use& use) {
      return !use.node->is_removed() && use.node->input(use.index) == &value;
    };
    const auto is_real_output = [&](const OutputUse& use) {
      return use.index < std::ssize(use.graph->outputs()) &&
             use.graph->outputs()[use.index] == &value;
    };
    if (reads_.extract(&value).mapped() != value.uses().size() + value.output_uses().size() ||
        !std::ranges::all_of(value.uses(), is_real) ||
        !std::ranges::all_of(value.output_uses(), is_real_output)) {
      return Broken("the uses of ", Quote(value.name()), " are out of date");
    }
    return absl::OkStatus();
  }

  // For each value in scope.
  absl::flat_hash_map<const Value*, size_t> reads_;
};

}  // namespace

absl::Status Verify(const Graph& graph) { return Verifier().VerifyGraph(graph); }

absl::Status Verify(const Model& model) {
  for (const Function& function : model.functions) RETURN_IF_ERROR(Verify(*function.body));
  for (const TrainingInfo& info : model.training_info) {
    if (info.initialization) RETURN_IF_ERROR(Verify(*info.initialization));
    if (info.algorithm) RETURN_IF_ERROR(Verify(*info.algorithm));
  }
  return Verify(model.graph());
}

}  // namespace onnx_opt
