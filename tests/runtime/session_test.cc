#include <sys/resource.h>

#include <atomic>
#include <thread>

#include "onnx_opt/ir/io/load.h"
#include "onnx_opt/ir/io/save.h"
#include "onnx_opt/ops/parallel.h"
#include "onnx_opt/runtime/evaluate.h"
#include "onnx_opt/runtime/profile.h"
#include "onnx_opt/tests/support/run.h"

namespace onnx_opt {
namespace {

constexpr std::string_view kChain = R"(
  g (float[N,2] x, float[2] b) => (float[N,2] y) {
    s = Add(x, b)
    r = Relu(s)
    y = Mul(r, s)
  })";

constexpr std::string_view kLocalHeader =
    R"(<ir_version: 10, opset_import: ["" : 21, "local" : 1]>)";

Model WithFunctions(std::string_view graph, const std::vector<std::string_view>& functions) {
  std::string text = absl::StrCat(kLocalHeader, graph);
  for (const std::string_view function : functions) {
    absl::StrAppend(&text, R"(<domain: "local", opset_import: ["" : 21, "local" : 1]>)", function);
  }
  return Parse(text);
}

TEST_CASE("ParallelFor covers each piece once, nested and from several threads") {
  std::vector<std::atomic<int>> visits(40 * 33);
  SetThreadCount(4);
  const auto visit_all = [&] {
    ParallelFor(40, 3, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        ParallelFor(33, 5, [&](int64_t first, int64_t last) {
          for (int64_t i = first; i < last; ++i) visits[row * 33 + i] += first % 5 == 0;
        });
      }
    });
  };
  {
    const std::jthread one(visit_all), two(visit_all), three(visit_all);
  }
  CHECK_THROWS_AS(ParallelFor(8, 1, [](int64_t, int64_t) { throw std::bad_alloc(); }),
                  std::bad_alloc);
  SetThreadCount(0);
  CHECK(std::count(visits.begin(), visits.end(), 3) == std::ssize(visits));
}

TEST_CASE("a session gives any value, and needs only the inputs behind it") {
  const Model model = Parse(kChain);
  const Datum x = T("float[1,2] {1, -5}"), b = T("float[2] {1, 2}");
  const NamedData outputs = Ok(Ok(Session::Create(model, {{"r", "s"}})).Run({{"b", b}, {"x", x}}));
  CHECK(outputs[0].name == "r");
  CheckClose(outputs[0].datum, T("float[1,2] {2, 0}"));
  CheckClose(outputs[1].datum, T("float[1,2] {2, -3}"));
  CheckClose(Ok(Ok(Session::Create(model, {{"b"}})).Run({{"b", b}}))[0].datum, b);
  CheckError(Session::Create(model, {{"q"}}).status(), "no value named 'q'");
}

TEST_CASE("a wrong input gets a message with what the model wants") {
  const Model model = Parse(kChain);
  const Session session = Ok(Session::Create(model));
  const Datum b = T("float[2] {1, 2}");
  CheckError(session.Run({{"z", b}}).status(),
             "no input 'z'; the model takes 'x' float[N,2], 'b' float[2]");
  CheckError(session.Run({{"b", b}}).status(), "input 'x' is missing; the model takes");
  CheckError(session.Run({{"x", b}}).status(), "is float[2], but the model wants float[N,2]");
  CheckError(session.Run({{"b", T("int64[2] {1, 2}")}}).status(), "wants float[2]");
}

TEST_CASE("an initializer that is an input can be overridden") {
  const Model model = Parse("g (float x, float w = {3}) => (float y) { y = Mul(x, w) }");
  const Session session = Ok(Session::Create(model));
  const Datum two = T("float {2}");
  CheckClose(Ok(session.Run({{"x", two}, {"w", two}}))[0].datum, T("float {4}"));
  CheckClose(Ok(session.Run({{"x", two}}))[0].datum, T("float {6}"));
}

TEST_CASE("a sparse initializer is read as a dense one") {
  Model model = Parse("g () => (float[2,2] y) <float w = {0}> { y = Neg(w) }");
  model.graph().first()->SetInput(
      0, model.graph().AddInitializer(
             "sparse", SparseTensor{T("float[2] {5, 6}"), T("int64[2] {1, 2}"), {2, 2}}));
  CheckClose(Run(model)[0], T("float[2,2] {0, -5, -6, 0}"));
}

TEST_CASE("reshaping copies nothing") {
  const Tensor x = RandomTensor(DType::kFloat, {4, 6});
  const Model model = Parse(R"(
    g (float[4,6] x) => (y) <int64[1] s = {-1}> {
      r = Reshape(x, s)
      u = Unsqueeze(r, s)
      y = Identity(u)
    })");
  CHECK(Run(model, {x})[0].tensor().data() == x.data());
}

TEST_CASE("later runs reuse the memory of earlier ones, but not that of results still held") {
  const Model model = Parse(kChain);
  const Session session = Ok(Session::Create(model));
  const NamedData inputs = RandomInputs(model, {100000}), others = RandomInputs(model, {100000}, 1);
  const Tensor held = Ok(session.Run(inputs))[0].datum.tensor();
  const std::string bytes = held.ToRaw();
  const auto page_faults = [] {
    rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_minflt;
  };
  Ok(session.Run(others));
  const int64_t before = page_faults();
  for (int run = 0; run < 5; ++run) Ok(session.Run(others));
  // One fresh tensor alone would take 195.
  CHECK(page_faults() - before < 100);
  CHECK((held.ToRaw() == bytes));
}

TEST_CASE("results are the same bits at any thread count and from several threads at once") {
  const Model model = Parse(R"(
    g (float[N,N] x) => (y) {
      p = MatMul(x, x)
      s = Softmax(p)
      y = ReduceSum(s)
    })");
  const Session session = Ok(Session::Create(model, {{"p", "y"}}));
  const NamedData inputs = RandomInputs(model, {301});
  SetThreadCount(1);
  const NamedData alone = Ok(session.Run(inputs));
  SetThreadCount(3);
  std::vector<absl::StatusOr<NamedData>> results(4);
  {
    std::vector<std::jthread> threads;
    threads.reserve(results.size());
    for (auto& result : results) threads.emplace_back([&] { result = session.Run(inputs); });
  }
  SetThreadCount(0);
  for (const auto& result : results) {
    for (int i = 0; i < 2; ++i)
      CHECK(SameBits(Ok(result)[i].datum.tensor(), alone[i].datum.tensor()));
  }
}

TEST_CASE("weights that lie in a file give the same results as those in memory") {
  Model model =
      Parse("g (float[1,200] x) => (float[1,200] y) <float w = {0}> { y = MatMul(x, w) }");
  model.graph().first()->SetInput(
      1, model.graph().AddInitializer("big", RandomTensor(DType::kFloat, {200, 200})));
  const std::string path = TempFolder() + "model.onnx";
  Ok(SaveModel(model, path));
  CheckSameOutputs(Ok(LoadModel(path)), model, RandomInputs(model), {0, 0});
}

TEST_CASE("functions take attributes, defaults and omitted inputs, and call each other") {
  const Model model =
      WithFunctions(R"(
    g (float[3] x, float top) => (a, b) {
      a = local.Outer<slope = 0.5>(x, top)
      b = local.Outer(x)
    })",
                    {R"(Outer <slope: float = 2.0> (x, top) => (y) {
                                          l = local.Leak<a: float = @slope>(x)
                                          y = Clip(l, , top)
                                        })",
                     "Leak <a> (x) => (y) { y = LeakyRelu<alpha: float = @a>(x) }"});
  const std::vector<Datum> outputs = Run(model, {T("float[3] {-2, 1, 9}"), T("float {3}")});
  CheckClose(outputs[0], T("float[3] {-1, 1, 3}"));
  CheckClose(outputs[1], T("float[3] {-4, 1, 9}"));
}

TEST_CASE("a graph that is handed to a function keeps what it captures") {
  const Model model = WithFunctions(R"(
    g (bool c, float x) => (y) {
      n = Neg(x)
      y = local.Either<branch = b () => (float z) { z = Add(n, n) }>(c)
    })",
                                    {R"(Either <branch> (c) => (y) {
      y = If<then_branch: graph = @branch, else_branch: graph = @branch>(c)
    })"});
  CheckClose(Run(model, {T("bool {1}"), T("float {2}")})[0], T("float {-4}"));
}

TEST_CASE("a recursive function is an error") {
  const Model model = WithFunctions("g (float x) => (y) { y = local.Again(x) }",
                                    {"Again (x) => (y) { y = local.Again(x) }"});
  CheckError(TryRun(model, {T("float {1}")}).status(), "without end");
}

TEST_CASE("operators that cannot run are refused by name, unless nothing needs them") {
  const Model model = Parse(R"(
    <ir_version: 10, opset_import: ["" : 21, "com.acme" : 1]>
    g (float x) => (y) {
      n = Neg(x)
      y = com.acme.Magic(n)
    })");
  CheckError(Session::Create(model).status(),
             "com.acme.Magic node of 'y': operators of the domain 'com.acme' are not supported");
  CHECK(Session::Create(model, {{"n"}}).ok());
  CheckError(Session::Create(Parse("g (float x) => (y) { y = Neg(x) }", 99)).status(),
             "opset 99 is not supported");
}

TEST_CASE("an error names the node, and those around it") {
  const Model model = Parse(R"(
    g (int64 n, float[2] table) => (ys) {
      ys = Loop<body = b (int64 i, bool c) => (bool c2, float y) {
        c2 = Identity(c)
        y = Gather(table, i)
      }>(n, )
    })");
  CheckError(TryRun(model, {T("int64 {3}"), T("float[2] {1, 2}")}).status(),
             "Loop node of 'ys': pass 2: Gather node of 'y': ");
}

TEST_CASE("a profile counts each node, inside loops too") {
  const Model model = Parse(R"(
    g (float x) => (y) <int64 n = {5}, bool go = {1}> {
      y = Loop<body = b (int64 i, bool c, float v) => (bool c, float w) {
        u = Neg(v)
        w = Neg(u)
      }>(n, go, x)
    })");
  Profile profile;
  Ok(Ok(Session::Create(model)).Run(RandomInputs(model), {.profile = &profile}));
  CHECK(profile.ByNode().size() == 3);
  for (const Profile::Entry& entry : profile.ByOp()) {
    CHECK(entry.calls == (entry.op == "Neg" ? 10 : 1));
    CHECK(entry.seconds > 0);
  }
}

TEST_CASE("EvaluateNode runs a node outside any session") {
  const Model model = Parse("g (float[3] x, float top) => (y) { y = Clip(x, , top) }");
  const Node& node = *model.graph().first();
  const std::vector<Datum> inputs = {T("float[3] {-1, 2, 7}"), Datum(), T("float {3}")};
  CHECK(HasKernel(node.op(), 21));
  CheckClose(Ok(EvaluateNode(node, 21, inputs))[0], T("float[3] {-1, 2, 3}"));
  CheckError(EvaluateNode(node, 21, std::span(inputs).first(1)).status(), "input 2 is not given");
}

}  // namespace
}  // namespace onnx_opt
