#include "onnx_opt/passes/contents.h"

#include <algorithm>
#include <numeric>

#include "onnx_opt/ops/registry.h"
#include "onnx_opt/ops/tensor/constants.h"
#include "onnx_opt/runtime/evaluate.h"

namespace onnx_opt {
namespace {

using Contents = std::optional<Shape>;

bool IsFollowed(DType dtype) {
  return dtype == DType::kInt64 || dtype == DType::kInt32 || dtype == DType::kBool;
}

// The contents of an input that has a followed type and a known, small size.
Contents Input(const InferContext& c, int i) {
  if (!c.has_input(i) || !IsFollowed(c.input(i).dtype) || !c.input(i).shape) return std::nullopt;
  const Dim count = Product(*c.input(i).shape);
  return count.is_constant() && count.value() <= kMaxContents ? c.contents(i) : std::nullopt;
}

Dim Truth(bool provably_true, bool provably_false) {
  return provably_true ? Dim(1) : provably_false ? Dim(0) : Dim();
}

Dim IsLess(const Dim& a, const Dim& b) {
  return Truth(ProvablyLess(a, b), ProvablyLessEqual(b, a));
}
Dim IsEqual(const Dim& a, const Dim& b) { return Truth(a == b, ProvablyDifferent(a, b)); }

// Applies an elementwise operator to one element of each input.
Dim Combine(InferContext& c, const Shape& x, DType to) {
  const std::string& op = c.node().op_type();
  if (op == "Cast" || op == "CastLike") return to == DType::kBool ? 1 - IsEqual(x[0], 0) : x[0];
  if (op == "Where") return x[0] == 1 || x[1] == x[2] ? x[1] : x[0] == 0 ? x[2] : Dim();
  if (op == "Neg") return -x[0];
  if (op == "Abs") return Max(x[0], -x[0]);
  if (op == "Not") return 1 - x[0];
  if (op == "Min" || op == "Max") {
    Dim result = x[0];
    for (const Dim& next : x) result = op == "Min" ? Min(result, next) : Max(result, next);
    return result;
  }
  if (x.size() != 2) return {};
  const Dim &a = x[0], &b = x[1];
  if (op == "Add") return a + b;
  if (op == "Sub") return a - b;
  if (op == "Mul" || op == "And") return a * b;
  if (op == "Or") return 1 - (1 - a) * (1 - b);
  if (op == "Equal") return IsEqual(a, b);
  if (op == "Less") return IsLess(a, b);
  if (op == "Greater") return IsLess(b, a);
  if (op == "LessOrEqual") return 1 - IsLess(b, a);
  if (op == "GreaterOrEqual") return 1 - IsLess(a, b);
  if (op != "Div" && op != "Mod") return {};
  if (ProvablyLessEqual(0, b)) c.AssumePositive(b);
  if (op == "Div") return TruncDiv(a, b);
  return c.node().GetInt("fmod", 0) != 0 ? a - b * TruncDiv(a, b) : FloorMod(a, b);
}

// Only where each input has one element or as many as the output, so that indices agree.
Contents Elementwise(InferContext& c, int64_t count, DType to) {
  std::vector<Shape> inputs;
  for (int i = 0; i < (c.node().Is("CastLike") ? 1 : c.num_inputs()); ++i) {
    Contents input = Input(c, i);
    if (!input || (input->size() != 1 && std::ssize(*input) != count)) return std::nullopt;
    inputs.push_back(*std::move(input));
  }
  Shape result, operands(inputs.size());
  for (int64_t k = 0; k < count; ++k) {
    for (size_t i = 0; i < inputs.size(); ++i)
      operands[i] = inputs[i][inputs[i].size() == 1 ? 0 : k];
    result.push_back(Combine(c, operands, to));
  }
  return result;
}

// Runs a data-moving kernel on the numbers of the input elements, to see where each one goes.
Contents Moved(const InferContext& c, int data_inputs, int output) {
  Shape pool;
  std::vector<Datum> inputs;
  for (int i = 0; i < c.num_inputs(); ++i) {
    if (i >= data_inputs) {
      if (c.has_input(i) && !c.constant(i)) return std::nullopt;
      inputs.push_back(c.has_input(i) ? Datum(*c.constant(i)) : Datum());
      continue;
    }
    const Contents input = Input(c, i);
    const std::optional<Ints> dims = input ? ToInts(*c.input(i).shape) : std::nullopt;
    if (!dims) return std::nullopt;
    Ints numbers(input->size());
    std::iota(numbers.begin(), numbers.end(), std::ssize(pool));
    pool.insert(pool.end(), input->begin(), input->end());
    inputs.emplace_back(Tensor::Of(numbers, *dims));
  }
  const absl::StatusOr<std::vector<Datum>> outputs = EvaluateNode(c.node(), c.opset(), inputs);
  if (!outputs.ok()) return std::nullopt;
  Shape result;
  for (const int64_t number : (*outputs)[output].tensor().elements<int64_t>())
    result.push_back(pool[number]);
  return result;
}

Contents Reduced(const InferContext& c) {
  const Contents x = Input(c, 0);
  if (!x || x->empty()) return std::nullopt;
  const std::string& op = c.node().op_type();
  Dim result = (*x)[0];
  for (const Dim& next : std::span(*x).subspan(1)) {
    result = op == "ReduceProd"  ? result * next
             : op == "ReduceSum" ? result + next
             : op == "ReduceMin" ? Min(result, next)
                                 : Max(result, next);
  }
  return Shape{result};
}

Contents Compute(InferContext& c, int output, int64_t count, DType dtype) {
  const Node& node = c.node();
  if (node.Is("Shape") || node.Is("Size")) {
    const Type& x = c.input(0);
    if (!x.shape) return std::nullopt;
    if (node.Is("Size")) return Shape{Product(*x.shape)};
    const auto [first, last] = ShapeAxes(node, x.rank());
    return Shape(x.shape->begin() + first, x.shape->begin() + std::max(first, last));
  }
  if (node.Is("ConstantOfShape")) {
    const Tensor* fill = node.Find<Tensor>("value");
    const std::optional<Ints> ints = fill ? fill->ToInts() : std::nullopt;
    return ints && ints->size() == 1 ? Contents(Shape(count, (*ints)[0])) : std::nullopt;
  }
  const OpDef& def = *FindOp(node.op(), c.opset());
  if (def.Has(kReshapes) || node.Is("Identity")) return Input(c, 0);
  if (def.Has(kElementwise) || node.Is("CastLike")) return Elementwise(c, count, dtype);
  if (node.Is("Concat")) return Moved(c, c.num_inputs(), output);
  for (const char* op : {"Gather", "Slice", "Split", "Transpose", "Expand", "Tile"}) {
    if (node.Is(op)) return Moved(c, 1, output);
  }
  for (const char* op : {"ReduceProd", "ReduceSum", "ReduceMin", "ReduceMax"}) {
    if (node.Is(op) && count == 1) return Reduced(c);
  }
  return std::nullopt;
}

}  // namespace

void InferContents(InferContext& c, int index, Type& output) {
  if (!IsFollowed(output.dtype) || !output.is_tensor() || !output.shape) return;
  if (!std::ranges::all_of(*output.shape, &Dim::is_constant)) return;
  const Dim count = Product(*output.shape);
  if (!count.is_constant() || count.value() > kMaxContents || count.value() < 0) return;
  Contents contents = Compute(c, index, count.value(), output.dtype);
  if (!contents || std::ssize(*contents) != count.value()) return;
  // Sizes are taken to fit into int32; what provably does not is left to the kernel's wrapping.
  for (Dim& dim : *contents) {
    if (output.dtype == DType::kInt32 &&
        (ProvablyLess(INT32_MAX, dim) || ProvablyLess(dim, INT32_MIN))) {
      dim = Dim();
    }
  }
  if (std::ranges::any_of(*contents, &Dim::is_known)) {
    output.contents = std::make_shared<Shape>(*std::move(contents));
  }
}

std::optional<Shape> KnownContents(const Value& value) {
  if (const Tensor* tensor = value.constant()) {
    const std::optional<Ints> ints =
        tensor->size() <= kMaxContents ? tensor->ToInts() : std::nullopt;
    return ints ? Contents(ToShape(*ints)) : std::nullopt;
  }
  const auto& contents = value.type().contents;
  return contents && std::ranges::all_of(*contents, &Dim::is_known) ? Contents(*contents)
                                                                    : std::nullopt;
}

}  // namespace onnx_opt
