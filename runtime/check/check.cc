#include "onnx_opt/runtime/check/check.h"

#include <algorithm>

#include "onnx_opt/runtime/check/generate.h"
#include "onnx_opt/runtime/check/stepwise.h"
#include "onnx_opt/runtime/check/tally.h"
#include "onnx_opt/runtime/session.h"

namespace onnx_opt {
namespace {

using Case = CheckReport::Case;

const Value* FindNamed(std::span<Value* const> values, std::string_view name) {
  const auto found = std::ranges::find(values, name, &Value::name);
  return found == values.end() ? nullptr : *found;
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

  // `whole` are the reference's outputs, and each sample must expect its part of them.
  absl::Status Check(const FedBatch& batch, const NamedData& whole, Tally& tally) const {
    ASSIGN_OR_RETURN(Verdicts verdicts, RunCandidate(batch, whole, {.seed = options_.seed}));
    const bool has_tolerance = options_.tolerance.relative || options_.tolerance.absolute;
    if (!has_tolerance) RETURN_IF_ERROR(RetryStepwise(batch, whole, verdicts.cases));
    for (size_t i = 0; i < batch.samples.size(); ++i) {
      RETURN_IF_ERROR(
          tally.Add(std::move(verdicts.cases[i]), batch.samples[i], verdicts.outputs[i]));
    }
    return absl::OkStatus();
  }

 private:
  // For each sample.
  struct Verdicts {
    std::vector<Case> cases;
    std::vector<NamedData> outputs;
  };

  absl::Status RetryStepwise(const FedBatch& batch, const NamedData& whole,
                             std::vector<Case>& cases) const {
    if (std::ranges::all_of(cases, &Case::ok) || !cases[0].error.empty()) return absl::OkStatus();
    const std::vector<size_t> doubtful = ExplainedByRounding(batch, cases);
    if (doubtful.empty()) return absl::OkStatus();
    Checkpoints checkpoints(reference_graph_, candidate_graph_);
    RunOptions run = {.seed = options_.seed};
    run.on_value = std::bind_front(&Checkpoints::Record, &checkpoints);
    RETURN_IF_ERROR(reference_.Run(batch.inputs, run).status());
    run.on_value = std::bind_front(&Checkpoints::Align, &checkpoints);
    ASSIGN_OR_RETURN(Verdicts stepwise, RunCandidate(batch, whole, run));
    for (const size_t i : doubtful) {
      cases[i] = std::move(stepwise.cases[i]);
      cases[i].is_stepwise = true;
    }
    return absl::OkStatus();
  }

  // The failed samples in which each output that failed also does when only the reference's
  // rounding changes.
  std::vector<size_t> ExplainedByRounding(const FedBatch& batch,
                                          const std::vector<Case>& cases) const {
    std::vector<size_t> explained;
    const absl::StatusOr<NamedData> whole =
        reference_.Run(batch.inputs, {.seed = options_.seed, .on_value = NudgeRounding});
    if (!whole.ok()) return explained;
    const absl::StatusOr<std::vector<NamedData>> nudged = batch.Split(*whole);
    for (size_t i = 0; nudged.ok() && i < cases.size(); ++i) {
      const auto is_explained = [&](const CheckReport::Output& output) {
        const Datum* expected = FindDatum(batch.samples[i].expected, output.name);
        return output.comparison.ok() ||
               (expected && !Compare(*FindDatum((*nudged)[i], output.name), *expected).ok());
      };
      if (!cases[i].ok() && std::ranges::all_of(cases[i].outputs, is_explained))
        explained.push_back(i);
    }
    return explained;
  }

  absl::StatusOr<Verdicts> RunCandidate(const FedBatch& batch, const NamedData& whole,
                                        const RunOptions& run) const {
    const absl::StatusOr<NamedData> outputs = candidate_.Run(InputsFor(batch.inputs, whole), run);
    const absl::Status& status = outputs.status();
    if (absl::IsUnimplemented(status) || absl::IsResourceExhausted(status) ||
        absl::IsCancelled(status)) {
      return Annotate(status, "the second model");
    }
    // Only what has the reference's shape can be cut as that is.
    NamedData alike;
    for (const NamedDatum& output : outputs.value_or(NamedData())) {
      const Datum* twin = FindDatum(whole, output.name);
      if (twin && (batch.samples.size() == 1 || Identical(twin->type(), output.datum.type())))
        alike.push_back(output);
    }
    Verdicts verdicts;
    ASSIGN_OR_RETURN(verdicts.outputs, batch.Split(alike));
    for (size_t i = 0; i < batch.samples.size(); ++i) {
      const DataSet& set = batch.samples[i];
      Case& result =
          verdicts.cases.emplace_back(batch.indices[i], set.name, std::string(status.message()));
      if (!outputs.ok()) continue;
      for (const auto& [name, actual] : *outputs) {
        const Datum *own = FindDatum(verdicts.outputs[i], name), *twin = FindDatum(whole, name);
        Comparison& comparison = result.outputs.emplace_back(name).comparison;
        if (own) {
          comparison = Compare(*own, *FindDatum(set.expected, name), options_.tolerance);
        } else {
          comparison.mismatch =
              twin ? Compare(actual, *twin).mismatch : "only the second model has it";
        }
      }
      for (const auto& [name, expected] : whole) {
        if (options_.allows_part || FindDatum(*outputs, name)) continue;
        result.outputs.push_back({name, {.mismatch = "only the first model has it"}});
      }
    }
    return verdicts;
  }

  ModelPair(Session reference, Session candidate, const Graph& reference_graph,
            const Graph& candidate_graph, const CheckOptions& options)
      : reference_(std::move(reference)),
        candidate_(std::move(candidate)),
        reference_graph_(reference_graph),
        candidate_graph_(candidate_graph),
        options_(options) {}

  NamedData InputsFor(const NamedData& given, const NamedData& computed) const {
    if (!options_.allows_part) return given;
    NamedData inputs;
    for (const Value* input : candidate_graph_.inputs()) {
      const Datum* datum = FindDatum(given, input->name());
      if (!datum) datum = FindDatum(computed, input->name());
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

absl::StatusOr<CheckReport> CheckAgainstData(const Model& model, const Feed& data,
                                             const CheckOptions& options) {
  Tally tally(model.graph(), data, options);
  SessionOptions planned;
  std::optional<Session> session;
  const auto run = [&](const FedBatch& batch) -> absl::StatusOr<NamedData> {
    std::vector<std::string> names;
    for (const NamedDatum& expected : batch.samples[0].expected) names.push_back(expected.name);
    if (names.empty()) return Invalid("it has no expected outputs, so there is nothing to compare");
    if (names != planned.outputs) {
      ASSIGN_OR_RETURN(session, Session::Create(model, {names}));
      planned.outputs = std::move(names);
    }
    return session->Run(batch.inputs, {.seed = options.seed});
  };
  const auto compare = [&](FedBatch& batch, const NamedData&, std::vector<NamedData>& outputs) {
    for (size_t i = 0; i < outputs.size(); ++i) {
      RETURN_IF_ERROR(tally.Compare(batch.indices[i], batch.samples[i], outputs[i]));
    }
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(ForEachBatch(tally.feed(), model.graph(), run, compare));
  return tally.Finish();
}

absl::StatusOr<CheckReport> CheckModels(const Model& reference, const Model& candidate,
                                        const Feed& data, const CheckOptions& options) {
  ASSIGN_OR_RETURN(const ModelPair pair, ModelPair::Create(reference, candidate, options));
  Tally tally(reference.graph(), data, options);
  if (data.empty()) {
    ASSIGN_OR_RETURN(std::vector<InputSpec> specs, SpecifyInputs(reference));
    RETURN_IF_ERROR(NarrowSizes(candidate.graph(), options.dims, specs));
    ASSIGN_OR_RETURN(const std::vector<DataSet> sets,
                     GenerateDataSets(pair.reference(), specs, options.seed));
    tally.report = {.has_generated_inputs = true, .total = std::ssize(sets)};
    for (int64_t i = 0; i < std::ssize(sets); ++i) {
      RETURN_IF_ERROR(pair.Check({sets[i].inputs, {sets[i]}, {i}}, sets[i].expected, tally));
    }
  }
  const auto run = [&](const FedBatch& batch) {
    return pair.reference().Run(batch.inputs, {.seed = options.seed});
  };
  const auto compare = [&](FedBatch& batch, const NamedData& whole, std::vector<NamedData>& parts) {
    for (size_t i = 0; i < parts.size(); ++i) batch.samples[i].expected = std::move(parts[i]);
    return pair.Check(batch, whole, tally);
  };
  RETURN_IF_ERROR(ForEachBatch(tally.feed(), reference.graph(), run, compare));
  return tally.Finish();
}

}  // namespace onnx_opt
