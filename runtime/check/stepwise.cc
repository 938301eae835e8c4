#include "onnx_opt/runtime/check/stepwise.h"

#include <algorithm>
#include <random>

#include "onnx_opt/ir/traverse.h"
#include "onnx_opt/runtime/compare.h"

namespace onnx_opt {
namespace {

// Four to eight units in the last place: what another order of a few hundred terms gives.
constexpr float kNudge = 0x1p-21f;
constexpr int64_t kMaxRecordedBytes = int64_t{1} << 30;

bool SumsInAnyOrder(const Node& node) {
  constexpr std::string_view kOps[] = {"Conv",   "ConvTranspose", "Gemm", "LayerNormalization",
                                       "MatMul", "Softmax"};
  return std::ranges::any_of(kOps, [&](std::string_view op) { return node.Is(op); });
}

}  // namespace

void NudgeRounding(const Value& value, Datum& datum) {
  if (!datum.is_tensor() || datum.tensor().dtype() != DType::kFloat) return;
  if (!SumsInAnyOrder(*value.producer())) return;
  const std::span<const float> exact = datum.tensor().elements<float>();
  std::vector<float> nudged(exact.begin(), exact.end());
  std::minstd_rand random(value.name().size() + exact.size());
  for (float& element : nudged) element *= random() % 2 == 0 ? 1 + kNudge : 1 - kNudge;
  datum = Tensor::Of(nudged, datum.tensor().dims());
}

Checkpoints::Checkpoints(const Graph& reference, const Graph& candidate)
    : reference_(reference), candidate_(candidate) {
  for (const Value* value : DefinedValues(candidate)) {
    // An output is left as it is, so that the report shows its error.
    if (value->producer() && !value->is_graph_output()) values_.try_emplace(value->name());
  }
}

void Checkpoints::Record(const Value& value, const Datum& datum) {
  if (value.graph() != &reference_ || !datum.is_tensor()) return;
  const auto found = values_.find(value.name());
  if (found == values_.end() || !IsFloat(datum.tensor().dtype())) return;
  found->second = datum;
  by_size_.emplace(datum.tensor().bytes_in_memory(), found->first);
  for (bytes_ += datum.tensor().bytes_in_memory(); bytes_ > kMaxRecordedBytes; by_size_.pop()) {
    bytes_ -= by_size_.top().first;
    values_.erase(by_size_.top().second);
  }
}

void Checkpoints::Align(const Value& value, Datum& datum) {
  const auto found = values_.find(value.name());
  if (value.graph() != &candidate_ || found == values_.end()) return;
  Datum recorded = std::move(found->second);
  values_.erase(found);
  if (!recorded.is_tensor() || !datum.is_tensor()) return;
  if (SameBits(datum.tensor(), recorded.tensor()) || Compare(datum, recorded).ok())
    datum = std::move(recorded);
}

}  // namespace onnx_opt
