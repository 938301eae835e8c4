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

// Shorter lanes do not repay the call of a vectorized loop.
constexpr size_t kMinVectorizedLane = 12;

constexpr auto kSum = []<typename T>(std::span<const T> x) -> Total<T> {
  if constexpr (std::is_floating_point_v<T>) {
    if (x.size() >= kMinVectorizedLane) return SimdRows<T>().sum(x.data(), x.size());
  }
  return std::accumulate(x.begin(), x.end(), Total<T>{0}, std::plus<Total<T>>());
};

constexpr auto kSumSquare = []<typename T>(std::span<const T> x) -> Total<T> {
  if constexpr (std::is_floating_point_v<T>) {
    if (x.size() >= kMinVectorizedLane) {
      return SimdRows<T>().sum_squared_distances(x.data(), x.size(), 0);
    }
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

// Sets y[j] for each of the lanes.
template <typename T>
using ColumnReducer = void (*)(const T* x, Columns columns, T* y);

template <typename T, bool kAverages>
void SumColumns(const T* x, Columns columns, T* y) {
  double sums[Columns::kMaxCount];
  std::fill_n(sums, columns.count, 0);
  const auto add = SimdRows<T>().add_to_sums;
  for (int64_t i = 0; i < columns.size; ++i) add(x + i * columns.stride, sums, columns.count);
  for (int64_t j = 0; j < columns.count; ++j) y[j] = kAverages ? sums[j] / columns.size : sums[j];
}

template <typename T, bool kLargest>
void ExtremesOfColumns(const T* x, Columns columns, T* y) {
  std::copy_n(x, columns.count, y);
  const auto pick = kLargest ? SimdRows<T>().max : SimdRows<T>().min;
  for (int64_t i = 1; i < columns.size; ++i)
    pick(y, 1, x + i * columns.stride, 1, y, columns.count);
}

template <typename X, typename Y = X, typename Reduce>
absl::Status ReduceLanes(KernelContext& c, Reduce reduce, ColumnReducer<X> side_by_side = nullptr) {
  const Tensor& x = c.input(0);
  Tensor& y = c.output(0);
  ASSIGN_OR_RETURN(const std::optional<Ints> axes, ReducedAxes(c, x.rank()));
  if (!axes) return Invalid("axes must be integers");
  const auto visit = [&](Columns columns) {
    side_by_side(x.data<X>() + columns.first, columns, y.mutable_data<X>() + columns.index);
  };
  if (side_by_side && ForEachColumns(x, *axes, visit)) return absl::OkStatus();
  return ForEachLane<X, Y>(x, *axes, y,
                           [&](std::span<const X> lane, Y* to) { *to = reduce(lane); });
}

template <const auto& kReduce>
absl::Status RunArithmetic(KernelContext& c) {
  return RunConverted(c, Widen, [](KernelContext& wide) {
    return VisitNumber(wide.input(0).dtype(),
                       [&]<typename T>(T) { return ReduceLanes<T>(wide, kReduce); });
  });
}

template <bool kAverages>
absl::Status RunSum(KernelContext& c) {
  return VisitNumber(c.input(0).dtype(), [&]<typename T>(T) {
    ColumnReducer<T> side_by_side = nullptr;
    if constexpr (std::is_floating_point_v<T>) side_by_side = SumColumns<T, kAverages>;
    const auto reduce = [](std::span<const T> x) -> T { return kAverages ? kMean(x) : T(kSum(x)); };
    return ReduceLanes<T>(c, reduce, side_by_side);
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

template <bool kLargest, typename T>
T ExtremeOf(std::span<const T> x, T initial) {
  bool has_nan = false;
  for (const T v : x) {
    initial = (kLargest ? v > initial : v < initial) ? v : initial;
    if constexpr (std::is_floating_point_v<T>) has_nan |= std::isnan(v);
  }
  return has_nan ? std::numeric_limits<T>::quiet_NaN() : initial;
}

template <bool kLargest>
absl::Status RunExtreme(KernelContext& c) {
  const DType given = c.input(0).dtype();
  const auto widen = [](DType dtype) {
    return dtype == DType::kBool ? DType::kInt32 : WidenToWord(dtype);
  };
  return RunConverted(c, widen, [&](KernelContext& wide) {
    return VisitWord(wide.input(0).dtype(), [&]<typename T>(T) {
      if constexpr (std::is_integral_v<T>) {
        const T limit = IntegerLimit(given, kLargest);
        return ReduceLanes<T>(wide,
                              [=](std::span<const T> x) { return ExtremeOf<kLargest>(x, limit); });
      } else {
        const auto vectorized = kLargest ? SimdRows<T>().largest : SimdRows<T>().smallest;
        const auto reduce = [=](std::span<const T> x) {
          if (x.size() >= kMinVectorizedLane) return vectorized(x.data(), x.size());
          return ExtremeOf<kLargest, T>(x, kLargest ? -INFINITY : INFINITY);
        };
        return ReduceLanes<T>(wide, reduce, ExtremesOfColumns<T, kLargest>);
      }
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
    // Stores a total, before or after it takes in an element.
    const auto advance = [exclusive](Total<T>& total, T x, T& y) {
      const Total<T> before = std::exchange(total, Combine()(total, x));
      y = exclusive ? before : total;
    };
    const auto side_by_side = [&, advance](Columns columns) {
      Total<T> totals[Columns::kMaxCount];
      std::fill_n(totals, columns.count, kIdentity);
      for (int64_t step = 0; step < columns.size; ++step) {
        const int64_t at =
            columns.first + (reverse ? columns.size - 1 - step : step) * columns.stride;
        const T* x = c.input(0).data<T>() + at;
        T* y = c.output(0).mutable_data<T>() + at;
        if constexpr (std::is_same_v<T, float> && std::is_same_v<Combine, std::plus<>>) {
          static const ConversionRow kNarrow = FindSimdConversion(DType::kDouble, DType::kFloat);
          if (exclusive) kNarrow(totals, y, columns.count);
          SimdRows<T>().add_to_sums(x, totals, columns.count);
          if (!exclusive) kNarrow(totals, y, columns.count);
        } else {
          for (int64_t j = 0; j < columns.count; ++j) advance(totals[j], x[j], y[j]);
        }
      }
    };
    if (ForEachColumns(c.input(0), Ints{axis}, side_by_side)) return absl::OkStatus();
    return ForEachLane<T>(c.input(0), {axis}, c.output(0), [&](std::span<const T> x, T* y) {
      Total<T> total = kIdentity;
      for (size_t step = 0; step < x.size(); ++step) {
        const size_t i = reverse ? x.size() - 1 - step : step;
        advance(total, x[i], y[i]);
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
    {"ReduceSum", Widened<RunSum<false>>, 13}, {"ReduceSumSquare", RunArithmetic<kSumSquare>},
    {"ReduceL1", RunArithmetic<kL1>},          {"ReduceProd", RunArithmetic<kProduct>},
    {"ReduceMean", Widened<RunSum<true>>},     {"ReduceL2", RunReal<kL2>},
    {"ReduceLogSum", RunReal<kLogSum>},        {"ReduceLogSumExp", RunReal<kLogSumExp>},
    {"ReduceMax", RunExtreme<true>},           {"ReduceMin", RunExtreme<false>},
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
