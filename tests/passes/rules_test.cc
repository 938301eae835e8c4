#include <catch2/catch_test_macros.hpp>
#include <filesystem>
#include <set>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "onnx_opt/passes/selection.h"
#include "onnx_opt/tests/passes/cases.h"
#include "onnx_opt/tests/support/support.h"
#include "tests/passes/equivalence.h"
#include "tests/passes/sketch.h"

namespace onnx_opt {
namespace {

absl::Status CheckCase(const RuleCase& example) {
  ASSIGN_OR_RETURN(const Model model,
                   ParseSketch(example.inputs + "|" + example.before, example.opset));
  std::set<std::string> refusals;
  OptimizeOptions options{.passes = example.other_passes};
  options.passes->insert(options.passes->end(), {example.rule, std::string(kDeadCode)});
  options.observer = [&](const RewriteEvent& event) {
    if (event.pass == example.rule) refusals.emplace(event.refusal);
  };
  const std::vector<NamedData> feeds = Feeds(model);
  ASSIGN_OR_RETURN(const Model optimized, OptimizeChecked(model, options, feeds));

  // Too long to be written out.
  if (example.after == "...")
    return refusals.contains("") ? absl::OkStatus() : Invalid("it declines");
  const std::string& wanted = example.after.empty() ? example.before : example.after;
  ASSIGN_OR_RETURN(const Model expected, ParseSketch(example.inputs + "|" + wanted, example.opset));
  const std::string result = ToSketch(optimized.graph());
  if (result != ToSketch(expected.graph()) ||
      (!example.refusal.empty() && !refusals.contains(example.refusal))) {
    std::string reasons;
    for (const std::string& refusal : refusals) absl::StrAppend(&reasons, " [", refusal, "]");
    return Invalid("it gives ", result, reasons);
  }
  RETURN_IF_ERROR(CheckInference(model, feeds));
  return OptimizeChecked(model, {}, feeds).status();
}

TEST_CASE("each pass does what its cases say, and keeps their results") {
  for (const RuleCase& example : ReadRuleCases()) {
    const absl::Status status = CheckCase(example);
    if (!status.ok())
      FAIL_CHECK(example.rule << ": " << example.before << "\n" << status.message());
  }
}

TEST_CASE("each rule has a case in which it fires") {
  std::set<std::string> shown;
  for (const RuleCase& example : ReadRuleCases()) {
    if (!example.after.empty()) shown.insert(example.rule);
  }
  for (const PassInfo& pass : ListPasses()) {
    INFO(pass.name);
    CHECK((pass.family == "graph" || shown.contains(std::string(pass.name))));
  }
}

TEST_CASE("each reason to decline has a case") {
  std::set<std::pair<std::string, std::string>> shown;
  for (const RuleCase& example : ReadRuleCases()) shown.emplace(example.family, example.refusal);
  int reasons = 0;
  for (const auto& entry : std::filesystem::directory_iterator("passes/rules")) {
    const std::vector<std::string> parts = absl::StrSplit(ReadFile(entry.path()), "Skip(\"");
    for (const std::string& part : std::span(parts).subspan(1)) {
      const std::string family = entry.path().stem(), reason = part.substr(0, part.find('"'));
      if (shown.emplace(family, reason).second) FAIL_CHECK(family << " lacks: " << reason);
      ++reasons;
    }
  }
  CHECK(reasons > 100);
}

}  // namespace
}  // namespace onnx_opt
