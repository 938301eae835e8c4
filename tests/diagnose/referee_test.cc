#include "onnx_opt/diagnose/referee.h"

#include <catch2/catch_test_macros.hpp>

#include "onnx_opt/diagnose/examine.h"
#include "onnx_opt/ir/clone.h"
#include "onnx_opt/ir/io/load.h"
#include "onnx_opt/passes/rule.h"
#include "onnx_opt/tests/support/run.h"
#include "onnx_opt/tests/support/support.h"

namespace onnx_opt {
namespace {

TEST_CASE("a wrong rule is caught and left out, also in a loop, and the right ones are made") {
  const Model original =
      Parse(R"(g (float[N,4] x) => (float[N,4] y) <int64 n = {20}, bool yes = {1}> {
    a = Identity(x)
    b = Neg(a)
    [wrong] c = Abs(b)
    y = Loop(n, yes, c) <body = body (int64 i, bool go, float[N,4] u) => (bool on, float[N,4] w) {
      on = Identity(go)
      v = Neg(u)
      w = Abs(v)
    }>
  })");
  Model model = Clone(original);
  Referee referee(model, RandomInputs(model), {});
  OptimizeOptions options;
  options.custom_rules = {
      {"drop-abs", "Abs(t:Neg(x))", [](const Match& m, Patch&) -> Rewrite { return m["t"]; }}};
  options.review = [&](const Proposal& proposal) { return referee.Allows(proposal); };
  const OptimizeReport report = Ok(Optimize(model, options));
  CHECK(!report.rewrites.contains("drop-abs"));
  CHECK(report.rewrites.contains("remove-identity"));
  CheckSameOutputs(model, original, RandomInputs(original));

  REQUIRE(referee.fouls().size() == 1);
  CheckError(Invalid(referee.fouls()[0].ToString()), "'drop-abs' at Abs node 'wrong'");
  const std::string folder = TempFolder() + "foul";
  Ok(WriteReproducer(referee.fouls()[0], folder));
  const Model before = Ok(LoadModel(folder + "/before.onnx")),
              after = Ok(LoadModel(folder + "/after.onnx"));
  CHECK(before.graph().num_nodes() == 1);
  const Feed data = {Ok(OpenSamples(folder + "/inputs.npz"))};
  CHECK(!Ok(Examine(before, &after, data, {})).report.ok());
}

}  // namespace
}  // namespace onnx_opt
