#include "onnx_opt/runtime/loader/batch.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "onnx_opt/runtime/buffer_pool.h"

namespace onnx_opt {
namespace {

bool IsSelected(const Collation& collation, const std::string& name) {
  return !collation.selects || collation.selects(name);
}

// The first difference in names, element types or ranks; empty if there is none.
std::string Difference(const NamedData& sample, const NamedData& others,
                       const Collation& collation) {
  for (const auto& [name, usual] : others) {
    const Datum* own = FindDatum(sample, name);
    if (!own) return absl::StrCat("it lacks ", Quote(name), ", unlike the rest of its batch");
    const Tensor &a = own->tensor(), &b = usual.tensor();
    if ((a.dtype() != b.dtype() || a.rank() != b.rank()) && IsSelected(collation, name)) {
      return absl::StrCat(Quote(name), " is ", own->type(), ", which does not go with ",
                          usual.type(), " in its batch");
    }
  }
  for (const auto& [name, own] : sample) {
    if (!FindDatum(others, name))
      return absl::StrCat("it has ", Quote(name), ", unlike the rest of its batch");
  }
  return "";
}

absl::StatusOr<Field> CollateField(const std::string& name, std::span<const NamedData> samples,
                                   const PadBatchOptions& options, BufferPool& buffers,
                                   const std::shared_ptr<Device>& device) {
  std::vector<Tensor> parts;
  std::vector<Ints> dims;
  std::vector<const void*> sources;
  Ints lengths;
  for (const NamedData& sample : samples) {
    const Tensor& part = parts.emplace_back(FindDatum(sample, name)->tensor());
    dims.push_back(part.dims());
    sources.push_back(part.data());
    lengths.insert(lengths.end(), part.dims().begin(), part.dims().end());
  }
  const DType dtype = parts[0].dtype();
  ASSIGN_OR_RETURN(const PadBatchPlan plan, PadBatchPlan::Make(dtype, dims, options));
  ASSIGN_OR_RETURN(Ints dense, plan.DenseDims());
  Field field = {.name = name};
  if (device && dtype != DType::kString) {
    ASSIGN_OR_RETURN(const DeviceTensor joined, device->UploadJoined(parts));
    const auto* next = static_cast<const std::byte*>(joined.data.get());
    for (size_t i = 0; i < parts.size(); ++i) {
      sources[i] = std::exchange(next, next + parts[i].bytes_in_memory());
    }
    ASSIGN_OR_RETURN(DeviceTensor padded, device->Allocate(dtype, std::move(dense)));
    RETURN_IF_ERROR(device->Pad(dtype, plan.Jobs(sources, padded.data.get())));
    field = FieldOnDevice(name, std::move(padded), device);
  } else {
    ASSIGN_OR_RETURN(field.tensor, buffers.Allocate(dtype, std::move(dense)));
    // One by one, as the workers share the CPUs among themselves already.
    for (const PadJob& job : plan.Jobs(sources, field.tensor.mutable_data()))
      RunPadJobs(dtype, {&job, 1});
  }
  field.lengths = Tensor::Of(lengths, {std::ssize(parts), parts[0].rank()});
  return field;
}

}  // namespace

absl::StatusOr<Tensor> Field::Mask(int64_t axis) const {
  if (!lengths) return Invalid(Quote(name), " has no lengths, as a transform has made its shape");
  const int64_t rank = lengths->dim(1);
  if (axis < -rank || axis >= rank) {
    return Invalid("the samples of ", Quote(name), " have no axis ", axis);
  }
  if (axis < 0) axis += rank;
  const int64_t extent = tensor.dim(axis + 1);
  ASSIGN_OR_RETURN(Tensor mask, Tensor::Allocate(DType::kBool, {tensor.dim(0), extent}));
  for (int64_t i = 0; i < mask.size(); ++i) {
    mask.mutable_data<bool>()[i] = i % extent < lengths->data<int64_t>()[i / extent * rank + axis];
  }
  return mask;
}

absl::StatusOr<const Field*> Batch::Find(std::string_view name) const {
  const auto found = std::ranges::find(fields, name, &Field::name);
  if (found != fields.end()) return &*found;
  const auto quote = [](std::string* out, const Field& field) { *out += Quote(field.name); };
  return Invalid("the batch has no ", Quote(name), ", but ", absl::StrJoin(fields, ", ", quote));
}

std::vector<absl::Status> FindMisfits(std::span<const NamedData> samples,
                                      const Collation& collation) {
  // The kind that most samples are of, if there is such a majority (Boyer and Moore's vote).
  size_t usual = 0;
  for (size_t i = 1, lead = 1; i < samples.size(); ++i) {
    if (lead == 0) usual = i;
    Difference(samples[i], samples[usual], collation).empty() ? ++lead : --lead;
  }
  std::vector<absl::Status> verdicts(samples.size());
  for (size_t i = 0; i < samples.size(); ++i) {
    const std::string difference = Difference(samples[i], samples[usual], collation);
    if (!difference.empty()) verdicts[i] = Invalid(difference);
    for (const auto& [name, datum] : samples[i]) {
      if (datum.is_tensor() || !IsSelected(collation, name)) continue;
      verdicts[i] = Invalid(Quote(name), " is ", datum.type(), ", but only tensors can be batched");
    }
  }
  return verdicts;
}

absl::StatusOr<std::vector<Field>> Collate(std::span<const NamedData> samples,
                                           const Collation& collation, BufferPool& buffers,
                                           const std::shared_ptr<Device>& device) {
  for (const auto& [name, options] : collation.by_field) {
    if (!FindDatum(samples[0], name)) return Invalid("there is no ", Quote(name), " to pad");
  }
  std::vector<Field> fields;
  for (const auto& [name, first] : samples[0]) {
    if (!IsSelected(collation, name) || FindDatum(samples[0], name) != &first) continue;
    const auto own = collation.by_field.find(name);
    absl::StatusOr<Field> field = CollateField(
        name, samples, own == collation.by_field.end() ? collation.others : own->second, buffers,
        device);
    if (!field.ok()) return Annotate(field.status(), absl::StrCat("cannot pad ", Quote(name)));
    fields.push_back(*std::move(field));
  }
  return fields;
}

Field FieldOnDevice(std::string name, DeviceTensor tensor, std::shared_ptr<Device> device) {
  Tensor deferred =
      Tensor::Deferred(tensor.dtype, tensor.dims,
                       [device = std::move(device), tensor] { return device->Download(tensor); });
  return {std::move(name), std::move(deferred), std::move(tensor)};
}

}  // namespace onnx_opt
