#include "onnx_opt/diagnose/examine.h"

#include <xxhash.h>

#include <algorithm>

#include "absl/strings/str_format.h"
#include "onnx_opt/diagnose/distance.h"
#include "onnx_opt/ir/clone.h"
#include "onnx_opt/ir/traverse.h"
#include "onnx_opt/passes/surgery/precision.h"
#include "onnx_opt/runtime/session.h"

namespace onnx_opt {
namespace {

// Two honest orders of summing differ by about this much in their errors.
constexpr double kSlack = 8;

// Tells rounding from faults, for the outputs that are out of tolerance.
absl::Status Judge(const Model& in_double, const NamedData& inputs, const NamedData& honest,
                   const NamedData& suspect, uint64_t seed, CheckReport::Case& result) {
  for (CheckReport::Output& output : result.outputs) {
    const Datum *ours = FindDatum(honest, output.name), *theirs = FindDatum(suspect, output.name);
    if (output.comparison.ok() || !output.comparison.mismatch.empty() || !ours->is_tensor() ||
        !IsFloat(ours->tensor().dtype())) {
      continue;
    }
    ASSIGN_OR_RETURN(const Session session, Session::Create(in_double, {{output.name}}));
    ASSIGN_OR_RETURN(const NamedData exact, session.Run(inputs, {.seed = seed}));
    const double own = RelativeDistance(ours->tensor(), exact[0].datum.tensor());
    const double other = RelativeDistance(theirs->tensor(), exact[0].datum.tensor());
    output.is_rounding =
        other < 1 && other <= kSlack * std::max(own, Epsilon(ours->tensor().dtype()));
    output.verdict = absl::StrFormat(
        "%s: %.2g from the result in double, where honest arithmetic is %.2g from it",
        output.is_rounding ? "rounding" : "more than rounding", other, own);
  }
  return absl::OkStatus();
}

std::string Fingerprint(const Model& model, const Model* candidate, const Feed& data,
                        const ExamineOptions& options) {
  const auto& [relative, absolute] = options.check.tolerance;
  const int64_t size = data.source->size();
  std::string text = absl::StrFormat(
      "%g %g %d %d %d %d %d %d %s %s", relative.value_or(-1), absolute.value_or(-1),
      options.check.seed, options.in_double, data.batch_size, data.by_length, data.skips_bad, size,
      size > 0 ? data.source->name(0) : "", size > 0 ? data.source->name(size - 1) : "");
  for (const auto& [name, fill] : data.fills) absl::StrAppend(&text, name, fill);
  for (const auto* derived : {&data.masks, &data.lengths}) {
    for (const auto& [name, from] : *derived) absl::StrAppend(&text, name, from);
  }
  for (const Model* each : {&model, candidate}) {
    if (!each) continue;
    for (const Node* node : each->graph()) text += node->op_type();
    for (const Value* value : DefinedValues(each->graph())) {
      if (value->const_value()) absl::StrAppend(&text, SampleHash(*value->const_value()));
    }
  }
  return absl::StrFormat("%016x", XXH3_64bits(text.data(), text.size()));
}

}  // namespace

std::string Examination::ToString() const {
  std::string text = report.ToString();
  const auto line = [&](std::string_view lead, const std::optional<Place>& place) {
    if (!place) return;
    absl::StrAppend(&text, lead, place->ToString(),
                    place->error > 0 ? absl::StrFormat(" (relative error %.2g)", place->error) : "",
                    "\n");
  };
  line("The first node to go wrong: ", location.culprit);
  line("That value has no namesake; the fault may lie as late as: ", location.confirmed_at);
  line("The first node to make a NaN or Inf: ", location.first_non_finite);
  if (!obstacle.empty()) absl::StrAppend(&text, "No node can be named: ", obstacle, "\n");
  return text;
}

absl::StatusOr<Examination> Examine(const Model& model, const Model* candidate, const Feed& data,
                                    const ExamineOptions& options) {
  Model in_double = options.in_double ? Clone(model) : Model();
  if (options.in_double) RETURN_IF_ERROR(ConvertToDouble(in_double));
  std::optional<DataSet> sample;
  std::pair<bool, int64_t> sample_rank;
  std::vector<std::string> differing;
  CheckOptions check = options.check;
  check.inspect = [&](const DataSet& set, const NamedData& actual, CheckReport::Case& result) {
    if (options.in_double) {
      RETURN_IF_ERROR(Judge(in_double, set.inputs, candidate ? set.expected : actual,
                            candidate ? actual : set.expected, check.seed, result));
    }
    // Samples may come in any order.
    const std::pair rank(result.ok(), result.index);
    if ((result.ok() && !options.always_traces) || (sample && rank > sample_rank))
      return absl::OkStatus();
    sample = set;
    sample_rank = rank;
    differing.clear();
    for (const CheckReport::Output& output : result.outputs) {
      if (!output.ok()) differing.push_back(output.name);
    }
    return absl::OkStatus();
  };
  Examination examination;
  ASSIGN_OR_RETURN(examination.report, candidate ? CheckModels(model, *candidate, data, check)
                                                 : CheckAgainstData(model, data, check));
  if (data.shard.count > 1) examination.fingerprint = Fingerprint(model, candidate, data, options);
  if (!sample || check.allows_part) return examination;
  absl::StatusOr<Location> location =
      candidate ? LocateParting(model, *candidate, sample->inputs, differing, check.seed)
                : LocateInDump(model, *sample, check.tolerance, check.seed);
  examination.obstacle = location.status().message();
  if (location.ok()) examination.location = *std::move(location);
  return examination;
}

}  // namespace onnx_opt
