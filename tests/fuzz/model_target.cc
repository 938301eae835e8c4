#include "absl/strings/str_join.h"
#include "onnx_opt/diagnose/cost.h"
#include "onnx_opt/ir/clone.h"
#include "onnx_opt/ir/io/load.h"
#include "onnx_opt/ir/io/save.h"
#include "onnx_opt/ir/io/text.h"
#include "onnx_opt/ir/traverse.h"
#include "onnx_opt/ir/verify.h"
#include "onnx_opt/passes/optimize.h"
#include "onnx_opt/passes/work.h"
#include "onnx_opt/runtime/check/input_sizes.h"
#include "onnx_opt/runtime/check/input_values.h"
#include "onnx_opt/runtime/compare.h"
#include "onnx_opt/runtime/interrupt.h"
#include "onnx_opt/runtime/session.h"
#include "onnx_opt/tests/fuzz/target.h"

namespace onnx_opt {
namespace {

// A run does all that its model asks for, so here it is cut short. Optimizing is not.
constexpr int kMaxSteps = 1000;
constexpr int64_t kMaxInputElements = 1 << 14;
constexpr double kMaxStepsOfNode = 1 << 26;

// Nothing cuts a node short once it has begun.
bool HasLongNode(const Model& original) {
  Model model = Clone(original);
  if (!Optimize(model,
                {.passes = std::vector<std::string>{"constant-to-initializer", "write-shapes"}})
           .ok())
    return false;
  bool found = false;
  const auto judge = [&](const Node& node) { found |= StepsToRun(node) > kMaxStepsOfNode; };
  ForEachNode(model.graph(), judge);
  for (const Function& function : model.functions) ForEachNode(*function.body, judge);
  return found;
}

absl::StatusOr<NamedData> MakeInputs(const Model& model) {
  ASSIGN_OR_RETURN(const std::vector<InputSpec> specs, SpecifyInputs(model));
  const SizeGuess guess = GuessSizes(specs, 0).at(0);
  NamedData inputs;
  for (size_t i = 0; i < specs.size(); ++i) {
    ASSIGN_OR_RETURN(const int64_t count, CheckedElementCount(guess.dims[i]));
    if (count > kMaxInputElements) return Unsupported("an input is too large to try");
    ASSIGN_OR_RETURN(Datum datum,
                     MakeInput(specs[i], guess.dims[i], {.max_length = guess.max_length}));
    inputs.push_back({specs[i].value->name(), std::move(datum)});
  }
  return inputs;
}

absl::StatusOr<std::string> Run(const Model& model) {
  if (HasLongNode(model)) return absl::CancelledError("the run is too long");
  int steps = 0;
  const InterruptScope scope([&] {
    return ++steps > kMaxSteps ? absl::CancelledError("the run is too long") : absl::OkStatus();
  });
  ASSIGN_OR_RETURN(const Session session, Session::Create(model));
  ASSIGN_OR_RETURN(const NamedData inputs, MakeInputs(model));
  ASSIGN_OR_RETURN(const NamedData outputs, session.Run(inputs));
  return absl::StrJoin(outputs, ", ", [](std::string* out, const NamedDatum& output) {
    Compare(output.datum, output.datum);
    absl::StrAppend(out, output.datum.type());
  });
}

OptimizeOptions OptionsOf(int64_t bits) {
  return {.exact = (bits & kExact) != 0,
          .trust_dims = (bits & kTrustDims) != 0,
          .freeze_initializers = (bits & kFreeze) != 0,
          .opset = static_cast<int>(bits / kOpset % kOpset),
          .fp16 = (bits & kHalf) != 0};
}

}  // namespace

absl::StatusOr<std::string> TryModel(std::string_view bytes) {
  const bool is_text = bytes.starts_with('<') || bytes.starts_with('#');
  ASSIGN_OR_RETURN(Model model, is_text ? ParseModelText(bytes) : ParseModel(bytes));
  Require(Verify(model));
  if (model.model_version & kDescribe) {
    Cost::Of(model);
    if (const auto text = ToLosslessText(model); text.ok()) Require(ParseModelText(*text).status());
  }
  const absl::StatusOr<std::string> before = Run(model);
  ASSIGN_OR_RETURN(const OptimizeReport report, Optimize(model, OptionsOf(model.model_version)));
  Require(Verify(model));
  ASSIGN_OR_RETURN(const std::string saved, SerializeModel(model));
  const absl::StatusOr<Model> loaded = ParseModel(saved);
  Require(loaded.status());

  std::string outcome = "[";
  ForEachNode(loaded->graph(),
              [&](const Node& node) { absl::StrAppend(&outcome, " ", node.op_type()); });
  const absl::StatusOr<std::string> after = report.rewrites.empty() ? before : Run(*loaded);
  return absl::StrCat(outcome, " ] ", after.ok() ? *after : after.status().message());
}

}  // namespace onnx_opt
