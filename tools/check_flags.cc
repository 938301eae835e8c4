#include "onnx_opt/tools/check_flags.h"

#include "absl/strings/match.h"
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
  Json json = {{"name", output.name}, {"ok", output.ok()}};
  if (!output.verdict.empty()) json["verdict"] = output.verdict;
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
       {"--seed", &seed, "For generated inputs and random operators (default: 0)", "N"},
       {"--float64", &float64, "Also run in double, and pass what differs only by rounding"},
       {"--report", &report, "Write a page with the details", "FILE.html"}});
  return others;
}

bool CheckFlags::IsSet() const {
  return tolerance.relative || tolerance.absolute || seed != 0 || float64;
}

absl::StatusOr<ExamineOptions> CheckFlags::ToOptions() const {
  for (const std::optional<double>& bound : {tolerance.relative, tolerance.absolute}) {
    if (!(bound.value_or(0) >= 0)) return Invalid("a tolerance must be 0 or more, not ", *bound);
  }
  if (!report.empty() && !absl::EndsWithIgnoreCase(report, ".html")) {
    return Invalid("--report takes the path of an .html file, not ", Quote(report));
  }
  return ExamineOptions{.check = {.tolerance = tolerance, .seed = static_cast<uint64_t>(seed)},
                        .in_double = float64,
                        .always_traces = !report.empty()};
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

Json ToJson(const Examination& examination) {
  const CheckReport& report = examination.report;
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
  Json json = {
      {"ok", report.ok()}, {"generated", report.has_generated_inputs}, {"data_sets", cases}};
  const Location& location = examination.location;
  for (const auto& [key, place] :
       {std::pair("culprit", location.culprit), std::pair("confirmed_at", location.confirmed_at),
        std::pair("first_non_finite", location.first_non_finite)}) {
    if (place) json[key] = {{"op", place->op}, {"node", place->node}, {"value", place->value}};
  }
  return json;
}

}  // namespace onnx_opt
