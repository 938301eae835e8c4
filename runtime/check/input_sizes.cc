#include "onnx_opt/runtime/check/input_sizes.h"

#include <algorithm>
#include <array>
#include <optional>

namespace onnx_opt {
namespace {

// Unequal and mostly odd, so that swapped axes and sizes that were baked in come to light.
constexpr std::array kBatchSizes = {2, 3, 1};
constexpr std::array kSmallSizes = {7, 5, 11, 19, 4, 13, 6, 23, 9, 8};
constexpr std::array kMultiples = {4, 5, 6, 7};
// Networks halve an image up to five times.
constexpr int64_t kImageUnit = 32;
// With more variables than this, there are too many sums to try.
constexpr int kMaxVariablesForSums = 6;

// Which dynamic axes get one size.
enum class Grouping { kByName, kByAxisAndRole, kByAxis, kAllTogether };

// The sizes of the axes other than batches: small, multiples of a unit, or one that is customary.
struct Scale {
  int64_t unit = 1;
  std::optional<int64_t> fixed;
};
constexpr Scale kScales[] = {
    {}, {.unit = 8}, {.unit = 64}, {.fixed = 224}, {.fixed = 256}, {.unit = 4000}, {.fixed = 1}};

struct Variable {
  std::string key;
  bool is_batch = false;
  bool is_image_axis = false;
};

// One variable is the sum of two others, as a mask spans the past and the present tokens.
struct Sum {
  int total;
  int first;
  int second;
};

std::string GroupKey(const InputSpec& spec, int axis, Grouping grouping) {
  switch (grouping) {
    case Grouping::kByName:
      return spec.shape[axis].is_known() ? spec.shape[axis].ToString()
                                         : absl::StrCat(spec.value->name(), "/", axis);
    case Grouping::kByAxisAndRole:
      return axis == 0
                 ? ""
                 : absl::StrCat(axis, spec.role == InputRole::kMask ? "m" : "/", spec.shape.size());
    case Grouping::kByAxis:
      return absl::StrCat(axis);
    case Grouping::kAllTogether:
      break;
  }
  return "";
}

// The dynamic axes of all inputs, as a few variables.
class Variables {
 public:
  Variables(const std::vector<InputSpec>& specs, Grouping grouping) : specs_(specs) {
    for (const InputSpec& spec : specs) {
      const auto is_dynamic = [](const Dim& dim) { return !dim.is_constant(); };
      const bool is_image =
          spec.shape.size() >= 3 && spec.role == InputRole::kData &&
          std::count_if(spec.shape.begin() + 1, spec.shape.end(), is_dynamic) >= 2;
      std::vector<int>& indices = by_axis_.emplace_back();
      for (int axis = 0; axis < std::ssize(spec.shape); ++axis) {
        indices.push_back(is_dynamic(spec.shape[axis]) ? Add(GroupKey(spec, axis, grouping)) : -1);
        if (indices.back() < 0) continue;
        variables_[indices.back()].is_batch |= axis == 0 && spec.shape.size() > 1;
        variables_[indices.back()].is_image_axis |= is_image && axis > 0;
      }
    }
  }

  // No relation, then each possible one.
  std::vector<std::optional<Sum>> Relations() const {
    std::vector<std::optional<Sum>> relations = {std::nullopt};
    const int count = variables_.size() > kMaxVariablesForSums ? 0 : std::ssize(variables_);
    for (int total = 0; total < count; ++total) {
      for (int first = 0; first < count; ++first) {
        for (int second = first + 1; second < count; ++second) {
          const auto is_batch = [&](int index) { return variables_[index].is_batch; };
          if (total != first && total != second &&
              std::ranges::none_of(std::array{total, first, second}, is_batch)) {
            relations.emplace_back(Sum{total, first, second});
          }
        }
      }
    }
    return relations;
  }

  SizeGuess Guess(const Scale& scale, bool is_unbatched, std::optional<Sum> sum, int round) const {
    Ints sizes;
    std::optional<int64_t> shortest;
    int batches = 0, others = 0;
    for (const Variable& variable : variables_) {
      if (variable.is_batch) {
        sizes.push_back(is_unbatched ? 1 : kBatchSizes[(round + batches++) % kBatchSizes.size()]);
        continue;
      }
      const int64_t unit = std::max(scale.unit, variable.is_image_axis ? kImageUnit : 1);
      const int turn = 3 * round + others++;
      sizes.push_back(scale.fixed.value_or(unit == 1
                                               ? kSmallSizes[turn % kSmallSizes.size()]
                                               : unit * kMultiples[turn % kMultiples.size()]));
      shortest = std::min(shortest.value_or(INT64_MAX), sizes.back());
    }
    if (sum) sizes[sum->total] = sizes[sum->first] + sizes[sum->second];
    SizeGuess guess = {.max_length = shortest.value_or(1)};
    for (size_t i = 0; i < specs_.size(); ++i) {
      Ints& dims = guess.dims.emplace_back();
      for (const int index : by_axis_[i]) {
        dims.push_back(index < 0 ? specs_[i].shape[dims.size()].value() : sizes[index]);
      }
    }
    return guess;
  }

 private:
  int Add(const std::string& key) {
    const int index = std::ranges::find(variables_, key, &Variable::key) - variables_.begin();
    if (index == std::ssize(variables_)) variables_.push_back({key});
    return index;
  }

  const std::vector<InputSpec>& specs_;
  std::vector<Variable> variables_;
  // For each axis of each input, its variable or -1.
  std::vector<std::vector<int>> by_axis_;
};

}  // namespace

std::vector<SizeGuess> GuessSizes(const std::vector<InputSpec>& specs, int round) {
  using enum Grouping;
  std::vector<SizeGuess> guesses;
  for (const Scale& scale : kScales) {
    for (const bool is_unbatched : {false, true}) {
      for (const Grouping grouping : {kByName, kByAxisAndRole, kByAxis, kAllTogether}) {
        const Variables variables(specs, grouping);
        for (const std::optional<Sum>& sum : variables.Relations()) {
          guesses.push_back(variables.Guess(scale, is_unbatched, sum, round));
        }
      }
    }
  }
  return guesses;
}

}  // namespace onnx_opt
