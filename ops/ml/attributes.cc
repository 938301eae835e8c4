#include "onnx_opt/ops/ml/attributes.h"

#include "onnx_opt/ops/tensor/parameters.h"

namespace onnx_opt {
namespace {

Tensor AsVector(const Node& node, std::string_view name) {
  if (const auto* list = node.Find<Ints>(name)) return Tensor::Vector(*list);
  if (const auto* list = node.Find<std::vector<float>>(name)) return Tensor::Vector(*list);
  if (const auto* list = node.Find<std::vector<std::string>>(name)) return Tensor::Vector(*list);
  if (const auto* tensor = node.Find<Tensor>(name)) return tensor->Reshaped({tensor->size()});
  return {};
}

}  // namespace

Tensor FirstList(const Node& node, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (Tensor list = AsVector(node, name); list.size() > 0) return list;
  }
  return Tensor::Vector(Ints{});
}

absl::StatusOr<std::vector<double>> NumbersOf(const Node& node, std::string_view name) {
  return ToDoubles(FirstList(node, {name, absl::StrCat(name, "_as_tensor")}));
}

absl::StatusOr<Tensor> ClassLabelsOf(const Node& node) {
  const Tensor labels =
      FirstList(node, {"classlabels_strings", "classlabels_ints", "classlabels_int64s"});
  if (labels.size() == 0) return Invalid("has no class labels");
  return labels.Load();
}

}  // namespace onnx_opt
