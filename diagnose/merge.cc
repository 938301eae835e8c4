#include "onnx_opt/diagnose/merge.h"

#include <algorithm>
#include <set>

namespace onnx_opt {
namespace {

int64_t FirstFailure(const Examination& examination) {
  const auto& cases = examination.report.cases;
  const auto found = std::ranges::find_if_not(cases, &CheckReport::Case::ok);
  return found == cases.end() ? INT64_MAX : found->index;
}

}  // namespace

absl::StatusOr<Examination> MergeShards(std::span<const Examination> shards) {
  if (shards.empty()) return Invalid("there are no reports to merge");
  // Its findings are those of the whole.
  const Examination& first = *std::ranges::min_element(shards, {}, FirstFailure);
  const int64_t count = first.report.shard.count;
  Examination whole = first;
  whole.report.shard = {};
  whole.fingerprint.clear();
  std::set<int64_t> seen;
  for (const Examination& each : shards) {
    const Shard& shard = each.report.shard;
    if (each.fingerprint != first.fingerprint || shard.count != count) {
      return Invalid("the shards ", first.report.shard.index, "/", count, " and ", shard.index, "/",
                     shard.count, " are of different checks: their models, data or options differ");
    }
    if (!seen.insert(shard.index).second) {
      return Invalid("the shard ", shard.index, "/", count, " is given twice");
    }
    if (&each != &first) whole.report.Merge(each.report);
  }
  for (int64_t i = 0; i < count; ++i) {
    if (!seen.contains(i)) return Invalid("the shard ", i, "/", count, " is missing");
  }
  RETURN_IF_ERROR(whole.report.RequireEvidence());
  return whole;
}

}  // namespace onnx_opt
