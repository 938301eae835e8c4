#include "onnx_opt/tests/passes/cases.h"

#include <filesystem>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "onnx_opt/ir/file.h"

namespace onnx_opt {
namespace {

// Takes the text up to the separator off the front of `rest`.
std::string Take(std::string_view& rest, std::string_view separator) {
  const std::pair<std::string_view, std::string_view> parts =
      absl::StrSplit(rest, absl::MaxSplits(separator, 1));
  rest = absl::StripAsciiWhitespace(parts.second);
  return std::string(absl::StripAsciiWhitespace(parts.first));
}

void ParseCase(std::string_view line, RuleCase& example) {
  if (absl::ConsumePrefix(&line, "opset ")) example.opset = std::stoi(Take(line, ":"));
  if (absl::ConsumePrefix(&line, "with ")) {
    example.other_passes = absl::StrSplit(Take(line, ":"), ' ');
  }
  example.inputs = Take(line, "|");
  const bool fires = absl::StrContains(line, " => ");
  example.before = Take(line, fires ? " => " : " !! ");
  (fires ? example.after : example.refusal) = line;
}

}  // namespace

std::vector<RuleCase> ReadRuleCases() {
  std::vector<RuleCase> cases;
  const std::set<std::filesystem::path> paths(
      std::filesystem::directory_iterator("tests/passes/cases"), {});
  for (const std::filesystem::path& path : paths) {
    const std::string text =
        absl::StrReplaceAll(File::Open(path).value()->ReadAll().value(), {{"\n  ", " "}});
    std::string rule;
    for (std::string_view line : absl::StrSplit(text, '\n', absl::SkipWhitespace())) {
      if (absl::ConsumePrefix(&line, "[")) {
        rule = Take(line, "]");
      } else if (!line.starts_with("#")) {
        ParseCase(line, cases.emplace_back(RuleCase{path.stem(), rule}));
      }
    }
  }
  return cases;
}

}  // namespace onnx_opt
