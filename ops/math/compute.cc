#include "onnx_opt/ops/math/compute.h"

#include <numeric>

#include "onnx_opt/ops/convert.h"

namespace onnx_opt {
namespace {

// Another context, with stand-ins for its inputs and outputs.
class ConvertedContext final : public KernelContext {
 public:
  explicit ConvertedContext(KernelContext& outer)
      : KernelContext(outer.node(), outer.opset()),
        outer_(outer),
        inputs_(num_inputs()),
        outputs_(num_outputs()) {}

  absl::Status ConvertInputs(absl::FunctionRef<DType(DType)> working_type) {
    for (int i = 0; i < num_inputs(); ++i) {
      if (!has_input(i)) continue;
      const Tensor& given = outer_.input(i);
      ASSIGN_OR_RETURN(inputs_[i], Convert(given, working_type(given.dtype())));
    }
    for (int i = 0; i < num_outputs(); ++i) {
      if (!has_output(i)) continue;
      const Tensor& wanted = outer_.output(i);
      const DType dtype = working_type(wanted.dtype());
      if (dtype == wanted.dtype()) continue;
      ASSIGN_OR_RETURN(outputs_[i], Tensor::Allocate(dtype, wanted.dims()));
    }
    return absl::OkStatus();
  }

  absl::Status ConvertOutputs() {
    for (int i = 0; i < num_outputs(); ++i) {
      if (outputs_[i]) RETURN_IF_ERROR(ConvertInto(*outputs_[i], outer_.output(i)));
    }
    return absl::OkStatus();
  }

  const Datum& datum(int i) const override { return inputs_[i]; }
  const Type& output_type(int i) const override { return outer_.output_type(i); }
  Tensor& output(int i) override { return outputs_[i] ? *outputs_[i] : outer_.output(i); }
  void SetOutput(int i, Datum datum) override {
    if (has_output(i)) output(i) = datum.tensor();
  }
  absl::StatusOr<std::vector<Datum>> RunGraph(const Graph& graph,
                                              std::vector<Datum> inputs) override {
    return outer_.RunGraph(graph, std::move(inputs));
  }

  uint64_t DrawSeed(int64_t count) override { return outer_.DrawSeed(count); }

 private:
  KernelContext& outer_;
  std::vector<Datum> inputs_;
  std::vector<std::optional<Tensor>> outputs_;
};

}  // namespace

int64_t SizeOf(std::span<const int64_t> dims) {
  return std::accumulate(dims.begin(), dims.end(), int64_t{1}, std::multiplies());
}

absl::Status RunConverted(KernelContext& c, absl::FunctionRef<DType(DType)> working_type,
                          absl::FunctionRef<absl::Status(KernelContext&)> kernel,
                          FirstOutput first) {
  if (first == FirstOutput::kRequired && !c.has_output(0)) return Invalid("output 0 is missing");
  bool has_work = false;
  bool converts = false;
  const auto note = [&](const Tensor& t) { converts |= working_type(t.dtype()) != t.dtype(); };
  for (int i = 0; i < c.num_inputs(); ++i) {
    if (c.has_input(i)) note(c.input(i));
  }
  for (int i = 0; i < c.num_outputs(); ++i) {
    if (!c.has_output(i)) continue;
    if (!c.output_type(i).shape) return Invalid("has no output ", i);
    note(c.output(i));
    has_work |= c.output(i).size() > 0;
  }
  if (!has_work) return absl::OkStatus();
  if (!converts) return kernel(c);
  ConvertedContext converted(c);
  RETURN_IF_ERROR(converted.ConvertInputs(working_type));
  RETURN_IF_ERROR(kernel(converted));
  return converted.ConvertOutputs();
}

absl::Status RequireDims(const KernelContext& c, int input, const Ints& dims) {
  if (!c.has_input(input) || c.input(input).dims() == dims) return absl::OkStatus();
  return Invalid("input ", input, " is ", c.datum(input).type(), ", but must have the shape ",
                 ToString(dims));
}

DType Widen(DType dtype) {
  if (dtype == DType::kDouble || dtype == DType::kUint64) return dtype;
  if (IsFloat(dtype)) return DType::kFloat;
  return IsInteger(dtype) ? DType::kInt64 : dtype;
}

DType WidenToWord(DType dtype) {
  const bool fits = dtype == DType::kInt32 || (IsInteger(dtype) && BitWidth(dtype) < 32);
  return fits ? DType::kInt32 : Widen(dtype);
}

absl::Status RunOnFloats(KernelContext& c, Kernel for_float, Kernel for_double, FirstOutput first) {
  if (!IsFloat(c.input(0).dtype())) return WrongDType(c.input(0).dtype());
  const DType working = Widen(c.input(0).dtype());
  return RunConverted(
      c, [&](DType dtype) { return IsFloat(dtype) ? working : dtype; },
      working == DType::kFloat ? for_float : for_double, first);
}

}  // namespace onnx_opt
