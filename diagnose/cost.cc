#include "onnx_opt/diagnose/cost.h"

#include <algorithm>
#include <unordered_map>

#include "onnx_opt/ir/clone.h"
#include "onnx_opt/ir/traverse.h"
#include "onnx_opt/ops/registry.h"
#include "onnx_opt/passes/inline_functions.h"
#include "onnx_opt/passes/surgery/known.h"
#include "onnx_opt/passes/work.h"

namespace onnx_opt {
namespace {

// Unknown unless the dim is made of named ones.
Dim Named(const Dim& dim) {
  return dim.Substitute([](const DimAtom& atom) -> std::optional<Dim> {
    if (atom.kind != DimAtom::Kind::kSymbol) return std::nullopt;
    return atom.name.empty() || atom.name == "?" ? Dim() : Dim::Symbol(atom.name);
  });
}

int64_t AtProbe(const Dim& dim) {
  const auto probe = [](const DimAtom& atom) {
    return atom.kind == DimAtom::Kind::kSymbol ? std::optional<Dim>(Cost::kProbeSize)
                                               : std::nullopt;
  };
  return dim.Substitute(probe).constant().value_or(0);
}

// The bytes that are alive, node by node.
class Memory {
 public:
  Memory(const Model& model, const Known& known, Cost& cost) : known_(known), cost_(cost) {
    const Graph& graph = model.graph();
    for (const Value* input : graph.inputs()) Hold(input);
    for (const Node* node : graph) {
      const OpDef* def = FindOp(node->op(), OpsetVersion(model.opsets, node->domain()));
      if (def && def->Has(kReshapes) && node->output() && buffers_.contains(node->input(0))) {
        buffers_[node->output()] = buffers_[node->input(0)];
      } else if (!node->Is("Constant")) {
        for (const Value* output : node->outputs()) buffers_[output] = output;
      }
      for (const Value* value : Dependencies(*node)) last_users_[buffers_[value]] = node;
    }
    for (const Value* output : graph.outputs()) last_users_[buffers_[output]] = nullptr;
    for (const Node* node : graph) Step(*node);
  }

 private:
  void Hold(const Value* value) {
    buffers_[value] = value;
    if (value->is_initializer()) return;
    const Type& type = known_.type(value);
    const Dim bytes = type.shape ? Named(Product(*type.shape)) * ElementSize(type.dtype) : Dim();
    cost_.is_complete &= (alive_ + bytes).is_known();
    if ((alive_ + bytes).is_known()) alive_ += held_[value] = bytes;
  }

  void Step(const Node& node) {
    std::vector<Value*> touched = Dependencies(node);
    for (Value* output : node.outputs()) {
      if (!output || buffers_[output] != output) continue;
      Hold(output);
      if (last_users_.try_emplace(output, &node).second) touched.push_back(output);
    }
    if (AtProbe(alive_) > AtProbe(cost_.peak_bytes)) cost_.peak_bytes = alive_;
    for (const Value* value : touched) {
      const auto held = held_.find(buffers_[value]);
      if (held == held_.end() || last_users_[held->first] != &node) continue;
      alive_ = alive_ - held->second;
      held_.erase(held);
    }
  }

  const Known& known_;
  Cost& cost_;
  // The value whose elements each one shares.
  std::unordered_map<const Value*, const Value*> buffers_;
  std::unordered_map<const Value*, const Node*> last_users_;
  std::unordered_map<const Value*, Dim> held_;
  Dim alive_ = 0;
};

}  // namespace

Cost Cost::Of(const Model& given) {
  Model model = Clone(given);
  Cost cost{.is_complete = InlineFunctions(model).ok()};
  const Known known(model, /*trust_dims=*/true);
  for (const Graph* graph : AllGraphs(model.graph())) {
    for (const Value* value : DefinedValues(*graph)) {
      const Tensor* tensor = value->const_value() ? value->const_value() : known.constant(value);
      if (tensor && tensor->size() > 1 && tensor->dtype() != DType::kInt64 &&
          tensor->dtype() != DType::kBool) {
        cost.parameters += tensor->size();
      }
    }
  }
  const auto type_of = [&](const Value* value) -> const Type& { return known.type(value); };
  for (const Node* node : model.graph()) {
    const Dim sum = cost.multiply_adds + Named(MultiplyAdds(*node, type_of));
    cost.is_complete &= sum.is_known();
    if (sum.is_known()) cost.multiply_adds = sum;
  }
  const Memory memory(model, known, cost);
  return cost;
}

}  // namespace onnx_opt
