#include "onnx_opt/passes/steps.h"

#include <algorithm>

namespace onnx_opt {
namespace {

constexpr int kMaxDistance = 4;
constexpr int kMaxPhaseDistance = 10;
constexpr int kMaxVisits = 32;

bool IsStep(const Use& use) {
  const Node& node = *use.node;
  for (const char* op : {"Floor", "Ceil", "Round", "Mod", "Sign", "Equal", "Range"}) {
    if (node.Is(op)) return true;
  }
  if (node.Is("Resize") || node.Is("Upsample")) return use.index > 0;
  return (node.Is("Cast") || node.Is("CastLike")) && use.index == 0 && node.output() &&
         !IsFloat(node.output()->dtype());
}

bool IsPhase(const Value& value, int distance) {
  if (IsInteger(value.dtype()) || distance == 0 || value.uses().size() > 2) return false;
  return std::ranges::any_of(value.uses(), [&](const Use& use) {
    return use.node->Is("Sin") || use.node->Is("Cos") ||
           (use.node->output() && IsPhase(*use.node->output(), distance - 1));
  });
}

bool Reaches(const Node& node, const Inference& inference, int distance, int& visits) {
  const Value* value = node.output();
  if (!value || !IsFloat(value->dtype())) return false;
  for (const Use& use : value->uses()) {
    if (++visits > kMaxVisits) return false;
    if (IsStep(use)) return true;
    const OpDef* def = inference.Definition(use.node->op());
    if (distance > 1 && def && (def->Has(kElementwise | kReshapes) || use.node->Is("Concat")) &&
        Reaches(*use.node, inference, distance - 1, visits)) {
      return true;
    }
  }
  return false;
}

}  // namespace

bool MagnifiesAllRounding(const Node& node) {
  if (node.Is("CumSum")) return node.output() && IsPhase(*node.output(), kMaxPhaseDistance);
  return (node.Is("QuantizeLinear") || node.Is("DynamicQuantizeLinear")) && node.input(0) &&
         !node.input(0)->constant();
}

bool FeedsStep(const Node& node, const Inference& inference) {
  int visits = 0;
  return Reaches(node, inference, kMaxDistance, visits);
}

}  // namespace onnx_opt
