// Loading and saving lose nothing. Protobuf's own parser is the referee.
#include <catch2/generators/catch_generators.hpp>
#include <cmath>
#include <random>

#include "absl/strings/str_replace.h"
#include "onnx/defs/parser.h"
#include "onnx_opt/ir/clone.h"
#include "onnx_opt/ir/io/load.h"
#include "onnx_opt/ir/io/save.h"
#include "onnx_opt/ir/io/text.h"
#include "onnx_opt/ir/verify.h"
#include "onnx_opt/tests/support/support.h"

namespace onnx_opt {
namespace {

std::string Canonical(const std::string& bytes) {
  onnx::ModelProto proto;
  REQUIRE(proto.ParseFromString(bytes));
  return proto.SerializeAsString();
}

void CheckRoundTrips(const std::string& bytes) {
  static const std::string path = TempFolder() + "model.onnx";
  const std::string expected = Canonical(bytes);
  const Model model = Ok(ParseModel(bytes));
  Ok(Verify(model));
  std::remove(path.c_str());
  Ok(SaveModel(model, path));
  CHECK((ReadFile(path) == expected));
  CHECK((Ok(SerializeModel(Clone(model))) == expected));
  const std::string text = Ok(ToLosslessText(model));
  CHECK((Ok(SerializeModel(Ok(ParseModelText(text)))) == expected));
}

onnx::ModelProto Proto(const char* text) {
  onnx::ModelProto proto;
  REQUIRE(onnx::OnnxParser::Parse(proto, text).IsOK());
  return proto;
}

template <typename Message>
void AddUnknownField(Message& message) {
  REQUIRE(message.MergeFromString("\xC2\x3E\x03new"));  // Field 1000.
}

template <typename Message>
void Decorate(Message& message) {
  message.set_doc_string("a \"doc\"\nwith\\lines");
  auto& entry = *message.add_metadata_props();
  entry.set_key("key");
  entry.set_value("");
  AddUnknownField(entry);
  AddUnknownField(message);
}

void FillSparse(onnx::SparseTensorProto& sparse, const std::string& name) {
  REQUIRE(onnx::OnnxParser::Parse(*sparse.mutable_values(), "float[2] {1.5, 2.5}").IsOK());
  REQUIRE(onnx::OnnxParser::Parse(*sparse.mutable_indices(), "int64[2] {0, 3}").IsOK());
  sparse.mutable_values()->set_name(name);
  sparse.add_dims(4);
}

constexpr char kSmall[] = R"(
  <ir_version: 13, opset_import: ["" : 24, "vendor" : 1]>
  g (float[N,4] x, float[4] w = {1, 2, 3, 4}, bool c) => (float[N,4] y, float[?,4] x)
    <float[N,4] t, float[7] undefined, float[N,4] y, float[4] k = {1, 2, 3, 4}, float[4] k> {
    t, "", u = vendor.Thing <f = 1.5, s = "s", ints = [1, 2], fs = [0.5], ss = ["a"]> (x, "", w)
    y = If (c) <then_branch = a () => (float[N,4] y) { y = Add(t, k) },
                else_branch = b () => (float[N,4] t) {}>
  }
  <domain: "vendor", opset_import: ["" : 24]>
  Leak <other, slope: float = 0.5> (float[N] v) => (r) { r = LeakyRelu <alpha: float = @slope> (v) })";

TEST_CASE("every model of the backend data round-trips") {
  for (const std::string& folder : BackendCases()) {
    INFO(folder);
    CheckRoundTrips(ReadFile(folder + "/model.onnx"));
  }
}

TEST_CASE("metadata, unknown fields and rare features round-trip") {
  onnx::ModelProto proto = Proto(kSmall);
  onnx::GraphProto& graph = *proto.mutable_graph();
  onnx::NodeProto& node = *graph.mutable_node(0);
  Decorate(proto);
  Decorate(graph);
  Decorate(node);
  Decorate(*graph.mutable_input(0));
  Decorate(*graph.mutable_output(0));
  Decorate(*graph.mutable_value_info(0));
  Decorate(*graph.mutable_initializer(0));
  Decorate(*proto.mutable_functions(0));
  AddUnknownField(*node.mutable_attribute(0));
  AddUnknownField(*proto.mutable_opset_import(0));
  AddUnknownField(*graph.mutable_value_info(0)->mutable_type());
  proto.set_model_version(0);
  proto.set_producer_name("");
  graph.set_name("7 odd/name");
  node.set_name("line\nbreak \x1b[2J");
  node.set_domain("vendor-x.y");
  node.set_overload("v2");
  node.add_device_configurations()->set_configuration_id("two");
  proto.add_configuration()->set_name("two");
  graph.add_quantization_annotation()->set_tensor_name("t");
  auto& type = *graph.mutable_input(0)->mutable_type();
  type.set_denotation("IMAGE");
  type.mutable_tensor_type()->mutable_shape()->mutable_dim(0)->set_denotation("DATA_BATCH");
  graph.add_input()->set_name("float");
  graph.mutable_input(3)->mutable_type()->mutable_opaque_type()->set_name("handle");
  FillSparse(*graph.add_sparse_initializer(), "sparse");

  const auto add_attribute = [&](const char* name, onnx::AttributeProto::AttributeType kind) {
    onnx::AttributeProto* attribute = node.add_attribute();
    attribute->set_name(name);
    attribute->set_type(kind);
    return attribute;
  };
  FillSparse(*add_attribute("sp", onnx::AttributeProto::SPARSE_TENSOR)->mutable_sparse_tensor(),
             "");
  *add_attribute("tp", onnx::AttributeProto::TYPE_PROTO)->mutable_tp() = type;
  *add_attribute("tps", onnx::AttributeProto::TYPE_PROTOS)->add_type_protos() = type;
  *add_attribute("ts", onnx::AttributeProto::TENSORS)->add_tensors() = graph.initializer(1);
  add_attribute("gs", onnx::AttributeProto::GRAPHS)->add_graphs()->set_name("inf");
  add_attribute("none", onnx::AttributeProto::INTS);
  add_attribute("tiny", onnx::AttributeProto::FLOAT)->set_f(1e-42F);
  add_attribute("huge", onnx::AttributeProto::FLOAT)->set_f(INFINITY);
  add_attribute("lists", onnx::AttributeProto::FLOATS)->add_floats(NAN);
  add_attribute("nul", onnx::AttributeProto::STRING)->set_s(std::string("a\0\xff", 3));

  onnx::TrainingInfoProto& training = *proto.add_training_info();
  REQUIRE(onnx::OnnxParser::Parse(*training.mutable_algorithm(),
                                  "step () => (float[4] next) { next = Sub(w, k) }")
              .IsOK());
  training.add_update_binding()->set_key("w");
  CheckRoundTrips(proto.SerializeAsString());
}

TEST_CASE("every element type round-trips, raw and typed, small and large") {
  const int count = GENERATE(0, 1, 7, 5001);
  std::mt19937 random(count);
  onnx::ModelProto proto = Proto(kSmall);
  // One past the known types stands for those of future versions.
  for (int number = 1; number <= static_cast<int>(DType::kInt2) + 1; ++number) {
    const auto dtype = static_cast<DType>(number);
    const int bits = IsKnown(dtype) ? BitWidth(dtype) : 6;
    onnx::TensorProto raw;
    raw.set_name(absl::StrCat("raw", number));
    raw.set_data_type(number);
    raw.add_dims(count);
    onnx::TensorProto typed = raw;
    typed.set_name(absl::StrCat("typed", number));
    std::string& bytes = *raw.mutable_raw_data();
    for (int i = 0; i < (count * bits + 7) / 8; ++i) bytes += static_cast<char>(random());
    if (const int spare = count * bits % 8) bytes.back() &= (1 << spare) - 1;
    for (int i = 0; i < count; ++i) {
      if (dtype == DType::kString) typed.add_string_data(absl::StrCat("\"", i));
      if (dtype == DType::kFloat) typed.add_float_data(1.F / (i - 3));
      if (dtype == DType::kDouble) typed.add_double_data(1. / (i - 3));
      if (dtype == DType::kInt64) typed.add_int64_data(INT64_MIN + i);
      if (dtype == DType::kUint64) typed.add_uint64_data(UINT64_MAX - i);
      if (dtype == DType::kUint32) typed.add_uint64_data(UINT32_MAX - i);
      if (dtype == DType::kInt8 || dtype == DType::kInt16) typed.add_int32_data(i % 256 - 128);
      if (dtype == DType::kFloat16) typed.add_int32_data(65535 - i);
      if (dtype == DType::kInt4 && i % 2 == 0) typed.add_int32_data(i + 1 < count ? 0xF8 : 0x08);
    }
    if (dtype != DType::kString) *proto.mutable_graph()->add_initializer() = raw;
    if (count == 0 || typed.ByteSizeLong() > raw.name().size() + 12) {
      *proto.mutable_graph()->add_initializer() = typed;
    }
  }
  CheckRoundTrips(proto.SerializeAsString());
}

TEST_CASE("packed elements are unpacked with their sign") {
  const Tensor nibbles = Ok(Tensor::FromRaw(DType::kInt4, {3}, "\x8F\x07"));
  CHECK(nibbles.ToInts() == Ints{-1, -8, 7});
  CHECK(nibbles.ToRaw() == "\x8F\x07");
  CHECK(Ok(Tensor::FromRaw(DType::kUint2, {4}, "\xE4")).ToInts() == Ints{0, 1, 2, 3});
  CHECK(Ok(Tensor::FromRaw(DType::kInt2, {4}, "\xE4")).ToInts() == Ints{0, 1, -2, -1});
}

TEST_CASE("an edit of a text model wins over its notes, and leaves the others in force") {
  onnx::ModelProto proto = Proto(kSmall);
  proto.mutable_graph()->mutable_node(0)->set_doc_string("kept");
  std::string text = Ok(ToLosslessText(Ok(ParseModel(proto.SerializeAsString()))));
  text = absl::StrReplaceAll(text,
                             {{"k = {1.0,", "k = {9.0,"}, {"f = 1.5", "f = 2.5"}, {"\n", "\r\n"}});
  const Model model = Ok(ParseModelText("\xEF\xBB\xBF" + text));
  CHECK(model.graph().FindValue("k")->const_value()->data<float>()[0] == 9);
  CHECK(model.graph().first()->GetFloat("f", 0) == 2.5);
  CHECK(model.graph().first()->doc_string() == "kept");
}

}  // namespace
}  // namespace onnx_opt
