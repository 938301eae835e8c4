// If and Loop.
#include <algorithm>

#include "onnx_opt/ops/control/families.h"
#include "onnx_opt/ops/control/subgraph_types.h"

namespace onnx_opt {
namespace {

absl::StatusOr<int64_t> ReadSingle(const Datum& datum, DType dtype, std::string_view what) {
  if (!datum.is_tensor() || datum.tensor().dtype() != dtype || datum.tensor().size() != 1) {
    return Invalid(what, " is ", datum.type(), ", but must be a single ", dtype);
  }
  return datum.tensor().ToInts()->front();
}

absl::StatusOr<int64_t> ReadCondition(const Datum& datum) {
  return ReadSingle(datum, DType::kBool, "the condition");
}

absl::Status InferIf(InferContext& c) {
  ASSIGN_OR_RETURN(const Graph* yes, RequireGraph(c.node(), "then_branch", 0, c.num_outputs()));
  ASSIGN_OR_RETURN(const Graph* no, RequireGraph(c.node(), "else_branch", 0, c.num_outputs()));
  const std::vector<Type> if_yes = InferOptionalGraph(c, *yes, {});
  const std::vector<Type> if_no = InferOptionalGraph(c, *no, {});
  for (int i = 0; i < c.num_outputs(); ++i) {
    RETURN_IF_ERROR(c.SetOutput(i, Join(if_yes[i], if_no[i])));
  }
  return absl::OkStatus();
}

absl::Status RunIf(KernelContext& c) {
  ASSIGN_OR_RETURN(const bool condition, ReadCondition(c.datum(0)));
  const Graph& branch = *c.node().GetGraph(condition ? "then_branch" : "else_branch");
  ASSIGN_OR_RETURN(std::vector<Datum> results, c.RunGraph(branch, {}));
  for (int i = 0; i < c.num_outputs(); ++i) c.SetOutput(i, std::move(results[i]));
  return absl::OkStatus();
}

// A Loop's inputs are the trip count, the condition and the carried values. Its body takes the
// pass number in place of the first, and gives the condition, the carried values and scan outputs.
int NumCarried(const OpContext& c) { return std::max(c.num_inputs() - 2, 0); }

// Some exporters declare the pass number and the condition as vectors of one element.
Ints DimsOfSingle(const Value* body_input) { return body_input->rank() == 1 ? Ints{1} : Ints{}; }

// The one element of an input, or `absent` if the input is left out.
Dim SingleOr(const InferContext& c, int input, const Dim& absent) {
  if (!c.has_input(input)) return absent;
  const std::optional<Shape> contents = c.contents(input);
  return contents && contents->size() == 1 ? contents->front() : Dim();
}

// Whether a body that is handed a true condition always gives a true one.
bool KeepsGoing(const Graph& body) {
  const Value* condition = body.outputs()[0];
  while (condition->producer() && condition->producer()->Is("Identity") &&
         condition->producer()->input(0)) {
    condition = condition->producer()->input(0);
  }
  const Tensor* constant = condition->constant();
  return condition == body.inputs()[1] || (constant && constant->ToInts() == Ints{1});
}

Dim NumPasses(const InferContext& c, const Graph& body) {
  if (SingleOr(c, 1, 1) != 1 || !KeepsGoing(body)) return {};
  return Max(SingleOr(c, 0, Dim()), 0);
}

absl::Status InferLoop(InferContext& c) {
  const int num_carried = NumCarried(c);
  ASSIGN_OR_RETURN(const Graph* body, RequireGraph(c.node(), "body", 2 + num_carried,
                                                   1 + std::max(num_carried, c.num_outputs())));
  std::vector<Type> inputs = {Type::Tensor(DType::kInt64, ToShape(DimsOfSingle(body->inputs()[0]))),
                              Type::Tensor(DType::kBool, ToShape(DimsOfSingle(body->inputs()[1])))};
  for (int i = 2; i < c.num_inputs(); ++i) {
    if (!c.has_input(i)) return Invalid("input ", i, " is missing");
    inputs.push_back(c.input(i));
  }
  const std::vector<Type> results = InferLoopBody(c, *body, std::move(inputs), 1, 1 + num_carried);
  const Dim passes = NumPasses(c, *body);
  for (int i = 0; i < c.num_outputs(); ++i) {
    Type type = results[1 + i];
    if (i >= num_carried) {
      ASSIGN_OR_RETURN(type, StackedType(type, 0, passes));
    }
    RETURN_IF_ERROR(c.SetOutput(i, std::move(type)));
  }
  return absl::OkStatus();
}

absl::Status RunLoop(KernelContext& c) {
  const Graph& body = *c.node().GetGraph("body");
  const int num_carried = NumCarried(c);
  int64_t limit = INT64_MAX;
  bool goes_on = true;
  if (c.has_input(0)) {
    ASSIGN_OR_RETURN(limit, ReadSingle(c.datum(0), DType::kInt64, "the trip count"));
  }
  if (c.has_input(1)) {
    ASSIGN_OR_RETURN(goes_on, ReadCondition(c.datum(1)));
  }
  // With a trip count alone this is a `for` loop, whatever the body says. With neither input it
  // would have no end, so the body has its say then, as in other runtimes.
  const bool heeds_body = c.has_input(1) || !c.has_input(0);

  std::vector<Datum> state = {Datum(), Tensor::Of<bool>({true}, DimsOfSingle(body.inputs()[1]))};
  for (int i = 2; i < c.num_inputs(); ++i) state.push_back(c.datum(i));
  std::vector<std::vector<Datum>> scans(std::max(c.num_outputs() - num_carried, 0));
  for (int64_t pass = 0; pass < limit && goes_on; ++pass) {
    state[0] = Tensor::Of<int64_t>({pass}, DimsOfSingle(body.inputs()[0]));
    auto results = c.RunGraph(body, std::move(state));
    if (!results.ok()) return Annotate(results.status(), absl::StrCat("pass ", pass));
    state = *std::move(results);
    state.insert(state.begin(), Datum());
    if (heeds_body) {
      ASSIGN_OR_RETURN(goes_on, ReadCondition(state[1]));
    }
    for (size_t i = 0; i < scans.size(); ++i) {
      if (c.has_output(num_carried + i)) scans[i].push_back(std::move(state[2 + num_carried + i]));
    }
    state.resize(2 + num_carried);
  }

  for (int i = 0; i < num_carried; ++i) c.SetOutput(i, std::move(state[2 + i]));
  for (int i = num_carried; i < c.num_outputs(); ++i) {
    if (!c.has_output(i)) continue;
    ASSIGN_OR_RETURN(Tensor stacked,
                     StackResults(scans[i - num_carried], *body.outputs()[1 + i], 0));
    c.SetOutput(i, std::move(stacked));
  }
  return absl::OkStatus();
}

constexpr OpDef kOps[] = {
    {.name = "If", .traits = kSetsOutputs, .infer = InferIf, .run = RunIf},
    {.name = "Loop",
     .required = 0,
     .max_inputs = OpDef::kVariadic,
     .traits = kSetsOutputs | kNonTensorInputs,
     .infer = InferLoop,
     .run = RunLoop},
};

}  // namespace

std::span<const OpDef> FlowOps() { return kOps; }

}  // namespace onnx_opt
