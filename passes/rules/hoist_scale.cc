#include "onnx_opt/passes/rules/hoist_scale.h"

#include <algorithm>

#include "onnx_opt/passes/rules/query.h"
#include "onnx_opt/passes/rules/scaling.h"

namespace onnx_opt {
namespace {

constexpr int kMaxDepth = 8;
constexpr int64_t kMaxFactors = 1 << 17;

// One number, or one for each index of an axis.
struct Factors {
  bool is_scalar() const { return axis < 0; }
  std::vector<double> numbers;
  int axis = -1;
};

// The same factors for the input of a Reshape, in one of whose axes theirs must lie.
std::optional<Factors> BeforeReshape(const Factors& factors, const Shape& from, const Shape& to) {
  const std::optional<int64_t> stride = Product(std::span(to).subspan(factors.axis + 1)).constant();
  const int64_t count = std::ssize(factors.numbers);
  int64_t step = 1;
  for (int axis = static_cast<int>(from.size()) - 1; stride > 0 && axis >= 0; --axis) {
    const int64_t size = from[axis].constant().value_or(0);
    if (size < 1 || size > kMaxFactors || *stride % step != 0) break;
    if (step * size % (*stride * count) == 0) {
      Factors before{.axis = axis};
      for (int64_t i = 0; i < size; ++i)
        before.numbers.push_back(factors.numbers[i * step / *stride % count]);
      return before;
    }
    step *= size;
  }
  return std::nullopt;
}

// The factors for the whole of which `part` is to be scaled.
std::optional<Factors> BeforeSplit(double factor, const Value* part) {
  const Node& split = *part->producer();
  if (!split.input(0)->shape()) return std::nullopt;
  Factors before{.axis = AxisIn(split, 0, split.input(0)->rank())};
  for (const Value* each : split.outputs()) {
    const int64_t size = each ? each->type().dim(before.axis).constant().value_or(0) : 0;
    if (size < 1 || size > kMaxFactors) return std::nullopt;
    before.numbers.insert(before.numbers.end(), size, each == part ? factor : 1);
  }
  return before;
}

// The factors for the first input of a node that only moves data.
std::optional<Factors> Before(const Match& m, const Value* value, const Factors& factors) {
  const Node& node = *value->producer();
  const bool reshapes = m.Has(node, kReshapes);
  if (factors.is_scalar()) {
    if (node.Is("Split")) return BeforeSplit(factors.numbers[0], value);
    if (reshapes || node.Is("Transpose") || node.Is("Slice") || node.Is("Gather")) return factors;
  } else if (node.input(0) && node.input(0)->shape()) {
    if (reshapes) return BeforeReshape(factors, *node.input(0)->shape(), *value->shape());
    if (node.Is("Transpose")) {
      return Factors{factors.numbers, static_cast<int>((*Permutation(node))[factors.axis])};
    }
  }
  return std::nullopt;
}

const Value* Rescale(const Match& m, Patch& patch, const Value* value, const Factors& factors,
                     int depth) {
  const Node* node = value->producer();
  if (depth == 0 || !node || node->graph() != m.root().graph() || !value->HasOneUse() ||
      !ProducedBy(value, node->op_type())) {
    return nullptr;
  }
  // Factors that vary must do so along the last axis, which the weights share.
  const auto scaled = [&](const Value* weights) -> const Value* {
    if (!weights->is_initializer() || !weights->constant()) return nullptr;
    if (factors.is_scalar()) return ScaleWeights(patch, weights, factors.numbers, {});
    const int64_t count = std::ssize(factors.numbers);
    const bool fits = factors.axis == value->rank() - 1 &&
                      (node->Is("Add") || (node->Is("MatMul") && weights->rank() >= 2));
    return fits ? ScaleWeights(patch, weights, factors.numbers, {count}) : nullptr;
  };
  Values inputs = InputsOf(*node);
  if (node->Is("MatMul") || node->Is("Gemm") || node->Is("Conv")) {
    for (const Value*& input : std::span(inputs).subspan(1)) {
      if (!input) continue;
      input = scaled(input);
      if (!input) return nullptr;
    }
  } else if (node->Is("Add")) {
    if (inputs[0]->constant()) std::swap(inputs[0], inputs[1]);
    if (!inputs[1]->constant() || (!factors.is_scalar() && !SameShape(inputs[0], value)))
      return nullptr;
    inputs[0] = Rescale(m, patch, inputs[0], factors, depth - 1);
    inputs[1] = inputs[0] ? scaled(inputs[1]) : nullptr;
    if (!inputs[1]) return nullptr;
  } else {
    const std::optional<Factors> before = Before(m, value, factors);
    if (!before) return nullptr;
    // An embedding table counts as weights.
    inputs[0] = node->Is("Gather") && inputs[0]->constant()
                    ? scaled(inputs[0])
                    : Rescale(m, patch, inputs[0], *before, depth - 1);
    if (!inputs[0]) return nullptr;
  }
  patch.InsertBefore(*node);
  const Node& copy = patch.Copy(*node, inputs);
  for (int i = 0; i < node->num_outputs(); ++i) {
    if (i != value->index()) patch.Replace(node->output(i), copy.output(i));
  }
  return copy.output(value->index());
}

}  // namespace

const Value* Rescaled(const Match& m, Patch& patch, const Value* value, double factor) {
  return Rescale(m, patch, value, {{factor}}, kMaxDepth);
}

}  // namespace onnx_opt
