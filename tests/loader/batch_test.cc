// What becomes of the samples: collation, transforms, and a check over batches.
#include "onnx_opt/runtime/check/check.h"
#include "onnx_opt/runtime/io/npy.h"
#include "tests/loader/sources.h"

namespace onnx_opt {
namespace {

absl::StatusOr<Batch> BatchOf(std::vector<NamedData> samples, LoaderOptions options = {}) {
  options.sampler.batch_size = std::ssize(samples);
  DataLoader loader = Ok(DataLoader::Create(SamplesInMemory(std::move(samples)), options));
  ASSIGN_OR_RETURN(const std::optional<Batch> batch, loader.Next());
  return batch.value_or(Batch());
}

TEST_CASE("each field is padded in its own way, and keeps the true lengths") {
  const Batch batch = Ok(BatchOf(
      {{{"x", T("float[1,2] {1, 2}")}, {"ids", T("int32[3] {1, 2, 3}")}, {"n", T("int64 {7}")}},
       {{"n", T("int64 {8}")}, {"x", T("float[2,1] {3, 4}")}, {"ids", T("int32[0] {}")}}},
      {.collation = {.by_field = {{"ids", {.align = Ints{4}, .fill_value = T("int64 {-1}")}}}}}));
  const Field& x = *Ok(batch.Find("x"));
  CheckClose(x.tensor, T("float[2,2,2] {1, 2, 0, 0, 3, 0, 4, 0}"));
  CheckClose(x.lengths.value_or(Tensor()), T("int64[2,2] {1, 2, 2, 1}"));
  CheckClose(Ok(x.Mask()), T("bool[2,2] {1, 0, 1, 1}"));
  CheckClose(Ok(x.Mask(-1)), T("bool[2,2] {1, 1, 1, 0}"));
  CheckError(x.Mask(2).status(), "no axis 2");
  CheckClose(Ok(batch.Find("ids"))->tensor, T("int32[2,4] {1, 2, 3, -1, -1, -1, -1, -1}"));
  CheckClose(Ok(batch.Find("n"))->tensor, T("int64[2] {7, 8}"));
  CheckError(batch.Find("y").status(), "no 'y', but 'x', 'ids', 'n'");
}

TEST_CASE("the sample that is unlike the others gets the blame") {
  const NamedData usual = {{"x", T("float[1] {1}")}};
  CheckError(BatchOf({{{"x", T("double[1] {1}")}}, usual, usual}).status(),
             "'sample 0': 'x' is double[1]");
  CheckError(BatchOf({usual, {{"x", T("float {1}")}}, usual}).status(), "'sample 1': 'x' is float");
  CheckError(BatchOf({usual, usual, {}}).status(), "'sample 2': it lacks 'x'");
}

TEST_CASE("several workers read files and run transforms") {
  const std::string folder = TempFolder();
  for (int64_t i = 0; i < 40; ++i) {
    Ok(WriteNpz(absl::StrCat(folder, i, ".npz"), {{"x", Tensor::Vector<int64_t>({i, i + 1})}}));
  }
  const auto model = std::make_shared<Model>(Parse("g (int64[N,L] x) => (y) { y = Add(x, x) }"));
  DataLoader loader = Ok(DataLoader::Create(
      Ok(OpenSamples(folder)),
      {.workers = 4,
       .transforms = {PadTransform("x", {1, 0}, PadMode::kWrap), Ok(ModelTransform(model))}}));
  for (int64_t i = 0; i < 40; ++i) {
    CHECK(IntsOf(Ok(NextOf(loader).Find("y"))->tensor) == Ints{2 * i + 2, 2 * i, 2 * i + 2});
  }
}

TEST_CASE("a check of batches leaves the padding out") {
  // They differ on 0, which is only in the padding, and on 9.
  const Model plain = Parse("g (int64[N,L] x) => (int64[N,L] y) { y = Identity(x) }");
  const Model faulty = Parse(R"(
    g (int64[N,L] x) => (int64[N,L] y) <int64 nine = {9}, int64 zero = {0}> {
      rest = Mod(x, nine)
      hit = Equal(rest, zero)
      other = Add(x, nine)
      y = Where(hit, other, x)
    })");
  const auto source = std::make_shared<Ragged>(15);
  const CheckReport report =
      Ok(CheckModels(plain, faulty, {.source = source, .workers = 3, .batch_size = 4}));
  CHECK(report.samples == 15);
  REQUIRE(report.failed == 1);
  CHECK(report.cases.at(0).name == "sample 8");
  CHECK(report.cases.at(0).outputs.at(0).comparison.elements == LengthOf(8));

  CheckReport merged = {.total = 15};
  for (const int64_t shard : {2, 0, 1}) {
    merged.Merge(
        Ok(CheckModels(plain, faulty, {.source = source, .shard = {shard, 3}, .batch_size = 4})));
  }
  CHECK(merged.ToString() == report.ToString());
}

}  // namespace
}  // namespace onnx_opt
