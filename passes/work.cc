#include "onnx_opt/passes/work.h"

#include <algorithm>
#include <cmath>

#include "onnx_opt/passes/surgery/known.h"

namespace onnx_opt {
namespace {

constexpr double kMultiplyAddsPerStep = 8;
constexpr double kStepsPerStringByte = 4;

// An unknown size counts as 1.
double Elements(const Value* value) {
  if (!value) return 0;
  double count = 1;
  for (int axis = 0; axis < value->rank(); ++axis)
    count *= std::max<double>(value->type().dim(axis).constant().value_or(1), 1);
  return count;
}

double Elements(std::span<Value* const> values) {
  double count = 0;
  for (const Value* value : values) count += Elements(value);
  return count;
}

bool HasStrings(std::span<Value* const> values) {
  return std::ranges::any_of(values,
                             [](const Value* v) { return v && v->dtype() == DType::kString; });
}

// No string of the result is longer.
double StringBytes(const Node& node) {
  size_t longest = 0;
  const auto note = [&](std::span<const std::string> texts) {
    for (const std::string& text : texts) longest = std::max(longest, text.size());
  };
  for (const Value* input : node.inputs()) {
    const Tensor* tensor = input ? input->constant() : nullptr;
    if (tensor && tensor->dtype() == DType::kString && tensor->is_loaded())
      note(tensor->elements<std::string>());
  }
  for (const Attribute& attribute : node.attributes()) {
    if (const auto* text = attribute.get<std::string>()) note({text, 1});
    if (const auto* texts = attribute.get<std::vector<std::string>>()) note(*texts);
  }
  return sizeof(std::string) + 2.0 * longest;
}

// The times that an operator may come back to each element.
double Visits(const Node& node) {
  if (IsOneOf(node, "MaxPool AveragePool LpPool")) {
    double window = 1;
    for (const int64_t size : node.GetInts("kernel_shape")) window *= std::max<int64_t>(size, 1);
    return window;
  }
  if (node.Is("RoiAlign")) {
    const double samples = node.GetInt("sampling_ratio", 0);
    return std::max(samples * samples, Elements(node.input(0)));
  }
  if (node.Is("Einsum")) {
    double product = 1;
    for (const Value* input : node.inputs()) product *= Elements(input);
    const double pair = std::sqrt(product * Elements(node.output())) / kMultiplyAddsPerStep;
    return (node.num_inputs() > 2 ? product : pair) / Elements(node.output());
  }
  if (node.Is("LRN")) return std::min<double>(node.GetInt("size", 1), Elements(node.input(0)));
  if (node.Is("Det")) return std::sqrt(Elements(node.input(0)));
  // Its longest row of parts sets the width of all.
  if (node.Is("StringSplit")) return StringBytes(node);
  return IsOneOf(node, "NonMaxSuppression MaxRoiPool") ? Elements(node.input(0)) : 1;
}

}  // namespace

Dim MultiplyAdds(const Node& node, absl::FunctionRef<const Type&(const Value*)> type_of) {
  const auto sizes = [&](const Value* value, int first, int count = 64) -> Dim {
    const int rank = value ? type_of(value).rank() : -1;
    if (first < 0) first += rank;
    if (rank < 0 || first < 0 || first > rank) return {};
    return Product(std::span(*type_of(value).shape).subspan(first, std::min(count, rank - first)));
  };
  const Value *x = node.input(0), *y = node.output();
  if (node.Is("MatMul") || node.Is("MatMulInteger") || node.Is("QLinearMatMul"))
    return sizes(y, 0) * sizes(x, -1);
  if (node.Is("Gemm")) return sizes(x, 0) * sizes(y, -1);
  if (node.Is("Conv") || node.Is("ConvInteger") || node.Is("DeformConv"))
    return sizes(y, 0) * sizes(node.input(1), 1);
  if (node.Is("QLinearConv")) return sizes(y, 0) * sizes(node.input(3), 1);
  if (node.Is("ConvTranspose")) return sizes(x, 0) * sizes(node.input(1), 1);
  if (node.Is("RNN") || node.Is("GRU") || node.Is("LSTM"))
    return sizes(x, 0, 2) * (sizes(node.input(1), 0) + sizes(node.input(2), 0));
  if (node.Is("Attention")) {
    return (sizes(x, 0) + sizes(y, 0)) *
           (sizes(node.input(1), -2, 1) + (node.input(4) ? sizes(node.input(4), -2, 1) : 0));
  }
  return node.Is("Einsum") || !node.subgraphs().empty() ? Dim() : 0;
}

double StepsToRun(const Node& node) {
  double steps = (Elements(node.inputs()) + Elements(node.outputs())) * std::max(Visits(node), 1.0);
  if (HasStrings(node.inputs()) || HasStrings(node.outputs()))
    steps *= StringBytes(node) * kStepsPerStringByte;
  const Dim products = MultiplyAdds(node, [](const Value* v) -> const Type& { return v->type(); });
  return steps + products.constant().value_or(0) / kMultiplyAddsPerStep;
}

}  // namespace onnx_opt
