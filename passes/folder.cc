#include "onnx_opt/passes/folder.h"

#include <algorithm>

#include "onnx_opt/ir/clone.h"
#include "onnx_opt/ops/convert.h"
#include "onnx_opt/passes/node_state.h"
#include "onnx_opt/passes/signature.h"
#include "onnx_opt/passes/work.h"
#include "onnx_opt/runtime/evaluate.h"

namespace onnx_opt {
namespace {

// Smaller results are computed at once, so that rules and shape rules can see them.
constexpr int64_t kDeferBytes = 32 << 10;
// The most that a deferred node may read and write together, since both are then in memory.
constexpr int64_t kMaxDeferredBytes = 768 << 20;
// The most that a node which cannot be deferred may read or write.
constexpr int64_t kMaxEagerBytes = 64 << 20;
// The same for operators whose work grows faster than their data, such as MatMul.
constexpr int64_t kMaxHeavyBytes = 4 << 20;
// For results that are too large for the file, and are kept only in memory: each, and all.
constexpr int64_t kMaxUnsavedBytes = 4 << 20;
constexpr int64_t kMaxTotalUnsavedBytes = 64 << 20;
// Kernels behind one deferred tensor. Nothing is cached, so shared steps count each time.
constexpr int kMaxCost = 24;

// See StepsToRun(). One node may take kMaxSteps. All together may take kTotalSteps and so many for
// each byte of the model's constants, not counting those that take no longer than a rewrite does.
constexpr double kMaxSteps = 1 << 29;
constexpr double kTotalSteps = 1 << 30;
constexpr double kStepsPerByte = 64;
constexpr double kFreeSteps = 1 << 12;

// -1 unless the size is static.
int64_t BytesOf(const Value& value) {
  if (value.const_value()) return value.const_value()->bytes_in_file();
  if (!value.shape() || !IsKnown(value.dtype())) return -1;
  const Dim bits = Product(*value.shape()) * std::max(BitWidth(value.dtype()), 1) + 7;
  return bits.is_constant() ? bits.value() / 8 : -1;
}

int64_t TotalBytes(std::span<Value* const> values) {
  int64_t total = 0;
  for (const Value* value : values) {
    const int64_t bytes = value ? BytesOf(*value) : 0;
    if (bytes < 0 || __builtin_add_overflow(total, bytes, &total)) return -1;
  }
  return total;
}

bool HasConstantInputs(const Node& node) {
  return std::ranges::all_of(node.inputs(), [](const Value* v) { return !v || v->constant(); });
}

// Quantization is the model's own business, and so are weights that are stored in a narrow type.
bool IsCompression(const Node& node) {
  if (node.Is("QuantizeLinear") || node.Is("DequantizeLinear")) return true;
  if (!node.Is("Cast") && !node.Is("CastLike")) return false;
  const Tensor& stored = *node.input(0)->constant();
  const DType to = node.output()->dtype();
  return IsFloat(to) && BitWidth(stored.dtype()) < BitWidth(to) && BitWidth(stored.dtype()) <= 16 &&
         stored.dtype() != DType::kBool && stored.size() > 1 && node.input(0)->is_initializer();
}

// The node's share of the initializers that go once all their users are folded.
int64_t FreedBytes(const Node& node) {
  int64_t bytes = 0;
  for (const Value* input : node.inputs()) {
    if (!input || !input->is_initializer() || input->is_graph_output() || input->uses().size() > 64)
      continue;
    const auto folds = [](const Use& use) { return HasConstantInputs(*use.node); };
    if (std::ranges::all_of(input->uses(), folds))
      bytes += BytesOf(*input) / std::ssize(input->uses());
  }
  return bytes;
}

absl::StatusOr<std::vector<Tensor>> Run(const Node& node, int opset,
                                        std::span<const Tensor> inputs) {
  std::vector<Datum> data(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!node.input(i)) continue;
    ASSIGN_OR_RETURN(data[i], inputs[i].Load());
  }
  ASSIGN_OR_RETURN(const std::vector<Datum> results, EvaluateNode(node, opset, data));
  std::vector<Tensor> tensors;
  for (int i = 0; i < node.num_outputs(); ++i) {
    if (node.output(i) && !results[i].is_tensor()) return Invalid("the result is not a tensor");
    tensors.push_back(results[i].tensor());
  }
  return tensors;
}

std::vector<Tensor> InputTensors(const Node& node) {
  std::vector<Tensor> tensors;
  for (const Value* input : node.inputs()) tensors.push_back(input ? *input->constant() : Tensor());
  return tensors;
}

// The outputs, if shape inference has found all their elements.
std::optional<std::vector<Tensor>> FromContents(const Node& node) {
  std::vector<Tensor> tensors;
  for (const Value* output : node.outputs()) {
    if (!output || !output->shape()) return std::nullopt;
    const bool is_empty =
        std::ranges::count(*output->shape(), Dim(0)) > 0 && IsKnown(output->dtype());
    if (!is_empty && !output->type().contents) return std::nullopt;
    const std::optional<Ints> dims = ToInts(*output->shape());
    const std::optional<Ints> ints = is_empty ? Ints() : ToInts(*output->type().contents);
    if (!dims || !ints) return std::nullopt;
    const absl::StatusOr<Tensor> tensor = is_empty
                                              ? Tensor::Allocate(output->dtype(), *dims)
                                              : Convert(Tensor::Of(*ints, *dims), output->dtype());
    if (!tensor.ok()) return std::nullopt;
    tensors.push_back(*tensor);
  }
  return tensors;
}

}  // namespace

int Folder::CostOf(const Node& node) const {
  int cost = 1;
  for (const Value* input : node.inputs()) {
    if (const auto found = costs_.find(input); found != costs_.end()) cost += found->second;
  }
  return cost;
}

// Only what cannot fail on its data: by the time of saving it is too late to keep the node.
bool Folder::CanDefer(const Node& node) const {
  const auto is_real = [](const Value* value) {
    return value && (value->dtype() == DType::kFloat || value->dtype() == DType::kDouble ||
                     value->dtype() == DType::kFloat16 || value->dtype() == DType::kBfloat16);
  };
  for (const Value* input : node.inputs()) {
    if (input && (!IsKnown(input->dtype()) || input->dtype() == DType::kString)) return false;
  }
  if (CostOf(node) > kMaxCost) return false;
  for (const char* op : {"Transpose", "Concat", "Slice", "Split", "Expand", "Tile"}) {
    if (node.Is(op)) return true;
  }
  for (const char* op : {"Add", "Sub", "Mul", "Div", "Neg", "Cast"}) {
    if (node.Is(op)) return std::ranges::all_of(node.inputs(), is_real) && is_real(node.output());
  }
  return false;
}

Tensor Folder::Defer(const Node& node, int output) const {
  // The tensor may outlive the graph, so it gets a copy of the node.
  const auto home = std::make_shared<Graph>();
  Cloner cloner;
  for (const Value* input : node.inputs()) {
    if (input) cloner.Bind(input, home->AddInput(input->name()));
  }
  cloner.CloneNode(node, *home, nullptr);
  const Value& value = *node.output(output);
  return Tensor::Deferred(value.dtype(), *ToInts(*value.shape()),
                          [home, output, opset = inference_.Opset(node.op()),
                           inputs = InputTensors(node)]() -> absl::StatusOr<Tensor> {
                            ASSIGN_OR_RETURN(const auto results,
                                             Run(*home->first(), opset, inputs));
                            return results[output];
                          });
}

absl::StatusOr<std::vector<Tensor>> Folder::Compute(const Node& node) {
  const OpDef* def = inference_.Definition(node.op());
  if (!def || !HasConstantInputs(node)) return Invalid("it is not constant");
  const int64_t read = TotalBytes(node.inputs()), written = TotalBytes(node.outputs());
  if (def->Has(kReshapes) && written >= kDeferBytes) {
    return std::vector{node.input(0)->constant()->Reshaped(*ToInts(*node.output()->shape()))};
  }
  if (written >= kDeferBytes && written <= kMaxDeferredBytes - read && CanDefer(node)) {
    std::vector<Tensor> tensors;
    tensors.reserve(node.num_outputs());
    for (int i = 0; i < node.num_outputs(); ++i)
      tensors.push_back(node.output(i) ? Defer(node, i) : Tensor());
    return tensors;
  }
  // Where the size of the result is open, only a small input bounds it.
  const int64_t limit = written < 0                                        ? kDeferBytes
                        : def->Has(kElementwise | kMovesData | kReduction) ? kMaxEagerBytes
                                                                           : kMaxHeavyBytes;
  const double steps = StepsToRun(node), budget = kTotalSteps + kStepsPerByte * pool_.max_bytes();
  if (read > limit || written > limit ||
      steps > std::clamp(budget - steps_taken_, kFreeSteps, kMaxSteps)) {
    return Invalid("it is too much work");
  }
  if (steps > kFreeSteps) steps_taken_ += steps;
  return Run(node, inference_.Opset(node.op()), InputTensors(node));
}

const std::vector<Value*>* Folder::Recall(const Node& node) const {
  if (results_.empty()) return nullptr;
  const auto found = results_.find(Signature(node, false).value_or(""));
  const auto is_alive = [](const Value* value) { return !value || value->is_initializer(); };
  return found != results_.end() && std::ranges::all_of(found->second, is_alive) ? &found->second
                                                                                 : nullptr;
}

std::vector<Value*> Folder::Keep(const Node& node, const std::vector<Tensor>& results) {
  std::vector<Value*> values(results.size());
  bool is_large = false;
  for (size_t i = 0; i < results.size(); ++i) {
    if (!node.output(i)) continue;
    // Without its record, which would be that of another tensor.
    values[i] = pool_.Get(results[i].Reshaped(results[i].dims()), node.output(i)->name());
    if (!results[i].is_loaded()) costs_[values[i]] = CostOf(node);
    is_large |= results[i].bytes_in_file() >= kDeferBytes;
  }
  if (const auto signature = is_large ? Signature(node, false) : std::nullopt)
    results_[*signature] = values;
  return values;
}

absl::StatusOr<std::vector<Value*>> Folder::Fold(const Node& node) {
  if (const std::vector<Value*>* known = Recall(node)) return *known;
  ASSIGN_OR_RETURN(const std::vector<Tensor> results, Compute(node));
  return Keep(node, results);
}

std::vector<Value*> Folder::Refuse(std::string_view reason) {
  refusal_ = reason;
  return {};
}

std::vector<Value*> Folder::TryFold(const Node& node) {
  refusal_ = {};
  // An Identity is forwarded, not folded, and a Constant is lifted.
  if (node.Is("Identity") || node.Is("Constant")) return {};
  if (const auto known = FromContents(node)) return Keep(node, *known);
  if (!HasConstantInputs(node)) return {};
  if (inference_.Definition(node.op())->Has(kRandom)) return Refuse("it is random");
  if (IsCompression(node))
    return Refuse("it quantizes, or widens weights that are stored compressed");
  const auto is_tensor = [](const Value* v) { return !v || v->type().is_tensor(); };
  if (!node.subgraphs().empty() || !std::ranges::all_of(node.outputs(), is_tensor)) {
    return Refuse("it has a subgraph, or gives no tensor");
  }
  if (const std::vector<Value*>* known = Recall(node)) return *known;

  const int64_t freed = FreedBytes(node), expected = TotalBytes(node.outputs());
  const bool is_computed = node.output() && node.output()->const_value();
  if (expected >= 0 && !pool_.AllowsGrowth(expected - freed) &&
      (is_computed || expected > kMaxUnsavedBytes || unsaved_bytes_ > kMaxTotalUnsavedBytes)) {
    return Refuse("the file would grow");
  }
  const absl::StatusOr<std::vector<Tensor>> results = Compute(node);
  if (!results.ok()) return Refuse("it fails, or is too much work");
  int64_t bytes = 0;
  for (const Tensor& result : *results) bytes += result.bytes_in_file();
  if (pool_.AllowsGrowth(bytes - freed)) return Keep(node, *results);

  unsaved_bytes_ += bytes;
  for (int i = 0; i < node.num_outputs(); ++i) {
    if (!node.output(i)) continue;
    node.output(i)->set_const_value((*results)[i]);
    for (const Use& use : node.output(i)->uses()) MarkStale(*use.node);
    if (!(*results)[i].is_loaded()) costs_[node.output(i)] = CostOf(node);
  }
  return Refuse("the file would grow");
}

}  // namespace onnx_opt
