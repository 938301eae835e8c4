// What saving does that the command cannot show; tests/tools/test_saving.py has the rest.
#include "onnx_opt/ir/io/save.h"

#include <filesystem>
#include <fstream>

#include "onnx_opt/ir/io/load.h"
#include "onnx_opt/tests/support/support.h"

namespace onnx_opt {
namespace {

namespace fs = std::filesystem;

Model WithWeight(Tensor weight) {
  Model model = Parse("g (float x) => (float x) {}");
  model.graph().AddInitializer("w", std::move(weight));
  return model;
}

Tensor Filled(float element) { return Tensor::Vector(std::vector<float>(1000, element)); }

const Tensor& WeightOf(const Model& model) { return *model.graph().FindValue("w")->const_value(); }

TEST_CASE("weights stay in their file, and outlive its replacement") {
  const std::string path = TempFolder() + "m.onnx";
  Ok(SaveModel(WithWeight(Filled(1)), path));
  const Model model = Ok(LoadModel(path));
  CHECK_FALSE(WeightOf(model).is_loaded());
  Ok(SaveModel(WithWeight(Filled(2)), path));
  CHECK(SameBits(WeightOf(model), Filled(1)));
}

TEST_CASE("a model can be saved in place again and again") {
  const std::string path = TempFolder() + "m.onnx";
  Ok(SaveModel(WithWeight(Filled(1)), path, {.external_data = true}));
  const Model model = Ok(LoadModel(path));
  for (int i = 0; i < 2; ++i) {
    CHECK(Ok(SaveModel(model, path)).data_path != path + ".data");
    CHECK(SameBits(WeightOf(Ok(LoadModel(path))), Filled(1)));
  }
}

TEST_CASE("nothing is saved from an input that someone has overwritten") {
  const std::string folder = TempFolder();
  Ok(SaveModel(WithWeight(Filled(1)), folder + "in.onnx"));
  const Model model = Ok(LoadModel(folder + "in.onnx"));
  std::ofstream(folder + "in.onnx") << std::string(9000, 'x');
  CheckError(SaveModel(model, folder + "out.onnx").status(), "changed");
  CHECK(std::distance(fs::directory_iterator(folder), {}) == 1);
  CheckError(SerializeModel(model).status(), "changed");
}

TEST_CASE("serializing puts external and computed weights inside") {
  const std::string path = TempFolder() + "m.onnx";
  Ok(SaveModel(WithWeight(Filled(1)), path, {.external_data = true}));
  const std::string expected = Ok(SerializeModel(WithWeight(Filled(1))));
  CHECK(SameBits(WeightOf(Ok(ParseModel(expected))), Filled(1)));
  CHECK(SameBits(WeightOf(Ok(ParseModel(Ok(SerializeModel(Ok(LoadModel(path))))))), Filled(1)));
  const Tensor computed = Tensor::Deferred(DType::kFloat, {1000}, [] { return Filled(1); });
  CHECK((Ok(SerializeModel(WithWeight(computed))) == expected));
}

TEST_CASE("a weight that cannot be computed leaves the older output") {
  const std::string folder = TempFolder(), path = folder + "m.onnx";
  Ok(SaveModel(WithWeight(Filled(1)), path, {.external_data = true}));
  const Model model =
      WithWeight(Tensor::Deferred(DType::kFloat, {1000}, [] { return Invalid("no luck"); }));
  CheckError(SaveModel(model, path, {.external_data = true}).status(), "no luck");
  CHECK(SameBits(WeightOf(Ok(LoadModel(path))), Filled(1)));
  CHECK(std::distance(fs::directory_iterator(folder), {}) == 2);
}

TEST_CASE("a model over 2 GiB gets external data by itself") {
  const std::string folder = TempFolder();
  Ok(SaveModel(WithWeight(Ok(Tensor::FromRaw(DType::kUint8, {1 << 20}, std::string(1 << 20, 7)))),
               folder + "in.onnx"));
  Model model = Ok(LoadModel(folder + "in.onnx"));
  // Tensors that share their bytes are written once, which keeps this test small.
  for (int i = 0; i < 2048; ++i) model.graph().AddInitializer("", WeightOf(model));
  CheckError(SerializeModel(model).status(), "2 GiB");
  CHECK(Ok(SaveModel(model, folder + "out.onnx")).data_path == folder + "out.onnx.data");
  const Model saved = Ok(LoadModel(folder + "out.onnx"));
  CHECK(SameBits(*saved.graph().initializers().at(2048)->const_value(), WeightOf(model)));
}

TEST_CASE("bytes cannot refer to files") {
  const std::string path = TempFolder() + "m.onnx";
  Ok(SaveModel(WithWeight(Filled(1)), path, {.external_data = true}));
  CheckError(ParseModel(ReadFile(path)).status(), "from a path");
}

}  // namespace
}  // namespace onnx_opt
