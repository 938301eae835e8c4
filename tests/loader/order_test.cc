// The parts without threads: samplers, and the search for a number of workers.
#include <algorithm>
#include <numeric>
#include <random>

#include "onnx_opt/runtime/loader/sampler.h"
#include "onnx_opt/runtime/loader/worker_search.h"
#include "onnx_opt/tests/support/support.h"

namespace onnx_opt {
namespace {

std::vector<Ints> Batches(int64_t size, const SamplerOptions& options, int64_t epoch = 0) {
  const BatchOrder order(size, options, epoch);
  std::vector<Ints> batches;
  batches.reserve(order.size());
  for (int64_t i = 0; i < order.size(); ++i) batches.emplace_back(order[i].begin(), order[i].end());
  return batches;
}

TEST_CASE("samples come in order, and the last batch may be short") {
  CHECK(Batches(5, {.batch_size = 2}) == std::vector<Ints>{{0, 1}, {2, 3}, {4}});
  CHECK(Batches(5, {.batch_size = 2, .drop_last = true}) == std::vector<Ints>{{0, 1}, {2, 3}});
  CHECK(Batches(2, {.batch_size = INT64_MAX}) == std::vector<Ints>{{0, 1}});
  CHECK(Batches(2, {.batch_size = 9, .drop_last = true}).empty());
  CHECK(Batches(0, {.shuffle = true}).empty());
  CHECK(Batches(4, {.batch_size = 2, .by_length = true, .lengths = {9, 1, 8, 2}}) ==
        std::vector<Ints>{{1, 3}, {2, 0}});
}

TEST_CASE("a shuffle follows from the seed and the epoch") {
  const std::vector<Ints> first = Batches(50, {.shuffle = true, .seed = 1});
  CHECK(first == Batches(50, {.shuffle = true, .seed = 1}));
  CHECK(first != Batches(50, {.shuffle = true, .seed = 2}));
  CHECK(first != Batches(50, {.shuffle = true, .seed = 1}, /*epoch=*/1));
  CHECK(first != Batches(50, {}));
}

TEST_CASE("each sample comes once, and in the same batch with and without shards") {
  std::mt19937 random(1);  // NOLINT: seeded, so that a failure repeats.
  const auto below = [&](int limit) { return static_cast<int64_t>(random() % limit); };
  for (int round = 0; round < 200; ++round) {
    const int64_t size = below(200);
    SamplerOptions options = {1 + below(5), below(2) == 0, below(2) == 0, random(), below(2) == 0};
    for (int64_t i = 0; i < size; ++i) options.lengths.push_back(below(20));
    const std::vector<Ints> whole = Batches(size, options);
    Ints seen;
    for (const Ints& batch : whole) seen.insert(seen.end(), batch.begin(), batch.end());
    std::ranges::sort(seen);
    REQUIRE(std::ssize(seen) == size - (options.drop_last ? size % options.batch_size : 0));
    REQUIRE(std::ranges::adjacent_find(seen) == seen.end());

    std::vector<Ints> joined(whole.size());
    const int64_t count = 1 + below(6);
    for (int64_t shard = 0; shard < count; ++shard) {
      options.shard = {shard, count};
      const std::vector<Ints> part = Batches(size, options);
      for (size_t i = 0; i < part.size(); ++i) joined.at(shard + i * count) = part[i];
    }
    REQUIRE(joined == whole);
  }
}

TEST_CASE("a shuffle by length leaves little to pad") {
  SamplerOptions options = {.batch_size = 8, .shuffle = true, .by_length = true};
  for (int i = 0; i < 2000; ++i) options.lengths.push_back(1 + i * 37 % 100);
  int64_t padded = 0;
  for (const Ints& batch : Batches(2000, options)) {
    padded += options.lengths[batch.back()] * std::ssize(batch);
  }
  CHECK(padded < 1.05 * std::reduce(options.lengths.begin(), options.lengths.end()));
}

TEST_CASE("a shard must exist") {
  CHECK(Ok(Shard::Parse("2/8")).index == 2);
  CheckError(Shard::Parse("8/8").status(), "numbered 0 to N-1");
  CheckError(Shard::Parse("2").status(), "is written I/N");
}

// The share of the best rate that the search achieves in a simulated minute.
double Achieved(WorkerSearch& search, int best) {
  const auto rate = [&](int workers) {
    return 100.0 * std::min(workers, best) * (1 - 0.02 * std::max(workers - best, 0));
  };
  int64_t samples = 0;
  for (double seconds = 0; seconds < 60; ++samples) {
    const double step = 1 / rate(search.workers());
    search.Record(1, step);
    seconds += step;
  }
  return samples / (60 * rate(best));
}

TEST_CASE("the search finds the best number of workers, and follows it") {
  WorkerSearch search(/*start=*/4, /*most=*/32, /*prefetch=*/2);
  for (const int best : {1, 13, 2, 28, 6}) {
    CAPTURE(best);
    Achieved(search, best);
    CHECK(Achieved(search, best) > 0.9);
  }
}

}  // namespace
}  // namespace onnx_opt
