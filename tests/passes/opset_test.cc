#include <catch2/catch_test_macros.hpp>
#include <filesystem>

#include "absl/strings/match.h"
#include "onnx_opt/ir/clone.h"
#include "onnx_opt/ir/io/load.h"
#include "onnx_opt/ir/verify.h"
#include "onnx_opt/runtime/io/data_set.h"
#include "onnx_opt/tests/support/run.h"
#include "onnx_opt/tests/support/support.h"
#include "tests/passes/equivalence.h"
#include "tests/passes/sketch.h"

namespace onnx_opt {
namespace {

absl::StatusOr<NamedData> RunOn(const Model& model, const NamedData& inputs) {
  ASSIGN_OR_RETURN(const Session session, Session::Create(model));
  return session.Run(inputs);
}

// With its small integer inputs as constants, which is what older opsets ask for.
Model WithFixedParameters(const Model& model, NamedData& inputs) {
  Model fixed = Clone(model);
  std::erase_if(inputs, [&](const NamedDatum& given) {
    Value* input = fixed.graph().FindValue(given.name);
    const bool is_parameter = input != fixed.graph().inputs()[0] && given.datum.is_tensor() &&
                              given.datum.tensor().size() <= 8;
    if (is_parameter) fixed.graph().SetInitializer(input, given.datum.tensor());
    return is_parameter;
  });
  if (fixed.ir_version >= 4) {
    fixed.graph().RemoveInputs([](const Value& input) { return input.is_initializer(); });
  }
  return fixed;
}

// Converts, and returns false if that is refused. What is converted must give `expected`.
bool Convert(Model& model, int opset, const NamedData& inputs, const NamedData& expected) {
  INFO("to opset " << opset);
  const absl::Status status =
      Optimize(model, {.passes = {{"graph"}}, .skip = {"write-shapes"}, .opset = opset}).status();
  if (!status.ok()) {
    CheckError(status, " cannot be expressed in opset ");
    return false;
  }
  Ok(Verify(model));
  const absl::StatusOr<NamedData> outputs = RunOn(model, inputs);
  if (!outputs.ok()) FAIL_CHECK(outputs.status().message());
  for (size_t i = 0; outputs.ok() && i < expected.size(); ++i) {
    const bool is_half = BitWidth(expected[i].datum.tensor().dtype()) == 16;
    CheckClose((*outputs)[i].datum, expected[i].datum, {.relative = is_half ? 5e-2 : 1e-3});
  }
  return true;
}

TEST_CASE("the backend data gives the same results in other opsets, and back") {
  int conversions = 0, upward_refusals = 0;
  for (const std::string& folder : BackendCases()) {
    if (!std::filesystem::exists(folder + "/test_data_set_0") ||
        absl::StrContains(folder, "_expanded"))
      continue;
    INFO(folder);
    const Model original = Ok(LoadModel(folder + "/model.onnx"));
    NamedData inputs = Ok(ReadDataSet(folder + "/test_data_set_0", original.graph())).inputs;
    const Model model = WithFixedParameters(original, inputs);
    const absl::StatusOr<NamedData> expected = RunOn(model, inputs);
    if (!expected.ok()) continue;
    for (const int opset : {7, 9, 10, 11, 13, 17, 19, 23, kLatestOpset}) {
      Model converted = Clone(model);
      if (!Convert(converted, opset, inputs, *expected)) {
        upward_refusals += opset > OpsetVersion(model.opsets) && opset == kLatestOpset;
        continue;
      }
      conversions += 1 + (opset <= 11 && Convert(converted, kLatestOpset, inputs, *expected));
    }
  }
  CHECK(conversions > 10000);
  CHECK(upward_refusals < 10);
}

TEST_CASE("operators whose meaning has changed keep their results") {
  for (const auto& [opset, sketch] : std::initializer_list<std::pair<int, const char*>>{
           {12, "x[N,3,4] | Hardmax(x), Softmax<axis=0>(x), LogSoftmax<axis=2>(x)"},
           {10,
            "x[1,1,5,7] | Resize(x, [1.0,1.0,1.7,0.6]), Resize<mode=\"linear\">(x, "
            "[1.0,1.0,1.7,0.6])"},
           {9,
            "x[1,1,3,4] | Upsample(x, [1.0,1.0,2.5,1.5]), Clip<min=0.5>(x), "
            "Pad<pads=[0,0,1,0,0,0,0,1], value=2.0>(x)"},
           {13,
            "x[1,1,3,4] | Resize<mode=\"linear\", "
            "coordinate_transformation_mode=\"align_corners\">(x, _, [1.0,1.0,1.5,1.7])"},
           {13, "x[6,N] | a, b = Split(x); ReduceMean<axes=[1]>(a), b"}}) {
    INFO(sketch);
    const Model model = Ok(ParseSketch(sketch, opset));
    for (const int target : {opset + 1, 19, kLatestOpset}) {
      CHECK(OpsetVersion(Ok(OptimizeChecked(model, {.opset = target}, Feeds(model))).opsets) ==
            target);
    }
  }
}

}  // namespace
}  // namespace onnx_opt
