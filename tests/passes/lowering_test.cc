#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <cmath>

#include "absl/strings/substitute.h"
#include "onnx_opt/tests/support/support.h"
#include "tests/passes/equivalence.h"
#include "tests/passes/sketch.h"

namespace onnx_opt {
namespace {

TEST_CASE("lowered GridSample gives what the kernel gives, on any grid") {
  const char* mode = GENERATE("linear", "nearest");
  const char* padding = GENERATE("zeros", "border", "reflection");
  const int aligned = GENERATE(0, 1);
  const char* inputs = GENERATE("x[N,2,H,W] g[N,9,3,2]", "x[N,2,3,H,W] g[N,4,P,3,3]");
  const std::string sketch =
      absl::Substitute(R"($0 | GridSample<mode="$1", padding_mode="$2", align_corners=$3>(x, g))",
                       inputs, mode, padding, aligned);
  INFO(sketch);
  const Model model = Ok(ParseSketch(sketch, 20));
  std::vector<NamedData> feeds = Feeds(model);
  for (const NamedData& feed : feeds) {
    Tensor image = feed[0].datum.tensor(), grid = feed[1].datum.tensor();
    const float odd[] = {NAN, INFINITY, -INFINITY, 1e10, -1e10, 1, -1, 0, 7.5};
    for (int64_t i = 0; i < grid.size(); i += 5) grid.mutable_data<float>()[i] = odd[i % 9];
    if (image.size() > 20) image.mutable_data<float>()[0] = INFINITY;
  }
  const Model lowered =
      Ok(OptimizeChecked(model, {.passes = {{"default", "lower-grid-sample"}}}, feeds));
  CHECK(ToSketch(lowered.graph()).find("GridSample") == std::string::npos);
  CHECK(Ok(OptimizeChecked(model, {}, feeds)).graph().num_nodes() == 1);
}

}  // namespace
}  // namespace onnx_opt
