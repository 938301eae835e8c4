#include <catch2/catch_test_macros.hpp>
#include <cstdlib>

#include "onnx_opt/ir/io/save.h"
#include "onnx_opt/tests/support/support.h"
#include "tests/passes/equivalence.h"
#include "tests/passes/random_graph.h"
#include "tests/passes/sketch.h"

namespace onnx_opt {
namespace {

uint64_t Setting(const char* name, uint64_t fallback) {
  const char* text = std::getenv(name);
  return text ? std::stoull(text) : fallback;
}

absl::Status CheckGraph(const RandomGraph& graph, uint64_t seed) {
  ASSIGN_OR_RETURN(const Model model, ParseSketch(graph.sketch, graph.opset));
  if (const char* folder = std::getenv("RANDOM_GRAPHS_FOLDER")) {
    RETURN_IF_ERROR(SaveModel(model, absl::StrCat(folder, "/", seed, ".onnx")).status());
  }
  const std::vector<NamedData> feeds = Feeds(model, seed);
  RETURN_IF_ERROR(CheckInference(model, feeds));
  return OptimizeChecked(model, {.exact = seed % 4 == 0}, feeds).status();
}

// docs/testing.md tells how to run many more.
TEST_CASE("random graphs keep their results, and their inferred shapes are true", "[random]") {
  const std::vector<RuleCase> cases = ReadRuleCases();
  const uint64_t first = Setting("RANDOM_GRAPHS_SEED", 0), count = Setting("RANDOM_GRAPHS", 1500);
  for (uint64_t seed = first; seed < first + count; ++seed) {
    INFO("seed " << seed);
    const RandomGraph graph = MakeRandomGraph(seed, cases);
    INFO("opset " << graph.opset << ": " << graph.sketch);
    const absl::Status status = CheckGraph(graph, seed);
    INFO(status.message());
    CHECK(status.ok());
  }
}

}  // namespace
}  // namespace onnx_opt
