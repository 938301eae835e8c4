// TypeProto to Type and back.
#include "onnx_opt/ir/io/proto.h"
#include "onnx_opt/ir/io/residue.h"

namespace onnx_opt {
namespace {

using Kind = Type::Kind;

template <typename Message>
Type ReadTensorType(Kind kind, const Message& proto) {
  Type type{.kind = kind, .dtype = static_cast<DType>(proto.elem_type())};
  if (!proto.has_shape()) return type;
  type.shape.emplace().reserve(proto.shape().dim_size());
  for (const auto& dim : proto.shape().dim()) {
    type.shape->push_back(dim.has_dim_value()       ? Dim(dim.dim_value())
                          : dim.dim_param().empty() ? Dim()
                                                    : Dim::Symbol(dim.dim_param()));
  }
  return type;
}

Type Read(const onnx::TypeProto& proto) {
  switch (proto.value_case()) {
    case onnx::TypeProto::kTensorType:
      return ReadTensorType(Kind::kTensor, proto.tensor_type());
    case onnx::TypeProto::kSparseTensorType:
      return ReadTensorType(Kind::kSparseTensor, proto.sparse_tensor_type());
    case onnx::TypeProto::kSequenceType:
      return Type::Sequence(Read(proto.sequence_type().elem_type()));
    case onnx::TypeProto::kOptionalType:
      return Type::Optional(Read(proto.optional_type().elem_type()));
    case onnx::TypeProto::kMapType:
      return Type::Map(static_cast<DType>(proto.map_type().key_type()),
                       Read(proto.map_type().value_type()));
    case onnx::TypeProto::kOpaqueType:
      return {.kind = Kind::kOpaque};
    default:
      return {};
  }
}

template <typename Message>
void WriteTensorType(const Type& type, Message& proto) {
  if (type.dtype != DType::kUndefined) proto.set_elem_type(static_cast<int>(type.dtype));
  if (!type.shape) return;
  onnx::TensorShapeProto& shape = *proto.mutable_shape();
  for (const Dim& dim : *type.shape) {
    auto& entry = *shape.add_dim();
    if (dim.is_constant()) {
      entry.set_dim_value(dim.value());
    } else if (dim.is_known()) {
      entry.set_dim_param(dim.ToString());
    }
  }
}

}  // namespace

Type FromProto(const onnx::TypeProto& proto) {
  Type type = Read(proto);
  onnx::TypeProto again;
  ToProto(type, again);
  if (type.kind == Kind::kUnknown || again.ByteSizeLong() != proto.ByteSizeLong()) {
    type.record = std::make_shared<std::string>(proto.SerializeAsString());
  }
  return type;
}

void ToProto(const Type& type, onnx::TypeProto& proto) {
  if (type.record) {
    Restore(*type.record, proto);
    if (Identical(Read(proto), type)) return;
    proto.Clear();
  }
  switch (type.kind) {
    case Kind::kTensor:
      return WriteTensorType(type, *proto.mutable_tensor_type());
    case Kind::kSparseTensor:
      return WriteTensorType(type, *proto.mutable_sparse_tensor_type());
    case Kind::kSequence:
      return ToProto(*type.element, *proto.mutable_sequence_type()->mutable_elem_type());
    case Kind::kOptional:
      return ToProto(*type.element, *proto.mutable_optional_type()->mutable_elem_type());
    case Kind::kMap:
      proto.mutable_map_type()->set_key_type(static_cast<int>(type.dtype));
      return ToProto(*type.element, *proto.mutable_map_type()->mutable_value_type());
    case Kind::kOpaque:
      proto.mutable_opaque_type();
      return;
    case Kind::kUnknown:
      return;
  }
}

}  // namespace onnx_opt
