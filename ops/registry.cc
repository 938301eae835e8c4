#include "onnx_opt/ops/registry.h"

#include <atomic>

#include "onnx_opt/ir/model.h"

namespace onnx_opt {
namespace {

// A list that only grows, newest first, so that readers need no lock.
struct CustomOp {
  OpId id;
  OpDef def;
  const CustomOp* next;
};
std::atomic<const CustomOp*> custom_ops = nullptr;

const OpDef* FindCustomOp(OpId op, int opset) {
  const OpDef* best = nullptr;
  for (const CustomOp* row = custom_ops; row; row = row->next) {
    const int since = row->def.since;
    if (row->id == op && since <= opset && (!best || since > best->since)) best = &row->def;
  }
  return best;
}

}  // namespace

absl::Status RegisterOp(const OpDef& def) {
  const OpId id(def.name, def.domain);
  if (id.is_standard() || def.domain.starts_with("ai.onnx.")) {
    return Invalid("the operator ", Quote(def.name), " needs a domain other than ONNX's own");
  }
  if (!def.infer) return Invalid("the operator ", Quote(def.name), " needs a shape rule");
  auto* row = new CustomOp{id, def, custom_ops};
  row->def.name = id.type();
  row->def.domain = id.domain();
  while (!custom_ops.compare_exchange_weak(row->next, row)) {
  }
  return absl::OkStatus();
}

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
  if (const OpDef* def = op.is_standard() ? nullptr : FindCustomOp(op, opset)) return def;
  if (op.index() >= std::ssize(rows_by_op)) return nullptr;
  if (opset > (op.is_standard() ? kLatestOpset : kLatestMlOpset)) return nullptr;
  const OpDef* best = nullptr;
  for (const OpDef* def : rows_by_op[op.index()]) {
    if (def->since <= opset && (!best || def->since > best->since)) best = def;
  }
  return best;
}

}  // namespace onnx_opt
