// The loader's threads: order, prefetch, the cache, faults and interruption.
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <catch2/generators/catch_generators.hpp>
#include <thread>

#include "onnx_opt/runtime/interrupt.h"
#include "onnx_opt/runtime/loader/remote.h"
#include "tests/loader/sources.h"

namespace onnx_opt {
namespace {

// So that workers finish out of order.
absl::Status Dawdle(int64_t index) {
  std::this_thread::sleep_for(std::chrono::microseconds(index * 131 % 300));
  return absl::OkStatus();
}

TEST_CASE("batches do not depend on the workers, even while their number changes") {
  const auto source = std::make_shared<Ragged>(150, Dawdle);
  const SamplerOptions sampler = {
      .batch_size = 4, .shuffle = true, .seed = 5, .by_length = GENERATE(false, true)};
  DataLoader alone = Ok(DataLoader::Create(source, {sampler, /*workers=*/0}));
  DataLoader pooled = Ok(DataLoader::Create(source, {sampler, /*workers=*/3}));
  for (int epoch = 0; epoch < 2; ++epoch) {
    const std::vector<Ints> expected = Drain(alone);
    REQUIRE(expected.size() == 38);
    for (size_t i = 0; i < expected.size(); ++i) {
      CHECK(Verified(NextOf(pooled)) == expected[i]);
      if (i % 3 == 0) Ok(pooled.SetWorkers(std::array{5, 0, 1, kAutoWorkers, 8}[i / 3 % 5]));
    }
    CHECK(Drain(pooled).empty());
    alone.Start(epoch + 1);
    pooled.Start(epoch + 1);
  }
}

TEST_CASE("an epoch can be abandoned, and the threads stay") {
  std::atomic<int> threads = 0;
  const auto source = std::make_shared<Ragged>(40, [&](int64_t index) {
    thread_local bool is_known = false;
    threads += !std::exchange(is_known, true);
    return Dawdle(index);
  });
  const SamplerOptions sampler = {.batch_size = 2, .shuffle = true};
  DataLoader loader = Ok(DataLoader::Create(source, {sampler, /*workers=*/3}));
  for (int epoch = 1; epoch < 20; ++epoch) {
    loader.Start(epoch);
    CHECK(Verified(NextOf(loader))[0] == BatchOrder(40, sampler, epoch)[0][0]);
  }
  CHECK(Drain(loader).size() == 19);
  CHECK(threads <= 3);
}

TEST_CASE("workers stay a bounded number of batches ahead") {
  const auto source = std::make_shared<Ragged>(1000);
  {
    DataLoader loader = Ok(DataLoader::Create(source, {.workers = 2, .prefetch = 3}));
    source->WaitForReads(6);
    NextOf(loader);
    source->WaitForReads(7);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  CHECK(source->reads == 7);
}

TEST_CASE("the cache serves later epochs, up to its limit") {
  const auto second_reads = [](int64_t cache_bytes) {
    const auto source = std::make_shared<Ragged>(100);
    DataLoader loader =
        Ok(DataLoader::Create(source, {{.batch_size = 3}, 4, /*prefetch=*/2, cache_bytes}));
    const std::vector<Ints> first = Drain(loader);
    loader.Start(1);
    CHECK(Drain(loader) == first);
    return source->reads - 100;
  };
  CHECK(second_reads(0) == 100);
  CHECK(second_reads(1 << 20) == 0);
  const int some = second_reads(20'000);
  CHECK((some > 20 && some < 80));
}

TEST_CASE("bad samples are named in order, and can be skipped") {
  const auto source = std::make_shared<Ragged>(8, [](int64_t index) {
    if (index == 5) throw std::runtime_error("thrown");
    if (index == 2) std::this_thread::sleep_for(std::chrono::milliseconds(5));
    return index == 2 || index == 4 ? Invalid("torn") : absl::OkStatus();
  });
  LoaderOptions options = {{.batch_size = 2}, GENERATE(0, 4)};
  DataLoader strict = Ok(DataLoader::Create(source, options));
  CHECK(NextOf(strict).indices == Ints{0, 1});
  CheckError(strict.Next().status(), "'sample 2': torn");
  CheckError(strict.Next().status(), "'sample 4': torn");
  CHECK(Drain(strict) == std::vector<Ints>{{6, 7}});

  std::string log;
  options.on_skip = [&](const BadSample& sample) { log += sample.message + ";"; };
  DataLoader lenient = Ok(DataLoader::Create(source, options));
  CHECK(Drain(lenient) == std::vector<Ints>{{0, 1}, {3}, {6, 7}});
  CHECK(log == "'sample 2': torn;'sample 4': torn;'sample 5': thrown;");
}

TEST_CASE("an interruption ends the wait for a worker, and loses no batch") {
  std::atomic<bool> may_go_on = false;
  const auto source = std::make_shared<Ragged>(2, [&](int64_t /*index*/) {
    may_go_on.wait(false);
    return absl::OkStatus();
  });
  DataLoader loader = Ok(DataLoader::Create(source, {.workers = 2}));
  {
    int polls = 0;
    const InterruptScope scope(
        [&] { return ++polls > 1 ? absl::CancelledError("enough") : absl::OkStatus(); });
    CheckError(loader.Next().status(), "enough");
  }
  may_go_on = true;
  may_go_on.notify_all();
  CHECK(Drain(loader) == std::vector<Ints>{{0}, {1}});
}

TEST_CASE("bad options are refused") {
  const auto create = [](LoaderOptions options) {
    return DataLoader::Create(std::make_shared<Ragged>(3), std::move(options)).status();
  };
  CheckError(create({{.batch_size = 0}}), "batch size");
  CheckError(create({{.lengths = {1}}}), "1 lengths for 3 samples");
  CheckError(create({{.shard = {2, 2}}}), "no shard 2/2");
  CheckError(create({.workers = 5000}), "from 0 to 1024");
  CheckError(create({.prefetch = 0}), "prefetch");
}

// Threads stand in for worker processes. One that is asked for the sample `fatal` ends.
class Served final : public SampleSource {
 public:
  Served(std::shared_ptr<SampleSource> inner, int64_t fatal)
      : inner_(std::move(inner)), fatal_(fatal) {}

  int64_t size() const override { return inner_->size(); }
  absl::StatusOr<NamedData> Read(int64_t index) const override { return inner_->Read(index); }

  absl::StatusOr<std::unique_ptr<SampleReader>> OpenReader(bool /*is_for_worker*/) const override {
    int ends[2];
    const int memory = memfd_create("samples", 0);
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0) return SystemError("open", "a socket");
    servers_.emplace_back([this, socket = ends[1], shared = dup(memory)] {
      const auto read = [&](std::span<const int64_t> indices, uint64_t, SampleSink sink) {
        for (const int64_t index : indices) {
          if (index == fatal_) return Invalid("crash");
          sink(Read(index));
        }
        return absl::OkStatus();
      };
      ServeSamples(socket, shared, read).IgnoreError();
    });
    return RemoteReader(ends[0], memory);
  }

 private:
  const std::shared_ptr<SampleSource> inner_;
  const int64_t fatal_;
  mutable std::vector<std::jthread> servers_;
};

TEST_CASE("samples of any size and type pass through shared memory") {
  std::vector<NamedData> samples;
  for (const int64_t size : {0, 3, 100'000, 1, 300'000, 20'000}) {
    samples.push_back({{"x", RandomTensor(DType::kInt8, {size})}, {"s", T("string {\"a b\"}")}});
  }
  DataLoader loader = Ok(DataLoader::Create(std::make_shared<Served>(SamplesInMemory(samples), -1),
                                            {.workers = 2, .keeps_samples = true}));
  for (const NamedData& sample : samples) {
    const Batch batch = NextOf(loader);
    for (const auto& [name, datum] : sample) CheckClose(*FindDatum(batch.samples[0], name), datum);
  }
}

TEST_CASE("a dead worker is an error that lasts") {
  const auto source = std::make_shared<Served>(std::make_shared<Ragged>(100), /*fatal=*/7);
  DataLoader loader =
      Ok(DataLoader::Create(source, {.workers = 3, .on_skip = [](const BadSample&) {}}));
  int delivered = 0;
  while (loader.Next().ok()) REQUIRE(++delivered <= 7);
  CheckError(loader.Next().status(), "a worker process has died");
}

}  // namespace
}  // namespace onnx_opt
