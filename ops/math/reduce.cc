// Reductions and cumulative sums.
#include "onnx_opt/ops/math/reduce.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>

#include "onnx_opt/ops/math/compute.h"
#include "onnx_opt/ops/math/families.h"
#include "onnx_opt/ops/math/lanes.h"
#include "onnx_opt/ops/math/simd.h"

namespace onnx_opt {
namespace {

bool FindsIndex(const Node& node) { return node.Is("ArgMax") || node.Is("ArgMin"); }

absl::Status InferReduce(InferContext& c) {
  const Type& x = c.input(0);
  const DType dtype = FindsIndex(c.node()) ? DType::kInt64 : x.dtype;
  if (!x.shape) return c.SetOutput(0, dtype, std::nullopt);
  ASSIGN_OR_RETURN(const std::optional<Ints> axes, ReducedAxes(c, x.rank()));
  if (!axes) {
    if (KeepsDims(c.node())) return c.SetOutput(0, dtype, Shape(x.rank()));
    const std::optional<Shape> given = c.contents(1);
    const bool drops_one = given && given->size() == 1 && x.rank() > 0;
    return c.SetOutput(0, dtype, drops_one ? std::optional(Shape(x.rank() - 1)) : std::nullopt);
  }
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!std::ranges::binary_search(*axes, axis)) {
      shape.push_back(x.dim(axis));
    } else if (KeepsDims(c.node())) {
      shape.emplace_back(1);
    }
  }
  return c.SetOutput(0, dtype, std::move(shape));
}

// Floats are summed in double, and integers wrap around.
template <typename T>
using Total = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;

constexpr auto kSum = []<typename T>(std::span<const T> x) -> Total<T> {
  if constexpr (std::is_floating_point_v<T>) return SimdRows<T>().sum(x.data(), x.size());
  return std::accumulate(x.begin(), x.end(), Total<T>{0}, std::plus<Total<T>>());
};

constexpr auto kSumSquare = []<typename T>(std::span<const T> x) -> Total<T> {
  if constexpr (std::is_floating_point_v<T>) {
    return SimdRows<T>().sum_squared_distances(x.data(), x.size(), 0);
  }
  return std::accumulate(x.begin(), x.end(), Total<T>{0},
                         [](Total<T> sum, Total<T> v) { return sum + v * v; });
};

constexpr auto kL1 = []<typename T>(std::span<const T> x) {
  return std::accumulate(x.begin(), x.end(), Total<T>{0},
                         [](Total<T> sum, T v) { return v > 0 ? sum + v : sum - v; });
};

constexpr auto kProduct = []<typename T>(std::span<const T> x) {
  return std::accumulate(x.begin(), x.end(), Total<T>{1}, std::multiplies<Total<T>>());
};

constexpr auto kMean = []<typename T>(std::span<const T> x) -> T {
  if constexpr (std::is_floating_point_v<T>) return kSum(x) / x.size();
  return x.empty() ? 0 : static_cast<T>(kSum(x)) / static_cast<T>(x.size());
};

constexpr auto kL2 = [](auto x) { return std::sqrt(kSumSquare(x)); };
constexpr auto kLogSum = [](auto x) { return std::log(kSum(x)); };

constexpr auto kLogSumExp = []<typename T>(std::span<const T> x) -> double {
  const T largest = SimdRows<T>().largest(x.data(), x.size());
  if (!std::isfinite(largest)) return largest;
  std::vector<T> powers(x.size());
  return largest + std::log(SimdRows<T>().exponentiate(x.data(), powers.data(), x.size(), largest));
};

template <typename X, typename Y = X, typename Reduce>
absl::Status ReduceLanes(KernelContext& c, Reduce reduce) {
  ASSIGN_OR_RETURN(const std::optional<Ints> axes, ReducedAxes(c, c.input(0).rank()));
  if (!axes) return Invalid("axes must be integers");
  return ForEachLane<X, Y>(c.input(0), *axes, c.output(0),
                           [&](std::span<const X> lane, Y* y) { *y = reduce(lane); });
}

template <const auto& kReduce>
absl::Status RunArithmetic(KernelContext& c) {
  return RunConverted(c, Widen, [](KernelContext& wide) {
    return VisitNumber(wide.input(0).dtype(),
                       [&]<typename T>(T) { return ReduceLanes<T>(wide, kReduce); });
  });
}

// Integers go through double, and their result is truncated.
template <const auto& kReduce>
absl::Status RunReal(KernelContext& c) {
  const DType given = c.input(0).dtype();
  if (!IsFloat(given) && !IsInteger(given)) return WrongDType(given);
  const DType working = IsFloat(given) ? Widen(given) : DType::kDouble;
  // The axes are read first, as they may be of the type that is converted.
  ASSIGN_OR_RETURN(const std::optional<Ints> axes, ReducedAxes(c, c.input(0).rank()));
  if (!axes) return Invalid("axes must be integers");
  const auto reduce = [&]<typename T>(KernelContext& wide, T) {
    return ForEachLane<T>(wide.input(0), *axes, wide.output(0),
                          [](std::span<const T> lane, T* y) { *y = kReduce(lane); });
  };
  return RunConverted(
      c, [&](DType) { return working; },
      [&](KernelContext& wide) {
        return working == DType::kFloat ? reduce(wide, float{}) : reduce(wide, double{});
      });
}

// What an empty set reduces to: the end of the range of the type before it was widened.
uint64_t IntegerLimit(DType dtype, bool lowest) {
  const bool is_signed = IsInteger(dtype) && !IsUnsigned(dtype);
  const uint64_t highest = ~uint64_t{0} >> (64 - BitWidth(dtype) + is_signed);
  return !lowest ? highest : is_signed ? ~highest : 0;
}

template <bool kLargest>
absl::Status RunExtreme(KernelContext& c) {
  const DType given = c.input(0).dtype();
  const auto widen = [](DType dtype) {
    return dtype == DType::kBool ? DType::kInt64 : Widen(dtype);
  };
  return RunConverted(c, widen, [&](KernelContext& wide) {
    return VisitNumber(wide.input(0).dtype(), [&]<typename T>(T) {
      return ReduceLanes<T>(wide, [&](std::span<const T> x) -> T {
        if constexpr (std::is_floating_point_v<T>) {
          return (kLargest ? SimdRows<T>().largest : SimdRows<T>().smallest)(x.data(), x.size());
        }
        if (x.empty()) return IntegerLimit(given, kLargest);
        return kLargest ? std::ranges::max(x) : std::ranges::min(x);
      });
    });
  });
}

// A NaN is passed over unless it comes first, as in ONNX Runtime.
template <typename Better>
absl::Status RunFindIndex(KernelContext& c) {
  if (c.input(0).size() == 0) return Invalid("the axis is empty");
  const bool last = c.node().GetInt("select_last_index", 0) != 0;
  return VisitNumber(c.input(0).dtype(), [&]<typename T>(T) {
    return ReduceLanes<T, int64_t>(c, [&](std::span<const T> x) {
      int64_t best = 0;
      for (int64_t i = 1; i < std::ssize(x); ++i) {
        if (Better()(x[i], x[best]) || (last && x[i] == x[best])) best = i;
      }
      return best;
    });
  });
}

template <typename Combine, int kIdentity>
absl::Status RunCumulative(KernelContext& c) {
  const std::optional<Ints> given = c.ints(1);
  if (!given || given->size() != 1) return Invalid("axis must be one integer");
  ASSIGN_OR_RETURN(const int axis, NormalizeAxis(given->front(), c.input(0).rank()));
  const bool exclusive = c.node().GetInt("exclusive", 0) != 0;
  const bool reverse = c.node().GetInt("reverse", 0) != 0;
  return VisitNumber(c.input(0).dtype(), [&]<typename Number>(Number) {
    using T = Wrapping<Number>;
    return ForEachLane<T>(c.input(0), {axis}, c.output(0), [&](std::span<const T> x, T* y) {
      Total<T> total = kIdentity;
      for (size_t step = 0; step < x.size(); ++step) {
        const size_t i = reverse ? x.size() - 1 - step : step;
        const Total<T> before = std::exchange(total, Combine()(total, x[i]));
        y[i] = exclusive ? before : total;
      }
    });
  });
}

struct Reduction {
  std::string_view name;
  Kernel run;
  int axes_input_since = 18;
};

constexpr Reduction kReductions[] = {
    {"ReduceSum", RunArithmetic<kSum>, 13}, {"ReduceSumSquare", RunArithmetic<kSumSquare>},
    {"ReduceL1", RunArithmetic<kL1>},       {"ReduceProd", RunArithmetic<kProduct>},
    {"ReduceMean", RunArithmetic<kMean>},   {"ReduceL2", RunReal<kL2>},
    {"ReduceLogSum", RunReal<kLogSum>},     {"ReduceLogSumExp", RunReal<kLogSumExp>},
    {"ReduceMax", RunExtreme<true>},        {"ReduceMin", RunExtreme<false>},
};

constexpr OpDef kOtherOps[] = {
    {.name = "ArgMax", .infer = InferReduce, .run = Widened<RunFindIndex<std::greater<>>>},
    {.name = "ArgMin", .infer = InferReduce, .run = Widened<RunFindIndex<std::less<>>>},
    {.name = "CumSum",
     .since = 11,
     .required = 2,
     .infer = InferLikeInput,
     .run = Widened<RunCumulative<std::plus<>, 0>>},
    {.name = "CumProd",
     .since = 26,
     .required = 2,
     .infer = InferLikeInput,
     .run = Widened<RunCumulative<std::multiplies<>, 1>>},
};

constexpr auto kOps = [] {
  std::array<OpDef, 2 * std::size(kReductions) + std::size(kOtherOps)> ops;
  auto next = std::ranges::copy(kOtherOps, ops.begin()).out;
  for (const Reduction& r : kReductions) {
    *next++ = {r.name, "", 1, 1, 1, kReduction, InferReduce, r.run};
    *next++ = {r.name, "", r.axes_input_since, 1, 2, kReduction, InferReduce, r.run};
  }
  return ops;
}();

}  // namespace

absl::StatusOr<std::optional<Ints>> ReducedAxes(const OpContext& c, int rank) {
  std::optional<Ints> axes =
      FindsIndex(c.node()) ? Ints{c.node().GetInt("axis", 0)} : c.IntsFrom("axes", 1);
  if (!axes) return std::nullopt;
  if (axes->empty() && c.node().GetInt("noop_with_empty_axes", 0) == 0) return AxisRange(0, rank);
  for (int64_t& axis : *axes) {
    ASSIGN_OR_RETURN(axis, NormalizeAxis(axis, rank));
  }
  std::ranges::sort(*axes);
  axes->erase(std::unique(axes->begin(), axes->end()), axes->end());
  return axes;
}

std::span<const OpDef> ReductionOps() { return kOps; }

}  // namespace onnx_opt
