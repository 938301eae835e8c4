#include "onnx_opt/runtime/evaluate.h"

#include "onnx_opt/ops/registry.h"
#include "onnx_opt/runtime/execution.h"

namespace onnx_opt {

bool HasKernel(OpId op, int opset) { return HasKernel(FindOp(op, opset)); }

absl::StatusOr<std::vector<Datum>> EvaluateNode(const Node& node, int opset,
                                                std::span<const Datum> inputs) {
  KernelCall call;
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    if (node.input(i) && i >= inputs.size()) {
      return Invalid(node.Describe(), ": input ", i, " is not given");
    }
    call.inputs.push_back(node.input(i) ? &inputs[i] : nullptr);
  }
  Step step = {.node = &node, .opset = opset, .def = FindOp(node.op(), opset)};
  if (!HasKernel(step.def)) {
    auto callee = Callee::Create(node, {{node.domain(), opset}}, nullptr);
    if (!callee.ok()) return Annotate(callee.status(), node.Describe());
    step.callee = *std::move(callee);
  }
  RETURN_IF_ERROR(Execution(nullptr, {}).RunStep(step, call));
  return std::move(call.outputs);
}

}  // namespace onnx_opt
