#include "onnx_opt/runtime/execution.h"

#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <utility>

#include "onnx_opt/runtime/interrupt.h"

namespace onnx_opt {
namespace {

// ONNX forbids recursion, so only an invalid model gets this deep.
constexpr int kMaxCallDepth = 100;

uint64_t Mix(uint64_t seed, uint64_t word) {
  return XXH3_64bits_withSeed(&word, sizeof word, seed);
}

}  // namespace

Execution::Execution(BufferPool* buffers, const RunOptions& options)
    : buffers_(buffers),
      profile_(options.profile),
      seed_(options.seed),
      on_placement_(options.on_placement),
      on_value_(options.on_value) {
  if (options.device) offload_.emplace(*options.device);
}

absl::StatusOr<std::vector<Datum>> Execution::Run(const Program& program,
                                                  std::vector<Datum> inputs) {
  std::vector<Datum> callers_slots = std::exchange(slots_, std::vector<Datum>(program.num_slots));
  absl::StatusOr<std::vector<Datum>> outputs = RunBlock(program.main, std::move(inputs));
  slots_ = std::move(callers_slots);
  return outputs;
}

absl::StatusOr<const Datum*> Execution::Read(const Operand& operand, Borrowed& borrowed) const {
  if (operand.slot != kNoSlot) return &slots_[operand.slot];
  if (!operand.constant || operand.constant->tensor().is_loaded()) return operand.constant;
  ASSIGN_OR_RETURN(Tensor tensor, Resident(operand.constant->tensor()));
  return &borrowed.emplace_front(std::move(tensor));
}

absl::StatusOr<std::vector<Datum>> Execution::RunBlock(const Block& block,
                                                       std::vector<Datum> inputs) {
  if (inputs.size() != block.inputs.size()) {
    return Invalid("graph ", Quote(block.graph->name()), " has ", block.inputs.size(),
                   " inputs, but is given ", inputs.size());
  }
  const auto store = [&](const std::vector<int>& slots, std::vector<Datum>& data) {
    for (size_t i = 0; i < slots.size(); ++i) {
      if (slots[i] != kNoSlot) slots_[slots[i]] = std::move(data[i]);
    }
    data.clear();
  };
  RETURN_IF_ERROR(CheckInterrupt());
  store(block.inputs, inputs);
  KernelCall call;
  for (const Step& step : block.steps) {
    call.inputs.clear();
    Borrowed borrowed;
    for (const Operand& operand : step.inputs) {
      ASSIGN_OR_RETURN(call.inputs.emplace_back(), Read(operand, borrowed));
    }
    RETURN_IF_ERROR(profile_ ? RunTimedStep(step, call) : RunStep(step, call));
    for (const Datum& datum : borrowed) {
      if (offload_) offload_->Forget(&datum);
    }
    RETURN_IF_ERROR(CheckInterrupt());
    for (size_t i = 0; on_value_ && i < step.outputs.size(); ++i) {
      if (step.outputs[i] != kNoSlot) on_value_(*step.node->output(i), call.outputs[i]);
    }
    store(step.outputs, call.outputs);
    Release(step.releases);
  }
  std::vector<Datum> outputs;
  outputs.reserve(block.outputs.size());
  for (const Operand& operand : block.outputs) {
    if (offload_) RETURN_IF_ERROR(Fetch(operand));
    Borrowed borrowed;
    ASSIGN_OR_RETURN(const Datum* datum, Read(operand, borrowed));
    outputs.push_back(datum ? *datum : Datum());
  }
  Release(block.releases);
  return outputs;
}

absl::Status Execution::RunStep(const Step& step, KernelCall& call) {
  const Step* outer = std::exchange(step_, &step);
  const absl::Status status = offload_ ? RunBesideDevice(step, call) : RunHere(step, call);
  step_ = outer;
  return status.ok() ? absl::OkStatus() : Annotate(status, step.node->Describe());
}

absl::Status Execution::RunHere(const Step& step, KernelCall& call) {
  return step.callee ? CallFunction(step, call)
                     : RunKernel(*step.def, *step.node, step.opset, *this, call);
}

absl::Status Execution::RunBesideDevice(const Step& step, KernelCall& call) {
  const int on_device = offload_->DeviceInputs(step, call);
  if (on_placement_) on_placement_(*step.node, on_device > 0);
  const bool reads_only_dims = !step.callee && (step.node->Is("Shape") || step.node->Is("Size"));
  for (size_t i = on_device; i < step.inputs.size() && !reads_only_dims; ++i) {
    RETURN_IF_ERROR(Fetch(step.inputs[i]));
  }
  if (on_device == 0) return RunHere(step, call);
  RETURN_IF_ERROR(offload_->Run(step, call, &slots_[step.outputs[0]]));
  // Otherwise the time would go to whichever node waits for the result.
  return profile_ ? offload_->device().Synchronize() : absl::OkStatus();
}

absl::Status Execution::Fetch(const Operand& operand) {
  if (operand.slot == kNoSlot) return absl::OkStatus();
  Datum& datum = slots_[operand.slot];
  if (datum.is_tensor() && !datum.tensor().is_loaded()) {
    ASSIGN_OR_RETURN(datum, datum.tensor().Load());
  }
  return absl::OkStatus();
}

void Execution::Release(const std::vector<int>& slots) {
  for (const int slot : slots) {
    slots_[slot] = Datum();
    if (offload_) offload_->Forget(&slots_[slot]);
  }
}

absl::Status Execution::RunTimedStep(const Step& step, KernelCall& call) {
  Profile& profile = *profile_;
  // The body of a standard operator counts as that operator.
  if (step.callee && step.callee->is_standard()) profile_ = nullptr;
  const double counted_before = profile.total_seconds();
  const auto start = std::chrono::steady_clock::now();
  absl::Status status = RunStep(step, call);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  profile.Add(*step.node, elapsed.count() - (profile.total_seconds() - counted_before));
  profile_ = &profile;
  return status;
}

absl::Status Execution::CallFunction(const Step& step, KernelCall& call) {
  if (call_depth_ == kMaxCallDepth) return Invalid("functions call each other without end");
  if (step.def) RETURN_IF_ERROR(RunShapeRule(*step.def, *step.node, step.opset, call));
  ASSIGN_OR_RETURN(const Program* program, step.callee->ProgramFor(call.inputs));
  std::vector<Datum> arguments;
  arguments.reserve(call.inputs.size());
  for (const Datum* datum : call.inputs) arguments.push_back(datum ? *datum : Datum());
  ++call_depth_;
  absl::StatusOr<std::vector<Datum>> results = Run(*program, std::move(arguments));
  --call_depth_;
  ASSIGN_OR_RETURN(call.outputs, std::move(results));
  return absl::OkStatus();
}

absl::StatusOr<Tensor> Execution::Allocate(DType dtype, Ints dims) {
  return buffers_ ? buffers_->Allocate(dtype, std::move(dims))
                  : Tensor::Allocate(dtype, std::move(dims));
}

absl::StatusOr<std::vector<Datum>> Execution::RunGraph(const Graph& graph,
                                                       std::vector<Datum> inputs) {
  const auto block = std::ranges::find(step_->subgraphs, &graph, &Block::graph);
  if (block == step_->subgraphs.end()) return Unsupported("subgraphs run only in a Session");
  return RunBlock(*block, std::move(inputs));
}

// A seed depends on how many draws of the same kind came before, and not on names or positions. So
// a model and its optimized form get the same numbers, unless one of them lost or merged a draw.
uint64_t Execution::DrawSeed(const Node& node, int64_t count) {
  const std::string& op = node.op_type();
  uint64_t kind = Mix(XXH3_64bits_withSeed(op.data(), op.size(), seed_), count);
  kind = Mix(kind, node.GetInt("seed", std::bit_cast<uint32_t>(node.GetFloat("seed", 0))));
  return Mix(kind, draws_by_kind_[kind]++);
}

}  // namespace onnx_opt
