#include "onnx_opt/ir/tensor.h"

#include <xxhash.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <variant>

#include "absl/strings/str_join.h"
#include "onnx_opt/ir/file.h"

namespace onnx_opt {
namespace {

// Leaves room to multiply by an element's bits.
constexpr int64_t kMaxElements = int64_t{1} << 54;
// As in NumPy. Each Gather of a tensor by itself would double its rank.
constexpr int kMaxRank = 64;
constexpr size_t kAlignment = 64;

bool IsPacked(DType dtype) { return BitWidth(dtype) == 2 || BitWidth(dtype) == 4; }

// Whether the bytes in memory are the bytes in a file.
bool IsPlain(DType dtype) { return BitWidth(dtype) >= 8; }

int64_t RawSize(DType dtype, int64_t count) { return (count * BitWidth(dtype) + 7) / 8; }

void Unpack(std::string_view raw, Tensor& tensor) {
  const int bits = BitWidth(tensor.dtype());
  const bool is_signed = IsInteger(tensor.dtype()) && !IsUnsigned(tensor.dtype());
  auto* out = tensor.mutable_data<uint8_t>();
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const auto high = static_cast<uint8_t>(raw[i * bits / 8] << (8 - bits - i * bits % 8));
    out[i] = is_signed ? static_cast<int8_t>(high) >> (8 - bits) : high >> (8 - bits);
  }
}

template <typename T>
Ints Widen(const Tensor& tensor) {
  return Ints(tensor.data<T>(), tensor.data<T>() + tensor.size());
}

// Bytes of a plain tensor that is loaded or lies in a file.
absl::Status ReadBytes(const Tensor& tensor, int64_t offset, std::span<char> out) {
  if (const FileRange* range = tensor.file_range()) {
    return range->file->Read(range->offset + offset, out);
  }
  std::memcpy(out.data(), tensor.data() + offset, out.size());
  return absl::OkStatus();
}

absl::StatusOr<Tensor> Readable(const Tensor& tensor) {
  if (IsPlain(tensor.dtype()) && tensor.file_range()) return tensor;
  return tensor.Load();
}

}  // namespace

struct Tensor::Source {
  std::variant<FileRange, Computation> origin;
};

absl::StatusOr<int64_t> CheckedElementCount(std::span<const int64_t> dims) {
  if (dims.size() > kMaxRank)
    return Invalid("a tensor has ", dims.size(), " axes, but may have ", kMaxRank);
  int64_t count = 1;
  bool empty = false;
  for (int64_t dim : dims) {
    if (dim < 0) return Invalid("shape ", ToString(dims), " has a negative size");
    empty |= dim == 0;
    // Strides of an empty tensor must not overflow either.
    if (__builtin_mul_overflow(count, std::max<int64_t>(dim, 1), &count) || count > kMaxElements) {
      return Invalid("shape ", ToString(dims), " has too many elements");
    }
  }
  return empty ? 0 : count;
}

std::string ToString(std::span<const int64_t> ints) {
  return absl::StrCat("[", absl::StrJoin(ints, ","), "]");
}

Tensor::Tensor(DType dtype, Ints dims) : dtype_(dtype), dims_(std::move(dims)), size_(1) {
  for (int64_t dim : dims_) size_ *= dim;
}

absl::StatusOr<Tensor> Tensor::Allocate(DType dtype, Ints dims) {
  if (!IsKnown(dtype)) return Unsupported("element type ", static_cast<int>(dtype), " is unknown");
  ASSIGN_OR_RETURN(const int64_t count, CheckedElementCount(dims));
  const size_t bytes = count * ElementSize(dtype);
  // Aligned by hand, as aligned_alloc is several times slower for small blocks.
  void* block = std::malloc(bytes + kAlignment);
  if (!block) {
    return absl::ResourceExhaustedError(absl::StrCat("no memory for ", dtype, ToString(dims)));
  }
  void* data = static_cast<char*>(block) + (-reinterpret_cast<uintptr_t>(block) % kAlignment);
  const int64_t strings = dtype == DType::kString ? count : 0;
  std::uninitialized_default_construct_n(static_cast<std::string*>(data), strings);
  return Wrap(dtype, std::move(dims), std::shared_ptr<void>(data, [block, strings](void* first) {
                std::destroy_n(static_cast<std::string*>(first), strings);
                std::free(block);
              }));
}

Tensor Tensor::Wrap(DType dtype, Ints dims, std::shared_ptr<void> data) {
  Tensor tensor(dtype, std::move(dims));
  tensor.data_ = std::move(data);
  return tensor;
}

absl::StatusOr<Tensor> Tensor::FromRaw(DType dtype, Ints dims, std::string_view raw) {
  ASSIGN_OR_RETURN(const int64_t count, CheckedElementCount(dims));
  if (dtype == DType::kString) return Invalid("strings have no raw form");
  if (IsKnown(dtype) && RawSize(dtype, count) != std::ssize(raw)) {
    return Invalid(dtype, ToString(dims), " takes ", RawSize(dtype, count), " bytes, but has ",
                   raw.size());
  }
  ASSIGN_OR_RETURN(Tensor tensor, Allocate(dtype, std::move(dims)));
  if (IsPacked(dtype)) {
    Unpack(raw, tensor);
  } else {
    std::ranges::copy(raw, tensor.mutable_data<char>());
  }
  return tensor;
}

Tensor Tensor::InFile(DType dtype, Ints dims, FileRange range) {
  Tensor tensor(dtype, std::move(dims));
  tensor.source_ = std::make_shared<Source>(std::move(range));
  return tensor;
}

Tensor Tensor::Deferred(DType dtype, Ints dims, Computation compute) {
  Tensor tensor(dtype, std::move(dims));
  tensor.source_ = std::make_shared<Source>(std::move(compute));
  return tensor;
}

Ints Tensor::strides() const {
  Ints strides(dims_.size(), 1);
  for (int axis = rank() - 1; axis > 0; --axis) strides[axis - 1] = strides[axis] * dims_[axis];
  return strides;
}

int64_t Tensor::bytes_in_file() const {
  if (const FileRange* range = file_range()) return range->size;
  if (dtype_ != DType::kString || !is_loaded()) return RawSize(dtype_, size_);
  int64_t bytes = 0;
  for (const std::string& text : elements<std::string>()) bytes += std::ssize(text) + 2;
  return bytes;
}

const FileRange* Tensor::file_range() const {
  return source_ ? std::get_if<FileRange>(&source_->origin) : nullptr;
}

absl::StatusOr<Tensor> Tensor::Load() const {
  if (is_loaded()) return *this;
  if (!source_) return Invalid("the tensor has no elements");
  const FileRange* range = file_range();
  if (!range) {
    ASSIGN_OR_RETURN(const Tensor result, std::get<Computation>(source_->origin)());
    if (result.dtype_ != dtype_ || result.size_ != size_) {
      return absl::InternalError(absl::StrCat("a deferred ", dtype_, ToString(dims_),
                                              " came out as ", result.dtype_,
                                              ToString(result.dims_)));
    }
    return result.Reshaped(dims_).Load();
  }
  if (!IsPlain(dtype_) || range->size != bytes_in_memory()) {
    std::string raw(range->size, '\0');
    RETURN_IF_ERROR(range->file->Read(range->offset, raw));
    return FromRaw(dtype_, dims_, raw);
  }
  ASSIGN_OR_RETURN(Tensor tensor, Allocate(dtype_, dims_));
  RETURN_IF_ERROR(range->file->Read(
      range->offset, {tensor.mutable_data<char>(), static_cast<size_t>(range->size)}));
  return tensor;
}

absl::StatusOr<Tensor> Tensor::Map() const {
  const FileRange* range = file_range();
  if (!range || !IsPlain(dtype_) || size_ == 0 || range->size != bytes_in_memory() ||
      range->offset % ElementSize(dtype_) != 0 || range->file->descriptor() < 0) {
    return Load();
  }
  ASSIGN_OR_RETURN(std::shared_ptr<void> data, range->file->Map(range->offset, range->size));
  return Wrap(dtype_, dims_, std::move(data));
}

Tensor Tensor::Reshaped(Ints dims) const {
  Tensor tensor(dtype_, std::move(dims));
  tensor.data_ = data_;
  tensor.source_ = source_;
  return tensor;
}

std::optional<Ints> Tensor::ToInts() const {
  if (!is_loaded() || !(IsInteger(dtype_) || dtype_ == DType::kBool)) return std::nullopt;
  const bool is_unsigned = IsUnsigned(dtype_);
  switch (ElementSize(dtype_)) {
    case 1:
      return is_unsigned ? Widen<uint8_t>(*this) : Widen<int8_t>(*this);
    case 2:
      return is_unsigned ? Widen<uint16_t>(*this) : Widen<int16_t>(*this);
    case 4:
      return is_unsigned ? Widen<uint32_t>(*this) : Widen<int32_t>(*this);
    default:
      return Widen<int64_t>(*this);
  }
}

std::string Tensor::ToRaw() const {
  if (!IsPacked(dtype_)) return {data<char>(), static_cast<size_t>(bytes_in_memory())};
  const int bits = BitWidth(dtype_);
  std::string raw(RawSize(dtype_, size_), '\0');
  for (int64_t i = 0; i < size_; ++i) {
    raw[i * bits / 8] |= (data<uint8_t>()[i] & ((1 << bits) - 1)) << (i * bits % 8);
  }
  return raw;
}

bool SameBits(const Tensor& a, const Tensor& b) {
  if (a.dtype() != b.dtype() || a.dims() != b.dims()) return false;
  const FileRange *first = a.file_range(), *second = b.file_range();
  if (first && second && first->file == second->file && first->offset == second->offset)
    return true;
  const absl::StatusOr<Tensor> x = Readable(a), y = Readable(b);
  if (!x.ok() || !y.ok()) return false;
  if (a.dtype() == DType::kString) {
    return std::ranges::equal(x->elements<std::string>(), y->elements<std::string>());
  }
  const int64_t total = a.bytes_in_memory();
  std::string left, right;
  for (int64_t offset = 0; offset < total; offset += std::ssize(left)) {
    left.resize(std::min<int64_t>(total - offset, 1 << 18));
    right.resize(left.size());
    if (!ReadBytes(*x, offset, left).ok() || !ReadBytes(*y, offset, right).ok()) return false;
    if (left != right) return false;
  }
  return true;
}

uint64_t SampleHash(const Tensor& tensor) {
  uint64_t hash = XXH3_64bits_withSeed(tensor.dims().data(), tensor.rank() * sizeof(int64_t),
                                       static_cast<uint64_t>(tensor.dtype()));
  const absl::StatusOr<Tensor> readable = Readable(tensor);
  if (!readable.ok()) return hash;
  if (tensor.dtype() == DType::kString) {
    for (const std::string& text : readable->elements<std::string>()) {
      hash = XXH3_64bits_withSeed(text.data(), text.size(), hash);
    }
    return hash;
  }
  char buffer[4096];
  const int64_t total = tensor.bytes_in_memory();
  const std::span<char> sample(buffer, std::min<size_t>(total, sizeof buffer));
  if (!ReadBytes(*readable, (total - std::ssize(sample)) / 2, sample).ok()) return hash;
  return XXH3_64bits_withSeed(sample.data(), sample.size(), hash);
}

}  // namespace onnx_opt
