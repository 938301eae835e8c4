#include "onnx_opt/runtime/loader/loader.h"

#include "tests/kernels/backends.h"

namespace onnx_opt {
namespace {

std::shared_ptr<SampleSource> Images(int64_t count) {
  std::vector<NamedData> samples;
  samples.reserve(count);
  for (int64_t i = 0; i < count; ++i) {
    samples.push_back({{"image", RandomTensor(DType::kFloat, {2, 3 + i % 4, 9 - i % 5}, i)},
                       {"grid", RandomTensor(DType::kFloat, {4, 5, 2}, count + i)},
                       {"ids", RandomTensor(DType::kInt16, {i % 3}, i)},
                       {"label", T("string {\"cat\"}")}});
  }
  return SamplesInMemory(std::move(samples));
}

TEST_CASE("a loader pads and transforms on a device as it does on the CPU") {
  const Backend backend = GENERATE(Backend::kEmulated, Backend::kGpu);
  const auto model = std::make_shared<Model>(Parse(R"(
    g (float[N,2,H,W] image) => (framed) <int64[8] pads = {0, 0, 1, 0, 0, 0, 0, 2}> {
      wider = Pad <mode = "edge"> (image, pads)
      framed = Neg(wider)
    })"));
  LoaderOptions options = {
      .sampler = {.batch_size = 4},
      // The stand-in counts its traffic without a lock.
      .workers = backend == Backend::kGpu ? 3 : 1,
      .transforms = {PadTransform("image", {0, 1, 2, 0, 2, 1}, PadMode::kReflect),
                     GridSampleTransform("image", "grid"), Ok(ModelTransform(model))}};
  DataLoader on_cpu = Ok(DataLoader::Create(Images(22), options));
  options.device = std::shared_ptr<Device>(DeviceOf(backend), [](Device* /*borrowed*/) {});
  DataLoader on_device = Ok(DataLoader::Create(Images(22), options));
  REQUIRE(on_cpu.num_batches() == 6);
  while (const std::optional<Batch> expected = Ok(on_cpu.Next())) {
    const Batch actual = Ok(on_device.Next()).value_or(Batch());
    for (const Field& wanted : expected->fields) {
      const Field& field = *Ok(actual.Find(wanted.name));
      CHECK(field.on_device.has_value() == (field.name != "label"));
      CheckClose(Ok(field.tensor.Load()), wanted.tensor);
    }
  }
}

TEST_CASE("a batch takes few transfers, whatever its size, and stays on the device") {
  Traffic traffic;
  DataLoader loader =
      Ok(DataLoader::Create(Images(20), {.sampler = {.batch_size = 20},
                                         .workers = 0,
                                         .transforms = {GridSampleTransform("image", "grid")},
                                         .device = EmulatedDevice(&traffic)}));
  CHECK(Ok(loader.Next()).has_value());
  // For each of three fields, the elements and a table of the samples.
  CHECK(traffic.uploads <= 6);
  CHECK(traffic.launches == 4);
  CHECK(traffic.downloads == 0);
}

}  // namespace
}  // namespace onnx_opt
