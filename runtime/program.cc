#include "onnx_opt/runtime/program.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "onnx_opt/ops/registry.h"
#include "onnx_opt/ops/tensor/constants.h"
#include "onnx_opt/runtime/kernel_call.h"

namespace onnx_opt {
namespace {

// Weights beyond this are in memory only while a node reads them.
constexpr int64_t kMaxHeldBytes = 512 << 20;

absl::StatusOr<Tensor> DataOf(const Value& value) {
  if (value.producer()) return ConstantValue(*value.producer());
  return value.sparse_value() ? Densified(*value.sparse_value()) : *value.const_value();
}

bool IsConstant(const Value& value) {
  if (value.producer()) return value.producer()->Is("Constant");
  return value.is_initializer() && !value.is_graph_input();
}

class Planner {
 public:
  Planner(Program& program, const Opsets& opsets, const Model* model)
      : program_(program), opsets_(opsets), model_(model) {}

  // Walks backwards, so that the first reader of a value to be met is its last one.
  absl::StatusOr<Block> PlanBlock(const Graph& graph, std::span<const Value* const> results) {
    Block block = {.graph = &graph};
    for (const Value* value : results) {
      Claim(value, graph, block.releases);
      ASSIGN_OR_RETURN(block.outputs.emplace_back(), OperandOf(value));
    }
    for (const Node* node = graph.last(); node; node = node->previous()) {
      const auto is_read = [&](const Value* value) { return SlotOf(value) != kNoSlot; };
      if (std::ranges::none_of(node->outputs(), is_read)) continue;
      absl::StatusOr<Step> step = PlanStep(*node);
      if (!step.ok()) return Annotate(step.status(), node->Describe());
      block.steps.push_back(*std::move(step));
    }
    std::ranges::reverse(block.steps);
    for (const Value* value : graph.inputs()) block.inputs.push_back(SlotOf(value));
    return block;
  }

 private:
  int SlotOf(const Value* value) const {
    const auto found = operands_.find(value);
    return found == operands_.end() ? kNoSlot : found->second.slot;
  }

  // Gives a variable of `graph` its slot when its last reader is met.
  void Claim(const Value* value, const Graph& graph, std::vector<int>& releases) {
    if (!value || value->graph() != &graph || IsConstant(*value)) return;
    if (!value->producer() && !value->is_graph_input()) return;
    if (operands_.try_emplace(value, Operand{.slot = program_.num_slots}).second) {
      releases.push_back(program_.num_slots++);
    }
  }

  absl::StatusOr<Operand> OperandOf(const Value* value) {
    if (!value) return Operand();
    if (const auto found = operands_.find(value); found != operands_.end()) return found->second;
    if (!IsConstant(*value)) return Invalid("nothing defines ", Quote(value->name()));
    absl::StatusOr<Tensor> found = DataOf(*value);
    if (found.ok() && Holds(*found)) found = Resident(*found);
    if (!found.ok()) return Annotate(found.status(), Quote(value->name()));
    return operands_[value] = {.constant = &program_.constants.emplace_back(*std::move(found))};
  }

  bool Holds(const Tensor& constant) {
    const int64_t bytes = constant.bytes_in_memory();
    if (constant.is_loaded() || bytes < kMinMappedBytes) return true;
    if (bytes > kMaxHeldBytes - held_bytes_) return false;
    held_bytes_ += bytes;
    return true;
  }

  absl::StatusOr<Step> PlanStep(const Node& node) {
    const int opset = OpsetVersion(opsets_, node.domain());
    Step step = {.node = &node, .opset = opset, .def = FindOp(node.op(), opset)};
    for (const Value* value : node.outputs()) step.outputs.push_back(SlotOf(value));
    std::vector<Value*> arguments = CallArguments(node);
    for (const Value* value : arguments) Claim(value, *node.graph(), step.releases);
    if (HasKernel(step.def)) {
      arguments.resize(node.num_inputs());
      for (const Graph* graph : node.subgraphs()) {
        const std::vector<const Value*> results(graph->outputs().begin(), graph->outputs().end());
        ASSIGN_OR_RETURN(step.subgraphs.emplace_back(), PlanBlock(*graph, results));
      }
    } else {
      ASSIGN_OR_RETURN(step.callee, Callee::Create(node, opsets_, model_));
    }
    for (const Value* value : arguments) {
      ASSIGN_OR_RETURN(step.inputs.emplace_back(), OperandOf(value));
    }
    return step;
  }

  Program& program_;
  const Opsets& opsets_;
  const Model* model_;
  absl::flat_hash_map<const Value*, Operand> operands_;
  int64_t held_bytes_ = 0;
};

// All that the choice of a function body may depend on.
Type WithoutSizes(const Datum* datum) {
  Type type = datum ? datum->type() : Type();
  if (type.shape) type.shape = Shape(type.rank());
  return type;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Program>> Plan(const Graph& graph,
                                              std::span<const Value* const> results,
                                              const Opsets& opsets, const Model* model) {
  auto program = std::make_unique<Program>();
  ASSIGN_OR_RETURN(program->main, Planner(*program, opsets, model).PlanBlock(graph, results));
  return program;
}

absl::StatusOr<Tensor> Resident(const Tensor& tensor) {
  return tensor.bytes_in_memory() >= kMinMappedBytes ? tensor.Map() : tensor.Load();
}

absl::StatusOr<Tensor> LoadConstant(const Value& value) {
  absl::StatusOr<Tensor> data = DataOf(value);
  if (data.ok()) data = Resident(*data);
  return data.ok() ? data : Annotate(data.status(), Quote(value.name()));
}

Callee::Callee(const Node& call, const Opsets& opsets, const Model* model)
    : call_(call),
      opsets_(opsets),
      model_(model),
      local_function_(model ? model->FindFunction(call.op()) : nullptr) {}

absl::StatusOr<std::unique_ptr<Callee>> Callee::Create(const Node& call, const Opsets& opsets,
                                                       const Model* model) {
  std::unique_ptr<Callee> callee(new Callee(call, opsets, model));
  if (callee->is_standard()) {
    RETURN_IF_ERROR(RequireStandardFunction(call.op(), OpsetVersion(opsets, call.domain())));
  }
  return callee;
}

absl::StatusOr<FunctionBody> Callee::BodyFor(std::span<const Type> input_types) const {
  if (local_function_) return Instantiate(*local_function_, call_);
  return InstantiateStandard(call_, OpsetVersion(opsets_, call_.domain()), input_types);
}

absl::StatusOr<const Program*> Callee::ProgramFor(std::span<const Datum* const> arguments) {
  std::vector<Type> types;
  for (int i = 0; i < call_.num_inputs() && is_standard(); ++i) {
    types.push_back(WithoutSizes(arguments[i]));
  }
  const std::scoped_lock lock(mutex_);
  for (const Instance& instance : instances_) {
    if (std::ranges::equal(instance.input_types, types, Identical)) return instance.program.get();
  }
  ASSIGN_OR_RETURN(FunctionBody body, BodyFor(types));
  for (const OpsetImport& inherited : opsets_) {
    if (OpsetVersion(body.opsets, inherited.domain) == 0) body.opsets.push_back(inherited);
  }
  ASSIGN_OR_RETURN(auto program, Plan(*body.graph, body.results, body.opsets, model_));
  instances_.push_back({std::move(types), std::move(body), std::move(program)});
  return instances_.back().program.get();
}

}  // namespace onnx_opt
