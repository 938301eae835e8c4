// Constant scales and shifts disappear into the weights of the layer beside them.
#include <algorithm>
#include <cmath>

#include "onnx_opt/passes/rules/emit.h"
#include "onnx_opt/passes/rules/families.h"
#include "onnx_opt/passes/rules/fusable.h"
#include "onnx_opt/passes/rules/hoist_scale.h"
#include "onnx_opt/passes/rules/query.h"
#include "onnx_opt/passes/rules/relayout.h"
#include "onnx_opt/passes/rules/scaling.h"

namespace onnx_opt {
namespace {

// Dims that put `size` numbers along one axis of a tensor of this rank.
Ints Along(int axis, int rank, int64_t size) {
  Ints dims(rank - axis, 1);
  dims[0] = size;
  return dims;
}

// A ConvTranspose's weights are [groups, inputs, outputs, ...] with the first two merged.
const Value* ScaleTransposedKernel(Patch& patch, const Node& conv,
                                   const std::vector<double>& scale) {
  const Value* w = conv.input(1);
  const int64_t inputs = w->constant()->dim(0), outputs = w->constant()->dim(1);
  const int64_t groups = conv.GetInt("group", 1);
  if (groups == 1) return ScaleWeights(patch, w, scale, Along(1, w->rank(), outputs));
  std::vector<double> factors;
  factors.reserve(inputs * outputs);
  for (int64_t i = 0; i < inputs * outputs; ++i)
    factors.push_back(scale[i / outputs / (inputs / groups) * outputs + i % outputs]);
  Ints dims = Along(0, w->rank(), inputs);
  dims[1] = outputs;
  return ScaleWeights(patch, w, factors, dims);
}

// The layer's second input, with each output channel scaled.
const Value* ScaleOutputs(Patch& patch, const Node& layer, const std::vector<double>& scale) {
  const Value* w = layer.input(1);
  if (layer.Is("ConvTranspose")) return ScaleTransposedKernel(patch, layer, scale);
  const bool is_by_column =
      layer.Is("MatMul") || (layer.Is("Gemm") && layer.GetInt("transB", 0) == 0);
  return ScaleWeights(patch, w, scale,
                      Along(is_by_column ? w->rank() - 1 : 0, w->rank(), std::ssize(scale)));
}

Rewrite AbsorbAffine(const Match& m, Patch& patch) {
  const Node& layer = m.node("y");
  const Value *y = m["y"], *w = layer.input(1), *bias = layer.input(2);
  if (layer.num_outputs() > 1 || layer.GetInt("training_mode", 0) != 0 ||
      layer.GetInt("spatial", 1) != 1 || (layer.Is("MatMul") && w->rank() < 2) ||
      w->dtype() != y->dtype()) {
    return Skip("the layer has no output channels");
  }
  const int axis = layer.Is("MatMul") ? y->rank() - 1 : 1;
  const std::optional<ChannelAffine> affine = ChannelAffine::Of(m, m.root(), y, axis);
  if (!affine || !y->type().dim(axis).is_constant() ||
      (layer.Is("MatMul") && layer.input(0)->rank() < 1)) {
    return Skip("it is not a tame scale and shift by channel");
  }
  const int64_t channels = std::ssize(affine->scale);
  if (layer.Is("MatMul") && affine->shifts()) return Skip("MatMul has no bias");
  // A runtime looks for the weights right behind their DequantizeLinear, and for a bias to match.
  std::optional<std::vector<double>> shift = bias ? Numbers(bias) : std::vector(channels, 0.0);
  if (!w->constant() || !shift ||
      (bias && (bias->dtype() != y->dtype() || shift->empty() ||
                (shift->size() != 1 && bias->type().dim(-1) != std::ssize(*shift))))) {
    return Skip("the weights are not constant");
  }
  shift->resize(channels, shift->front());
  const double beta = layer.Is("Gemm") ? layer.GetFloat("beta", 1) : 1;
  for (int64_t i = 0; i < channels; ++i)
    (*shift)[i] = (*shift)[i] * beta * affine->scale[i] + affine->shift[i];

  Values inputs =
      InputsWith(layer, 1, affine->scales() ? ScaleOutputs(patch, layer, affine->scale) : w);
  if (!inputs[1] || (y->dtype() == DType::kFloat16 &&
                     std::ranges::any_of(*shift, [](double b) { return std::abs(b) > 0x1p15; }))) {
    return Skip("the weights would overflow");
  }
  if (bias || affine->shifts()) {
    inputs.resize(std::max<size_t>(inputs.size(), 3));
    inputs[2] = EmitNumbers(patch, y->dtype(), *shift, {channels});
  }
  return patch.Copy(layer, inputs, {{"beta", {}}});
}

// The layer can then absorb the constant, or runtimes fuse the two.
Rewrite HoistBias(const Match& m, Patch& patch) {
  const Value *y = m["y"], *shaped = m["shaped"], *k = m["k"];
  if (!y->shape() || !SameShape(shaped, m.out()) || !k->is_initializer() || y->rank() < 2 ||
      !m.node("y").input(1)->constant()) {
    return Skip("the constant does not go by output channel");
  }
  const Value* moved = Relayout::Reshaping(*shaped->shape(), *y->shape()).Apply(m, patch, k);
  Shape by_channel(y->rank(), 1);
  by_channel[1] = y->type().dim(1);
  if (!moved || !moved->shape() || !BroadcastsTo(*moved->shape(), by_channel)) {
    return Skip("the constant does not go by output channel");
  }
  const Node& reshape = m.node("shaped");
  return patch.Copy(reshape, InputsWith(reshape, 0, patch.Add(m.root().op(), {y, moved})));
}

// Only a scale: a shift would be missing in the padding.
Rewrite AbsorbInputScale(const Match& m, Patch& patch) {
  const Node &layer = m.root(), &scaling = m.node("y");
  const Value *x = m["x"], *w = m["w"];
  if (EndsWrittenOutOperator(scaling)) return Skip("runtimes fuse the scale with what precedes it");
  const bool is_conv = layer.Is("Conv");
  const std::optional<ChannelAffine> affine =
      x->rank() < 2 || w->rank() < 2 || layer.GetInt("transA", 0) != 0
          ? std::nullopt
          : ChannelAffine::Of(m, scaling, x, is_conv ? 1 : x->rank() - 1);
  if (!affine || !SameShape(x, m["y"]) || !AreTameFactors(affine->scale, x->dtype()))
    return Skip("it is not a tame scale by channel");
  std::vector<double> factors = affine->scale;
  Ints dims = Along(is_conv || layer.GetInt("transB", 0) != 0 ? 1 : w->rank() - 2, w->rank(),
                    std::ssize(factors));
  if (std::ranges::count(factors, factors[0]) == std::ssize(factors)) {
    factors.resize(1);
    dims.clear();
  } else if (layer.GetInt("group", 1) != 1) {
    return Skip("the Conv has groups");
  }
  const Value* scaled = ScaleWeights(patch, w, factors, dims);
  if (!scaled) return Skip("the weights would overflow");
  Values inputs = InputsWith(layer, 1, scaled);
  inputs[0] = x;
  return patch.Copy(layer, inputs);
}

Rewrite HoistScale(const Match& m, Patch& patch) {
  const std::optional<double> number = ScalarOf(m["k"]);
  const Value* x = m["x"];
  const double factor = !number ? 0 : m.root().Is("Div") ? 1 / *number : *number;
  // In float16 small weights would underflow.
  if (!AreTameFactors({factor}, x->dtype()) || x->dtype() == DType::kFloat16 ||
      !BroadcastsTo(m["k"], x)) {
    return Skip("it is not a tame scalar");
  }
  const Value* result = Rescaled(m, patch, x, factor);
  if (!result) return Skip("it does not come from weights alone");
  return result;
}

constexpr Rule kRules[] = {
    {.name = "absorb-batch-norm",
     .summary = "Conv, ConvTranspose or Gemm absorbs the BatchNormalization after it",
     .pattern = "BatchNormalization(y:Conv|ConvTranspose|Gemm|BatchNormalization)",
     .numerics = Numerics::kRounding,
     .rewrite = AbsorbAffine},
    {.name = "absorb-scale-and-bias",
     .summary = "A layer absorbs a constant scale or shift of its output channels",
     .pattern = "Add|Sub|Mul|Div(y:Conv|ConvTranspose|Gemm|MatMul|BatchNormalization|"
                "InstanceNormalization, #k);"
                "Sub(#k, y:Conv|ConvTranspose|Gemm|BatchNormalization)",
     .numerics = Numerics::kRounding,
     .rewrite = AbsorbAffine},
    {.name = "hoist-bias",
     .summary = "A bias or scale of a layer's channels moves in front of a Reshape",
     .pattern = "Add|Mul(shaped:@reshape(y:Conv|ConvTranspose|Gemm), #k)",
     .rewrite = HoistBias},
    {.name = "absorb-input-scale",
     .summary = "Conv, Gemm or MatMul absorbs a constant scale of its input channels",
     .pattern = "Conv|Gemm|MatMul(y:Mul|Div(x, #k), #w)",
     .numerics = Numerics::kRounding,
     .phase = Phase::kLate,
     .rewrite = AbsorbInputScale},
    {.name = "hoist-scale",
     .summary = "A scalar factor moves through layout changes, Splits and biases into weights",
     .pattern = "Mul|Div(x, #k)",
     .numerics = Numerics::kRounding,
     .phase = Phase::kLate,
     .rewrite = HoistScale},
};

}  // namespace

std::span<const Rule> LinearRules() { return kRules; }

}  // namespace onnx_opt
