#include "onnx_opt/runtime/check/generate.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_join.h"
#include "onnx_opt/runtime/check/input_sizes.h"
#include "onnx_opt/runtime/check/input_values.h"
#include "onnx_opt/runtime/compare.h"

namespace onnx_opt {
namespace {

constexpr int kRounds = 3;
// No guess but the likeliest may need more input elements than this.
constexpr int64_t kMaxGuessedElements = 1 << 22;
// Runs that succeed take the longest, so the search for outputs without NaN ends after a few.
constexpr int kMaxPoorRuns = 6;
constexpr size_t kMaxShapesInName = 6;

// A place in the list of GuessSizes(), and the kind of values.
struct Attempt {
  size_t guess;
  ValueStyle style;
};

std::string NameOf(const NamedData& inputs) {
  if (inputs.empty()) return "no inputs";
  const size_t shown = std::min(inputs.size(), kMaxShapesInName);
  const auto describe = [](std::string* out, const NamedDatum& input) {
    absl::StrAppend(out, input.name, " ", input.datum.type());
  };
  std::string name = absl::StrJoin(std::span(inputs).first(shown), ", ", describe);
  if (shown < inputs.size()) absl::StrAppend(&name, " and ", inputs.size() - shown, " more");
  return name;
}

bool IsTooLarge(const SizeGuess& guess) {
  return std::ranges::any_of(guess.dims, [](const Ints& dims) {
    return CheckedElementCount(dims).value_or(INT64_MAX) > kMaxGuessedElements;
  });
}

// Whether comparing these outputs would tell something: there are some, and none is NaN.
bool IsTelling(const NamedData& outputs) {
  int64_t elements = 0;
  for (const NamedDatum& output : outputs) {
    const Comparison itself = Compare(output.datum, output.datum);
    if (itself.shared_nans > 0) return false;
    elements += itself.elements;
  }
  return elements > 0;
}

class Search {
 public:
  Search(const Session& session, const std::vector<InputSpec>& specs, uint64_t seed)
      : session_(session), specs_(specs), seed_(seed) {}

  absl::StatusOr<DataSet> RunRound(int round) {
    const std::vector<SizeGuess> guesses = GuessSizes(specs_, round);
    std::vector<Attempt> attempts =
        last_success_ ? std::vector{*last_success_} : std::vector<Attempt>();
    for (size_t guess = 0; guess < guesses.size(); ++guess) {
      if (guess > 0 && IsTooLarge(guesses[guess])) continue;
      using enum ValueStyle;
      for (const ValueStyle style : {kVaried, kPositive, kPlain})
        attempts.push_back({guess, style});
    }
    std::set<std::pair<std::vector<Ints>, ValueStyle>> tried;
    absl::Status first_error;
    std::optional<DataSet> poor;
    int poor_runs = 0;
    for (const Attempt& attempt : attempts) {
      if (!tried.emplace(guesses[attempt.guess].dims, attempt.style).second) continue;
      absl::StatusOr<DataSet> set = Try(guesses[attempt.guess], attempt.style, round);
      if (absl::IsUnimplemented(set.status())) return set;
      first_error.Update(set.status());
      if (!set.ok()) continue;
      if (IsTelling(set->expected)) {
        last_success_ = attempt;
        return set;
      }
      if (!poor) poor = *std::move(set);
      if (++poor_runs == kMaxPoorRuns) break;
    }
    if (poor) return *std::move(poor);
    return first_error;
  }

 private:
  absl::StatusOr<DataSet> Try(const SizeGuess& guess, ValueStyle style, int round) const {
    DataSet set;
    for (int i = 0; i < std::ssize(specs_); ++i) {
      const uint64_t seed = (seed_ * kRounds + round) * specs_.size() + i;
      ASSIGN_OR_RETURN(Datum datum, MakeInput(specs_[i], guess.dims[i],
                                              {style, guess.max_length, round, i, seed}));
      set.inputs.push_back({specs_[i].value->name(), std::move(datum)});
    }
    set.name = NameOf(set.inputs);
    absl::StatusOr<NamedData> outputs = session_.Run(set.inputs, {.seed = seed_});
    if (!outputs.ok())
      return Annotate(outputs.status(), absl::StrCat("with ", Printable(set.name)));
    set.expected = *std::move(outputs);
    return set;
  }

  const Session& session_;
  const std::vector<InputSpec>& specs_;
  const uint64_t seed_;
  std::optional<Attempt> last_success_;
};

}  // namespace

absl::StatusOr<std::vector<DataSet>> GenerateDataSets(const Session& session,
                                                      const std::vector<InputSpec>& specs,
                                                      uint64_t seed) {
  Search search(session, specs, seed);
  std::vector<DataSet> sets;
  absl::Status first_error;
  for (int round = 0; round < (specs.empty() ? 1 : kRounds); ++round) {
    absl::StatusOr<DataSet> set = search.RunRound(round);
    first_error.Update(set.status());
    if (set.ok()) sets.push_back(*std::move(set));
  }
  if (!sets.empty()) return sets;
  return Annotate(first_error,
                  "found no inputs that the model accepts, so data or sizes must be given");
}

}  // namespace onnx_opt
