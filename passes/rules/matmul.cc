// MatMul, Gemm and Einsum.
#include <algorithm>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "onnx_opt/passes/rules/emit.h"
#include "onnx_opt/passes/rules/families.h"
#include "onnx_opt/passes/rules/query.h"
#include "onnx_opt/passes/rules/scaling.h"

namespace onnx_opt {
namespace {

// Runtimes have Gemm for floats alone, and recognize quantized products by their MatMul.
bool CanBeGemm(const Value* a, const Value* b) {
  return a->rank() == 2 && b->rank() == 2 && IsCommonFloat(a->dtype()) &&
         !ProducedBy(a, "DequantizeLinear") && !ProducedBy(b, "DequantizeLinear");
}

// MatMul(a, b) + c => Gemm(a, b, c)
Rewrite FuseAdd(const Match& m, Patch& patch) {
  const Node& product = m.node("p");
  const Value *a = m["a"], *b = m["b"], *c = m["c"];
  if (!CanBeGemm(a, b) || m.opset() < 7) return Skip("it needs float matrices");
  if (product.input(2)) return Skip("it has an addend already");
  if (!BroadcastsTo(c, m["p"])) return Skip("the addend may widen the product");
  return product.Is("Gemm") ? patch.Copy(product, {a, b, c}, {{"beta", {}}}).output()
                            : patch.Add("Gemm", {a, b, c});
}

Rewrite AbsorbTransposes(const Match& m, Patch& patch) {
  const Node& node = m.root();
  if (!CanBeGemm(node.input(0), node.input(1)) || (node.Is("MatMul") && m.opset() < 11))
    return Skip("it needs float matrices");
  Values inputs = InputsOf(node);
  Attributes flags;
  for (int i = 0; i < 2; ++i) {
    const Node* transpose = ProducedBy(inputs[i], "Transpose");
    if (!transpose || Permutation(*transpose) != Ints{1, 0} ||
        ProducedBy(transpose->input(0), "DequantizeLinear"))
      continue;
    inputs[i] = transpose->input(0);
    const char* flag = i == 0 ? "transA" : "transB";
    flags.emplace_back(flag, int64_t{node.GetInt(flag, 0) == 0});
  }
  if (flags.empty()) return Skip("no operand is transposed");
  return node.Is("Gemm") ? patch.Copy(node, inputs, flags).output()
                         : patch.Add("Gemm", inputs, flags);
}

// MatMul takes leading axes as they are, so flattening them for a Gemm is two nodes too many.
Rewrite UnwrapGemm(const Match& m, Patch& patch) {
  const Node& product = m.node("p");
  const Value *x = m["x"], *w = m["w"], *bias = product.input(2);
  const bool is_transposed = product.GetInt("transB", 0) != 0;
  if (product.GetInt("transA", 0) != 0 || product.GetFloat("alpha", 1) != 1 ||
      product.GetFloat("beta", 1) != 1 || w->rank() != 2 ||
      (bias && (bias->rank() < 0 || bias->rank() > 1)) || (is_transposed && !w->is_initializer())) {
    return Skip("it is not a plain linear layer");
  }
  if (x->rank() < 2 || m["flat"]->rank() != 2 || x->type().dim(-1) != m["flat"]->type().dim(1) ||
      !m.out()->shape() || !ProvablyLess(0, x->type().dim(-1))) {
    return Skip("the rows are regrouped");
  }
  const Value* result =
      patch.Add("MatMul", {x, is_transposed ? EmitTranspose(patch, w, {1, 0}) : w});
  if (bias) result = patch.Add("Add", {result, bias});
  result = EmitReshape(m, patch, result, *m.out()->shape());
  if (!result || patch.Gain(result) <= 0) return Skip("it would take more nodes");
  return result;
}

// (a * s) @ (b * t) => (a * st) @ b, as exporters split attention's scale over both sides.
Rewrite MergeOperandScales(const Match& m, Patch& patch) {
  const Value *a = m["a"], *b = m["b"];
  const std::optional<double> s = ScalarOf(m["s"]), t = ScalarOf(m["t"]);
  if (!s || !t || !AreTameFactors({*s, *t, *s * *t}, a->dtype()) || !BroadcastsTo(m["s"], a) ||
      !BroadcastsTo(m["t"], b)) {
    return Skip("they are not tame scalars");
  }
  return patch.Add("MatMul", {patch.Add("Mul", {a, patch.Scalar(a->dtype(), *s * *t)}), b});
}

// Where each of `to`'s letters stands in `from`.
Ints LetterPlaces(const std::string& from, const std::string& to) {
  Ints places;
  for (const char letter : to) places.push_back(static_cast<int64_t>(from.find(letter)));
  return places;
}

bool HasRepeat(std::string letters) {
  std::ranges::sort(letters);
  return std::ranges::adjacent_find(letters) != letters.end();
}

Rewrite LowerEinsum(const Match& m, Patch& patch) {
  const Node& node = m.root();
  const std::string equation =
      absl::StrReplaceAll(node.GetString("equation", ""), {{" ", ""}, {"->", ","}});
  const std::vector<std::string> terms = absl::StrSplit(equation, ',');
  if (std::ssize(terms) != node.num_inputs() + 1 || terms.size() > 3 ||
      equation.find('.') != std::string::npos || std::ranges::any_of(terms, HasRepeat)) {
    return Skip("it is not a plain product or permutation");
  }
  const std::string &a = terms[0], &out = terms.back();
  if (terms.size() == 2) {
    if (!std::ranges::is_permutation(a, out))
      return Skip("it is not a plain product or permutation");
    return EmitTranspose(patch, node.input(0), LetterPlaces(a, out));
  }
  // The result must end in a column that only b has, and a and b must share just one summed letter.
  const std::string& b = terms[1];
  std::string summed = a;
  std::erase_if(summed, [&](char letter) { return out.find(letter) != std::string::npos; });
  if (out.size() < 2 || summed.size() != 1 || b.size() < 2 || b.size() > out.size() ||
      !IsCommonFloat(node.input(0)->dtype())) {
    return Skip("it is not a plain product or permutation");
  }
  const std::string left = out.substr(0, out.size() - 1) + summed;
  const std::string right = out.substr(out.size() - b.size(), b.size() - 2) + summed + out.back();
  if (!std::ranges::is_permutation(a, left) || !std::ranges::is_permutation(b, right)) {
    return Skip("it is not a plain product or permutation");
  }
  // Einsum broadcasts a summed axis of size 1, and MatMul does not.
  const Value *x = node.input(0), *y = node.input(1);
  if (!x->shape() || !y->shape() ||
      x->type().dim(a.find(summed)) != y->type().dim(b.find(summed))) {
    return Skip("the summed sizes may differ");
  }
  const Value* result = patch.Add("MatMul", {EmitTranspose(patch, x, LetterPlaces(a, left)),
                                             EmitTranspose(patch, y, LetterPlaces(b, right))});
  if (patch.Gain(result) < 0) return Skip("it would take more nodes");
  return result;
}

constexpr Rule kRules[] = {
    {.name = "fuse-matmul-add",
     .summary = "MatMul(a, b) + c => Gemm(a, b, c) for matrices",
     .pattern = "Add(p:MatMul|Gemm(a, b), c)",
     .numerics = Numerics::kRounding,
     .phase = Phase::kLate,
     .rewrite = FuseAdd},
    {.name = "absorb-transposes",
     .summary = "Gemm absorbs the Transposes of its operands",
     .pattern = "MatMul|Gemm",
     .numerics = Numerics::kRounding,
     .phase = Phase::kLate,
     .rewrite = AbsorbTransposes},
    {.name = "unwrap-gemm",
     .summary = "Reshape(Gemm(Reshape(x), w, b)) => MatMul(x, w) + b",
     .pattern = "@reshape(p:Gemm|MatMul(flat:*@reshape(x), w))",
     .numerics = Numerics::kRounding,
     .rewrite = UnwrapGemm},
    {.name = "merge-operand-scales",
     .summary = "(a * s) @ (b * t) => (a * st) @ b",
     .pattern = "MatMul(Mul(a, #s), Mul(b, #t))",
     .numerics = Numerics::kRounding,
     .rewrite = MergeOperandScales},
    {.name = "lower-einsum",
     .summary = "An Einsum that is a MatMul or a Transpose becomes one",
     .pattern = "Einsum",
     .numerics = Numerics::kRounding,
     .rewrite = LowerEinsum},
};

}  // namespace

std::span<const Rule> MatMulRules() { return kRules; }

}  // namespace onnx_opt
