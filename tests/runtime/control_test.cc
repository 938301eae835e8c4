// Control flow and sequences. Run() also holds each shape rule against the results.
#include "onnx_opt/ops/control/subgraph_types.h"
#include "onnx_opt/tests/support/run.h"

namespace onnx_opt {
namespace {

TEST_CASE("Join keeps only what two types share") {
  const Dim n = Dim::Symbol("n");
  const Type a = Type::Tensor(DType::kFloat, Shape{n, 2, 3});
  CHECK(Join(a, Type::Tensor(DType::kFloat, Shape{n, 2, 4})).ToString() == "float[n,2,?]");
  CHECK(Join(a, Type::Tensor(DType::kFloat, Shape{n})).rank() == -1);
  CHECK(Join(a, Type::Sequence(a)).kind == Type::Kind::kUnknown);
}

TEST_CASE("If may give another rank in each branch") {
  const Model model = Parse(R"(
    g (bool c, float[2,1] x) => (y) {
      y = If<then_branch = t () => (s) { s = Squeeze(x) }, else_branch = e () => (x) {}>(c)
    })");
  const Tensor x = T("float[2,1] {1, 2}");
  CheckClose(Run(model, {T("bool {1}"), x})[0], T("float[2] {1, 2}"));
  CheckClose(Run(model, {T("bool {0}"), x})[0], x);
}

TEST_CASE("a loop-carried value may grow, and hand its shape to another one pass later") {
  const Model model = Parse(R"(
    g (int64 n, float[1] a, float[1] b) => (a_end, b_end, sums) {
      a_end, b_end, sums = Loop<body = body (int64 i, bool c, x, y) => (bool c, x2, y2, float s) {
        x2 = Concat<axis = 0>(x, x)
        y2 = Identity(x)
        s = ReduceSum<keepdims = 0>(x)
      }>(n, , a, b)
    })");
  const Tensor a = T("float[1] {1}"), b = T("float[1] {9}");
  std::vector<Datum> outputs = Run(model, {T("int64 {3}"), a, b});
  CHECK(outputs[0].tensor().dims() == Ints{8});
  CHECK(outputs[1].tensor().dims() == Ints{4});
  CheckClose(outputs[2], T("float[3] {1, 2, 4}"));

  outputs = Run(model, {T("int64 {-1}"), a, b});
  CheckClose(outputs[1], b);
  CHECK(outputs[2].type().ToString() == "float[0]");
}

TEST_CASE("a loop stops at its condition or its trip count, whichever comes first") {
  const Model model = Parse(R"(
    g (int64 n, bool go, int64 last) => (passes) {
      passes = Loop<body = body (int64 i, bool c) => (bool more, int64 i) {
        more = Less(i, last)
      }>(n, go)
    })");
  const Tensor yes = T("bool {1}"), two = T("int64 {2}"), nine = T("int64 {9}");
  CheckClose(Run(model, {nine, yes, two})[0], T("int64[3] {0, 1, 2}"));
  CheckClose(Run(model, {two, yes, nine})[0], T("int64[2] {0, 1}"));
  CHECK(Run(model, {nine, T("bool {0}"), two})[0].tensor().size() == 0);
}

TEST_CASE("a scan output must keep its shape") {
  const Model model = Parse(R"(
    g (int64 n) => (ys) <int64 zero = {0}, int64 one = {1}> {
      ys = Loop<body = body (int64 i, bool c) => (bool c, y) { y = Range(zero, i, one) }>(n, )
    })");
  CheckError(TryRun(model, {T("int64 {2}")}).status(), "cannot join int64[0] and int64[1]");
}

TEST_CASE("Scan follows its axes and directions") {
  const Model model = Parse(R"(
    g (float[2] start, float[2,N] x) => (total, sums) {
      total, sums = Scan<num_scan_inputs = 1, scan_input_axes = [-1], scan_input_directions = [1],
                         scan_output_axes = [1], scan_output_directions = [1],
                         body = body (s, e) => (float[2] t, float[2] t) { t = Add(s, e) }>(start, x)
    })");
  const Tensor start = T("float[2] {0, 100}");
  const std::vector<Datum> outputs = Run(model, {start, T("float[2,3] {1, 2, 3, 4, 5, 6}")});
  CheckClose(outputs[0], T("float[2] {6, 115}"));
  CheckClose(outputs[1], T("float[2,3] {6, 5, 3, 115, 111, 106}"));
  CHECK(Run(model, {start, RandomTensor(DType::kFloat, {2, 0})})[1].tensor().dims() == Ints{2, 0});
}

TEST_CASE("Scan of opset 8 pads short sequences with zeros") {
  const Model model = Parse(R"(
    g (int64[2] lengths, float[2] start, float[2,3] x) => (total, sums) {
      total, sums = Scan<num_scan_inputs = 1,
                         body = body (s, e) => (float t, float t) { t = Add(s, e) }>(lengths, start, x)
    })",
                            8);
  const std::vector<Datum> outputs =
      Run(model, {T("int64[2] {3, 2}"), T("float[2] {0, 0}"), T("float[2,3] {1, 2, 3, 4, 5, 6}")});
  CheckClose(outputs[0], T("float[2] {6, 9}"));
  CheckClose(outputs[1], T("float[2,3] {1, 3, 6, 4, 9, 0}"));
}

TEST_CASE("a modifier of FlexAttention may capture values") {
  const Model model = Parse(R"(
    <ir_version: 10, opset_import: ["" : 26, "ai.onnx.preview" : 1]>
    g (float[1,1,1,1] q, float[1,1,2,1] v, float[2] bias) => (y) {
      y = ai.onnx.preview.FlexAttention<
          score_mod = m (float[1,1,1,2] s) => (float[1,1,1,2] t) { t = Add(s, bias) }>(q, v, v)
    })");
  const std::vector<Datum> inputs = {T("float[1,1,1,1] {0}"), T("float[1,1,2,1] {3, 7}"),
                                     T("float[2] {-1000, 0}")};
  CheckClose(Run(model, inputs)[0], T("float[1,1,1,1] {7}"));
}

TEST_CASE("sequences of strings are split, edited and joined") {
  const Model model = Parse(R"(
    g (string[2,3] x, int64 at) => (y) <int64 two = {2}, int64 front = {0}> {
      parts = SplitToSequence<axis = 1>(x, two)
      part = SequenceAt(parts, at)
      longer = SequenceInsert(parts, part, front)
      shorter = SequenceErase(longer)
      y = ConcatFromSequence<axis = -1>(shorter)
    })");
  const Tensor x = T(R"(string[2,3] {"a", "b", "c", "d", "e", "f"})");
  CheckClose(Run(model, {x, T("int64 {-1}")})[0],
             T(R"(string[2,3] {"c", "a", "b", "f", "d", "e"})"));
  CheckError(TryRun(model, {x, T("int64 {2}")}).status(), "position 2 is out of range");
}

TEST_CASE("misused sequences and optionals are errors") {
  const auto error = [](std::string_view nodes) {
    const Model model = Parse(absl::StrCat("g (float[3] x, int64[2] i) => (y) {", nodes, "}"));
    return TryRun(model, {T("float[3] {1, 2, 3}"), T("int64[2] {4, -1}")}).status();
  };
  CheckError(error("s = SequenceEmpty() y = SequenceErase(s)"), "out of range");
  CheckError(error("s = SequenceEmpty() y = SequenceInsert(s, i)"), "cannot insert int64[2]");
  CheckError(error("s = SequenceEmpty() y = ConcatFromSequence<axis = 0>(s)"), "no tensors");
  CheckError(error("y = SplitToSequence(x, i)"), "does not add up to 3");
  CheckError(error("y = SequenceLength(x)"), "not a sequence");
  CheckError(error("o = Optional<type = float>() y = OptionalGetElement(o)"), "is empty");
}

}  // namespace
}  // namespace onnx_opt
