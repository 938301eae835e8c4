#include "onnx_opt/runtime/loader/feed.h"

#include <algorithm>

#include "onnx_opt/runtime/buffer_pool.h"
#include "onnx_opt/runtime/loader/adapter.h"
#include "onnx_opt/runtime/loader/loader.h"
#include "onnx_opt/runtime/loader/unpadder.h"

namespace onnx_opt {
namespace {

constexpr int64_t kMaxKeptBytes = 256 << 20;

using RunFunction = absl::FunctionRef<absl::StatusOr<NamedData>(const FedBatch&)>;
using VisitFunction =
    absl::FunctionRef<absl::Status(FedBatch&, const NamedData&, std::vector<NamedData>&)>;

// An expected output may lack the batch axis, as an input may.
void RestoreBatchAxes(NamedData& expected, const NamedData& outputs) {
  for (auto& [name, datum] : expected) {
    const Datum* actual = FindDatum(outputs, name);
    if (!actual || !datum.is_tensor()) continue;
    Ints dims = datum.tensor().dims();
    dims.insert(dims.begin(), 1);
    if (std::ssize(dims) == actual->tensor().rank()) datum = datum.tensor().Reshaped(dims);
  }
}

class Runner {
 public:
  Runner(const Feed& feed, const Graph& graph, const Adapter& adapter, RunFunction run,
         VisitFunction visit)
      : feed_(feed), adapter_(adapter), run_(run), visit_(visit) {
    if (feed.batch_size == 0) return;
    std::vector<const Graph*> graphs = {&graph};
    if (feed.inferred) graphs.insert(graphs.begin(), &feed.inferred->graph());
    unpadder_.emplace(graphs);
  }

  absl::Status Run(const Batch& batch) const {
    FedBatch fed = Arrange(batch);
    const absl::StatusOr<NamedData> outputs = run_(fed);
    if (!outputs.ok()) return Recover(batch, fed, outputs.status());
    ASSIGN_OR_RETURN(std::vector<NamedData> parts, fed.Split(*outputs));
    for (size_t i = 0; unpadder_ && i < parts.size(); ++i) {
      RestoreBatchAxes(fed.samples[i].expected, parts[i]);
    }
    return visit_(fed, *outputs, parts);
  }

 private:
  FedBatch Arrange(const Batch& batch) const {
    FedBatch fed = {.indices = batch.indices, .unpadder = unpadder_ ? &*unpadder_ : nullptr};
    for (size_t i = 0; i < batch.samples.size(); ++i) {
      fed.samples.push_back(adapter_.ToDataSet(batch.indices[i], batch.samples[i]));
    }
    fed.inputs = unpadder_ ? feed_.inputs : fed.samples[0].inputs;
    for (const Field& field : batch.fields) fed.inputs.push_back({field.name, field.tensor});
    return fed;
  }

  // Finds the samples that fail alone too, and goes on without them if it may.
  absl::Status Recover(const Batch& batch, const FedBatch& fed, const absl::Status& failure) const {
    const absl::Status named = Annotate(failure, DescribeBatch(*feed_.source, batch.indices));
    if (!absl::IsInvalidArgument(failure)) return named;
    Batch rest;
    for (size_t i = 0; i < fed.samples.size(); ++i) {
      const DataSet& sample = fed.samples[i];
      const absl::Status alone = fed.samples.size() == 1
                                     ? failure
                                     : run_({sample.inputs, {sample}, {fed.indices[i]}}).status();
      if (alone.ok()) {
        rest.indices.push_back(batch.indices[i]);
        rest.samples.push_back(batch.samples[i]);
        continue;
      }
      const absl::Status fault = Annotate(alone, Quote(sample.name));
      if (!feed_.skips_bad || !absl::IsInvalidArgument(alone)) return fault;
      if (feed_.on_skip) feed_.on_skip({fed.indices[i], std::string(fault.message())});
    }
    if (rest.samples.size() == batch.samples.size()) return named;
    if (rest.samples.empty()) return absl::OkStatus();
    ASSIGN_OR_RETURN(rest.fields,
                     Collate(rest.samples, adapter_.collation(), *std::make_shared<BufferPool>()));
    return Run(rest);
  }

  const Feed& feed_;
  const Adapter& adapter_;
  const RunFunction run_;
  const VisitFunction visit_;
  std::optional<Unpadder> unpadder_;
};

}  // namespace

absl::StatusOr<std::vector<NamedData>> FedBatch::Split(const NamedData& outputs) const {
  if (!unpadder || samples.size() == 1) return std::vector<NamedData>(1, outputs);
  std::vector<NamedData> parts(samples.size());
  for (const NamedDatum& output : outputs) {
    ASSIGN_OR_RETURN(std::vector<Tensor> tensors, unpadder->Split(*this, output));
    for (size_t i = 0; i < parts.size(); ++i)
      parts[i].push_back({output.name, std::move(tensors[i])});
  }
  return parts;
}

absl::Status ForEachBatch(const Feed& feed, const Graph& graph, RunFunction run,
                          VisitFunction visit) {
  if (feed.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Adapter adapter, Adapter::Create(feed, graph));
  int64_t done = 0;
  LoaderOptions options = {.sampler = {.batch_size = std::max<int64_t>(feed.batch_size, 1),
                                       .by_length = feed.by_length,
                                       .shard = feed.shard},
                           .workers = feed.source->size() > 1 ? feed.workers : 0,
                           .prepare = std::bind_front(&Adapter::Prepare, &adapter),
                           .collation = adapter.collation(),
                           .keeps_samples = true};
  if (feed.skips_bad) {
    options.on_skip = [&](const BadSample& sample) {
      ++done;
      if (feed.on_skip) feed.on_skip(sample);
    };
  }
  ASSIGN_OR_RETURN(DataLoader loader, DataLoader::Create(feed.source, std::move(options)));
  const Runner runner(feed, graph, adapter, run, visit);
  const int64_t total = loader.num_samples();
  while (true) {
    ASSIGN_OR_RETURN(const std::optional<Batch> batch, loader.Next());
    if (!batch) return absl::OkStatus();
    RETURN_IF_ERROR(runner.Run(*batch));
    done += std::ssize(batch->indices);
    if (feed.on_progress) feed.on_progress(done, total);
  }
}

absl::StatusOr<std::vector<NamedData>> SomeInputs(const Feed& feed, const Graph& graph,
                                                  int64_t count) {
  std::vector<NamedData> inputs;
  if (feed.empty()) return inputs;
  ASSIGN_OR_RETURN(const Adapter adapter, Adapter::Create(feed, graph));
  const int64_t size = feed.source->size();
  const BatchOrder order(size, {.shuffle = count > 1}, 0);
  int64_t bytes = 0;
  for (int64_t i = 0; i < size && std::ssize(inputs) < count && bytes < kMaxKeptBytes; ++i) {
    const int64_t index = order[i][0];
    absl::StatusOr<NamedData> sample = feed.source->Read(index);
    const absl::Status status = sample.ok() ? adapter.Prepare(*sample) : sample.status();
    if (!status.ok() && feed.skips_bad) continue;
    if (!status.ok()) return Annotate(status, Quote(feed.source->name(index)));
    for (const auto& [name, datum] : *sample) bytes += datum.tensor().bytes_in_memory();
    inputs.push_back(adapter.ToDataSet(index, *std::move(sample)).inputs);
  }
  if (inputs.empty()) return Invalid("the data has no good sample");
  return inputs;
}

}  // namespace onnx_opt
