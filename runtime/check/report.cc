#include "onnx_opt/runtime/check/report.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "onnx_opt/ops/convert.h"

namespace onnx_opt {
namespace {

using Case = CheckReport::Case;

constexpr size_t kWorstKept = 5;
constexpr size_t kFailuresKept = 3;

double ToTwoDigits(double error) {
  double rounded;
  return absl::SimpleAtod(absl::StrFormat("%.1e", error), &rounded) ? rounded : error;
}

// Leaves the first `limit` of both lists in `kept`.
template <typename T, typename Key>
void KeepFirst(std::vector<T>& kept, const std::vector<T>& more, size_t limit, Key key) {
  for (const T& item : more) {
    kept.insert(std::ranges::upper_bound(kept, std::invoke(key, item), {}, key), item);
    if (kept.size() > limit) kept.pop_back();
  }
}

OutputSummary SummaryOf(const Case& sample, const CheckReport::Output& output) {
  const Comparison& result = output.comparison;
  const bool is_finite = result.mismatch.empty() && result.non_finite_mismatches == 0;
  const double error = is_finite ? result.absolute.error : INFINITY;
  OutputSummary summary = {.samples = 1,
                           .failed = !output.ok(),
                           .elements = result.elements - result.shared_nans,
                           .max_error = error,
                           .min_cosine = std::min(result.cosine, 1.0),
                           .top1 = output.top1,
                           .errors = {{ToTwoDigits(error), 1}}};
  if (error > 0 || !output.ok()) summary.worst = {{sample.index, sample.name, error, output.ok()}};
  return summary;
}

std::string Describe(const Case& each) {
  std::string text = Printable(each.name) + "\n";
  if (each.is_stepwise) text += "  the first model amplifies rounding, so this goes step by step\n";
  if (!each.error.empty()) {
    absl::StrAppend(&text, "  FAIL  the second model: ", Printable(each.error), "\n");
  }
  for (const CheckReport::Output& output : each.outputs) {
    absl::StrAppend(&text, output.ok() ? "  ok    " : "  FAIL  ", Printable(output.name), ": ",
                    Printable(output.comparison.ToString()), "\n");
    if (!output.verdict.empty())
      absl::StrAppend(&text, "        ", Printable(output.verdict), "\n");
  }
  return text;
}

std::string Table(const std::map<std::string, OutputSummary>& outputs) {
  int width = 6;
  for (const auto& [name, output] : outputs) width = std::max<int>(width, Printable(name).size());
  std::string text =
      absl::StrFormat("%-*s %8s %13s %8s %8s %8s %11s %8s\n", width, "output", "failed",
                      "median error", "90%", "99%", "max", "min cosine", "top-1");
  for (const auto& [name, output] : outputs) {
    const auto [rows, agreeing] = output.top1;
    // Rounded down, so that 100% means all.
    const std::string top1 =
        rows == 0 ? "-" : absl::StrFormat("%.2f%%", std::floor(1e4 * agreeing / rows) / 100);
    absl::StrAppendFormat(&text, "%-*s %8d %13.2g %8.2g %8.2g %8.2g %11.7f %8s\n", width,
                          Printable(name), output.failed, output.Quantile(0.5),
                          output.Quantile(0.9), output.Quantile(0.99), output.max_error,
                          output.min_cosine, top1);
  }
  return text;
}

}  // namespace

Top1 CompareTop1(const Datum& actual, const Datum& expected) {
  const Tensor &a = actual.tensor(), &b = expected.tensor();
  if (!IsFloat(a.dtype()) || a.dims() != b.dims() || a.rank() == 0 || a.dim(-1) < 2) return {};
  const absl::StatusOr<Tensor> ours = Convert(a, DType::kDouble),
                               theirs = Convert(b, DType::kDouble);
  if (!ours.ok() || !theirs.ok()) return {};
  // As in NumPy, a NaN is the largest.
  const auto place = [width = a.dim(-1)](const Tensor& scores, int64_t row) {
    const auto items = scores.elements<double>().subspan(row * width, width);
    const auto less = [](double x, double y) { return x < y || (std::isnan(y) && !std::isnan(x)); };
    return std::ranges::max_element(items, less) - items.begin();
  };
  Top1 top1 = {.rows = a.size() / a.dim(-1)};
  for (int64_t row = 0; row < top1.rows; ++row)
    top1.agreeing += place(*ours, row) == place(*theirs, row);
  return top1;
}

double OutputSummary::Quantile(double share) const {
  int64_t within = 0;
  for (const auto& [error, count] : errors) {
    within += count;
    if (within >= share * samples) return error;
  }
  return max_error;
}

void OutputSummary::Merge(const OutputSummary& other) {
  samples += other.samples;
  failed += other.failed;
  elements += other.elements;
  max_error = std::max(max_error, other.max_error);
  min_cosine = std::min(min_cosine, other.min_cosine);
  top1.rows += other.top1.rows;
  top1.agreeing += other.top1.agreeing;
  for (const auto& [error, count] : other.errors) errors[error] += count;
  KeepFirst(worst, other.worst, kWorstKept, [](const Sample& sample) {
    return std::tuple(sample.ok, -sample.error, sample.index);
  });
}

bool Case::ok() const { return error.empty() && std::ranges::all_of(outputs, &Output::ok); }

void CheckReport::Add(Case result) {
  CheckReport one = {.samples = 1, .failed = !result.ok(), .stepwise = result.is_stepwise};
  for (const Output& output : result.outputs) one.outputs[output.name] = SummaryOf(result, output);
  if (total <= kMaxListed || !result.ok()) one.cases.push_back(std::move(result));
  Merge(one);
}

void CheckReport::Add(const BadSample& sample) { Merge({.skipped = 1, .first_skipped = {sample}}); }

void CheckReport::Merge(const CheckReport& other) {
  samples += other.samples;
  failed += other.failed;
  stepwise += other.stepwise;
  skipped += other.skipped;
  KeepFirst(cases, other.cases, total <= kMaxListed ? kMaxListed : kFailuresKept, &Case::index);
  KeepFirst(first_skipped, other.first_skipped, kMaxListed, &BadSample::index);
  for (const auto& [name, output] : other.outputs) outputs[name].Merge(output);
}

absl::Status CheckReport::RequireEvidence() const {
  const auto shows = [](const auto& entry) { return entry.second.elements > 0; };
  if (!ok() || std::ranges::any_of(outputs, shows)) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "nothing was compared: ", samples == 0 && !first_skipped.empty()
                                    ? "every sample is bad, as " + first_skipped[0].message
                                    : "every output is empty or NaN"));
}

std::string CheckReport::Summary() const {
  std::string text;
  if (total > 1 && !has_generated_inputs && !outputs.empty()) {
    text = Table(outputs);
    for (const auto& [name, output] : outputs) {
      if (output.worst.empty()) continue;
      absl::StrAppend(&text, "The worst samples for ", Printable(name), ":\n");
      for (const OutputSummary::Sample& sample : output.worst) {
        absl::StrAppendFormat(&text, "  %-4s  %-9.3g %s\n", sample.ok ? "ok" : "FAIL", sample.error,
                              Printable(sample.name));
      }
    }
  }
  if (stepwise > 0 && total > kMaxListed) {
    absl::StrAppend(
        &text, "Compared step by step, as the first model amplifies rounding: ", stepwise, "\n");
  }
  if (skipped > 0) absl::StrAppend(&text, "Skipped as bad: ", skipped, "\n");
  for (const BadSample& sample : first_skipped)
    absl::StrAppend(&text, "  ", Printable(sample.message), "\n");
  return skipped > std::ssize(first_skipped) ? text + "  ...\n" : text;
}

std::string CheckReport::ToString() const {
  std::string text;
  for (const Case& each : cases)
    absl::StrAppend(&text, has_generated_inputs ? "generated " : "", Describe(each));
  absl::StrAppend(&text, Summary(), ok() ? "Outputs agree on " : "Outputs differ on ",
                  ok() ? samples : failed, " of ", samples, samples == 1 ? " sample" : " samples");
  if (shard.count > 1) absl::StrAppend(&text, " of the shard ", shard.index, "/", shard.count);
  return text + ".\n";
}

}  // namespace onnx_opt
