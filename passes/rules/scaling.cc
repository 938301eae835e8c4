#include "onnx_opt/passes/rules/scaling.h"

#include <algorithm>
#include <cmath>

#include "onnx_opt/ops/tensor/parameters.h"
#include "onnx_opt/passes/rules/emit.h"
#include "onnx_opt/passes/rules/query.h"

namespace onnx_opt {
namespace {

std::optional<ChannelAffine> FromBatchNormalization(const Match& m, const Node& node,
                                                    size_t channels) {
  if (node.GetInt("training_mode", 0) != 0 || node.GetInt("spatial", 1) != 1 ||
      node.num_outputs() > 1 || (m.opset() < 7 && node.GetInt("is_test", 0) == 0)) {
    return std::nullopt;
  }
  std::vector<double> parts[4];
  for (int i = 0; i < 4; ++i) {
    parts[i] = Numbers(node.input(1 + i)).value_or(std::vector<double>());
    if (parts[i].size() != channels) return std::nullopt;
  }
  auto& [scale, shift, mean, variance] = parts;
  const double epsilon = node.GetFloat("epsilon", 1e-5F);
  for (size_t i = 0; i < channels; ++i) {
    scale[i] /= std::sqrt(variance[i] + epsilon);
    shift[i] -= mean[i] * scale[i];
  }
  return ChannelAffine{scale, shift};
}

std::optional<ChannelAffine> FromArithmetic(const Match& m, const Node& node, const Value* x,
                                            int axis, size_t channels) {
  const bool is_first = node.input(0) == x;
  const Value* k = node.input(is_first ? 1 : 0);
  std::optional<std::vector<double>> numbers = Numbers(k);
  if (!m.Has(node, kElementwise) || !numbers || k->rank() > x->rank() ||
      (node.Is("Div") && !is_first))
    return std::nullopt;
  // It must vary along that axis alone.
  const int own_axis = axis - (x->rank() - k->rank());
  if (numbers->size() != 1 &&
      (own_axis < 0 || numbers->size() != channels || k->type().dim(own_axis) != channels)) {
    return std::nullopt;
  }
  numbers->resize(channels, numbers->front());
  ChannelAffine affine{std::vector(channels, 1.0), std::vector(channels, 0.0)};
  for (size_t i = 0; i < channels; ++i) {
    const double number = (*numbers)[i];
    if (node.Is("Mul")) affine.scale[i] = number;
    if (node.Is("Div")) affine.scale[i] = 1 / number;
    if (node.Is("Add") || node.Is("Sub"))
      affine.shift[i] = node.Is("Sub") && is_first ? -number : number;
    if (node.Is("Sub") && !is_first) affine.scale[i] = -1;
  }
  return affine;
}

}  // namespace

bool AreTameFactors(const std::vector<double>& factors, DType dtype) {
  const double limit = dtype == DType::kFloat16 ? 0x1p6 : 0x1p40;
  return IsCommonFloat(dtype) && std::ranges::all_of(factors, [&](double factor) {
           return std::abs(factor) <= limit && std::abs(factor) >= 1 / limit;
         });
}

std::optional<ChannelAffine> ChannelAffine::Of(const Match& m, const Node& node, const Value* x,
                                               int axis) {
  constexpr int64_t kMaxChannels = 1 << 18;
  if (!IsCommonFloat(x->dtype()) || axis < 0 || axis >= x->rank()) return std::nullopt;
  const int64_t channels = x->type().dim(axis).constant().value_or(1);
  if (channels < 1 || channels > kMaxChannels) return std::nullopt;
  const bool is_norm = node.Is("BatchNormalization");
  if (is_norm && axis != 1) return std::nullopt;
  std::optional<ChannelAffine> affine = is_norm ? FromBatchNormalization(m, node, channels)
                                                : FromArithmetic(m, node, x, axis, channels);
  // Trained scales are often next to nothing, which does no harm: the shift drowns what is left.
  const double limit = x->dtype() == DType::kFloat16 ? 0x1p8 : 0x1p40;
  const auto is_tame = [&](double number) { return std::abs(number) <= limit; };
  if (!affine || !std::ranges::all_of(affine->scale, is_tame) ||
      !std::ranges::all_of(affine->shift, is_tame) ||
      (!is_norm &&
       !AreTameFactors({std::ranges::max(affine->scale, {}, [](double s) { return std::abs(s); })},
                       x->dtype()))) {
    return std::nullopt;
  }
  return affine;
}

bool ChannelAffine::scales() const { return std::ranges::count(scale, 1.0) < std::ssize(scale); }
bool ChannelAffine::shifts() const { return std::ranges::count(shift, 0.0) < std::ssize(shift); }

const Value* ScaleWeights(Patch& patch, const Value* weights, const std::vector<double>& factors,
                          Ints dims) {
  if (weights->dtype() == DType::kFloat16) {
    const absl::StatusOr<std::vector<double>> numbers = ToDoubles(*weights->constant());
    const auto magnitude = [](double number) { return std::abs(number); };
    const double largest = std::abs(std::ranges::max(factors, {}, magnitude));
    if (!numbers.ok() ||
        std::ranges::any_of(*numbers, [&](double w) { return std::abs(w) * largest > 0x1p15; }))
      return nullptr;
  }
  return patch.Fold("Mul",
                    {weights, EmitNumbers(patch, weights->dtype(), factors, std::move(dims))});
}

}  // namespace onnx_opt
