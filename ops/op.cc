#include "onnx_opt/ops/op.h"

#include "onnx_opt/ir/graph.h"

namespace onnx_opt {
namespace {

// Of a tensor that is not constant.
constexpr int64_t kMaxContents = 64;

}  // namespace

std::optional<Ints> OpContext::ints(int i) const {
  const Tensor* tensor = constant(i);
  return tensor ? tensor->ToInts() : std::nullopt;
}

std::optional<Ints> OpContext::IntsFrom(std::string_view attribute, int i) const {
  return has_input(i) ? ints(i) : node_.GetInts(attribute);
}

std::optional<Shape> InferContext::contents(int i) const {
  if (!has_input(i)) return std::nullopt;
  if (const std::optional<Ints> known = ints(i)) return ToShape(*known);
  const Type& type = input(i);
  if (type.contents) return *type.contents;
  const Dim count = type.shape ? Product(*type.shape) : Dim();
  if (!count.is_constant() || count.value() < 0 || count.value() > kMaxContents)
    return std::nullopt;
  return Shape(count.value());
}

absl::StatusOr<Dim> InferContext::Unify(const Dim& a, const Dim& b, std::string_view what) {
  if (a == b || !b.is_known()) return a;
  if (!a.is_known()) return b;
  if (ProvablyDifferent(a, b)) {
    return Invalid(what, " differ: ", Printable(a.ToString()), " and ", Printable(b.ToString()));
  }
  AssumeEqual(a, b);
  return b.is_constant() ? b : a;
}

absl::StatusOr<std::vector<Type>> InferContext::InferGraph(const Graph& graph,
                                                           std::span<const Type> /*inputs*/) {
  return std::vector<Type>(graph.outputs().size());
}

absl::Status ApplyShapeRule(const OpDef& def, InferContext& context) {
  const int count = context.num_inputs();
  if (count > def.max_inputs) return Invalid("has ", count, " inputs, but takes ", def.max_inputs);
  const bool all_required = def.max_inputs == OpDef::kVariadic && def.required > 0;
  for (int i = 0; i < std::max(count, def.required); ++i) {
    if (!context.has_input(i)) {
      if (i < def.required || all_required) return Invalid("input ", i, " is missing");
      continue;
    }
    const Type& type = context.input(i);
    if (!def.Has(kNonTensorInputs) && !type.is_tensor() && type.kind != Type::Kind::kUnknown) {
      return Invalid("input ", i, " is ", type, ", not a tensor");
    }
  }
  return def.infer(context);
}

}  // namespace onnx_opt
