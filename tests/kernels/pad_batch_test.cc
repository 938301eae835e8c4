#include "onnx_opt/ops/tensor/pad_batch.h"

#include <nlohmann/json.hpp>
#include <random>

#include "tests/kernels/backends.h"

namespace onnx_opt {
namespace {

using Tensors = std::vector<Tensor>;
using Each = std::vector<Ints>;

Tensors Padded(Device* device, const Tensors& samples, const PadBatchOptions& options) {
  if (!device) return Ok(PadBatch(samples, options));
  Each dims;
  std::vector<DeviceTensor> copies;
  std::vector<const void*> sources;
  for (const Tensor& sample : samples) {
    dims.push_back(sample.dims());
    sources.push_back(copies.emplace_back(Ok(device->Upload(sample))).data.get());
  }
  const DType dtype = samples[0].dtype();
  const PadBatchPlan plan = Ok(PadBatchPlan::Make(dtype, dims, options));
  const DeviceTensor buffer = Ok(device->Allocate(dtype, {plan.size()}));
  const std::vector<PadJob> jobs = plan.Jobs(sources, buffer.data.get());
  Ok(device->Pad(dtype, jobs));
  Tensors results;
  for (const PadJob& job : jobs) {
    results.push_back(Ok(device->Download({dtype, job.plan->dims, {buffer.data, job.to}})));
  }
  return results;
}

void CheckBatch(const Tensors& actual, const Operands& expected) {
  REQUIRE(actual.size() == expected.size());
  for (size_t i = 0; i < actual.size(); ++i) CheckClose(actual[i], expected[i].datum, {0, 0});
}

Tensor FromJson(const nlohmann::json& nested) {
  if (!nested[0].is_array()) return Tensor::Vector(nested.get<Ints>());
  Ints flat;
  for (const Ints& row : nested.get<Each>()) flat.insert(flat.end(), row.begin(), row.end());
  return Tensor::Of(flat, {std::ssize(nested), std::ssize(nested[0])});
}

TEST_CASE("pad_batch gives DALI's documented examples") {
  Device* device = EACH_DEVICE();
  const auto examples = nlohmann::json::parse(ReadFile("tests/kernels/pad_batch_examples.json"));
  CHECK(examples.size() == 7);
  for (const nlohmann::json& example : examples) {
    INFO(example["name"].get<std::string>());
    Tensors samples;
    Operands expected;
    for (const auto& sample : example["input"]) samples.push_back(FromJson(sample));
    for (const auto& sample : example["output"]) expected.emplace_back(FromJson(sample));
    const nlohmann::json& args = example["args"];
    CheckBatch(Padded(device, samples,
                      {.axes = args.value("axes", Ints()),
                       .shape = args.value("shape", Ints()),
                       .align = args.value("align", Ints()),
                       .fill_value = Tensor::Scalar(args["fill_value"].get<int64_t>())}),
               expected);
  }
}

TEST_CASE("pad_batch selects axes by number or name, and takes arguments for each sample") {
  Device* device = EACH_DEVICE();
  const Tensors samples = {T("int8[1,2] {1,2}"), T("int8[2,1] {3,4}")};
  const Operands wider = {"int8[1,2] {1,2}", "int8[2,2] {3,0,4,0}"};
  CheckBatch(Padded(device, samples, {}), {"int8[2,2] {1,2,0,0}", "int8[2,2] {3,0,4,0}"});
  CheckBatch(Padded(device, samples, {.axes = Ints{-1}}), wider);
  CheckBatch(Padded(device, samples, {.axis_names = "W", .layout = "HW", .shape = Ints{0}}), wider);
  CheckBatch(Padded(device, samples,
                    {.axes = Each{{0}, {1}},
                     .shape = Each{{}, {1}},
                     .align = Each{{}, {3}},
                     .fill_value = T("double[2] {-1,9}")}),
             {"int8[2,2] {1,2,-1,-1}", "int8[2,3] {3,9,9,4,9,9}"});
}

TEST_CASE("pad_batch takes scalars and empty samples, and keeps a large fill exact") {
  Device* device = EACH_DEVICE();
  CheckBatch(Padded(device, {T("float {1}"), T("float {2}")}, {}), {"float {1}", "float {2}"});
  CheckBatch(Padded(device, {T("float[0] {}")}, {.align = Ints{4}}), {"float[0] {}"});
  CheckBatch(Padded(device, {T("int64[0] {}")},
                    {.shape = Ints{1}, .fill_value = T("int64 {9007199254740993}")}),
             {"int64[1] {9007199254740993}"});
  CHECK(Ok(PadBatch({})).empty());
}

TEST_CASE("pad_batch agrees with Pad on samples of very unequal sizes") {
  Device* device = EACH_DEVICE();
  std::mt19937 random(1);
  for (const DType dtype : {DType::kBool, DType::kFloat16, DType::kFloat, DType::kInt64}) {
    Tensors samples;
    Operands expected;
    for (int i = 0; i < 25; ++i) {
      const int64_t rows = random() % (i % 6 == 0 ? 90 : 4), columns = random() % 9;
      samples.push_back(RandomTensor(dtype, {rows, columns}, i));
      const Tensor pads = Tensor::Vector<int64_t>({0, 0, 0, 9 - columns});
      expected.emplace_back(OneOp{"Pad"}.Run({samples.back(), pads}));
    }
    CheckBatch(Padded(device, samples, {.axes = Ints{1}, .shape = Ints{9}}), expected);
  }
}

TEST_CASE("pad_batch takes one launch") {
  Traffic traffic;
  Padded(EmulatedDevice(&traffic).get(), {T("float[1] {1}"), T("float[2] {1,2}"), T("float[0] {}")},
         {});
  CHECK(traffic.launches == 1);
}

TEST_CASE("a padded batch is dense only if its samples end up alike") {
  const Each dims = {{2, 3}, {4, 1}};
  CHECK(Ok(Ok(PadBatchPlan::Make(DType::kFloat, dims, {})).DenseDims()) == Ints{2, 4, 3});
  CheckError(Ok(PadBatchPlan::Make(DType::kFloat, dims, {.axes = Ints{0}})).DenseDims().status(),
             "stays ragged");
}

TEST_CASE("pad_batch refuses what is undefined") {
  const Tensor sample = T("uint8[1,1] {1}");
  const auto refuses = [&](const PadBatchOptions& options, std::string_view message) {
    CheckError(PadBatch(Tensors{sample, sample}, options).status(), message);
  };
  refuses({.axes = Ints{2}}, "out of range");
  refuses({.axes = Ints{1, -1}}, "repeated");
  refuses({.axes = Each{{0}}}, "1 lists for 2 samples");
  refuses({.axes = Ints{0}, .axis_names = "H", .layout = "HW"}, "cannot both");
  refuses({.axis_names = "C", .layout = "HW"}, "must occur once");
  refuses({.axis_names = "H", .layout = "HWC"}, "does not fit");
  refuses({.shape = Ints{1, 2, 3}}, "does not match 2 axes");
  refuses({.shape = Each{{4}, {4}}}, "does not match 2 axes");
  refuses({.shape = Ints{INT64_MAX}}, "too large");
  refuses({.shape = Ints{int64_t{1} << 40}}, "too many elements");
  refuses({.align = Ints{0}}, "must be positive");
  for (const char* fill : {"int64 {-1}", "int64 {256}", "double {0.5}", "double {nan}"}) {
    refuses({.fill_value = T(fill)}, "does not fit into uint8");
  }
  refuses({.fill_value = T("int64[3] {1,2,3}")}, "for 2 samples");
  CheckError(PadBatch(Tensors{sample, T("uint8[1] {1}")}).status(), "sample 1 has rank 1");
  CheckError(PadBatch(Tensors{sample, T("int8[1,1] {1}")}).status(), "sample 1 is int8");
}

}  // namespace
}  // namespace onnx_opt
