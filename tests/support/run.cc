#include "onnx_opt/tests/support/run.h"

#include <map>
#include <random>

#include "onnx_opt/ops/convert.h"
#include "onnx_opt/tests/support/shape_audit.h"

namespace onnx_opt {
namespace {

NamedData ByName(const Model& model, const std::vector<Datum>& inputs) {
  const std::vector<const Value*> wanted = RequiredInputs(model.graph());
  REQUIRE(inputs.size() == wanted.size());
  NamedData named;
  for (size_t i = 0; i < inputs.size(); ++i) named.push_back({wanted[i]->name(), inputs[i]});
  return named;
}

absl::StatusOr<NamedData> RunOnce(const Model& model, const NamedData& inputs,
                                  const RunOptions& options = {}) {
  ASSIGN_OR_RETURN(const Session session, Session::Create(model));
  return session.Run(inputs, options);
}

}  // namespace

Tensor T(std::string_view text) {
  const Model model = Parse(absl::StrCat("g () => (y) { y = Constant<value = ", text, ">() }"));
  return Ok(model.graph().first()->Find<Tensor>("value")->Load());
}

Tensor RandomTensor(DType dtype, Ints dims, uint64_t seed) {
  std::mt19937_64 random(seed);
  std::normal_distribution<double> normal;
  const bool is_bool = dtype == DType::kBool;
  std::uniform_int_distribution<int> integer(is_bool || IsUnsigned(dtype) ? 0 : -4,
                                             is_bool ? 1 : 4);
  std::vector<double> elements(Ok(CheckedElementCount(dims)));
  for (double& element : elements) element = IsFloat(dtype) ? normal(random) : integer(random);
  return Ok(Convert(Tensor::Of(elements, std::move(dims)), dtype));
}

NamedData RandomInputs(const Model& model, const Ints& sizes, uint64_t seed) {
  std::map<std::string, int64_t> named_sizes;
  size_t turn = 0;
  const auto size_of = [&](const Dim& dim) {
    if (dim.is_constant()) return dim.value();
    if (dim.is_known() && named_sizes.contains(dim.ToString())) return named_sizes[dim.ToString()];
    return named_sizes[dim.ToString()] = sizes[turn++ % sizes.size()];
  };
  NamedData inputs;
  for (const Value* input : RequiredInputs(model.graph())) {
    Ints dims;
    for (const Dim& dim : input->shape().value_or(Shape())) dims.push_back(size_of(dim));
    inputs.push_back(
        {input->name(), RandomTensor(input->dtype(), dims, seed * 1000 + inputs.size())});
  }
  return inputs;
}

absl::StatusOr<NamedData> TryRun(const Model& model, const std::vector<Datum>& inputs,
                                 const RunOptions& options) {
  return RunOnce(model, ByName(model, inputs), options);
}

std::vector<Datum> Run(const Model& model, const std::vector<Datum>& inputs) {
  std::vector<Datum> outputs;
  for (const NamedDatum& output : Ok(TryRun(model, inputs))) outputs.push_back(output.datum);
  Ok(AuditShapeRules(model, ByName(model, inputs)));
  return outputs;
}

void CheckClose(const Datum& actual, const Datum& expected, const Tolerance& tolerance) {
  const Comparison comparison = Compare(actual, expected, tolerance);
  INFO(comparison.ToString());
  CHECK(comparison.ok());
}

void CheckSameOutputs(const Model& actual, const Model& expected, const NamedData& inputs,
                      const Tolerance& tolerance) {
  const NamedData wanted = Ok(RunOnce(expected, inputs)), got = Ok(RunOnce(actual, inputs));
  REQUIRE(got.size() == wanted.size());
  for (size_t i = 0; i < got.size(); ++i) {
    INFO("output " << wanted[i].name);
    CHECK(got[i].name == wanted[i].name);
    CheckClose(got[i].datum, wanted[i].datum, tolerance);
  }
}

}  // namespace onnx_opt
