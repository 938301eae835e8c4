// What a check has found. Its size does not grow with the data, and it holds only counts, extremes
// and ranks, so that the reports of shards merge into exactly that of a single run.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "onnx_opt/runtime/compare.h"
#include "onnx_opt/runtime/loader/sampler.h"
#include "onnx_opt/runtime/loader/source.h"

namespace onnx_opt {

// The rows along a last axis, and how many have their largest element at the same place.
struct Top1 {
  int64_t rows = 0;
  int64_t agreeing = 0;
};

// No rows unless both are float tensors of one shape, with a choice along the last axis.
Top1 CompareTop1(const Datum& actual, const Datum& expected);

// One output over all samples. A sample's error is that of its worst element; it is infinite where
// the shapes differ, or where NaN or infinity is on one side only.
struct OutputSummary {
  struct Sample {
    int64_t index;
    std::string name;
    double error;
    bool ok;
  };

  // The error that this share of the samples stays within, to two digits.
  double Quantile(double share) const;
  void Merge(const OutputSummary& other);

  int64_t samples = 0;
  int64_t failed = 0;
  // Other than those that are NaN on both sides.
  int64_t elements = 0;
  double max_error = 0;
  double min_cosine = 1;
  Top1 top1;
  // How many samples have each error, to two digits.
  std::map<double, int64_t> errors;
  // A few: those that failed first, and then by error.
  std::vector<Sample> worst;
};

struct CheckReport {
  // Data of more samples than this has only its first failures among the cases.
  static constexpr int64_t kMaxListed = 10;

  struct Output {
    bool ok() const { return comparison.ok() || is_rounding; }

    std::string name;
    Comparison comparison;
    // What a run in double says of an output that is out of tolerance.
    std::string verdict;
    bool is_rounding = false;
    Top1 top1;
  };
  struct Case {
    bool ok() const;

    // Of the sample, in the whole data.
    int64_t index = 0;
    std::string name;
    // Why the candidate did not run on inputs that the reference accepts.
    std::string error;
    std::vector<Output> outputs;
    // The first model cannot reproduce its own outputs under other rounding. So each value of the
    // second that agreed with the first's was replaced by that, before it was used.
    bool is_stepwise = false;
  };

  bool ok() const { return failed == 0; }
  // The cases, the summary and the verdict.
  std::string ToString() const;
  // A table of the outputs, then the worst and the skipped samples.
  std::string Summary() const;

  void Add(Case result);
  void Add(const BadSample& sample);
  // With a report on other samples of the same data.
  void Merge(const CheckReport& other);
  // An error if it is ok only because nothing was compared.
  absl::Status RequireEvidence() const;

  bool has_generated_inputs = false;
  // The size of the whole data, and the part of it that this report is on.
  int64_t total = 0;
  Shard shard;

  int64_t samples = 0;
  int64_t failed = 0;
  int64_t stepwise = 0;
  int64_t skipped = 0;
  // These two are sorted by index.
  std::vector<Case> cases;
  std::vector<BadSample> first_skipped;
  std::map<std::string, OutputSummary> outputs;
};

}  // namespace onnx_opt
