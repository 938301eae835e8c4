#include "onnx_opt/runtime/loader/batch_maker.h"

namespace onnx_opt {
namespace {

constexpr size_t kMaxIdleBytes = 256 << 20;

}  // namespace

BatchMaker::BatchMaker(const LoaderOptions& options)
    : options_(options),
      cache_(options.cache_bytes),
      buffers_(std::make_shared<BufferPool>(kMaxIdleBytes)) {}

absl::StatusOr<Samples> BatchMaker::Read(SampleReader& reader, std::span<const int64_t> indices,
                                         uint64_t seed) {
  Samples samples(indices.size());
  Ints missing, places;
  for (int64_t i = 0; i < std::ssize(indices); ++i) {
    if (std::optional<NamedData> cached = cache_.Find(indices[i])) {
      samples[i] = *std::move(cached);
    } else {
      missing.push_back(indices[i]);
      places.push_back(i);
    }
  }
  if (missing.empty()) return samples;
  ASSIGN_OR_RETURN(Samples fresh, reader.Read(missing, seed));
  if (fresh.size() != missing.size()) return Invalid("the reader gives a wrong number of samples");
  for (size_t i = 0; i < fresh.size(); ++i) {
    absl::StatusOr<NamedData>& sample = samples[places[i]] = std::move(fresh[i]);
    if (sample.ok() && options_.prepare) {
      if (absl::Status status = options_.prepare(*sample); !status.ok()) sample = std::move(status);
    }
    if (sample.ok()) cache_.Offer(missing[i], *sample);
  }
  return samples;
}

absl::StatusOr<Outcome> BatchMaker::Make(SampleReader& reader, std::span<const int64_t> indices,
                                         uint64_t seed) {
  ASSIGN_OR_RETURN(Samples samples, Read(reader, indices, seed));
  std::vector<NamedData> readable;
  for (absl::StatusOr<NamedData>& sample : samples) {
    if (sample.ok()) readable.push_back(std::move(*sample));
  }
  const std::vector<absl::Status> misfits = FindMisfits(readable, options_.collation);
  Outcome outcome;
  Batch batch;
  for (size_t i = 0, next = 0; i < samples.size(); ++i) {
    const absl::Status status = samples[i].ok() ? misfits[next++] : samples[i].status();
    if (status.ok()) {
      batch.indices.push_back(indices[i]);
      batch.samples.push_back(std::move(readable[next - 1]));
    } else {
      outcome.bad.emplace_back(indices[i], status);
    }
  }
  if (!batch.samples.empty()) outcome.batch = Finish(std::move(batch));
  return outcome;
}

absl::StatusOr<Batch> BatchMaker::Finish(Batch batch) const {
  const std::shared_ptr<Device>& device = options_.device;
  ASSIGN_OR_RETURN(batch.fields, Collate(batch.samples, options_.collation, *buffers_, device));
  if (!options_.keeps_samples) batch.samples.clear();
  for (const Transform& transform : options_.transforms) {
    RETURN_IF_ERROR(transform(batch, device));
    if (device) RETURN_IF_ERROR(MoveToDevice(batch, device));
  }
  if (device) RETURN_IF_ERROR(device->Synchronize());
  return batch;
}

absl::StatusOr<Outcome> BatchMaker::Measure(SampleReader& reader, std::span<const int64_t> indices,
                                            uint64_t seed) {
  ASSIGN_OR_RETURN(const Samples samples, Read(reader, indices, seed));
  Outcome outcome = {.lengths = Ints(samples.size())};
  for (size_t i = 0; i < samples.size(); ++i) {
    if (!samples[i].ok()) continue;
    for (const auto& [name, datum] : *samples[i]) outcome.lengths[i] += datum.tensor().size();
  }
  return outcome;
}

}  // namespace onnx_opt
