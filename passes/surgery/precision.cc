#include "onnx_opt/passes/surgery/precision.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <unordered_set>

#include "onnx_opt/ir/traverse.h"
#include "onnx_opt/passes/inline_functions.h"
#include "onnx_opt/passes/steps.h"
#include "onnx_opt/passes/surgery/retype.h"
#include "onnx_opt/passes/surgery/weights.h"

namespace onnx_opt {
namespace {

// A quarter of float16's limit, since other inputs will give other numbers than those seen.
constexpr double kLargest = 16384;
// Its smallest number with all its bits.
constexpr double kSmallest = 0x1p-14;

// Decides which nodes can do with float16. A value is "wide" if it may not fit, or if it counts
// something and so needs all its digits. Whatever reads or makes such a value stays in float.
class HalfPlan {
 public:
  HalfPlan(const Model& model, const Known& known, const Magnitudes& seen)
      : known_(known), seen_(seen) {
    for (const Value* input : model.graph().inputs()) MarkIfSeenLarge(input);
    std::vector<const Node*> steps;
    ForEachNode(model.graph(), [&](const Node& node) {
      Follow(node);
      if (IsStep(node)) steps.push_back(&node);
    });
    KeepAncestors(std::move(steps));
  }

  bool ShouldMove(const Node& node) {
    if (kept_.contains(&node)) return false;
    // Light work on floats is not worth a Cast in front of it.
    const auto is_worth_it = [&](const Value* input) {
      return input && known_.type(input).dtype == DType::kFloat &&
             (half_.contains(input) || (input->constant() && input->constant()->size() >= 1024));
    };
    if (!std::ranges::any_of(node.inputs(), is_worth_it) &&
        !IsOneOf(node, "Conv ConvTranspose MatMul Gemm Attention")) {
      return false;
    }
    half_.insert(node.outputs().begin(), node.outputs().end());
    return true;
  }

 private:
  void MarkIfSeenLarge(const Value* value) {
    const auto found = value->graph()->parent() ? seen_.end() : seen_.find(value->name());
    if (found != seen_.end() && found->second > kLargest) wide_.insert(value);
  }

  // The largest finite magnitude in a float constant; 1 for other values.
  double Magnitude(const Value* value) {
    const Tensor* tensor = value ? known_.constant(value) : nullptr;
    if (!tensor || tensor->dtype() != DType::kFloat) return 1;
    const auto [entry, is_new] = magnitudes_.try_emplace(value, 0);
    if (is_new) entry->second = LargestMagnitude(*tensor).value_or(INFINITY);
    return entry->second;
  }

  bool MayGrowLarge(const Node& node) const {
    if (node.Is("Cast"))
      return BitWidth(known_.type(node.input(0)).dtype) > 8 &&
             known_.type(node.input(0)).dtype != DType::kFloat16;
    return IsOneOf(node,
                   "Pow Exp Range CumSum ReduceSum ReduceSumSquare ReduceProd ReduceL1 ReduceL2 "
                   "Reciprocal") ||
           (node.Is("Mul") && node.input(0) == node.input(1));
  }

  void Follow(const Node& node) {
    bool reads_wide = false, is_delicate = false;
    for (const Value* input : node.inputs()) {
      const double magnitude = Magnitude(input);
      reads_wide |= wide_.contains(input) || magnitude > 65504;
      // A tiny constant guards a division; a tiny bias or variance beside other inputs does too.
      is_delicate |= magnitude > 0 && magnitude < kSmallest;
    }
    const Tensor* fill = node.Is("ConstantOfShape") ? node.Find<Tensor>("value") : nullptr;
    // These bring a wide value back to the scale of the activations.
    const bool narrows =
        IsOneOf(node,
                "Softmax Sigmoid Tanh Erf Sin Cos Log Attention GridSample LayerNormalization "
                "RMSNormalization "
                "InstanceNormalization GroupNormalization BatchNormalization Conv ConvTranspose") ||
        (node.Is("Div") && !wide_.contains(node.input(0))) ||
        (IsOneOf(node, "MatMul Gemm") && known_.constant(node.input(1)));
    const bool makes_wide = !narrows && (reads_wide || is_delicate || fill || MayGrowLarge(node));
    bool is_wide = false;
    for (const Value* output : node.outputs()) {
      if (!output || known_.type(output).dtype != DType::kFloat) continue;
      if (makes_wide) wide_.insert(output);
      MarkIfSeenLarge(output);
      is_wide |= wide_.contains(output);
    }
    if (reads_wide || is_delicate || is_wide) kept_.insert(&node);
  }

  // Where a small error becomes another size, index or choice of elements.
  bool IsStep(const Node& node) const {
    if (!node.input(0) || known_.type(node.input(0)).dtype != DType::kFloat) return false;
    return IsOneOf(node, "Floor Ceil Round NonMaxSuppression Atan STFT DFT") ||
           MagnifiesAllRounding(node) ||
           (node.Is("Cast") && IsInteger(static_cast<DType>(node.GetInt("to", 0))));
  }

  void KeepAncestors(std::vector<const Node*> stack) {
    std::unordered_set<const Node*> seen(stack.begin(), stack.end());
    while (!stack.empty()) {
      const Node* node = stack.back();
      stack.pop_back();
      kept_.insert(node);
      for (const Value* input : Dependencies(*node)) {
        const Node* producer = input->producer();
        if (producer && !IsOneOf(*producer, "Shape Size") && seen.insert(producer).second)
          stack.push_back(producer);
      }
    }
  }

  const Known& known_;
  const Magnitudes& seen_;
  std::unordered_map<const Value*, double> magnitudes_;
  std::unordered_set<const Value*> wide_, half_;
  std::unordered_set<const Node*> kept_;
};

}  // namespace

int64_t ConvertToHalf(Model& model, const Magnitudes& seen) {
  const Known known(model);
  HalfPlan plan(model, known, seen);
  return Retype(model, known,
                {.to = DType::kFloat16,
                 .is_source = [](DType dtype) { return dtype == DType::kFloat; },
                 .should_move = [&](const Node& node) { return plan.ShouldMove(node); }});
}

absl::Status ConvertToDouble(Model& model) {
  RETURN_IF_ERROR(InlineFunctions(model).status());
  const auto is_narrow = [](DType dtype) {
    return dtype == DType::kFloat || dtype == DType::kFloat16 || dtype == DType::kBfloat16;
  };
  Retype(model, Known(model),
         {.to = DType::kDouble,
          .is_source = is_narrow,
          .should_move = [](const Node&) { return true; },
          .keeps_output_types = false});
  return absl::OkStatus();
}

}  // namespace onnx_opt
