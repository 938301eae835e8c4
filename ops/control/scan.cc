// Scan, in today's form and in the batched one of opset 8.
#include <algorithm>

#include "onnx_opt/ops/control/families.h"
#include "onnx_opt/ops/control/pieces.h"
#include "onnx_opt/ops/control/subgraph_types.h"
#include "onnx_opt/ops/shapes.h"
#include "onnx_opt/ops/tensor/copy.h"

namespace onnx_opt {
namespace {

struct ScanAxis {
  int64_t axis;
  bool is_reversed;
};

// The body's inputs and outputs are the states, followed by one for each of these axes.
struct ScanLayout {
  const Graph* body;
  int num_states;
  std::vector<ScanAxis> inputs;
  std::vector<ScanAxis> outputs;
};

absl::StatusOr<std::vector<ScanAxis>> ReadAxes(const Node& node, std::string_view axes_name,
                                               std::string_view directions_name, size_t count) {
  const Ints axes = node.GetInts(axes_name, Ints(count));
  const Ints directions = node.GetInts(directions_name, Ints(count));
  if (axes.size() != count || directions.size() != count) {
    return Invalid(axes.size() != count ? axes_name : directions_name, " must have length ", count);
  }
  std::vector<ScanAxis> result;
  result.reserve(count);
  for (size_t i = 0; i < count; ++i) result.push_back({axes[i], directions[i] != 0});
  return result;
}

absl::StatusOr<ScanLayout> LayoutOf(const OpContext& c) {
  const bool is_batched = c.opset() < 9;
  const int num_inputs = c.num_inputs() - is_batched;
  const int64_t num_scanned = c.node().GetInt("num_scan_inputs", 0);
  if (num_scanned < 1 || num_scanned > num_inputs) {
    return Invalid("num_scan_inputs is ", num_scanned, ", but must be from 1 to ", num_inputs);
  }
  ScanLayout layout = {.num_states = static_cast<int>(num_inputs - num_scanned)};
  ASSIGN_OR_RETURN(layout.body, RequireGraph(c.node(), "body", num_inputs,
                                             std::max(layout.num_states, c.num_outputs())));
  ASSIGN_OR_RETURN(layout.inputs,
                   ReadAxes(c.node(), "scan_input_axes",
                            is_batched ? "directions" : "scan_input_directions", num_scanned));
  ASSIGN_OR_RETURN(layout.outputs, ReadAxes(c.node(), "scan_output_axes", "scan_output_directions",
                                            layout.body->outputs().size() - layout.num_states));
  return layout;
}

// Removes an axis, whose size must be `size` and may tell more about it.
absl::Status RemoveAxis(InferContext& c, int64_t axis, Type& type, Dim& size,
                        std::string_view what) {
  type = Type::Tensor(type.dtype, type.shape);
  if (!type.shape) return absl::OkStatus();
  ASSIGN_OR_RETURN(axis, NormalizeAxis(axis, type.rank()));
  ASSIGN_OR_RETURN(size, c.Unify(size, type.dim(axis), what));
  type.shape->erase(type.shape->begin() + axis);
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Type>> ScanTypes(InferContext& c, const ScanLayout& layout,
                                            std::vector<Type> inputs) {
  Dim length;
  for (size_t i = 0; i < layout.inputs.size(); ++i) {
    RETURN_IF_ERROR(RemoveAxis(c, layout.inputs[i].axis, inputs[layout.num_states + i], length,
                               "the scanned lengths"));
  }
  std::vector<Type> outputs =
      InferLoopBody(c, *layout.body, std::move(inputs), 0, layout.num_states);
  for (size_t i = 0; i < layout.outputs.size(); ++i) {
    Type& output = outputs[layout.num_states + i];
    ASSIGN_OR_RETURN(output, StackedType(output, layout.outputs[i].axis, length));
  }
  return outputs;
}

absl::Status InferScan(InferContext& c) {
  ASSIGN_OR_RETURN(const ScanLayout layout, LayoutOf(c));
  std::vector<Type> inputs(c.num_inputs());
  for (int i = 0; i < c.num_inputs(); ++i) inputs[i] = c.input(i);
  ASSIGN_OR_RETURN(const std::vector<Type> outputs, ScanTypes(c, layout, std::move(inputs)));
  for (int i = 0; i < c.num_outputs(); ++i) RETURN_IF_ERROR(c.SetOutput(i, outputs[i]));
  return absl::OkStatus();
}

absl::Status InferBatchedScan(InferContext& c) {
  ASSIGN_OR_RETURN(const ScanLayout layout, LayoutOf(c));
  std::vector<Type> inputs;
  Dim batch;
  for (int i = 1; i < c.num_inputs(); ++i) {
    if (!c.has_input(i)) return Invalid("input ", i, " is missing");
    RETURN_IF_ERROR(RemoveAxis(c, 0, inputs.emplace_back(c.input(i)), batch, "the batch sizes"));
  }
  ASSIGN_OR_RETURN(const std::vector<Type> outputs, ScanTypes(c, layout, std::move(inputs)));
  for (int i = 0; i < c.num_outputs(); ++i) {
    ASSIGN_OR_RETURN(Type type, StackedType(outputs[i], 0, batch));
    RETURN_IF_ERROR(c.SetOutput(i, std::move(type)));
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensor> ZerosLike(const Datum& datum) {
  ASSIGN_OR_RETURN(Tensor zeros, Tensor::Allocate(datum.tensor().dtype(), datum.tensor().dims()));
  Fill(zeros);
  return zeros;
}

// Scans the first `length` steps, or all. Scan outputs get zeros for the others.
absl::StatusOr<std::vector<Datum>> Scan(KernelContext& c, const ScanLayout& layout,
                                        const std::vector<Datum>& inputs,
                                        std::optional<int64_t> length) {
  const int num_states = layout.num_states;
  const int64_t full_length = inputs[num_states].tensor().dim(layout.inputs[0].axis);
  const int64_t steps = length.value_or(full_length);
  if (length && (steps < 1 || steps > full_length)) {
    return Invalid("a sequence length is ", steps, ", but must be from 1 to ", full_length);
  }
  std::vector<Datum> state(inputs.begin(), inputs.begin() + num_states);
  std::vector<std::vector<Datum>> scans(layout.outputs.size());
  for (int64_t step = 0; step < steps; ++step) {
    for (size_t i = 0; i < layout.inputs.size(); ++i) {
      const Tensor& scanned = inputs[num_states + i].tensor();
      ASSIGN_OR_RETURN(const int axis, NormalizeAxis(layout.inputs[i].axis, scanned.rank()));
      ASSIGN_OR_RETURN(state.emplace_back(),
                       Pick(scanned, axis, layout.inputs[i].is_reversed ? steps - 1 - step : step));
    }
    auto results = c.RunGraph(*layout.body, std::move(state));
    if (!results.ok()) return Annotate(results.status(), absl::StrCat("step ", step));
    state = *std::move(results);
    for (size_t i = 0; i < scans.size(); ++i) scans[i].push_back(std::move(state[num_states + i]));
    state.resize(num_states);
  }
  for (size_t i = 0; i < scans.size(); ++i) {
    if (layout.outputs[i].is_reversed) std::ranges::reverse(scans[i]);
    if (steps < full_length) {
      ASSIGN_OR_RETURN(const Tensor zeros, ZerosLike(scans[i].front()));
      scans[i].resize(full_length, zeros);
    }
    ASSIGN_OR_RETURN(
        state.emplace_back(),
        StackResults(scans[i], *layout.body->outputs()[num_states + i], layout.outputs[i].axis));
  }
  return state;
}

absl::Status RunScan(KernelContext& c) {
  ASSIGN_OR_RETURN(const ScanLayout layout, LayoutOf(c));
  std::vector<Datum> inputs(c.num_inputs());
  for (int i = 0; i < c.num_inputs(); ++i) inputs[i] = c.datum(i);
  ASSIGN_OR_RETURN(std::vector<Datum> outputs, Scan(c, layout, inputs, std::nullopt));
  for (int i = 0; i < c.num_outputs(); ++i) c.SetOutput(i, std::move(outputs[i]));
  return absl::OkStatus();
}

absl::Status RunBatchedScan(KernelContext& c) {
  ASSIGN_OR_RETURN(const ScanLayout layout, LayoutOf(c));
  const int64_t batch = c.input(1).dim(0);
  const std::optional<Ints> lengths = c.ints(0);
  if (c.has_input(0) && (!lengths || std::ssize(*lengths) != batch)) {
    return Invalid("sequence_lens must hold ", batch, " integers");
  }
  std::vector<std::vector<Datum>> results(c.num_outputs());
  for (int64_t row = 0; row < batch; ++row) {
    std::vector<Datum> inputs;
    for (int i = 1; i < c.num_inputs(); ++i) {
      ASSIGN_OR_RETURN(inputs.emplace_back(), Pick(c.input(i), 0, row));
    }
    ASSIGN_OR_RETURN(
        std::vector<Datum> outputs,
        Scan(c, layout, inputs, lengths ? std::optional((*lengths)[row]) : std::nullopt));
    for (int i = 0; i < c.num_outputs(); ++i) results[i].push_back(std::move(outputs[i]));
  }
  for (int i = 0; i < c.num_outputs(); ++i) {
    ASSIGN_OR_RETURN(Tensor stacked, Stack(results[i], 0));
    c.SetOutput(i, std::move(stacked));
  }
  return absl::OkStatus();
}

constexpr OpDef kOps[] = {
    {.name = "Scan",
     .since = 8,
     .required = 0,
     .max_inputs = OpDef::kVariadic,
     .traits = kSetsOutputs,
     .infer = InferBatchedScan,
     .run = RunBatchedScan},
    {.name = "Scan",
     .since = 9,
     .max_inputs = OpDef::kVariadic,
     .traits = kSetsOutputs,
     .infer = InferScan,
     .run = RunScan},
};

}  // namespace

std::span<const OpDef> ScanOps() { return kOps; }

}  // namespace onnx_opt
