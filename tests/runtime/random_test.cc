#include <cmath>

#include "onnx_opt/tests/support/run.h"

namespace onnx_opt {
namespace {

// Checks the mean and the standard deviation of the value `r` that these nodes give.
void CheckMoments(std::string_view nodes, double mean, double deviation) {
  const Model model = Parse(absl::StrCat(R"(
    g () => (y) <int64[1] n = {20000}, float ratio = {0.2}, bool training = {1}> {
      x = ConstantOfShape<value = float[1] {0.25}>(n)
      )",
                                         nodes, " y = Cast<to = 11>(r) }"));
  const Tensor draws = Run(model)[0].tensor();
  double sum = 0, squares = 0;
  for (const double draw : draws.elements<double>()) {
    sum += draw / draws.size();
    squares += draw * draw / draws.size();
  }
  INFO(nodes);
  CHECK(std::abs(sum - mean) < 0.03 * deviation);
  CHECK(std::abs(std::sqrt(squares - sum * sum) - deviation) < 0.03 * deviation);
}

TEST_CASE("random operators follow their distributions") {
  CheckMoments("r = RandomNormal<shape = [20000], mean = 3.0, scale = 2.0>()", 3, 2);
  CheckMoments("r = RandomNormalLike<dtype = 10>(x)", 0, 1);
  CheckMoments("r = RandomUniform<shape = [20000], low = -1.0, high = 5.0>()", 2, std::sqrt(3));
  CheckMoments("r = RandomUniformLike(x)", 0.5, std::sqrt(1.0 / 12));
  CheckMoments("r = Bernoulli<dtype = 9>(x)", 0.25, std::sqrt(0.25 * 0.75));
  CheckMoments("r = Dropout(x, ratio, training)", 0.25, 0.125);
  CheckMoments("d, r = Dropout(x, ratio, training)", 0.8, 0.4);
  // The weights are 1, 0 and 3.
  CheckMoments(R"(p = Constant<value = float[1,3] {0, -1000, 1.0986123}>()
                  r = Multinomial<sample_size = 20000>(p))",
               1.5, std::sqrt(0.75));
}

TEST_CASE("draws differ between nodes and between seeds, and repeat under one seed") {
  const Model model = Parse(R"(
    g () => (a, b) {
      a = RandomNormal<shape = [4]>()
      b = RandomNormal<shape = [4]>()
    })");
  const Session session = Ok(Session::Create(model));
  const auto draw = [&](uint64_t seed, int output) {
    return Ok(session.Run({}, {.seed = seed}))[output].datum.tensor();
  };
  CHECK(SameBits(draw(1, 0), draw(1, 0)));
  CHECK(!SameBits(draw(1, 0), draw(1, 1)));
  CHECK(!SameBits(draw(1, 0), draw(2, 0)));
}

TEST_CASE("draws do not depend on names, dead nodes or draws of another kind") {
  CheckSameOutputs(Parse(R"(
    g () => (y, u) {
      dead = RandomNormal<shape = [4]>()
      u = RandomUniform<shape = [4]>()
      r = RandomNormal<shape = [4]>()
      y = Identity(r)
    })"),
                   Parse(R"(
    g () => (y, u) {
      y = RandomNormal<shape = [4]>()
      u = RandomUniform<shape = [4]>()
    })"),
                   {});
}

}  // namespace
}  // namespace onnx_opt
