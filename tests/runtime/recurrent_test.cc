#include <cmath>

#include "absl/strings/str_replace.h"
#include "onnx_opt/ops/convert.h"
#include "onnx_opt/tests/support/run.h"

namespace onnx_opt {
namespace {

Tensor Wave(DType dtype, Ints dims, double phase) {
  std::vector<double> elements(Ok(CheckedElementCount(dims)));
  for (size_t i = 0; i < elements.size(); ++i) elements[i] = std::sin(phase + 0.7 * i);
  return Ok(Convert(Tensor::Of(elements, std::move(dims)), dtype));
}

// Runs a bidirectional node on two sequences of unequal lengths, in three element types.
void CheckFinalState(int gates, std::string_view call, std::string_view expected) {
  INFO(call);
  const Model model = Parse(absl::StrCat(
      "g (x, w, r, b, n, h, p) => (y, z) { y, z = ",
      absl::StrReplaceAll(call, {{"$", R"(hidden_size = 2, direction = "bidirectional")"}}), "}"));
  for (const DType dtype : {DType::kFloat, DType::kDouble, DType::kFloat16}) {
    const std::vector<Datum> outputs =
        Run(model, {Wave(dtype, {3, 2, 2}, 0), Wave(dtype, {2, 2 * gates, 2}, 1),
                    Wave(dtype, {2, 2 * gates, 2}, 2), Wave(dtype, {2, 4 * gates}, 3),
                    T("int32[2] {3, 2}"), Wave(dtype, {2, 2, 2}, 4), Wave(dtype, {2, 6}, 5)});
    CheckClose(outputs[1], Ok(Convert(T(absl::StrCat("float[2,2,2] {", expected, "}")), dtype)),
               {.absolute = dtype == DType::kFloat16 ? 5e-3 : 2e-6});
  }
}

TEST_CASE("recurrent operators give ONNX Runtime's results") {
  CheckFinalState(
      1,
      R"(RNN<activations = ["LeakyRelu", "ScaledTanh"], activation_alpha = [0.1, 2.0], activation_beta = [0.5], $>(x, w, r, b, n, h))",
      "-0.146726, -0.175920, -0.244988, -0.207595, -1.039192, 1.470376, -1.780186, 0.899556");
  CheckFinalState(
      3, R"(GRU<clip = 0.8, $>(x, w, r, b, n, h))",
      "-0.673823, -0.733918, -0.647542, -0.309815, 0.178871, 0.110301, 0.486613, -0.277844");
  CheckFinalState(
      3, R"(GRU<linear_before_reset = 1, $>(x, w, r, b, n, h))",
      "-0.948861, -0.618038, -0.919586, -0.476670, 0.316750, -0.266372, 0.723251, -0.659091");
  CheckFinalState(
      4, R"(LSTM<clip = 1.5, $>(x, w, r, b, n, h, h, p))",
      "0.109131, 0.108458, 0.139680, 0.089763, -0.561540, -0.057792, 0.041510, -0.082329");
  CheckFinalState(
      4, R"(LSTM<input_forget = 1, $>(x, w, r, b, n, h, h))",
      "0.129213, 0.126932, 0.297465, 0.144093, -0.484473, -0.056861, -0.061766, -0.056732");
}

TEST_CASE("a long sequence gives what its steps give one by one") {
  const Model whole = Parse(R"(
    g (float[9,3,5] x, float[1,3,20] h, float[1,60,5] w, float[1,60,20] r) => (y) {
      all, y = GRU<hidden_size = 20>(x, w, r, , , h)
    })");
  const Model stepwise = Parse(R"(
    g (float[9,3,5] x, float[1,3,20] h, float[1,60,5] w, float[1,60,20] r) => (y)
      <int64[1] front = {0}> {
      y = Scan<num_scan_inputs = 1, body = step (state, row) => (next) {
        one = Unsqueeze(row, front)
        all, next = GRU<hidden_size = 20>(one, w, r, , , state)
      }>(h, x)
    })");
  CheckSameOutputs(whole, stepwise, RandomInputs(whole));
}

TEST_CASE("recurrent operators check their inputs") {
  const Model model = Parse("g (x, w, r, n) => (y) { y = RNN(x, w, r, , n) }");
  const Tensor x = T("float[2,1,1] {1, 2}"), one = T("float[1,1,1] {1}");
  CheckClose(Run(model, {x, one, one, T("int32[1] {1}")})[0], T("float[2,1,1,1] {0.761594, 0}"));
  CheckError(TryRun(model, {x, one, one, T("int32[1] {3}")}).status(), "must be from 0 to 2");
  CheckError(TryRun(model, {x, x, one, T("int32[1] {1}")}).status(), "must be [1,1,1]");
}

}  // namespace
}  // namespace onnx_opt
