#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "onnx_opt/ir/dtype.h"
#include "onnx_opt/ir/status.h"

namespace onnx_opt {

class File;

// Concrete sizes, strides, axes and other short lists.
using Ints = std::vector<int64_t>;

// The product of `dims`; an error if one is negative or the tensor could never be addressed.
absl::StatusOr<int64_t> CheckedElementCount(std::span<const int64_t> dims);

// "[2,3]".
std::string ToString(std::span<const int64_t> ints);

// Where a tensor's bytes lie in a file.
struct FileRange {
  std::shared_ptr<const File> file;
  int64_t offset = 0;
  int64_t size = 0;
};

// How a tensor stood in its model file, so that it can be written back the same way.
struct TensorRecord {
  enum class Encoding { kRaw, kTypedField, kExternal, kInResidue };
  Encoding encoding = Encoding::kRaw;
  std::string name;     // Of an attribute's tensor; an initializer is named by its value.
  std::string residue;  // See Annotations.
};

// A dense row-major array. Copies are cheap and share the elements, which do not change once the
// tensor has been handed on. The elements are in memory ("loaded"), or in a file, or the result of
// a deferred computation; Load() brings the latter two into memory.
class Tensor {
 public:
  using Computation = std::function<absl::StatusOr<Tensor>()>;

  Tensor() = default;

  // Uninitialized elements (strings are empty), aligned to 64 bytes, for the caller to fill.
  static absl::StatusOr<Tensor> Allocate(DType dtype, Ints dims);
  // A view of elements that `data` keeps alive.
  static Tensor Wrap(DType dtype, Ints dims, std::shared_ptr<void> data);
  // From the little-endian, bit-packed form of TensorProto.raw_data.
  static absl::StatusOr<Tensor> FromRaw(DType dtype, Ints dims, std::string_view raw);
  static Tensor InFile(DType dtype, Ints dims, FileRange range);
  // `compute` runs at every Load(), and must give this type and these dims.
  static Tensor Deferred(DType dtype, Ints dims, Computation compute);

  template <typename T>
  static Tensor Of(const std::vector<T>& elements, Ints dims) {
    Tensor tensor = Allocate(kDTypeOf<T>, std::move(dims)).value();
    T* out = tensor.mutable_data<T>();
    for (int64_t i = 0; i < tensor.size(); ++i) out[i] = elements.at(i);
    return tensor;
  }
  template <typename T>
  static Tensor Vector(const std::vector<T>& elements) {
    return Of(elements, {static_cast<int64_t>(elements.size())});
  }
  template <typename T>
  static Tensor Scalar(T element) {
    return Of<T>({std::move(element)}, {});
  }

  DType dtype() const { return dtype_; }
  const Ints& dims() const { return dims_; }
  int64_t dim(int64_t axis) const { return dims_[axis < 0 ? axis + rank() : axis]; }
  int rank() const { return static_cast<int>(dims_.size()); }
  int64_t size() const { return size_; }
  // In elements.
  Ints strides() const;
  int64_t bytes_in_memory() const { return size_ * ElementSize(dtype_); }
  int64_t bytes_in_file() const;

  bool is_loaded() const { return data_ != nullptr; }
  // This tensor with its elements in memory. Nothing is cached: memory is free again as soon as the
  // caller drops the result.
  absl::StatusOr<Tensor> Load() const;
  // As Load(), but aligned elements in a file are mapped instead of read.
  absl::StatusOr<Tensor> Map() const;
  // Null unless the elements lie in a file.
  const FileRange* file_range() const;

  // The same elements under other dims with the same product.
  Tensor Reshaped(Ints dims) const;

  // The remaining element accessors need a loaded tensor.
  template <typename T = std::byte>
  const T* data() const {
    return static_cast<const T*>(data_.get());
  }
  template <typename T>
  std::span<const T> elements() const {
    return {data<T>(), static_cast<size_t>(size_)};
  }
  // Only for whoever allocated the tensor.
  template <typename T = std::byte>
  T* mutable_data() {
    return static_cast<T*>(data_.get());
  }
  // Whether no other tensor shares the elements.
  bool is_unshared() const { return data_.use_count() == 1; }
  // The elements of an integer or bool tensor; nullopt for other types, or when not loaded.
  std::optional<Ints> ToInts() const;
  // The form that FromRaw() reads. Not for strings.
  std::string ToRaw() const;

  const TensorRecord* record() const { return record_.get(); }
  void set_record(std::shared_ptr<const TensorRecord> record) { record_ = std::move(record); }

 private:
  struct Source;

  Tensor(DType dtype, Ints dims);

  DType dtype_ = DType::kUndefined;
  Ints dims_;
  int64_t size_ = 0;
  std::shared_ptr<void> data_;
  std::shared_ptr<const Source> source_;
  std::shared_ptr<const TensorRecord> record_;
};

// Whether type, dims and bits are equal, so that 0.0 differs from -0.0. False if one is unreadable.
bool SameBits(const Tensor& a, const Tensor& b);

// Equal for tensors with the same bits. It reads only a sample of a tensor in a file.
uint64_t SampleHash(const Tensor& tensor);

struct SparseTensor {
  std::optional<Tensor> values;
  std::optional<Tensor> indices;
  Ints dims;
  std::string residue;
};

}  // namespace onnx_opt
