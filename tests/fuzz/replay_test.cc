#include <catch2/catch_test_macros.hpp>

#include "absl/strings/match.h"
#include "onnx_opt/tests/fuzz/seeds.h"
#include "onnx_opt/tests/fuzz/target.h"

namespace onnx_opt {
namespace {

using Target = absl::StatusOr<std::string> (*)(std::string_view);

void Replay(std::string_view name, Target target, int min_accepted) {
  for (const auto& [input, wanted] : ReadFuzzCases(name)) {
    const absl::StatusOr<std::string> result = target(input);
    const std::string outcome = result.value_or(std::string(result.status().message()));
    if (!absl::StrContains(outcome, wanted)) FAIL_CHECK(Printable(input) << "\ngives: " << outcome);
  }
  int accepted = 0;
  for (const std::string& seed : FuzzSeeds(name)) accepted += target(seed).ok();
  CHECK(accepted >= min_accepted);
}

TEST_CASE("bad models come to what their cases say") { Replay("model", TryModel, 1000); }
TEST_CASE("bad tensor files come to what their cases say") { Replay("tensor", TryTensorFile, 40); }
TEST_CASE("flags come to what their cases say") { Replay("flags", TryFlags, 10); }

}  // namespace
}  // namespace onnx_opt
