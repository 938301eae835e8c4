#include "onnx_opt/runtime/io/value_proto.h"

#include <climits>

#include "onnx/onnx-data.pb.h"
#include "onnx_opt/ir/io/proto.h"
#include "onnx_opt/ops/control/pieces.h"

namespace onnx_opt {
namespace {

Type ElementOf(const Type& type) { return type.element ? *type.element : Type(); }

absl::StatusOr<Datum> Decode(onnx::SequenceProto& proto, const Type& type);

absl::StatusOr<Datum> Decode(onnx::TensorProto& proto, const Type& /*type*/) {
  if (proto.data_type() == onnx::TensorProto::UNDEFINED) return Invalid("it is not a tensor");
  ASSIGN_OR_RETURN(const Tensor tensor, FromProto(proto));
  return tensor.Load();
}

absl::StatusOr<Datum> Decode(onnx::MapProto& proto, const Type& type) {
  const Tensor keys =
      proto.key_type() == onnx::TensorProto::STRING
          ? Tensor::Vector<std::string>({proto.string_keys().begin(), proto.string_keys().end()})
          : Tensor::Vector(Ints(proto.keys().begin(), proto.keys().end()));
  ASSIGN_OR_RETURN(const Datum items, Decode(*proto.mutable_values(), type));
  if (items.items().empty()) {
    ASSIGN_OR_RETURN(const Tensor none, Tensor::Allocate(ElementOf(type).dtype, {0}));
    if (keys.size() == 0) return Datum::Map(keys, none);
  }
  ASSIGN_OR_RETURN(const Tensor values, Stack(items.items(), 0));
  if (values.size() != keys.size() || std::ssize(items.items()) != keys.size())
    return Invalid("a map must have one scalar for each key");
  return Datum::Map(keys, values.Reshaped(keys.dims()));
}

template <typename Protos>
absl::Status DecodeAll(Protos& protos, const Type& type, std::vector<Datum>& items) {
  for (auto& proto : protos) {
    ASSIGN_OR_RETURN(items.emplace_back(), Decode(proto, type));
  }
  return absl::OkStatus();
}

absl::StatusOr<Datum> Decode(onnx::SequenceProto& proto, const Type& type) {
  if (proto.sparse_tensor_values_size() > 0 || proto.optional_values_size() > 0) {
    return Unsupported("sequences of sparse tensors or optionals are not supported");
  }
  const Type element = ElementOf(type);
  std::vector<Datum> items;
  RETURN_IF_ERROR(DecodeAll(*proto.mutable_tensor_values(), element, items));
  const DType dtype = items.empty() ? element.dtype : items[0].tensor().dtype();
  RETURN_IF_ERROR(DecodeAll(*proto.mutable_sequence_values(), element, items));
  RETURN_IF_ERROR(DecodeAll(*proto.mutable_map_values(), element, items));
  return Datum::Sequence(dtype, std::move(items));
}

absl::StatusOr<Datum> Decode(onnx::OptionalProto& proto, const Type& type) {
  if (proto.has_tensor_value()) return Decode(*proto.mutable_tensor_value(), ElementOf(type));
  if (proto.has_sequence_value()) return Decode(*proto.mutable_sequence_value(), ElementOf(type));
  if (proto.has_map_value()) return Decode(*proto.mutable_map_value(), ElementOf(type));
  return Datum();
}

template <typename Proto>
absl::StatusOr<NamedDatum> Parse(std::string_view bytes, const Type& type) {
  Proto proto;
  if (!proto.ParseFromString(bytes)) return Invalid("it is not an ", proto.GetTypeName());
  NamedDatum value = {proto.name()};
  ASSIGN_OR_RETURN(value.datum, Decode(proto, type));
  return value;
}

absl::Status Encode(const Datum& datum, onnx::SequenceProto& proto);

absl::Status Encode(const Datum& datum, onnx::TensorProto& proto) {
  // A fresh view forgets how a weight stood in its model file.
  return ToProto(datum.tensor().Reshaped(datum.tensor().dims()), proto);
}

absl::Status Encode(const Datum& datum, onnx::MapProto& proto) {
  const Tensor& keys = datum.keys();
  proto.set_key_type(static_cast<int>(keys.dtype()));
  if (const std::optional<Ints> numbers = keys.ToInts()) {
    proto.mutable_keys()->Assign(numbers->begin(), numbers->end());
  } else {
    for (const std::string& key : keys.elements<std::string>()) proto.add_string_keys(key);
  }
  std::vector<Datum> values;
  for (int64_t i = 0; i < keys.size(); ++i) {
    ASSIGN_OR_RETURN(values.emplace_back(), Pick(datum.values(), 0, i));
  }
  return Encode(Datum::Sequence(datum.values().dtype(), values), *proto.mutable_values());
}

absl::Status Encode(const Datum& datum, onnx::SequenceProto& proto) {
  proto.set_elem_type(onnx::SequenceProto::TENSOR);
  for (const Datum& item : datum.items()) {
    if (item.is_tensor()) {
      RETURN_IF_ERROR(Encode(item, *proto.add_tensor_values()));
    } else if (item.kind() == Datum::Kind::kMap) {
      proto.set_elem_type(onnx::SequenceProto::MAP);
      RETURN_IF_ERROR(Encode(item, *proto.add_map_values()));
    } else {
      proto.set_elem_type(onnx::SequenceProto::SEQUENCE);
      RETURN_IF_ERROR(Encode(item, *proto.add_sequence_values()));
    }
  }
  return absl::OkStatus();
}

absl::Status Encode(const Datum& datum, onnx::OptionalProto& proto) {
  switch (datum.kind()) {
    case Datum::Kind::kTensor:
      proto.set_elem_type(onnx::OptionalProto::TENSOR);
      return Encode(datum, *proto.mutable_tensor_value());
    case Datum::Kind::kSequence:
      proto.set_elem_type(onnx::OptionalProto::SEQUENCE);
      return Encode(datum, *proto.mutable_sequence_value());
    case Datum::Kind::kMap:
      proto.set_elem_type(onnx::OptionalProto::MAP);
      return Encode(datum, *proto.mutable_map_value());
    case Datum::Kind::kNone:
      break;
  }
  proto.set_elem_type(onnx::OptionalProto::UNDEFINED);
  return absl::OkStatus();
}

template <typename Proto>
absl::StatusOr<std::string> Serialize(const NamedDatum& value) {
  Proto proto;
  RETURN_IF_ERROR(Encode(value.datum, proto));
  proto.set_name(value.name);
  if (proto.ByteSizeLong() > INT_MAX) {
    return Invalid(Quote(value.name), " is over 2 GB, which fits only an .npz file");
  }
  return proto.SerializeAsString();
}

}  // namespace

absl::StatusOr<NamedDatum> ParseValueProto(std::string_view bytes, const Type& type) {
  switch (type.kind) {
    case Type::Kind::kSequence:
      return Parse<onnx::SequenceProto>(bytes, type);
    case Type::Kind::kOptional:
      return Parse<onnx::OptionalProto>(bytes, type);
    case Type::Kind::kMap:
      return Parse<onnx::MapProto>(bytes, type);
    default:
      return Parse<onnx::TensorProto>(bytes, type);
  }
}

absl::StatusOr<std::string> SerializeValueProto(const NamedDatum& value, const Type& type) {
  if (type.kind != Type::Kind::kOptional) {
    if (value.datum.is_tensor()) return Serialize<onnx::TensorProto>(value);
    if (value.datum.kind() == Datum::Kind::kSequence) return Serialize<onnx::SequenceProto>(value);
    if (value.datum.kind() == Datum::Kind::kMap) return Serialize<onnx::MapProto>(value);
  }
  return Serialize<onnx::OptionalProto>(value);
}

}  // namespace onnx_opt
