#include "onnx_opt/passes/signature.h"

#include <algorithm>

namespace onnx_opt {
namespace {

template <typename T>
  requires std::is_scalar_v<T>
bool Append(std::string& out, T value) {
  out.append(reinterpret_cast<const char*>(&value),
             sizeof(T));  // NOLINT(bugprone-sizeof-expression)
  return true;
}

bool Append(std::string& out, const std::string& text) {
  Append(out, text.size());
  out += text;
  return true;
}

template <typename T>
  requires std::is_scalar_v<T> || std::is_same_v<T, std::string>
bool Append(std::string& out, const std::vector<T>& items) {
  Append(out, items.size());
  for (const T& item : items) Append(out, item);
  return true;
}

bool Append(std::string& out, const Tensor& tensor) {
  return tensor.is_loaded() && tensor.dtype() != DType::kString && tensor.size() <= 64 &&
         Append(out, tensor.dtype()) && Append(out, tensor.dims()) && Append(out, tensor.ToRaw());
}

}  // namespace

std::optional<std::string> Signature(const Node& node, bool commutative) {
  std::string bytes;
  Append(bytes, node.op().index());
  std::vector<Value*> inputs(node.inputs().begin(), node.inputs().end());
  if (commutative && inputs.size() == 2) std::ranges::sort(inputs);
  Append(bytes, inputs);
  Append(bytes, node.num_outputs());
  for (const Value* output : node.outputs()) Append(bytes, output != nullptr);

  std::vector<const Attribute*> attributes;
  for (const Attribute& attribute : node.attributes()) attributes.push_back(&attribute);
  std::ranges::sort(attributes, {}, &Attribute::name);
  for (const Attribute* attribute : attributes) {
    Append(bytes, attribute->name);
    Append(bytes, static_cast<char>(attribute->payload.index()));
    const auto append = [&](const auto& payload) {
      if constexpr (requires { Append(bytes, payload); }) return Append(bytes, payload);
      return false;
    };
    if (!std::visit(append, attribute->payload)) return std::nullopt;
  }
  return bytes;
}

}  // namespace onnx_opt
