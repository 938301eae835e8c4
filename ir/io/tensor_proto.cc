// TensorProto to Tensor and back.
#include <cstring>

#include "onnx_opt/ir/file.h"
#include "onnx_opt/ir/io/proto.h"
#include "onnx_opt/ir/io/residue.h"

namespace onnx_opt {
namespace {

using Encoding = TensorRecord::Encoding;

// Calls use(field, bytes) with the repeated field that holds this element type, and the number of
// raw bytes that each of its entries stands for.
template <typename Use>
auto WithTypedField(DType dtype, onnx::TensorProto& proto, const Use& use) {
  switch (dtype) {
    case DType::kFloat:
    case DType::kComplex64:
      return use(*proto.mutable_float_data(), 4);
    case DType::kDouble:
    case DType::kComplex128:
      return use(*proto.mutable_double_data(), 8);
    case DType::kInt64:
      return use(*proto.mutable_int64_data(), 8);
    case DType::kUint32:
    case DType::kUint64:
      return use(*proto.mutable_uint64_data(), ElementSize(dtype));
    default:
      return use(*proto.mutable_int32_data(), ElementSize(dtype));
  }
}

std::string TakeTypedField(DType dtype, onnx::TensorProto& proto) {
  return WithTypedField(dtype, proto, [](auto& field, size_t width) {
    std::string raw(field.size() * width, '\0');
    for (int i = 0; i < field.size(); ++i) std::memcpy(&raw[i * width], &field[i], width);
    field.Clear();
    return raw;
  });
}

void PutTypedField(DType dtype, const std::string& raw, onnx::TensorProto& proto) {
  WithTypedField(dtype, proto, [&](auto& field, size_t width) {
    field.resize(static_cast<int>(raw.size() / width), 0);
    for (int i = 0; i < field.size(); ++i) std::memcpy(&field[i], &raw[i * width], width);
  });
  if (dtype != DType::kInt8 && dtype != DType::kInt16) return;
  for (int32_t& entry : *proto.mutable_int32_data()) {
    entry = dtype == DType::kInt8 ? static_cast<int8_t>(entry) : static_cast<int16_t>(entry);
  }
}

absl::StatusOr<Tensor> TakeStrings(onnx::TensorProto& proto, Ints dims, int64_t count) {
  if (proto.string_data_size() != count) {
    return Invalid("string", ToString(dims), " has ", proto.string_data_size(), " elements");
  }
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(DType::kString, std::move(dims)));
  std::ranges::move(*proto.mutable_string_data(), tensor.mutable_data<std::string>());
  proto.clear_string_data();
  return tensor;
}

absl::StatusOr<Tensor> FromPayload(DType dtype, Ints dims, int64_t count, FileRange range) {
  if (dtype == DType::kString) return Invalid("strings cannot be stored as raw or external data");
  const int64_t available = range.file->size() - range.offset;
  const int64_t needed = (count * BitWidth(dtype) + 7) / 8;
  if (range.size < 0) range.size = IsKnown(dtype) ? needed : available;
  if (available < 0 || range.size > available) {
    return Invalid(Quote(range.file->path()), " is truncated: it has ", range.file->size(),
                   " bytes, but ", range.size, " are expected at offset ", range.offset);
  }
  if (IsKnown(dtype) && range.size != needed) {
    return Invalid(dtype, ToString(dims), " takes ", needed, " bytes, but has ", range.size);
  }
  const bool is_small = IsKnown(dtype) && needed < kLargeTensorBytes;
  const Tensor tensor = Tensor::InFile(dtype, std::move(dims), std::move(range));
  return is_small ? tensor.Load() : tensor;
}

absl::StatusOr<Tensor> TakeElements(onnx::TensorProto& proto, const PayloadFinder& find,
                                    Encoding& encoding) {
  const auto dtype = static_cast<DType>(proto.data_type());
  Ints dims(proto.dims().begin(), proto.dims().end());
  ASSIGN_OR_RETURN(const int64_t count, CheckedElementCount(dims));
  ASSIGN_OR_RETURN(std::optional<Payload> payload, find ? find(proto) : std::nullopt);
  if (payload) {
    encoding = payload->encoding;
    return FromPayload(dtype, std::move(dims), count, std::move(payload->range));
  }
  if (proto.data_location() == onnx::TensorProto::EXTERNAL) {
    return Invalid("external data can be read only when the model is loaded from a path");
  }
  if (!IsKnown(dtype) || proto.has_segment()) {
    encoding = Encoding::kInResidue;
    return Tensor::Deferred(dtype, std::move(dims), [] {
      return Unsupported("the tensor has an unknown element type or is a segment");
    });
  }
  encoding = proto.has_raw_data() ? Encoding::kRaw : Encoding::kTypedField;
  if (dtype == DType::kString) return TakeStrings(proto, std::move(dims), count);
  std::string raw = TakeTypedField(dtype, proto);
  if (raw.empty()) {
    raw = std::move(*proto.mutable_raw_data());
  } else if (!proto.raw_data().empty()) {
    return Invalid("it has both raw and typed data");
  } else {
    encoding = Encoding::kTypedField;
  }
  proto.clear_raw_data();
  return Tensor::FromRaw(dtype, std::move(dims), raw);
}

}  // namespace

absl::StatusOr<Tensor> FromProto(onnx::TensorProto& proto, const PayloadFinder& find) {
  TensorRecord record{.name = TAKE_STRING(proto, name)};
  absl::StatusOr<Tensor> tensor = TakeElements(proto, find, record.encoding);
  if (!tensor.ok()) return Annotate(tensor.status(), absl::StrCat("tensor ", Quote(record.name)));
  proto.clear_dims();
  if (proto.data_type() != 0) proto.clear_data_type();
  record.residue = proto.SerializeAsString();
  tensor->set_record(std::make_shared<TensorRecord>(std::move(record)));
  return tensor;
}

absl::Status ToProto(const Tensor& tensor, onnx::TensorProto& proto, const PayloadTaker& take) {
  const TensorRecord* record = tensor.record();
  const Encoding encoding = record ? record->encoding : Encoding::kRaw;
  if (record) {
    Restore(record->residue, proto);
    PUT_STRING(proto, name, record->name);
  }
  proto.mutable_dims()->Add(tensor.dims().begin(), tensor.dims().end());
  if (tensor.dtype() != DType::kUndefined) proto.set_data_type(static_cast<int>(tensor.dtype()));
  if (encoding == Encoding::kInResidue || (take && take(tensor, proto))) return absl::OkStatus();

  std::string raw;
  if (const FileRange* range = tensor.file_range()) {
    raw.resize(range->size);
    RETURN_IF_ERROR(range->file->Read(range->offset, raw));
  } else {
    ASSIGN_OR_RETURN(const Tensor loaded, tensor.Load());
    if (tensor.dtype() == DType::kString) {
      for (const std::string& text : loaded.elements<std::string>()) proto.add_string_data(text);
      return absl::OkStatus();
    }
    raw = loaded.ToRaw();
  }
  if (encoding == Encoding::kTypedField) {
    PutTypedField(tensor.dtype(), raw, proto);
  } else {
    proto.set_raw_data(std::move(raw));
  }
  return absl::OkStatus();
}

}  // namespace onnx_opt
