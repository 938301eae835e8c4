// Conversions between the IR and ONNX's messages, for the few sources that talk to libonnx.
#pragma once

#include <functional>
#include <optional>

#include "onnx_opt/ir/model.h"

namespace onnx {
class FunctionProto;
class ModelProto;
class NodeProto;
class TensorProto;
class TypeProto;
}  // namespace onnx

namespace onnx_opt {

// The bytes of a tensor that are not in its message. A size of -1 asks for as many as it needs.
struct Payload {
  FileRange range;
  TensorRecord::Encoding encoding;
};

// Finds a tensor's payload, if it has one, and removes the reference to it from the message.
using PayloadFinder = std::function<absl::StatusOr<std::optional<Payload>>(onnx::TensorProto&)>;

// Smaller tensors are always in memory, and always saved inside the model.
inline constexpr int64_t kLargeTensorBytes = 1024;

// These take their messages apart.
absl::StatusOr<Model> FromProto(onnx::ModelProto& proto, const PayloadFinder& find = nullptr);
absl::StatusOr<Function> FromProto(onnx::FunctionProto& proto);
absl::StatusOr<Tensor> FromProto(onnx::TensorProto& proto, const PayloadFinder& find = nullptr);
Type FromProto(const onnx::TypeProto& proto);

// Returns true if it has seen to a tensor's bytes, which then stay out of the message.
using PayloadTaker = std::function<bool(const Tensor&, onnx::TensorProto&)>;

// These fill an empty message. Values that lack a name of their own in the model are given one.
absl::Status ToProto(const Model& model, onnx::ModelProto& proto,
                     const PayloadTaker& take = nullptr);
absl::Status ToProto(const Node& node, onnx::NodeProto& proto);
absl::Status ToProto(const Tensor& tensor, onnx::TensorProto& proto,
                     const PayloadTaker& take = nullptr);
void ToProto(const Type& type, onnx::TypeProto& proto);

}  // namespace onnx_opt
