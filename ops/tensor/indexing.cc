#include "onnx_opt/ops/tensor/indexing.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "onnx_opt/ops/convert.h"
#include "onnx_opt/ops/math/compute.h"
#include "onnx_opt/ops/parallel.h"
#include "onnx_opt/ops/shapes.h"
#include "onnx_opt/ops/tensor/copy.h"
#include "onnx_opt/ops/tensor/parameters.h"

namespace onnx_opt {
namespace {

// Calls visit(i, offset) for each index i, in parallel, with the offset in `data` that it selects.
template <typename Visitor>
absl::Status ForEachElement(const Node& node, const Tensor& data, const Tensor& indices,
                            Visitor visit) {
  if (indices.size() == 0) return absl::OkStatus();
  ASSIGN_OR_RETURN(const int axis, AxisOf(node, 0, data.rank()));
  ASSIGN_OR_RETURN(const Tensor wide, Convert(indices, DType::kInt64));
  Ints strides = data.strides();
  const int64_t index_stride = std::exchange(strides[axis], 0), size = data.dim(axis);
  const int64_t width = indices.dim(-1), column_stride = strides.back();
  std::atomic<bool> is_valid = true;
  // Copies, which no store can change.
  const auto visit_row = [=, given = wide.data<int64_t>()](int64_t first, int64_t offset) {
    for (int64_t i = first; i < first + width; ++i, offset += column_stride) {
      int64_t index = given[i];
      if (!WrapIndex(index, size)) return false;
      visit(i, offset + index * index_stride);
    }
    return true;
  };
  ParallelFor(indices.size() / width, GrainFor(width), [&, visit_row](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      int64_t base = 0, rest = row;
      for (int outer = data.rank() - 2; outer >= 0; rest /= indices.dim(outer--)) {
        base += rest % indices.dim(outer) * strides[outer];
      }
      if (!visit_row(row * width, base)) is_valid = false;
    }
  });
  // This names the first bad index, whichever thread found one.
  return is_valid ? absl::OkStatus() : WrappedIndices(wide, size).status();
}

}  // namespace

absl::StatusOr<Slices> ElementSlices(const Node& node, const Tensor& data, const Tensor& indices) {
  Slices slices{Ints(indices.size())};
  const auto keep = [to = slices.offsets.data()](int64_t i, int64_t offset) { to[i] = offset; };
  RETURN_IF_ERROR(ForEachElement(node, data, indices, keep));
  return slices;
}

absl::Status GatherElements(const Node& node, const Tensor& data, const Tensor& indices,
                            Tensor& y) {
  return DispatchWidth(data.dtype(), [&]<typename T>() {
    const T* from = data.data<T>();
    T* to = y.mutable_data<T>();
    return ForEachElement(node, data, indices, [=](int64_t i, int64_t at) { to[i] = from[at]; });
  });
}

absl::StatusOr<Slices> TupleSlices(const Node& node, const Tensor& data, const Tensor& indices) {
  const int64_t batch_rank = node.GetInt("batch_dims", 0), depth = indices.dim(-1);
  const auto tuples = std::span(indices.dims()).first(indices.rank() - 1);
  const int64_t per_batch = SizeOf(tuples.subspan(batch_rank));
  Slices slices{Ints(SizeOf(tuples)), SizeOf(std::span(data.dims()).subspan(batch_rank + depth))};
  const Ints coordinates = indices.ToInts().value();
  for (int64_t i = 0; i < std::ssize(slices.offsets); ++i) {
    int64_t slice = batch_rank == 0 ? 0 : i / per_batch;
    for (int64_t k = 0; k < depth; ++k) {
      const int64_t size = data.dim(batch_rank + k);
      int64_t index = coordinates[i * depth + k];
      if (!WrapIndex(index, size)) return IndexError(index, size);
      slice = slice * size + index;
    }
    slices.offsets[i] = slice * slices.length;
  }
  return slices;
}

void GatherSlices(const Tensor& data, const Slices& slices, Tensor& y) {
  const int64_t length = slices.length;
  DispatchWidth(data.dtype(), [&]<typename T>() {
    ParallelFor(std::ssize(slices.offsets), GrainFor(length), [&](int64_t begin, int64_t end) {
      const T* from = data.data<T>();
      T* to = y.mutable_data<T>();
      for (int64_t i = begin; i < end; ++i) {
        if (length == 1) {
          to[i] = from[slices.offsets[i]];
        } else {
          std::copy_n(from + slices.offsets[i], length, to + i * length);
        }
      }
    });
  });
}

void ScatterSlices(const Tensor& updates, const Slices& slices, Tensor& y) {
  DispatchWidth(y.dtype(), [&]<typename T>() {
    const T* from = updates.data<T>();
    T* to = y.mutable_data<T>();
    for (const int64_t length = slices.length; const int64_t offset : slices.offsets) {
      if (length == 1) {
        to[offset] = *from;
      } else {
        std::copy_n(from, length, to + offset);
      }
      from += length;
    }
  });
}

absl::StatusOr<std::optional<Shape>> ElementSlicesShape(InferContext& c) {
  RETURN_IF_ERROR(RequireIntegers(c, {1}));
  const Type &data = c.input(0), &indices = c.input(1);
  if (!data.shape) return indices.shape;
  RETURN_IF_ERROR(RequireRank(c, 1, data.rank()));
  ASSIGN_OR_RETURN(const int axis, AxisOf(c.node(), 0, data.rank()));
  for (int other = 0; other < indices.rank(); ++other) {
    if (other != axis && ProvablyLess(data.dim(other), indices.dim(other))) {
      return Invalid("indices ", indices, " reach beyond ", data);
    }
  }
  return indices.shape.value_or(Shape(data.rank()));
}

absl::StatusOr<std::optional<Shape>> TupleSlicesShape(InferContext& c) {
  RETURN_IF_ERROR(RequireIntegers(c, {1}));
  RETURN_IF_ERROR(RequireMinRank(c, 1, 1));
  const Type &data = c.input(0), &indices = c.input(1);
  if (!data.shape || !indices.shape || !indices.dim(-1).is_constant()) return std::nullopt;
  const int64_t batch_rank = c.node().GetInt("batch_dims", 0), depth = indices.dim(-1).value();
  if (batch_rank < 0 || batch_rank >= indices.rank() || depth < 0 ||
      depth > data.rank() - batch_rank) {
    return Invalid("indices ", indices, " with ", batch_rank, " batch axes do not fit ", data);
  }
  Shape shape(indices.shape->begin(), indices.shape->end() - 1);
  for (int axis = 0; axis < batch_rank; ++axis) {
    ASSIGN_OR_RETURN(shape[axis], c.Unify(data.dim(axis), shape[axis], "batch sizes"));
  }
  shape.insert(shape.end(), data.shape->begin() + batch_rank + depth, data.shape->end());
  return shape;
}

}  // namespace onnx_opt
