// ONNX's backend test data. To run only the cases whose names contain one of some words:
//   ./dev test //tests/runtime --test_arg='backend*' --test_env=ONNX_CASES=resize,pad
#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <iostream>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "onnx_opt/ir/io/load.h"
#include "onnx_opt/runtime/io/data_set.h"
#include "onnx_opt/tests/support/run.h"
#include "onnx_opt/tests/support/shape_audit.h"

namespace onnx_opt {
namespace {

bool ContainsAny(std::string_view name, const std::vector<std::string_view>& words) {
  return std::ranges::any_of(words, [&](auto word) { return absl::StrContains(name, word); });
}

bool IsUnsupported(std::string_view name) {
  return ContainsAny(name,
                     {"adagrad", "adam", "gradient", "test_momentum", "nesterov", "image_decoder"});
}

// The expected values come from NumPy's generator, so only types and shapes can agree.
bool IsRandom(std::string_view name) {
  return ContainsAny(name, {"bernoulli", "training_dropout"}) && !ContainsAny(name, {"zero_ratio"});
}

// That of ONNX's own runner for floats and doubles.
Tolerance ToleranceFor(const Datum& expected) {
  if (expected.is_tensor() && BitWidth(expected.tensor().dtype()) < 32) return {};
  return {.relative = 1e-3};
}

absl::Status RunCase(const std::string& folder, const std::string& name) {
  ASSIGN_OR_RETURN(const Model model, LoadModel(folder + "/model.onnx"));
  const absl::StatusOr<Session> session = Session::Create(model);
  if (IsUnsupported(name)) {
    const bool says_so = absl::StrContains(session.status().message(), "not supported");
    return says_so ? absl::OkStatus() : Invalid("should be refused as not supported");
  }
  RETURN_IF_ERROR(session.status());
  ASSIGN_OR_RETURN(const PathList paths, FindDataSets(folder));
  for (int64_t i = 0; i < paths.size(); ++i) {
    ASSIGN_OR_RETURN(const DataSet data, ReadDataSet(paths[i], model.graph()));
    ASSIGN_OR_RETURN(const NamedData outputs, session->Run(data.inputs));
    if (outputs.size() != data.expected.size()) return Invalid("not every output is expected");
    for (const auto& [output, expected] : data.expected) {
      const Comparison result =
          Compare(*FindDatum(outputs, output), expected, ToleranceFor(expected));
      if (IsRandom(name) ? !result.mismatch.empty() : !result.ok()) {
        return Invalid(output, ": ", result.ToString());
      }
    }
    RETURN_IF_ERROR(AuditShapeRules(model, data.inputs));
  }
  return absl::OkStatus();
}

TEST_CASE("backend data gives the expected outputs, and no shape rule contradicts them") {
  const char* wanted = std::getenv("ONNX_CASES");
  int passed = 0, failed = 0;
  for (const std::string& folder : BackendCases()) {
    const std::string name = std::filesystem::path(folder).filename();
    if (wanted && !ContainsAny(name, absl::StrSplit(wanted, ','))) continue;
    const absl::Status status = RunCase(folder, name);
    if (!status.ok()) std::cout << name << ": " << status.message() << "\n";
    ++(status.ok() ? passed : failed);
  }
  CAPTURE(passed);
  CHECK(failed == 0);
  CHECK(passed > 0);
}

}  // namespace
}  // namespace onnx_opt
