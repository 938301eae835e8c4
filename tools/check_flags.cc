#include "onnx_opt/tools/check_flags.h"

#include "absl/strings/numbers.h"

namespace onnx_opt {
namespace {

Json ToJson(const WorstElement& worst) {
  if (worst.error == 0) return {{"error", 0}};
  return {{"error", worst.error},
          {"index", worst.index},
          {"actual", worst.actual},
          {"expected", worst.expected}};
}

Json ToJson(const CheckReport::Output& output) {
  const Comparison& result = output.comparison;
  Json json = {{"name", output.name}, {"ok", result.ok()}};
  if (!result.mismatch.empty()) {
    json["mismatch"] = result.mismatch;
    return json;
  }
  json.update({{"elements", result.elements},
               {"out_of_tolerance", result.out_of_tolerance},
               {"non_finite_mismatches", result.non_finite_mismatches},
               {"shared_nans", result.shared_nans},
               {"max_absolute", ToJson(result.absolute)},
               {"max_relative", ToJson(result.relative)},
               {"cosine", result.cosine}});
  if (result.out_of_tolerance > 0) json["first_failure"] = result.first_failure;
  return json;
}

}  // namespace

std::vector<Option> CheckFlags::After(std::vector<Option> others) {
  for (Option& option : data.InputOptions()) others.push_back(std::move(option));
  others.insert(
      others.end(),
      {{"--rtol", &tolerance.relative, "Relative tolerance (default: by element type)", "X"},
       {"--atol", &tolerance.absolute,
        "Absolute tolerance (default: rtol times the typical magnitude)", "X"},
       {"--seed", &seed, "For generated inputs and random operators (default: 0)", "N"}});
  return others;
}

bool CheckFlags::IsSet() const {
  return !data.path.empty() || !data.inputs.empty() || tolerance.relative || tolerance.absolute ||
         seed != 0;
}

absl::StatusOr<CheckOptions> CheckFlags::ToOptions() const {
  for (const std::optional<double>& bound : {tolerance.relative, tolerance.absolute}) {
    if (!(bound.value_or(0) >= 0)) return Invalid("a tolerance must be 0 or more, not ", *bound);
  }
  return CheckOptions{.tolerance = tolerance, .seed = static_cast<uint64_t>(seed)};
}

absl::StatusOr<std::pair<std::string, int64_t>> ParseDimSize(const std::string& text) {
  const size_t equals = text.rfind('=');
  int64_t size;
  if (equals == std::string::npos || !absl::SimpleAtoi(text.substr(equals + 1), &size) ||
      size < 0) {
    return Invalid("--dim takes NAME=SIZE, not ", Quote(text));
  }
  return std::pair(text.substr(0, equals), size);
}

Json ToJson(const CheckReport& report) {
  Json cases = Json::array();
  for (const CheckReport::Case& each : report.cases) {
    Json json = {{"name", each.name},
                 {"ok", each.ok()},
                 {"stepwise", each.is_stepwise},
                 {"outputs", Json::array()}};
    if (!each.error.empty()) json["error"] = each.error;
    for (const auto& output : each.outputs) json["outputs"].push_back(ToJson(output));
    cases.push_back(std::move(json));
  }
  return {{"ok", report.ok()}, {"generated", report.has_generated_inputs}, {"data_sets", cases}};
}

}  // namespace onnx_opt
