#include "onnx_opt/runtime/trace.h"

#include <algorithm>
#include <unordered_set>

#include "onnx_opt/ir/traverse.h"
#include "onnx_opt/runtime/session.h"

namespace onnx_opt {

absl::StatusOr<std::vector<TracedValue>> Trace(const Model& model, const NamedData& inputs,
                                               uint64_t seed) {
  const Graph& graph = model.graph();
  std::unordered_set<const Value*> live(graph.outputs().begin(), graph.outputs().end());
  for (const Node* node = graph.last(); node; node = node->previous()) {
    if (std::ranges::none_of(node->outputs(), [&](const Value* v) { return live.contains(v); }))
      continue;
    for (const Value* needed : Dependencies(*node)) live.insert(needed);
  }
  std::vector<TracedValue> trace;
  SessionOptions options;
  for (const Value* value : DefinedValues(graph)) {
    if (!live.contains(value) || value->is_initializer()) continue;
    trace.push_back({value, {}});
    options.outputs.push_back(value->name());
  }
  ASSIGN_OR_RETURN(const Session session, Session::Create(model, options));
  ASSIGN_OR_RETURN(NamedData results, session.Run(inputs, {.seed = seed}));
  for (size_t i = 0; i < trace.size(); ++i) trace[i].datum = std::move(results[i].datum);
  return trace;
}

}  // namespace onnx_opt
