#include "onnx_opt/tools/check_flags.h"

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "onnx_opt/diagnose/merge.h"

namespace onnx_opt {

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

Json ToJson(const Examination& examination) { return Json::parse(ToJsonText(examination)); }

}  // namespace onnx_opt
