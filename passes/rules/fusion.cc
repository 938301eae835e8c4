// Standard operators that exporters write out, where the model's opset has them.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "onnx_opt/passes/node_state.h"
#include "onnx_opt/passes/rules/emit.h"
#include "onnx_opt/passes/rules/families.h"
#include "onnx_opt/passes/rules/query.h"

namespace onnx_opt {
namespace {

// Whether the value is a scalar constant, as close to `wanted` as its type and seven digits allow.
bool IsNumber(const Value* value, double wanted, const Value* x) {
  const std::optional<double> number = ScalarOf(value);
  const double tolerance = value->dtype() == DType::kFloat16 ? 1e-3 : 2e-6;
  return number && BroadcastsTo(value, x) &&
         std::abs(*number - wanted) <= tolerance * std::abs(wanted);
}

// The same for the constant of a Mul or Div node, which is to scale by `factor`.
bool ScalesBy(const Node& node, const Value* constant, double factor, const Value* x) {
  return IsNumber(constant, node.Is("Div") ? 1 / factor : factor, x);
}

// Runtimes have these activations for no other types.
bool IsSingleOrHalf(const Value* x) {
  return x->dtype() == DType::kFloat || x->dtype() == DType::kFloat16;
}

// coefficient * x ^ power.
struct Monomial {
  double coefficient = 1;
  int power = 0;
};

// Products of sums would otherwise have billions.
constexpr size_t kMaxMonomials = 4;

// The value as a sum of monomials in x, for the few levels that an activation has.
std::optional<std::vector<Monomial>> PolynomialIn(const Value* value, const Value* x,
                                                  int depth = 6) {
  if (value == x) return std::vector<Monomial>{{1, 1}};
  if (const std::optional<double> number = ScalarOf(value); number && BroadcastsTo(value, x)) {
    return std::vector<Monomial>{{*number, 0}};
  }
  const Node* node = value->producer();
  if (depth == 0 || !node || !value->HasOneUse() || !node->input(0) || !node->input(1) ||
      !IsUnderstood(*node))
    return std::nullopt;
  auto a = PolynomialIn(node->input(0), x, depth - 1);
  auto b = a ? PolynomialIn(node->input(1), x, depth - 1) : std::nullopt;
  if (!b || a->size() * b->size() > kMaxMonomials) return std::nullopt;
  const bool is_by_number = b->size() == 1 && (*b)[0].power == 0;
  if (node->Is("Add")) {
    a->insert(a->end(), b->begin(), b->end());
    return a;
  }
  if (node->Is("Pow") && node->input(0) == x && is_by_number && (*b)[0].coefficient == 3)
    return std::vector<Monomial>{{1, 3}};
  if (node->Is("Div") && is_by_number) (*b)[0].coefficient = 1 / (*b)[0].coefficient;
  if (!node->Is("Mul") && !(node->Is("Div") && is_by_number)) return std::nullopt;
  std::vector<Monomial> product;
  for (const Monomial& s : *a) {
    for (const Monomial& t : *b)
      product.push_back({s.coefficient * t.coefficient, s.power + t.power});
  }
  return product;
}

bool IsPolynomial(const Value* value, const Value* x, const std::vector<Monomial>& wanted) {
  std::optional<std::vector<Monomial>> terms = PolynomialIn(value, x);
  if (!terms) return false;
  std::ranges::sort(*terms, {}, &Monomial::power);
  const double tolerance = x->dtype() == DType::kFloat16 ? 2e-3 : 4e-6;
  return std::ranges::equal(*terms, wanted, [&](const Monomial& a, const Monomial& b) {
    return a.power == b.power && std::abs(a.coefficient / b.coefficient - 1) <= tolerance;
  });
}

// 0.5 * x * (1 + erf(x / sqrt 2)), or the approximation with tanh, in any order.
Rewrite FuseGelu(const Match& m, Patch& patch) {
  const Value *x = m["x"], *argument = m["u"];
  if (!IsSingleOrHalf(x)) return Skip("runtimes lack it for this type");
  const bool is_exact = m.node("f").Is("Erf");
  const double slope = std::sqrt(2 / std::numbers::pi);
  if (!IsNumber(m["half"], 0.5, x) || !IsNumber(m["one"], 1, x) ||
      !IsPolynomial(argument, x,
                    is_exact ? std::vector<Monomial>{{std::sqrt(0.5), 1}}
                             : std::vector<Monomial>{{slope, 1}, {slope * 0.044715, 3}})) {
    return Skip("the constants are others");
  }
  return is_exact ? patch.Add("Gelu", {x}) : patch.Add("Gelu", {x}, {{"approximate", "tanh"}});
}

// Clip(x + 3, 0, 6) / 6.
bool IsHardSigmoid(const Match& m, const Node& scaling) {
  const Value* x = m["x"];
  const Node& clip = m.node("clipped");
  const bool has_bounds = m.opset() < 11
                              ? clip.GetFloat("min", -1) == 0 && clip.GetFloat("max", 0) == 6
                              : ScalarOf(clip.input(1)) == 0.0 && ScalarOf(clip.input(2)) == 6.0;
  return has_bounds && IsNumber(m["three"], 3, x) && ScalesBy(scaling, m["six"], 1.0 / 6, x);
}

Rewrite FuseHardSigmoid(const Match& m, Patch& patch) {
  const Value* x = m["x"];
  if (!IsSingleOrHalf(x)) return Skip("runtimes lack it for this type");
  if (!IsHardSigmoid(m, m.root())) return Skip("the constants are others");
  const Value* gate = patch.Add("HardSigmoid", {x}, {{"alpha", 1.0F / 6}});
  return m["y"] ? patch.Add("Mul", {m["y"], gate}) : gate;
}

// What is left of the above once the layer before it has absorbed the shift.
Rewrite FuseRamp(const Match& m, Patch& patch) {
  const Value* x = m["x"];
  if (!IsSingleOrHalf(x)) return Skip("runtimes lack it for this type");
  const std::optional<double> top = ScalarOf(m["top"]);
  if (ScalarOf(m["zero"]) != 0.0 || !(top > 0x1p-6 && top < 0x1p6) ||
      !ScalesBy(m.root(), m["k"], 1 / *top, x)) {
    return Skip("the constants are others");
  }
  return patch.Add("HardSigmoid", {x}, {{"alpha", static_cast<float>(1 / *top)}, {"beta", 0.0F}});
}

Rewrite FuseHardSwish(const Match& m, Patch& patch) {
  const Node& gate = m.node("gate");
  if (std::abs(gate.GetFloat("alpha", 0.2F) - 1.0F / 6) > 1e-7F ||
      gate.GetFloat("beta", 0.5F) != 0.5F) {
    return Skip("the constants are others");
  }
  return patch.Add("HardSwish", {m["x"]});
}

Rewrite FuseMish(const Match& m, Patch& patch) { return patch.Add("Mish", {m["x"]}); }

Rewrite FuseSwish(const Match& m, Patch& patch) {
  if (!IsSingleOrHalf(m["x"])) return Skip("runtimes lack it for this type");
  return patch.Add("Swish", {m["x"]});
}

Rewrite FuseLeakyRelu(const Match& m, Patch& patch) {
  const Value* x = m["x"];
  if (!IsSingleOrHalf(x)) return Skip("runtimes lack it for this type");
  const std::optional<double> slope = ScalarOf(m["slope"]);
  const bool is_rectifier = m["zero"] ? IsNumber(m["zero"], 0, x)
                                      : slope > 0.0 && slope < 1.0 && m.root().num_inputs() == 2;
  if (!slope || !is_rectifier || !BroadcastsTo(m["slope"], x))
    return Skip("the constants are others");
  return patch.Add("LeakyRelu", {x}, {{"alpha", static_cast<float>(*slope)}});
}

// The axes of these reductions, if they all keep their dims and agree.
std::optional<Ints> CommonAxes(const Match& m, std::initializer_list<const char*> names) {
  std::optional<Ints> common;
  for (const char* name : names) {
    if (!m[name]) continue;
    const std::optional<Ints> axes = ReducedAxes(m, m.node(name));
    if (!axes || axes->empty() || !KeepsDims(m.node(name)) || (common && common != axes))
      return std::nullopt;
    common = axes;
  }
  return common;
}

// Only the form that subtracts the maximum: without that, large inputs give NaN and Softmax would
// not.
Rewrite FuseSoftmax(const Match& m, Patch& patch) {
  const Value* x = m["x"];
  const std::optional<Ints> axes = CommonAxes(m, {"max", "sum"});
  if (!axes || axes->size() != 1 || (m.opset() < 13 && (*axes)[0] != x->rank() - 1))
    return Skip("the axes do not fit");
  return patch.Add("Softmax", {x}, {{"axis", (*axes)[0]}});
}

// (x - mean) / sqrt(variance + epsilon), or x / sqrt(mean of squares + epsilon).
Rewrite FuseNormalization(const Match& m, Patch& patch) {
  const Value* x = m["x"];
  if (!IsSingleOrHalf(x)) return Skip("runtimes lack it for this type");
  const std::optional<Ints> axes = CommonAxes(m, {"mean", "variance"});
  if (!axes || (*axes)[0] != x->rank() - std::ssize(*axes)) return Skip("the axes do not fit");
  const std::optional<double> epsilon = ScalarOf(m["epsilon"]);
  if (!epsilon || !BroadcastsTo(m["epsilon"], x) || (m["two"] && !IsNumber(m["two"], 2, x))) {
    return Skip("the constants are others");
  }
  const Attribute guard("epsilon", static_cast<float>(*epsilon));
  const int64_t axis = (*axes)[0];
  if (const std::optional<Ints> dims = ToInts(std::span(*x->shape()).subspan(axis))) {
    if (std::ranges::count(*dims, 0) > 0) return Skip("runtimes refuse to normalize nothing");
    const Value* ones = patch.Fold("Expand", {patch.Scalar(x->dtype(), 1), patch.IntList(*dims)});
    return patch.Add(m["mean"] ? "LayerNormalization" : "RMSNormalization", {x, ones},
                     {{"axis", axis - x->rank()}, guard});
  }
  if (!m["mean"] || axis != 2 || !x->type().dim(1).is_constant())
    return Skip("the normalized sizes are dynamic");
  const Value* channels = patch.IntList({x->type().dim(1).value()});
  const auto all = [&](double number) {
    return patch.Fold("Expand", {patch.Scalar(x->dtype(), number), channels});
  };
  return patch.Add("InstanceNormalization", {x, all(1), all(0)}, {guard});
}

// A scale or shift that varies only along the normalized axes.
Rewrite AbsorbIntoNormalization(const Match& m, Patch& patch) {
  const Node& norm = m.node("y");
  const Value *k = m["k"], *scale = norm.input(1), *bias = norm.input(2);
  const bool is_shift = m.root().Is("Add");
  if (is_shift ? norm.Is("RMSNormalization") || bias : bias || Fill(scale) != 1.0)
    return Skip("it has one already");
  const std::optional<Ints> dims = scale->shape() ? ToInts(*scale->shape()) : std::nullopt;
  if (!dims || !k->is_initializer() || k->dtype() != scale->dtype() || !BroadcastsTo(k, m["y"]) ||
      Product(*k->shape()) != Product(*scale->shape()) || !BroadcastsTo(scale, k)) {
    return Skip("the operand has another shape");
  }
  k = EmitReshape(m, patch, k, *scale->shape());
  if (!k) return Skip("the operand has another shape");
  return patch.Copy(norm, InputsWith(norm, is_shift ? 2 : 1, k)).output();
}

constexpr Numerics kRounding = Numerics::kRounding;

constexpr Rule kRules[] = {
    {.name = "fuse-gelu",
     .summary = "GELU, exact or with tanh, becomes Gelu (opset 20)",
     .pattern = "Mul(Mul(x, Add(f:Erf|Tanh(u), #one)), #half); Mul(Mul(x, #half), "
                "Add(f:Erf|Tanh(u), #one));"
                "Mul(x, Mul(Add(f:Erf|Tanh(u), #one), #half))",
     .numerics = kRounding,
     .rewrite = FuseGelu},
    {.name = "fuse-hard-sigmoid",
     .summary = "Clip(x + 3, 0, 6) / 6 => HardSigmoid(x)",
     .pattern = "Mul|Div(clipped:Clip(Add(x, #three)), #six); Mul|Div(Mul(y, clipped:Clip(Add(x, "
                "#three))), #six)",
     .numerics = kRounding,
     .rewrite = FuseHardSigmoid},
    {.name = "fuse-ramp",
     .summary = "Clip(x, 0, c) / c => HardSigmoid(x)",
     .pattern = "Mul|Div(Clip(x, #zero, #top), #k)",
     .numerics = kRounding,
     .rewrite = FuseRamp},
    {.name = "fuse-hard-swish",
     .summary = "x * HardSigmoid(x) => HardSwish(x) (opset 14)",
     .pattern = "Mul(x, gate:HardSigmoid(x))",
     .numerics = kRounding,
     .rewrite = FuseHardSwish},
    {.name = "fuse-mish",
     .summary = "x * Tanh(Softplus(x)) => Mish(x) (opset 18)",
     .pattern = "Mul(x, Tanh(Softplus(x)))",
     .numerics = kRounding,
     .rewrite = FuseMish},
    {.name = "fuse-swish",
     .summary = "x * Sigmoid(x) => Swish(x) (opset 24)",
     .pattern = "Mul(x, Sigmoid(x))",
     .numerics = kRounding,
     .rewrite = FuseSwish},
    {.name = "fuse-leaky-relu",
     .summary = "Max(x, a * x), or the same with Where, becomes LeakyRelu",
     .pattern =
         "Max(x, Mul(x, #slope)); Where(Greater|GreaterOrEqual(x, #zero), x, Mul(x, #slope))",
     .numerics = Numerics::kSignOfZero,
     .rewrite = FuseLeakyRelu},
    {.name = "fuse-softmax",
     .summary = "Exp(x - max) / sum => Softmax(x)",
     .pattern = "Div(e:Exp(Sub(x, max:ReduceMax(x))), sum:ReduceSum(e))",
     .numerics = kRounding,
     .rewrite = FuseSoftmax},
    {.name = "fuse-layer-norm",
     .summary = "(x - mean) / deviation => LayerNormalization (opset 17) or InstanceNormalization",
     .pattern =
         "Div(d:Sub(x, mean:ReduceMean(x)), Sqrt(Add(variance:ReduceMean(Pow(d, #two)), "
         "#epsilon)));"
         "Div(d:Sub(x, mean:ReduceMean(x)), Sqrt(Add(variance:ReduceMean(Mul(d, d)), #epsilon)))",
     .numerics = kRounding,
     .rewrite = FuseNormalization},
    {.name = "fuse-rms-norm",
     .summary = "x / root mean square => RMSNormalization (opset 23)",
     .pattern = "Div(x, Sqrt(Add(variance:ReduceMean(Pow(x, #two)), #epsilon)));"
                "Div(x, Sqrt(Add(variance:ReduceMean(Mul(x, x)), #epsilon)))",
     .numerics = kRounding,
     .rewrite = FuseNormalization},
    {.name = "absorb-into-norm",
     .summary = "A normalization takes in the scale and shift that follow it",
     .pattern = "Mul|Add(y:LayerNormalization|RMSNormalization, #k)",
     .numerics = kRounding,
     .rewrite = AbsorbIntoNormalization},
};

}  // namespace

std::span<const Rule> FusionRules() { return kRules; }

}  // namespace onnx_opt
