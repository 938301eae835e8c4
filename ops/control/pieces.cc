#include "onnx_opt/ops/control/pieces.h"

#include <functional>
#include <numeric>

#include "onnx_opt/ops/shapes.h"
#include "onnx_opt/ops/tensor/copy.h"

namespace onnx_opt {
namespace {

// The number of elements that one index of the axes before `axis` spans.
int64_t RowSize(const Tensor& tensor, int axis) {
  return std::reduce(tensor.dims().begin() + axis, tensor.dims().end(), int64_t{1},
                     std::multiplies());
}

absl::Status RequireTensors(std::span<const Datum> parts) {
  if (parts.empty()) return Invalid("there are no tensors to join");
  for (const Datum& part : parts) {
    if (!part.is_tensor()) return Invalid("cannot join ", part.type(), ", which is not a tensor");
  }
  return absl::OkStatus();
}

absl::Status Misfit(const Datum& a, const Datum& b) {
  return Invalid("cannot join ", a.type(), " and ", b.type());
}

// Lays the rows of the parts side by side.
absl::StatusOr<Tensor> Interleave(std::span<const Datum> parts, int axis, Ints dims) {
  ASSIGN_OR_RETURN(Tensor whole, Tensor::Allocate(parts[0].tensor().dtype(), std::move(dims)));
  const int64_t stride = RowSize(whole, axis);
  int64_t offset = 0;
  for (const Datum& part : parts) {
    const int64_t length = RowSize(part.tensor(), axis);
    for (int64_t row = 0; row * length < part.tensor().size(); ++row) {
      CopyRun(part.tensor(), row * length, whole, row * stride + offset, length);
    }
    offset += length;
  }
  return whole;
}

}  // namespace

absl::StatusOr<Tensor> Cut(const Tensor& tensor, int axis, int64_t begin, int64_t length) {
  Ints dims = tensor.dims();
  dims[axis] = length;
  ASSIGN_OR_RETURN(Tensor part, Tensor::Allocate(tensor.dtype(), std::move(dims)));
  const int64_t stride = RowSize(tensor, axis), count = RowSize(part, axis);
  const int64_t offset = begin * RowSize(tensor, axis + 1);
  for (int64_t row = 0; row * count < part.size(); ++row) {
    CopyRun(tensor, row * stride + offset, part, row * count, count);
  }
  return part;
}

absl::StatusOr<Tensor> Pick(const Tensor& tensor, int axis, int64_t index) {
  ASSIGN_OR_RETURN(const Tensor part, Cut(tensor, axis, index, 1));
  Ints dims = part.dims();
  dims.erase(dims.begin() + axis);
  return part.Reshaped(std::move(dims));
}

absl::StatusOr<Tensor> Concatenate(std::span<const Datum> parts, int64_t axis) {
  RETURN_IF_ERROR(RequireTensors(parts));
  const Tensor& first = parts[0].tensor();
  ASSIGN_OR_RETURN(axis, NormalizeAxis(axis, first.rank()));
  Ints dims = first.dims();
  int64_t length = 0;
  for (const Datum& part : parts) {
    const Tensor& tensor = part.tensor();
    if (tensor.rank() == first.rank()) dims[axis] = tensor.dim(axis);
    if (tensor.dtype() != first.dtype() || tensor.dims() != dims) return Misfit(first, tensor);
    if (__builtin_add_overflow(length, dims[axis], &length)) return Invalid("the axis is too long");
  }
  dims[axis] = length;
  return Interleave(parts, static_cast<int>(axis), std::move(dims));
}

absl::StatusOr<Tensor> Stack(std::span<const Datum> parts, int64_t axis) {
  RETURN_IF_ERROR(RequireTensors(parts));
  const Tensor& first = parts[0].tensor();
  ASSIGN_OR_RETURN(axis, NormalizeAxis(axis, first.rank() + 1));
  for (const Datum& part : parts) {
    if (part.tensor().dtype() != first.dtype() || part.tensor().dims() != first.dims()) {
      return Misfit(first, part);
    }
  }
  Ints dims = first.dims();
  dims.insert(dims.begin() + axis, std::ssize(parts));
  return Interleave(parts, static_cast<int>(axis), std::move(dims));
}

}  // namespace onnx_opt
