#include "onnx_opt/diagnose/reduce.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "onnx_opt/ir/traverse.h"
#include "onnx_opt/passes/surgery/extract.h"
#include "onnx_opt/runtime/trace.h"

namespace onnx_opt {
namespace {

using Nodes = std::vector<const Node*>;
using Data = std::unordered_map<const Value*, Datum>;

Reduction PartOf(const Model& model, const Data& data, const Nodes& nodes) {
  const std::unordered_set<const Node*> kept(nodes.begin(), nodes.end());
  std::unordered_set<const Value*> read;
  for (const Node* node : nodes) {
    for (const Value* needed : Dependencies(*node)) read.insert(needed);
  }
  std::vector<const Value*> outputs;
  for (const Node* node : nodes) {
    for (const Value* value : node->outputs()) {
      if (data.contains(value) && (value->is_graph_output() || !read.contains(value)))
        outputs.push_back(value);
    }
  }
  // Constant nodes are weights, and come along as initializers do.
  const auto is_cut = [&](const Value& value) {
    return value.producer() && !value.producer()->Is("Constant") &&
           !kept.contains(value.producer());
  };
  Reduction part;
  part.model = Extract(model, {}, outputs, is_cut, [&](const Value& value) {
    if (data.contains(&value) && (value.is_graph_input() || is_cut(value)))
      part.inputs.push_back({value.name(), data.at(&value)});
    return value.is_graph_input() ? value.type() : data.at(&value).type();
  });
  return part;
}

}  // namespace

absl::StatusOr<Reduction> Reduce(
    const Model& model, const NamedData& inputs,
    const std::function<absl::StatusOr<bool>(const Reduction&)>& fails) {
  ASSIGN_OR_RETURN(const std::vector<TracedValue> trace, Trace(model, inputs));
  Data data;
  Nodes nodes;
  for (const auto& [value, datum] : trace) {
    data[value] = datum;
    const Node* node = value->producer();
    if (node && !node->Is("Constant") && (nodes.empty() || nodes.back() != node))
      nodes.push_back(node);
  }
  ASSIGN_OR_RETURN(const bool fails_whole,
                   nodes.empty() ? false : fails(PartOf(model, data, nodes)));
  if (!fails_whole) return Invalid("there is nothing to reduce: the whole model does not fail");

  // Takes out ever shorter runs of nodes, and single ones until none can go.
  for (size_t length = (nodes.size() + 1) / 2;;) {
    const size_t count = nodes.size();
    for (size_t end = count; end > 0 && nodes.size() > 1;) {
      const size_t start = end - std::min(length, end);
      Nodes rest = nodes;
      rest.erase(rest.begin() + start, rest.begin() + end);
      ASSIGN_OR_RETURN(const bool still_fails,
                       rest.empty() ? false : fails(PartOf(model, data, rest)));
      if (still_fails) nodes = std::move(rest);
      end = start;
    }
    if (length == 1 && nodes.size() == count) return PartOf(model, data, nodes);
    length = std::min((length + 1) / 2, (nodes.size() + 1) / 2);
  }
}

}  // namespace onnx_opt
