#include "onnx_opt/runtime/kernel_call.h"

#include <algorithm>
#include <new>
#include <stdexcept>

namespace onnx_opt {
namespace {

class ConcreteInferContext final : public InferContext {
 public:
  ConcreteInferContext(const Node& node, int opset, KernelCall& call)
      : InferContext(node, opset), call_(call) {}

  const Tensor* constant(int i) const override {
    return has_input(i) && call_.inputs[i]->is_tensor() ? &call_.inputs[i]->tensor() : nullptr;
  }
  const Type& input(int i) const override { return call_.input_types[i]; }
  absl::Status SetOutput(int i, Type type) override {
    if (has_output(i)) call_.output_types[i] = std::move(type);
    return absl::OkStatus();
  }

 private:
  KernelCall& call_;
};

class ConcreteKernelContext final : public KernelContext {
 public:
  ConcreteKernelContext(const Node& node, int opset, KernelHost& host, KernelCall& call)
      : KernelContext(node, opset), host_(host), call_(call) {}

  const Datum& datum(int i) const override { return *call_.inputs[i]; }
  const Type& output_type(int i) const override { return call_.output_types[i]; }
  Tensor& output(int i) override { return call_.allocated[i]; }
  void SetOutput(int i, Datum datum) override {
    if (has_output(i)) call_.outputs[i] = std::move(datum);
  }
  absl::StatusOr<std::vector<Datum>> RunGraph(const Graph& graph,
                                              std::vector<Datum> inputs) override {
    return host_.RunGraph(graph, std::move(inputs));
  }
  uint64_t DrawSeed(int64_t count) override { return host_.DrawSeed(node(), count); }

 private:
  KernelHost& host_;
  KernelCall& call_;
};

// type = datum.type(), but in the memory that `type` already has.
void AssignType(const Datum& datum, Type& type) {
  if (!datum.is_tensor() || !type.is_tensor()) {
    type = datum.type();
    return;
  }
  type.dtype = datum.tensor().dtype();
  type.shape->assign(datum.tensor().dims().begin(), datum.tensor().dims().end());
}

std::optional<Ints> ConcreteDims(const Type& type) {
  if (!type.is_tensor() || type.dtype == DType::kUndefined || !type.shape) return std::nullopt;
  return ToInts(*type.shape);
}

absl::Status Reshape(KernelCall& call) {
  const Datum& data = *call.inputs[0];
  if (!data.is_tensor()) {
    call.outputs[0] = data;
    return absl::OkStatus();
  }
  std::optional<Ints> dims = ConcreteDims(call.output_types[0]);
  if (!dims) return Invalid("the inputs do not give a shape");
  ASSIGN_OR_RETURN(const int64_t count, CheckedElementCount(*dims));
  if (count != data.tensor().size()) {
    return Invalid("cannot turn ", data.type(), " into ", call.output_types[0]);
  }
  call.outputs[0] = data.tensor().Reshaped(*std::move(dims));
  return absl::OkStatus();
}

absl::Status Compute(const OpDef& def, const Node& node, int opset, KernelHost& host,
                     KernelCall& call) {
  // A kernel of one output counts on it, though a malformed node may name only a surplus one.
  const auto is_unset = [](const Type& type) { return type.kind == Type::Kind::kUnknown; };
  if (!node.output(0) && !def.Has(kSetsOutputs) && std::ranges::all_of(call.output_types, is_unset))
    return Invalid("lacks its first output");
  call.allocated.clear();
  call.allocated.resize(node.num_outputs());
  for (int i = 0; i < node.num_outputs() && !def.Has(kSetsOutputs); ++i) {
    if (std::optional<Ints> dims = ConcreteDims(call.output_types[i])) {
      ASSIGN_OR_RETURN(call.allocated[i],
                       host.Allocate(call.output_types[i].dtype, *std::move(dims)));
    }
  }
  ConcreteKernelContext context(node, opset, host, call);
  RETURN_IF_ERROR(def.run(context));
  for (int i = 0; i < node.num_outputs(); ++i) {
    Datum& output = call.outputs[i];
    if (output.kind() != Datum::Kind::kNone || !node.output(i)) continue;
    if (call.allocated[i].is_loaded()) {
      output = std::move(call.allocated[i]);
    } else if (!def.Has(kSetsOutputs)) {
      return Invalid("gives no output ", i);
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status RunShapeRule(const OpDef& def, const Node& node, int opset, KernelCall& call) {
  call.input_types.resize(std::max(call.input_types.size(), call.inputs.size()));
  for (int i = 0; i < node.num_inputs(); ++i) {
    if (call.inputs[i]) AssignType(*call.inputs[i], call.input_types[i]);
  }
  call.output_types.clear();
  call.output_types.resize(node.num_outputs());
  ConcreteInferContext context(node, opset, call);
  return ApplyShapeRule(def, context);
}

absl::Status RunKernel(const OpDef& def, const Node& node, int opset, KernelHost& host,
                       KernelCall& call) {
  call.outputs.clear();
  call.outputs.resize(node.num_outputs());
  if (std::ranges::none_of(node.outputs(), std::identity())) return absl::OkStatus();
  // Sizes come from the model and its data, so any of a kernel's containers may be too large.
  try {
    RETURN_IF_ERROR(RunShapeRule(def, node, opset, call));
    return def.run ? Compute(def, node, opset, host, call) : Reshape(call);
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("out of memory");
  } catch (const std::length_error&) {
    return absl::ResourceExhaustedError("out of memory");
  }
}

}  // namespace onnx_opt
