#include "onnx_opt/ops/registry.h"

#include "onnx_opt/ir/model.h"

namespace onnx_opt {

std::vector<const OpDef*> AllOps() {
  std::vector<const OpDef*> defs;
  for (const OpFamilies& families :
       {ControlFamilies(), LossFamilies(), MathFamilies(), MlFamilies(), NnFamilies(),
        RandomFamilies(), RecurrentFamilies(), SignalFamilies(), TensorFamilies()}) {
    for (const std::span<const OpDef> family : families) {
      for (const OpDef& def : family) defs.push_back(&def);
    }
  }
  return defs;
}

const OpDef* FindOp(OpId op, int opset) {
  static const auto rows_by_op = [] {
    std::vector<std::vector<const OpDef*>> rows;
    const auto add = [&](OpId id, const OpDef* def) {
      if (id.index() >= std::ssize(rows)) rows.resize(id.index() + 1);
      rows[id.index()].push_back(def);
    };
    for (const OpDef* def : AllOps()) {
      add(OpId(def->name, def->domain), def);
      if (def->domain.empty()) add(OpId(def->name, "ai.onnx"), def);
    }
    return rows;
  }();
  if (op.index() >= std::ssize(rows_by_op)) return nullptr;
  if (opset > (op.is_standard() ? kLatestOpset : kLatestMlOpset)) return nullptr;
  const OpDef* best = nullptr;
  for (const OpDef* def : rows_by_op[op.index()]) {
    if (def->since <= opset && (!best || def->since > best->since)) best = def;
  }
  return best;
}

}  // namespace onnx_opt
