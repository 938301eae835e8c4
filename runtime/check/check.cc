#include "onnx_opt/runtime/check/check.h"

#include <algorithm>

#include "onnx_opt/runtime/check/generate.h"
#include "onnx_opt/runtime/check/stepwise.h"
#include "onnx_opt/runtime/session.h"

namespace onnx_opt {
namespace {

using Case = CheckReport::Case;

const Value* FindNamed(std::span<Value* const> values, std::string_view name) {
  const auto found = std::ranges::find(values, name, &Value::name);
  return found == values.end() ? nullptr : *found;
}

absl::StatusOr<CheckReport> RequireEvidence(CheckReport report) {
  for (const Case& each : report.cases) {
    for (const CheckReport::Output& output : each.outputs) {
      if (output.comparison.elements > output.comparison.shared_nans) return report;
    }
  }
  if (!report.ok()) return report;
  return absl::FailedPreconditionError("nothing was compared: every output is empty or NaN");
}

// Fixes the dims that the caller or the candidate has a size for.
absl::Status NarrowSizes(const Graph& candidate, const std::map<std::string, int64_t>& dims,
                         std::vector<InputSpec>& specs) {
  std::map<std::string, int64_t> unused = dims;
  for (InputSpec& spec : specs) {
    const Value* twin = FindNamed(candidate.inputs(), spec.value->name());
    for (int axis = 0; axis < std::ssize(spec.shape); ++axis) {
      Dim& dim = spec.shape[axis];
      const std::string name =
          (spec.value->shape() ? spec.value->type().dim(axis) : dim).ToString();
      unused.erase(name);
      if (dim.is_constant()) continue;
      if (dims.contains(name)) {
        dim = dims.at(name);
      } else if (twin && twin->rank() == std::ssize(spec.shape) &&
                 twin->type().dim(axis).constant() >= 0) {
        dim = twin->type().dim(axis);
      }
    }
  }
  if (unused.empty()) return absl::OkStatus();
  return Invalid("no input has a dim named ", Quote(unused.begin()->first));
}

// Runs a candidate on what the reference was given, and compares with what the reference gave.
class ModelPair {
 public:
  static absl::StatusOr<ModelPair> Create(const Model& reference, const Model& candidate,
                                          const CheckOptions& options) {
    SessionOptions wanted;
    if (options.allows_part) {
      for (const Value* output : candidate.graph().outputs())
        wanted.outputs.push_back(output->name());
      for (const Value* input : RequiredInputs(candidate.graph()))
        wanted.outputs.push_back(input->name());
    }
    ASSIGN_OR_RETURN(Session first, Session::Create(reference, wanted));
    absl::StatusOr<Session> second = Session::Create(candidate);
    if (!second.ok()) return Annotate(second.status(), "the second model");
    return ModelPair(std::move(first), *std::move(second), reference.graph(), candidate.graph(),
                     options);
  }

  const Session& reference() const { return reference_; }

  // `set.expected` must be the reference's outputs.
  absl::StatusOr<Case> Check(const DataSet& set) const {
    NamedData actual;
    ASSIGN_OR_RETURN(Case result, Judge(set, actual));
    if (options_.inspect) RETURN_IF_ERROR(options_.inspect(set, actual, result));
    return result;
  }

 private:
  absl::StatusOr<Case> Judge(const DataSet& set, NamedData& actual) const {
    ASSIGN_OR_RETURN(Case result, RunCandidate(set, {.seed = options_.seed}, &actual));
    const bool has_tolerance = options_.tolerance.relative || options_.tolerance.absolute;
    if (result.ok() || has_tolerance || !RoundingCanExplain(result, set)) return result;
    Checkpoints checkpoints(reference_graph_, candidate_graph_);
    RunOptions run = {.seed = options_.seed};
    run.on_value = std::bind_front(&Checkpoints::Record, &checkpoints);
    RETURN_IF_ERROR(reference_.Run(set.inputs, run).status());
    run.on_value = std::bind_front(&Checkpoints::Align, &checkpoints);
    ASSIGN_OR_RETURN(result, RunCandidate(set, run));
    result.is_stepwise = true;
    return result;
  }

  // Whether each output that failed also does when only the reference's rounding changes.
  bool RoundingCanExplain(const Case& failure, const DataSet& set) const {
    if (!failure.error.empty()) return false;
    const absl::StatusOr<NamedData> nudged =
        reference_.Run(set.inputs, {.seed = options_.seed, .on_value = NudgeRounding});
    return nudged.ok() && std::ranges::all_of(failure.outputs, [&](const auto& output) {
             const Datum* expected = FindDatum(set.expected, output.name);
             return output.comparison.ok() ||
                    (expected && !Compare(*FindDatum(*nudged, output.name), *expected).ok());
           });
  }

  absl::StatusOr<Case> RunCandidate(const DataSet& set, const RunOptions& run,
                                    NamedData* kept = nullptr) const {
    const absl::StatusOr<NamedData> outputs = candidate_.Run(InputsFor(set), run);
    if (absl::IsUnimplemented(outputs.status()) || absl::IsResourceExhausted(outputs.status())) {
      return Annotate(outputs.status(), "the second model");
    }
    Case result = {.name = set.name, .error = std::string(outputs.status().message())};
    if (!outputs.ok()) return result;
    for (const auto& [name, actual] : *outputs) {
      const Datum* expected = FindDatum(set.expected, name);
      result.outputs.push_back(
          {name, expected ? Compare(actual, *expected, options_.tolerance)
                          : Comparison{.mismatch = "only the second model has it"}});
    }
    for (const auto& [name, expected] : set.expected) {
      if (options_.allows_part || FindDatum(*outputs, name)) continue;
      result.outputs.push_back({name, {.mismatch = "only the first model has it"}});
    }
    if (kept) *kept = *outputs;
    return result;
  }

  ModelPair(Session reference, Session candidate, const Graph& reference_graph,
            const Graph& candidate_graph, const CheckOptions& options)
      : reference_(std::move(reference)),
        candidate_(std::move(candidate)),
        reference_graph_(reference_graph),
        candidate_graph_(candidate_graph),
        options_(options) {}

  NamedData InputsFor(const DataSet& set) const {
    if (!options_.allows_part) return set.inputs;
    NamedData inputs;
    for (const Value* input : candidate_graph_.inputs()) {
      const Datum* datum = FindDatum(set.inputs, input->name());
      if (!datum) datum = FindDatum(set.expected, input->name());
      if (datum) inputs.push_back({input->name(), *datum});
    }
    return inputs;
  }

  Session reference_;
  Session candidate_;
  const Graph& reference_graph_;
  const Graph& candidate_graph_;
  const CheckOptions& options_;
};

}  // namespace

bool Case::ok() const { return error.empty() && std::ranges::all_of(outputs, &Output::ok); }

bool CheckReport::ok() const { return std::ranges::all_of(cases, &Case::ok); }

std::string CheckReport::ToString() const {
  std::string text;
  for (const Case& each : cases) {
    absl::StrAppend(&text, has_generated_inputs ? "generated " : "", Printable(each.name), "\n");
    if (each.is_stepwise)
      text += "  the first model amplifies rounding, so this goes step by step\n";
    if (!each.error.empty()) absl::StrAppend(&text, "  FAIL  the second model: ", each.error, "\n");
    for (const Output& output : each.outputs) {
      absl::StrAppend(&text, output.ok() ? "  ok    " : "  FAIL  ", Printable(output.name), ": ",
                      output.comparison.ToString(), "\n");
      if (!output.verdict.empty()) absl::StrAppend(&text, "        ", output.verdict, "\n");
    }
  }
  const int64_t passed = std::ranges::count_if(cases, &Case::ok);
  absl::StrAppend(&text, ok() ? "Outputs agree on " : "Outputs differ on ",
                  ok() ? passed : std::ssize(cases) - passed, " of ", cases.size(),
                  cases.size() == 1 ? " data set.\n" : " data sets.\n");
  return text;
}

absl::StatusOr<CheckReport> CheckAgainstData(const Model& model, const DataSetLoaders& data,
                                             const CheckOptions& options) {
  CheckReport report;
  SessionOptions planned;
  std::optional<Session> session;
  for (const auto& load : data) {
    ASSIGN_OR_RETURN(const DataSet set, load());
    if (set.expected.empty()) {
      return Invalid(Quote(set.name), " has no expected outputs, so there is nothing to compare");
    }
    std::vector<std::string> names;
    for (const NamedDatum& expected : set.expected) names.push_back(expected.name);
    if (names != planned.outputs) {
      planned.outputs = std::move(names);
      ASSIGN_OR_RETURN(session, Session::Create(model, planned));
    }
    const absl::StatusOr<NamedData> outputs = session->Run(set.inputs, {.seed = options.seed});
    if (!outputs.ok()) return Annotate(outputs.status(), Quote(set.name));
    Case& result = report.cases.emplace_back(set.name);
    for (size_t i = 0; i < outputs->size(); ++i) {
      const auto& [name, expected] = set.expected[i];
      result.outputs.push_back({name, Compare((*outputs)[i].datum, expected, options.tolerance)});
    }
    if (options.inspect) RETURN_IF_ERROR(options.inspect(set, *outputs, result));
  }
  return RequireEvidence(std::move(report));
}

absl::StatusOr<CheckReport> CheckModels(const Model& reference, const Model& candidate,
                                        const DataSetLoaders& data, const CheckOptions& options) {
  ASSIGN_OR_RETURN(const ModelPair pair, ModelPair::Create(reference, candidate, options));
  CheckReport report = {.has_generated_inputs = data.empty()};
  if (data.empty()) {
    ASSIGN_OR_RETURN(std::vector<InputSpec> specs, SpecifyInputs(reference));
    RETURN_IF_ERROR(NarrowSizes(candidate.graph(), options.dims, specs));
    ASSIGN_OR_RETURN(const std::vector<DataSet> sets,
                     GenerateDataSets(pair.reference(), specs, options.seed));
    for (const DataSet& set : sets) {
      ASSIGN_OR_RETURN(report.cases.emplace_back(), pair.Check(set));
    }
  }
  for (const auto& load : data) {
    ASSIGN_OR_RETURN(DataSet set, load());
    absl::StatusOr<NamedData> outputs = pair.reference().Run(set.inputs, {.seed = options.seed});
    if (!outputs.ok()) return Annotate(outputs.status(), Quote(set.name));
    set.expected = *std::move(outputs);
    ASSIGN_OR_RETURN(report.cases.emplace_back(), pair.Check(set));
  }
  return RequireEvidence(std::move(report));
}

}  // namespace onnx_opt
