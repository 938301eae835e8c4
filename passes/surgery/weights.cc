#include "onnx_opt/passes/surgery/weights.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "onnx_opt/ir/file.h"
#include "onnx_opt/ops/convert.h"

namespace onnx_opt {
namespace {

constexpr int64_t kPartElements = 1 << 16;

// Some elements of a tensor in a file.
absl::StatusOr<Tensor> LoadPart(const Tensor& tensor, int64_t first, int64_t count) {
  const FileRange& range = *tensor.file_range();
  const int64_t width = ElementSize(tensor.dtype());
  return Tensor::InFile(tensor.dtype(), {count},
                        {range.file, range.offset + first * width, count * width})
      .Load();
}

absl::Status ReadConverted(const Tensor& tensor, DType to, int64_t offset, std::span<char> out) {
  const int64_t width = ElementSize(to);
  while (!out.empty()) {
    const int64_t skipped = offset % width;
    const int64_t bytes = std::min(std::ssize(out), kPartElements * width - skipped);
    ASSIGN_OR_RETURN(const Tensor part,
                     LoadPart(tensor, offset / width, (skipped + bytes + width - 1) / width));
    ASSIGN_OR_RETURN(const Tensor converted, Convert(part, to));
    std::memcpy(out.data(), converted.data() + skipped, bytes);
    out = out.subspan(bytes);
    offset += bytes;
  }
  return absl::OkStatus();
}

}  // namespace

Tensor Converted(const Tensor& tensor, DType to) {
  if (const FileRange* range = tensor.file_range()) {
    const int64_t bytes = tensor.size() * ElementSize(to);
    const auto file =
        File::Computed(range->file->path(), bytes, std::bind_front(ReadConverted, tensor, to));
    return Tensor::InFile(to, tensor.dims(), {file, 0, bytes});
  }
  const auto convert = [tensor, to]() -> absl::StatusOr<Tensor> {
    ASSIGN_OR_RETURN(const Tensor loaded, tensor.Load());
    return Convert(loaded, to);
  };
  const bool is_small = tensor.is_loaded() && tensor.size() <= 4096;
  return is_small ? convert().value() : Tensor::Deferred(to, tensor.dims(), convert);
}

absl::StatusOr<float> LargestMagnitude(const Tensor& tensor) {
  // Magnitudes are ordered as their bits are.
  constexpr auto kInfinity = std::bit_cast<int32_t>(INFINITY);
  int32_t largest = 0;
  for (int64_t done = 0; done < tensor.size();) {
    ASSIGN_OR_RETURN(const Tensor part,
                     tensor.file_range()
                         ? LoadPart(tensor, done, std::min(kPartElements, tensor.size() - done))
                         : tensor.Load());
    for (const float number : part.elements<float>()) {
      const int32_t bits = std::bit_cast<int32_t>(number) & INT32_MAX;
      largest = std::max(largest, bits < kInfinity ? bits : 0);
    }
    done += part.size();
  }
  return std::bit_cast<float>(largest);
}

}  // namespace onnx_opt
