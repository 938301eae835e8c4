#include "onnx_opt/passes/optimize.h"

#include <catch2/catch_test_macros.hpp>

#include "onnx_opt/ir/io/save.h"
#include "onnx_opt/tests/support/support.h"
#include "tests/passes/equivalence.h"
#include "tests/passes/sketch.h"

namespace onnx_opt {
namespace {

std::string Optimized(std::string_view sketch, const OptimizeOptions& options = {}) {
  Model model = Ok(ParseSketch(sketch, 21));
  Ok(Optimize(model, options));
  return ToSketch(model.graph());
}

TEST_CASE("equal names mean equal sizes only with trust_dims") {
  const char* sketch = "x[N] y[N] | Relu(Expand(x, Shape(y)))";
  CHECK(Optimized(sketch) == "Expand(Relu(x), Shape(y))");
  CHECK(Optimized(sketch, {.trust_dims = true}) == "Relu(x)");
}

TEST_CASE("given sizes fold what depends on them") {
  const char* sketch = "x[N,S] | Mul(x, Cast<to=float>(Size(x)))";
  CHECK(Optimized(sketch, {.input_shapes = {{"x", {2, 3}}}}) == "Mul(x, 6.0)");
  CHECK(Optimized(sketch, {.dims = {{"N", 2}, {"S", 4}}}) == "Mul(x, 8.0)");
}

TEST_CASE("a contradiction with given sizes names the node and both shapes") {
  Model model =
      Parse("g (float[N,K] x, float[4,M] w) => (float[N,M] y) { [dense] y = MatMul(x, w) }");
  const absl::Status status = Optimize(model, {.input_shapes = {{"x", {2, 3}}}}).status();
  for (const char* part : {"'dense'", "[2,3]", "[4,M]"}) CheckError(status, part);
}

TEST_CASE("inferred sizes are written in the inputs' names") {
  Model model = Parse(R"(g (float[past,4] a, float[seq,4] b) => (float[total,4] y) {
    joined = Concat<axis = 0>(a, b)
    y = Sin(joined)
  })");
  Ok(Optimize(model));
  CHECK(model.graph().FindValue("joined")->type().ToString() == "float[past + seq,4]");
  CHECK(model.graph().outputs()[0]->type().ToString() == "float[total,4]");
}

TEST_CASE("a stale value_info is not believed") {
  Model model = Parse(R"(g (float[N] x) => (int64[1] y) <float[7] t> { t = Sin(x) y = Shape(t) })");
  CHECK(ToSketch(Ok(OptimizeChecked(model, {}, Feeds(model))).graph()) == "Shape(x)");
}

TEST_CASE("rules, folding and merging work in nested graphs") {
  CHECK(Optimized(R"(x[N] c:bool[] n:int64[] |
    Loop<body={i:int64[] go:bool[] u[N] | go,
      If<then_branch={| Add(Mul(Neg(Neg(u)), Add(1.0, 2.0)), Mul(u, 3.0))}, else_branch={| u}>(c)}>(n, true, x))") ==
        "Loop<body={i go u | go, If<else_branch={| u}, then_branch={| t0 = Mul(u, 3.0); Add(t0, "
        "t0)}>(c)}>(n, bool{1}, x)");
}

TEST_CASE("unknown operators and random ones are left alone") {
  const char* sketch =
      "x[N] | Add(Mystery(x), Mystery(x)), Sub(RandomNormalLike(2.0), RandomNormalLike(2.0))";
  CHECK(Optimized(sketch) == ToSketch(Ok(ParseSketch(sketch, 21)).graph()));
}

TEST_CASE("large weights absorb a BatchNormalization, though each is most of the file") {
  CHECK(Optimized("x[1,512,3,3] | BatchNormalization(Conv(x, float[512,512,3,3]), float[512], "
                  "float[512], float[512], float[512])") ==
        "Conv(x, float[512,512,3,3], float[512])");
}

TEST_CASE("weights that are shared are not copied for a fusion") {
  const char* sketch =
      "x[N,256] y[N,256] | w = float[256,256]; Mul(MatMul(x, w), 2.0), MatMul(y, w)";
  CHECK(Optimized(sketch) == "Mul(MatMul(x, float[256,256]), 2.0), MatMul(y, float[256,256])");
}

TEST_CASE("a function that calls itself is an error") {
  Model model = Parse(R"(<ir_version: 10, opset_import: ["" : 21, "local" : 1]>
    g (float[N] x) => (float[N] y) { y = local.F(x) }
    <domain: "local", opset_import: ["" : 21, "local" : 1]> F (a) => (b) { b = local.F(a) })");
  CheckError(Optimize(model).status(), "F");
}

TEST_CASE("the same model gives the same bytes") {
  const auto bytes = [] {
    Model model = Ok(
        ParseSketch("x[N,S] y[M] | Reshape(Sin(x), Concat<axis=0>(Shape(y), [-1])), Size(x)", 21));
    Ok(Optimize(model));
    return Ok(SerializeModel(model));
  };
  const std::string first = bytes();
  CHECK(first == bytes());
}

}  // namespace
}  // namespace onnx_opt
