#include "onnx_opt/runtime/check/tally.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

namespace onnx_opt {
namespace {

// The outputs whose last axis seems to hold the scores of classes.
std::set<std::string> FindScores(const Graph& graph) {
  std::set<std::string> names;
  for (const Value* output : graph.outputs()) {
    const Node* node = output->producer();
    while (node && (node->Is("Cast") || node->Is("Identity")) && node->input(0)) {
      node = node->input(0)->producer();
    }
    if (!node) continue;
    const std::string name = absl::AsciiStrToLower(output->name());
    const int64_t axis = node->GetInt("axis", -1);
    const bool is_softmax = node->Is("Softmax") || node->Is("LogSoftmax");
    const bool is_linear = node->Is("Gemm") || node->Is("MatMul") || node->Is("Add");
    const bool is_named = absl::StrContains(name, "logit") || absl::StrContains(name, "prob") ||
                          absl::StrContains(name, "score");
    if (is_softmax ? axis == -1 || axis == output->rank() - 1
                   : (is_named && output->rank() <= 3) || (is_linear && output->rank() == 2)) {
      names.insert(output->name());
    }
  }
  return names;
}

}  // namespace

Tally::Tally(const Graph& graph, const Feed& data, const CheckOptions& options)
    : report{.total = data.empty() ? 0 : data.source->size(), .shard = data.shard},
      feed_(data),
      options_(options),
      scores_(FindScores(graph)) {
  feed_.on_skip = [this, &data](const BadSample& sample) {
    report.Add(sample);
    if (data.on_skip) data.on_skip(sample);
  };
}

absl::Status Tally::Compare(int64_t index, const DataSet& set, const NamedData& actual) {
  CheckReport::Case result = {index, set.name};
  for (const auto& [name, datum] : actual) {
    if (const Datum* expected = FindDatum(set.expected, name)) {
      result.outputs.push_back({name, onnx_opt::Compare(datum, *expected, options_.tolerance)});
    }
  }
  return Add(std::move(result), set, actual);
}

absl::Status Tally::Add(CheckReport::Case result, const DataSet& set, const NamedData& actual) {
  for (CheckReport::Output& output : result.outputs) {
    const Datum *ours = FindDatum(actual, output.name),
                *wanted = FindDatum(set.expected, output.name);
    if (ours && wanted && scores_.contains(output.name)) output.top1 = CompareTop1(*ours, *wanted);
  }
  if (options_.inspect) RETURN_IF_ERROR(options_.inspect(set, actual, result));
  report.Add(std::move(result));
  return absl::OkStatus();
}

absl::StatusOr<CheckReport> Tally::Finish() {
  if (report.shard.count == 1) RETURN_IF_ERROR(report.RequireEvidence());
  return std::move(report);
}

}  // namespace onnx_opt
