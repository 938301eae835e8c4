#include "onnx_opt/runtime/check/check.h"

#include <set>

#include "absl/strings/str_replace.h"
#include "onnx_opt/runtime/check/generate.h"
#include "onnx_opt/tests/support/run.h"

namespace onnx_opt {
namespace {

std::vector<DataSet> Generate(std::string_view text) {
  const Model model = Parse(text);
  std::vector<DataSet> sets =
      Ok(GenerateDataSets(Ok(Session::Create(model)), Ok(SpecifyInputs(model)), 0));
  REQUIRE(sets.size() == 3);
  return sets;
}

const Tensor& Input(const DataSet& set, int index) { return set.inputs.at(index).datum.tensor(); }

absl::StatusOr<CheckReport> Check(std::string_view reference, std::string_view candidate,
                                  const CheckOptions& options = {}) {
  return CheckModels(Parse(reference), Parse(candidate), {}, options);
}

TEST_CASE("generated indices fill their table, masks are 0 or 1, and sizes are unequal") {
  std::set<int64_t> indices, flags, lengths;
  for (const DataSet& set : Generate(R"(
    g (int32[B,S] tokens, int64[B,S] keep) => (y) <float[6] table = {1, 2, 3, 4, 5, 6}> {
      wide = Cast<to = 7>(tokens)
      picked = Gather(table, wide)
      kept = Cast<to = 9>(keep)
      y = Where(kept, picked, picked)
    })")) {
    const Ints tokens = *Input(set, 0).ToInts(), keep = *Input(set, 1).ToInts();
    indices.insert(tokens.begin(), tokens.end());
    flags.insert(keep.begin(), keep.end());
    lengths.insert(Input(set, 0).dim(1));
    CHECK(Input(set, 0).dim(0) != Input(set, 0).dim(1));
  }
  CHECK(indices == std::set<int64_t>{0, 1, 2, 3, 4, 5});
  CHECK(flags == std::set<int64_t>{0, 1});
  CHECK(lengths.size() == 3);
}

TEST_CASE("a model that amplifies rounding is compared step by step") {
  const auto model = [](std::string_view scaling, std::string_view speed = "1e5") {
    return absl::StrCat("g (float[N,40] x) => (y) <float a = {0.3}, float b = {0.7}, ",
                        "float ab = {0.21}, float off = {0.2205}, float speed = {", speed, "}> {",
                        "s = Softmax(x) ", scaling, " phase = Mul(q, speed)  y = Sin(phase) }");
  };
  const std::string reference = model("p = Mul(s, a)  q = Mul(p, b)");
  const std::string folded = model("q = Mul(s, ab)");
  const CheckReport report = Ok(Check(reference, folded));
  CHECK(report.ok());
  CHECK(report.cases[0].is_stepwise);
  CHECK(!Ok(Check(reference, folded, {.tolerance = {.relative = 1e-4}})).ok());
  CHECK(!Ok(Check(reference, model("q = Mul(s, off)"))).ok());
  CHECK(!Ok(Check(reference, model("q = Mul(s, ab)", "1.05e5"))).ok());
}

TEST_CASE("rounding does not excuse a step that no runtime's own rounding would cross") {
  const auto model = [](std::string_view factor) {
    return absl::StrCat("g (float[N] x) => (y) <float t = {", factor,
                        "}> { one = Div(x, x)  q = Mul(one, t)  y = Floor(q) }");
  };
  CHECK(!Ok(Check(model("1"), model("0.9999999"))).ok());
}

TEST_CASE("generated sizes satisfy the model") {
  SECTION("one is the sum of two others") {
    for (const DataSet& set : Generate(R"(
      g (float[B,seq] x, float[B,total] weights, float[B,past] cache) => (y) {
        all = Concat<axis = 1>(cache, x)
        y = Mul(all, weights)
      })")) {
      CHECK(Input(set, 1).dim(1) == Input(set, 0).dim(1) + Input(set, 2).dim(1));
      CHECK(Input(set, 0).dim(1) != Input(set, 2).dim(1));
    }
  }
  SECTION("an image has fixed channels and divides into blocks") {
    for (const DataSet& set : Generate(R"(
      g (float[B,C,H,W] x) => (y) <float[1,3,1,1] w = {1, 2, 3}> {
        c = Conv(x, w)
        y = SpaceToDepth<blocksize = 8>(c)
      })")) {
      CHECK(Input(set, 0).dim(2) != Input(set, 0).dim(3));
    }
  }
  SECTION("unnamed dims must agree") {
    CHECK(Input(Generate("g (float[?,?] a, float[?,?] b) => (y) { y = Add(a, b) }")[0], 0).size() >
          9);
  }
}

TEST_CASE("generated floats turn positive if others give NaN") {
  for (const DataSet& set : Generate("g (float[20] x) => (y) { y = Log(x) }")) {
    CHECK(std::ranges::min(Input(set, 0).elements<float>()) > 0);
  }
}

TEST_CASE("a check passes on rounding, and fails on a weight that is off by 5%") {
  constexpr std::string_view kModel = R"(
    g (float[N,2] x) => (y) <float[2,2] w = {1, 2, 3, 4}, float[2] b = {0.1, 0.2}> {
      p = MatMul(x, w)
      noise = RandomNormalLike(p)
      y = Sum(p, b, noise)
    })";
  const auto with = [&](std::string_view from, std::string_view to) {
    return Ok(Check(kModel, absl::StrReplaceAll(kModel, {{from, to}})));
  };
  CHECK(with("Sum(p, b, noise)", "Sum(noise, b, p)").ok());
  CHECK(!with("{0.1, 0.2}", "{0.105, 0.21}").ok());
}

TEST_CASE("a check takes both branches, and finds a size that was baked in") {
  constexpr std::string_view kBranches = R"(
    g (bool c, float x) => (y) {
      y = If<then_branch = t () => (a) { a = Neg(x) }, else_branch = e () => (b) { b = Exp(x) }>(c)
    })";
  CHECK(!Ok(Check(kBranches, absl::StrReplaceAll(kBranches, {{"Neg", "Sin"}}))).ok());
  CHECK(!Ok(Check(kBranches, absl::StrReplaceAll(kBranches, {{"Exp", "Sin"}}))).ok());

  const CheckReport report =
      Ok(Check("g (float[N] x) => (y) { y = Identity(x) }",
               "g (float[N] x) => (y) <int64[1] s = {7}> { y = Reshape(x, s) }"));
  CHECK(report.cases[0].ok());
  CHECK(report.cases[1].error.starts_with("Reshape node of 'y'"));
  CHECK(!report.ok());
}

TEST_CASE("a check takes sizes from the caller and from the second model") {
  constexpr std::string_view kModel = "g (float[N,M] x) => (y) { y = Neg(x) }";
  const CheckReport report =
      Ok(Check(kModel, "g (float[9,M] x) => (y) { y = Neg(x) }", {.dims = {{"M", 40}}}));
  CHECK(report.cases[0].name == "x float[9,40]");
  CheckError(Check(kModel, kModel, {.dims = {{"K", 1}}}).status(), "no input has a dim named 'K'");
}

TEST_CASE("both models must have the same outputs, unless one may be a part of the other") {
  constexpr std::string_view kWhole = "g (float[N] x) => (y) { a = Neg(x) b = Exp(a) y = Sin(b) }";
  CHECK(!Ok(Check(kWhole, "g (float[N] x) => (a) { a = Neg(x) }")).ok());
  CHECK(Ok(Check(kWhole, "g (float[N] a) => (b) { b = Exp(a) }", {.allows_part = true})).ok());
  CHECK(!Ok(Check(kWhole, "g (float[N] a) => (b) { b = Cos(a) }", {.allows_part = true})).ok());
}

TEST_CASE("a check that compares nothing does not succeed") {
  for (const std::string_view text : {"g (float[0] x) => (y) { y = Neg(x) }",
                                      "g (float[3] x) => (y) { z = Sub(x, x) y = Div(z, z) }"}) {
    CheckError(Check(text, text).status(), "nothing was compared");
  }
  constexpr std::string_view kPicky =
      "g (float[N] x) => (y) <int64[1] i = {999999}> { y = Gather(x, i) }";
  CheckError(Check(kPicky, kPicky).status(), "found no inputs that the model accepts");
  CheckError(CheckAgainstData(Parse(kPicky), {}).status(), "nothing was compared");
  CheckError(CheckAgainstData(Parse(kPicky), {SamplesInMemory({{}})}).status(),
             "'sample 0': it has no expected outputs");
}

}  // namespace
}  // namespace onnx_opt
