#include "onnx_opt/runtime/loader/loader.h"

#include <chrono>

#include "onnx_opt/ops/parallel.h"
#include "onnx_opt/runtime/loader/worker_search.h"
#include "onnx_opt/runtime/loader/workers.h"

namespace onnx_opt {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kMaxWorkers = 1024;
constexpr int kMaxFirstGuess = 4;
// Workers that wait for a disk or a network pay off beyond the number of CPUs.
constexpr int kMaxAutoWorkersPerCpu = 4;
constexpr int kMaxAutoWorkers = 64;

absl::Status Verify(const LoaderOptions& options, int64_t num_samples) {
  const SamplerOptions& sampler = options.sampler;
  if (sampler.batch_size < 1) return Invalid("the batch size must be at least 1");
  if (options.prefetch < 1) return Invalid("prefetch must be at least 1");
  if (options.cache_bytes < 0) return Invalid("the size of the cache must not be negative");
  if (!sampler.lengths.empty() && std::ssize(sampler.lengths) != num_samples) {
    return Invalid("there are ", sampler.lengths.size(), " lengths for ", num_samples, " samples");
  }
  return sampler.shard.Verify();
}

}  // namespace

struct DataLoader::State {
  State(std::shared_ptr<const SampleSource> samples, LoaderOptions given)
      : source(std::move(samples)),
        options(std::move(given)),
        maker(options),
        pool(*source, options.prefetch) {}

  absl::Status MeasureLengths();
  // Lets the search see that the consumer has got this many samples.
  absl::Status Tune(int64_t samples);

  const std::shared_ptr<const SampleSource> source;
  LoaderOptions options;
  BatchMaker maker;
  std::shared_ptr<const BatchOrder> order;
  int64_t next_batch = 0;
  std::optional<WorkerSearch> search;
  std::optional<Clock::time_point> last_delivery;
  // Last, so that its threads end first.
  WorkerPool pool;
};

absl::Status DataLoader::State::MeasureLengths() {
  const auto all = std::make_shared<const BatchOrder>(
      source->size(),
      SamplerOptions{.batch_size = options.sampler.batch_size, .seed = options.sampler.seed}, -1);
  pool.Start(all->size(), [this, all](SampleReader& reader, int64_t number) {
    return maker.Measure(reader, (*all)[number], all->SeedOf(number));
  });
  Ints& lengths = options.sampler.lengths;
  lengths.reserve(source->size());
  while (true) {
    ASSIGN_OR_RETURN(const std::optional<Outcome> outcome, pool.Next());
    if (!outcome) return absl::OkStatus();
    RETURN_IF_ERROR(outcome->batch.status());
    lengths.insert(lengths.end(), outcome->lengths.begin(), outcome->lengths.end());
  }
}

absl::Status DataLoader::State::Tune(int64_t samples) {
  if (!search) return absl::OkStatus();
  const Clock::time_point now = Clock::now();
  if (last_delivery && pool.IsReady()) {
    search->Record(samples, std::chrono::duration<double>(now - *last_delivery).count());
  }
  last_delivery = now;
  return search->workers() == pool.count() ? absl::OkStatus() : pool.SetCount(search->workers());
}

absl::StatusOr<DataLoader> DataLoader::Create(std::shared_ptr<const SampleSource> source,
                                              LoaderOptions options) {
  RETURN_IF_ERROR(Verify(options, source->size()));
  DataLoader loader(std::make_unique<State>(std::move(source), std::move(options)));
  State& state = *loader.state_;
  RETURN_IF_ERROR(loader.SetWorkers(state.options.workers));
  if (state.options.sampler.by_length && state.options.sampler.lengths.empty()) {
    RETURN_IF_ERROR(state.MeasureLengths());
  }
  loader.Start(0);
  return loader;
}

DataLoader::DataLoader(std::unique_ptr<State> state) : state_(std::move(state)) {}
DataLoader::DataLoader(DataLoader&&) noexcept = default;
DataLoader& DataLoader::operator=(DataLoader&&) noexcept = default;
DataLoader::~DataLoader() = default;

void DataLoader::Start(int64_t epoch) {
  State& state = *state_;
  state.order = std::make_shared<BatchOrder>(state.source->size(), state.options.sampler, epoch);
  state.next_batch = 0;
  state.last_delivery.reset();
  state.pool.Start(state.order->size(), [&maker = state.maker, order = state.order](
                                            SampleReader& reader, int64_t number) {
    return maker.Make(reader, (*order)[number], order->SeedOf(number));
  });
}

absl::StatusOr<std::optional<Batch>> DataLoader::Next() {
  State& state = *state_;
  while (true) {
    ASSIGN_OR_RETURN(std::optional<Outcome> outcome, state.pool.Next());
    if (!outcome) return std::nullopt;
    const std::span<const int64_t> indices = (*state.order)[state.next_batch++];
    RETURN_IF_ERROR(state.Tune(std::ssize(indices)));
    for (const auto& [index, cause] : outcome->bad) {
      const absl::Status named = Annotate(cause, Quote(state.source->name(index)));
      if (!state.options.on_skip) return named;
      state.options.on_skip({index, std::string(named.message())});
    }
    if (!outcome->batch.ok()) {
      return Annotate(outcome->batch.status(), DescribeBatch(*state.source, indices));
    }
    if (!outcome->batch->indices.empty()) return *std::move(outcome->batch);
  }
}

int64_t DataLoader::num_batches() const { return state_->order->size(); }
int64_t DataLoader::num_samples() const { return state_->order->num_samples(); }
int DataLoader::workers() const { return state_->pool.count(); }

absl::Status DataLoader::SetWorkers(int count) {
  if (count < kAutoWorkers || count > kMaxWorkers) {
    return Invalid("the number of workers must be from 0 to ", kMaxWorkers, ", not ", count);
  }
  State& state = *state_;
  state.search.reset();
  if (count == kAutoWorkers) {
    count = std::min(ThreadCount(), kMaxFirstGuess);
    state.search.emplace(count, std::min(kMaxAutoWorkersPerCpu * ThreadCount(), kMaxAutoWorkers),
                         state.options.prefetch);
  }
  return state.pool.SetCount(count);
}

std::string DescribeBatch(const SampleSource& source, std::span<const int64_t> indices) {
  const std::string first = Quote(source.name(indices[0]));
  if (indices.size() == 1) return first;
  return absl::StrCat("the batch of ", first, " and ", indices.size() - 1, " more");
}

}  // namespace onnx_opt
