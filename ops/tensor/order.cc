// Operators that sort.
#include <algorithm>
#include <numeric>
#include <utility>

#include "onnx_opt/ops/convert.h"
#include "onnx_opt/ops/math/compute.h"
#include "onnx_opt/ops/parallel.h"
#include "onnx_opt/ops/shapes.h"
#include "onnx_opt/ops/tensor/copy.h"
#include "onnx_opt/ops/tensor/families.h"
#include "onnx_opt/ops/tensor/indexing.h"
#include "onnx_opt/ops/tensor/parameters.h"
#include "onnx_opt/ops/tensor/working_type.h"

namespace onnx_opt {
namespace {

absl::Status InferTopK(InferContext& c) {
  const Type& x = c.input(0);
  if (x.dtype != DType::kUndefined && !IsFloat(x.dtype) && !IsInteger(x.dtype)) {
    return WrongDType(x.dtype);
  }
  ASSIGN_OR_RETURN(const Dim k, c.has_input(1) ? ScalarDim(c, 1) : Dim(c.node().GetInt("k", -1)));
  std::optional<Shape> shape = x.shape;
  if (shape) {
    ASSIGN_OR_RETURN(const int axis, AxisOf(c.node(), -1, x.rank()));
    if (ProvablyLess(k, 0) || ProvablyLess(x.dim(axis), k)) {
      return Invalid("k is ", k, ", but the axis has size ", x.dim(axis));
    }
    (*shape)[axis] = k;
  }
  RETURN_IF_ERROR(c.SetOutput(0, x.dtype, shape));
  return c.SetOutput(1, DType::kInt64, std::move(shape));
}

using KeyAndIndex = std::pair<uint64_t, int64_t>;

// Leaves at the front of `items`, in order, the k smallest of a line's keys after XOR with `flip`.
template <typename T>
void SelectSmallest(const T* line, int64_t size, int64_t stride, uint64_t flip, int64_t k,
                    std::vector<KeyAndIndex>& items) {
  const auto key = [=](int64_t i) { return OrderKey(line[i * stride]) ^ flip; };
  const bool uses_heap = k * 16 < size;
  items.resize(uses_heap ? k : size);
  for (int64_t i = 0; i < std::ssize(items); ++i) items[i] = {key(i), i};
  if (uses_heap) {
    // A small heap rejects most items with one comparison.
    std::make_heap(items.begin(), items.end());
    uint64_t bar = items.front().first;
    for (int64_t i = k; i < size; ++i) {
      if (key(i) >= bar) continue;
      std::pop_heap(items.begin(), items.end());
      items.back() = {key(i), i};
      std::push_heap(items.begin(), items.end());
      bar = items.front().first;
    }
  } else {
    std::nth_element(items.begin(), items.begin() + k, items.end());
  }
  std::sort(items.begin(), items.begin() + k);
}

absl::Status RunTopK(KernelContext& c) {
  const Tensor& x = c.input(0);
  ASSIGN_OR_RETURN(const int axis, AxisOf(c.node(), -1, x.rank()));
  const int64_t k = c.has_input(1) ? c.ints(1)->front() : c.node().GetInt("k", 0);
  if (k == 0) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Tensor wide, Convert(x, Widen(x.dtype())));
  const uint64_t flip = c.node().GetInt("largest", 1) != 0 ? UINT64_MAX : 0;
  const AroundAxis around(x.dims(), axis);
  const int64_t size = around.size, inner = around.inner, lines = around.outer * inner;
  int64_t* indices = c.has_output(1) ? c.output(1).mutable_data<int64_t>() : nullptr;
  Slices chosen{Ints(lines * k)};
  RETURN_IF_ERROR(VisitNumber(wide.dtype(), [&]<typename T>(T) {
    ParallelFor(lines, GrainFor(2 * size), [&](int64_t begin, int64_t end) {
      std::vector<KeyAndIndex> items;
      for (int64_t line = begin; line < end; ++line) {
        const int64_t source = line / inner * size * inner + line % inner;
        const int64_t target = line / inner * k * inner + line % inner;
        SelectSmallest(wide.data<T>() + source, size, inner, flip, k, items);
        for (int64_t i = 0; i < k; ++i) {
          chosen.offsets[target + i * inner] = source + items[i].second * inner;
          if (indices) indices[target + i * inner] = items[i].second;
        }
      }
    });
    return absl::OkStatus();
  }));
  if (c.has_output(0)) GatherSlices(x, chosen, c.output(0));
  return absl::OkStatus();
}

absl::Status InferUnique(InferContext& c) {
  const Type& x = c.input(0);
  std::optional<Shape> shape = x.shape;
  if (!c.node().FindAttribute("axis")) shape = Shape{x.shape ? Product(*x.shape) : Dim()};
  Dim length;
  if (shape) {
    ASSIGN_OR_RETURN(const int axis, AxisOf(c.node(), 0, shape->size()));
    length = std::exchange((*shape)[axis], Dim());
  }
  RETURN_IF_ERROR(c.SetOutput(0, x.dtype, std::move(shape)));
  RETURN_IF_ERROR(c.SetOutput(1, DType::kInt64, Shape(1)));
  RETURN_IF_ERROR(c.SetOutput(2, DType::kInt64, Shape{length}));
  return c.SetOutput(3, DType::kInt64, Shape(1));
}

// The indices of equal slices along an axis, with the groups in ascending order of their slices.
absl::StatusOr<std::vector<Ints>> GroupSlices(const Tensor& x, int axis) {
  ASSIGN_OR_RETURN(const std::vector<uint64_t> keys, OrderKeys(x));
  const AroundAxis around(x.dims(), axis);
  const int64_t run = x.size() == 0 ? 0 : around.inner * (std::ssize(keys) / x.size());
  const auto less = [&](int64_t a, int64_t b) {
    for (int64_t outer = 0; outer < around.outer && run > 0; ++outer) {
      const uint64_t* first = keys.data() + (outer * around.size + a) * run;
      const auto [left, right] = std::mismatch(first, first + run, first + (b - a) * run);
      if (left != first + run) return *left < *right;
    }
    return false;
  };
  Ints order(around.size);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, less);
  std::vector<Ints> groups;
  for (const int64_t index : order) {
    if (groups.empty() || less(groups.back().front(), index)) groups.emplace_back();
    groups.back().push_back(index);
  }
  return groups;
}

absl::Status RunUnique(KernelContext& c) {
  const Tensor& given = c.input(0);
  const Tensor x = c.node().FindAttribute("axis") ? given : given.Reshaped({given.size()});
  ASSIGN_OR_RETURN(const int axis, AxisOf(c.node(), 0, x.rank()));
  ASSIGN_OR_RETURN(std::vector<Ints> groups, GroupSlices(x, axis));
  if (c.node().GetInt("sorted", 1) == 0) std::ranges::sort(groups);
  Ints firsts, counts, inverse(x.dim(axis));
  for (const Ints& group : groups) {
    for (const int64_t index : group) inverse[index] = std::ssize(firsts);
    firsts.push_back(group.front());
    counts.push_back(std::ssize(group));
  }
  ASSIGN_OR_RETURN(Tensor y, Take(x, axis, firsts));
  c.SetOutput(0, std::move(y));
  c.SetOutput(1, Tensor::Vector(firsts));
  c.SetOutput(2, Tensor::Vector(inverse));
  c.SetOutput(3, Tensor::Vector(counts));
  return absl::OkStatus();
}

constexpr OpDef kOps[] = {
    {.name = "TopK", .infer = InferTopK, .run = RunTopK},
    {.name = "TopK", .since = 10, .required = 2, .infer = InferTopK, .run = RunTopK},
    {.name = "Unique", .since = 11, .traits = kSetsOutputs, .infer = InferUnique, .run = RunUnique},
};

}  // namespace

std::span<const OpDef> OrderOps() { return kOps; }

}  // namespace onnx_opt
