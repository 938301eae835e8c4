#include <filesystem>

#include "absl/strings/escaping.h"
#include "onnx_opt/ir/io/output_file.h"
#include "onnx_opt/runtime/io/data_set.h"
#include "onnx_opt/runtime/io/npy.h"
#include "onnx_opt/runtime/io/value_proto.h"
#include "onnx_opt/tests/support/run.h"

namespace onnx_opt {
namespace {

using namespace std::string_view_literals;

std::string Npy(std::string_view descr, std::string_view shape, std::string_view elements,
                std::string_view fortran_order = "False") {
  const std::string header = absl::StrCat(
      "{'descr': '", descr, "', 'fortran_order': ", fortran_order, ", 'shape': ", shape, ", }\n");
  return absl::StrCat("\x93NUMPY\1\0"sv, std::string{static_cast<char>(header.size()), 0}, header,
                      elements);
}

TEST_CASE("npy files are read in any order, byte order and rank") {
  CheckClose(Ok(ParseNpy(Npy("|u1", "(2, 3)", "\1\4\2\5\3\6", "True"))),
             T("uint8[2,3] {1, 2, 3, 4, 5, 6}"));
  CheckClose(Ok(ParseNpy(Npy(">f4", "()", "\x3f\xc0\0\0"sv))), T("float {1.5}"));
  CheckClose(Ok(ParseNpy(Npy(">i2", "(2L,)", "\1\0\xff\xfe"sv))), T("int16[2] {256, -2}"));
  CheckClose(Ok(ParseNpy(Npy("|S2", "(2,)", "a\0bc"sv))), T(R"(string[2] {"a", "bc"})"));
  CheckClose(Ok(ParseNpy(Npy(">U2", "()", "\0\0\0\xe9\0\0\0\0"sv))),
             Tensor::Scalar<std::string>("é"));
  CHECK(Ok(ParseNpy(Npy("<f8", "(0, 3)", ""))).dims() == Ints{0, 3});
  CHECK(Ok(ParseNpy(Npy("|V1", "(2,)", "\x0f\x07"), DType::kInt4)).ToInts() == Ints{-1, 7});
}

TEST_CASE("bad npy files are errors") {
  CheckError(ParseNpy("1,2,3").status(), "not an .npy file");
  CheckError(ParseNpy(Npy("<f4", "(2,)", "1234")).status(), "too short for float[2]");
  CheckError(ParseNpy(Npy("<f4", "(9999999999, 9999999999)", "")).status(), "too many");
  CheckError(ParseNpy(Npy("|O", "(1,)", "")).status(), "pickled");
  CheckError(ParseNpy(Npy("<V2", "(1,)", "12")).status(), "'V2' is not supported");
  const std::string whole = Npy("<i4", "(1,)", "1234");
  for (size_t size = 0; size < whole.size(); ++size) CHECK(!ParseNpy(whole.substr(0, size)).ok());
}

TEST_CASE("a compressed npz file is read, and a damaged one refused") {
  // numpy.savez_compressed(file, x=numpy.int8([1, 2, 3]))
  std::string bytes;
  REQUIRE(absl::Base64Unescape(
      "UEsDBC0AAAAIAAAAIQDOkRdu//////////8FABQAeC5ucHkBABAAgwAAAAAAAABHAAAAAAAAAJvsF+obEMnIUMZQ"
      "rZ6SWpxcpG6loF6Taaiuo6Cell9UUpSYF59flJIKEndLzClOBYoXZyQWpAL5GsY6mjoKtQoUAC5GJmYAUEsBAi0D"
      "LQAAAAgAAAAhAM6RF25HAAAAgwAAAAUAAAAAAAAAAAAAAIABAAAAAHgubnB5UEsFBgAAAAABAAEAMwAAAH4AAAAA"
      "AA==",
      &bytes));
  const std::string path = TempFolder() + "data.npz";
  Ok(WriteFile(path, bytes));
  CheckClose(*FindDatum(Ok(ReadNpz(path)), "x"), T("int8[3] {1, 2, 3}"));
  bytes[100] ^= 1;
  Ok(WriteFile(path, bytes));
  CheckError(ReadNpz(path).status(), "'x': the archive is damaged");
}

TEST_CASE("npz files keep names as text, and every element type") {
  const std::string folder = TempFolder();
  const NamedData data = {{"/a/../../b:0", RandomTensor(DType::kFloat16, {2, 3})},
                          {"größe", Tensor::Vector<std::string>({"", "日本"})},
                          {"flag", T("bool {1}")},
                          {"brain", RandomTensor(DType::kBfloat16, {4})}};
  Ok(WriteNpz(folder + "data.npz", data));
  const NamedData read =
      Ok(ReadNpz(folder + "data.npz", [](const std::string&) { return DType::kBfloat16; }));
  REQUIRE(read.size() == data.size());
  for (size_t i = 0; i < data.size(); ++i) {
    CHECK(read[i].name == data[i].name);
    CHECK(SameBits(read[i].datum.tensor(), data[i].datum.tensor()));
  }
  CheckError(WriteNpz(folder + "other.npz", {{"s", Datum::Sequence(DType::kFloat, {})}}),
             ".pb files");
  CHECK(!std::filesystem::exists(folder + "other.npz"));
}

TEST_CASE("pb files hold tensors, sequences, optionals and maps") {
  const Tensor tensor = T("float[2] {1, 2}");
  const Datum map = Datum::Map(T(R"(string[2] {"a", "b"})"), tensor);
  const Datum sequence = Datum::Sequence(DType::kFloat, {tensor, T("float {3}")});
  for (const Datum& datum : {Datum(tensor), sequence, map, Datum::Sequence({}, {map}), Datum()}) {
    for (const Type& type : {datum.type(), Type::Optional(datum.type())}) {
      const NamedDatum read =
          Ok(ParseValueProto(Ok(SerializeValueProto({"v", datum}, type)), type));
      CHECK(read.name == "v");
      CheckClose(read.datum, datum);
    }
  }
  CheckError(ParseValueProto("plain text", {}).status(), "not a");
}

TEST_CASE("a folder may hold many data sets of either kind") {
  const Model model = Parse("g (float x) => (float y) { n = Neg(x) y = Abs(n) }");
  const Tensor one = T("float {1}");
  const std::string folder = TempFolder();
  CheckError(FindDataSets(folder).status(), "holds no .npz");
  Ok(WriteNpz(folder + "set_10.npz", {{"x", one}, {"n", one}}));
  Ok(WriteOutputs(folder + "set_9", {{"unrelated", one}}, model.graph()));
  Ok(WriteFile(folder + "notes.txt", ""));
  const PathList paths = Ok(FindDataSets(folder));
  REQUIRE(paths.size() == 2);
  CHECK(paths[0] == folder + "set_9");
  CHECK(Ok(ReadDataSet(paths[0], model.graph())).expected.at(0).name == "y");
  const DataSet archive = Ok(ReadDataSet(paths[1], model.graph()));
  CHECK(archive.inputs.at(0).name == "x");
  CHECK(archive.expected.at(0).name == "n");
}

}  // namespace
}  // namespace onnx_opt
