#include "onnx_opt/runtime/loader/cache.h"

#include "onnx_opt/ops/tensor/copy.h"

namespace onnx_opt {
namespace {

// For a tensor's name, dims and allocations.
constexpr int64_t kOverheadBytes = 384;

int64_t BytesOf(const Datum& datum) {
  int64_t bytes = kOverheadBytes;
  if (datum.is_tensor()) {
    const Tensor& tensor = datum.tensor();
    bytes += tensor.bytes_in_memory();
    if (tensor.dtype() == DType::kString) bytes += tensor.bytes_in_file();
  } else if (datum.kind() != Datum::Kind::kNone) {
    for (const Datum& item : datum.items()) bytes += BytesOf(item);
  }
  return bytes;
}

}  // namespace

std::optional<NamedData> SampleCache::Find(int64_t index) const {
  if (max_bytes_ == 0) return std::nullopt;
  const std::scoped_lock lock(mutex_);
  const auto found = samples_.find(index);
  return found == samples_.end() ? std::nullopt : std::optional(found->second);
}

void SampleCache::Offer(int64_t index, const NamedData& sample) {
  if (max_bytes_ == 0) return;
  int64_t bytes = 0;
  for (const NamedDatum& entry : sample) bytes += BytesOf(entry.datum);
  {
    const std::scoped_lock lock(mutex_);
    if (bytes > max_bytes_ - bytes_ || samples_.contains(index)) return;
    bytes_ += bytes;
  }
  // A tensor may be a view of a larger block, which would be kept without being counted.
  NamedData compact = sample;
  for (auto& [name, datum] : compact) {
    if (!datum.is_tensor()) continue;
    absl::StatusOr<Tensor> copy = DeepCopy(datum.tensor());
    if (!copy.ok()) return;
    datum = *std::move(copy);
  }
  const std::scoped_lock lock(mutex_);
  samples_.emplace(index, std::move(compact));
}

}  // namespace onnx_opt
