#include "onnx_opt/passes/rules/query.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "onnx_opt/ir/file.h"
#include "onnx_opt/ops/shapes.h"
#include "onnx_opt/ops/tensor/layout.h"
#include "onnx_opt/ops/tensor/parameters.h"
#include "onnx_opt/passes/node_state.h"
#include "onnx_opt/passes/rules/affine.h"

namespace onnx_opt {
namespace {

constexpr int64_t kMaxNumbers = 1 << 16;

bool IsNumeric(DType dtype) { return IsFloat(dtype) || IsInteger(dtype) || dtype == DType::kBool; }

// Spares reading the whole of nearly every weight, each time that a rule asks.
bool StartsUnevenly(const Tensor& tensor) {
  const FileRange* range = tensor.file_range();
  const int width = ElementSize(tensor.dtype());
  char head[64];
  return range && range->size >= std::ssize(head) && range->file->Read(range->offset, head).ok() &&
         !std::equal(head + width, std::end(head), head);
}

std::optional<double> FillOf(const Tensor& tensor) {
  if (!IsNumeric(tensor.dtype()) || tensor.size() == 0 || tensor.size() > kMaxNumbers)
    return std::nullopt;
  if (StartsUnevenly(tensor)) return std::nullopt;
  const absl::StatusOr<Tensor> loaded = tensor.Load();
  if (!loaded.ok()) return std::nullopt;
  // The elements are all equal if the bytes equal themselves, shifted by one element.
  const std::byte* bytes = loaded->data();
  const int width = ElementSize(tensor.dtype());
  if (!std::equal(bytes + width, bytes + tensor.bytes_in_memory(), bytes)) return std::nullopt;
  const double number = ToDoubles(loaded->Reshaped({})).value()[0];
  return IsFloat(tensor.dtype()) || std::abs(number) < 0x1p53 ? std::optional(number)
                                                              : std::nullopt;
}

}  // namespace

const Node* ProducedBy(const Value* value, std::string_view op) {
  const Node* node = value ? value->producer() : nullptr;
  return node && node->Is(op) && IsUnderstood(*node) ? node : nullptr;
}

const Node* SoleUser(const Value* value) {
  return value && value->HasOneUse() && !value->is_graph_output() ? value->uses()[0].node : nullptr;
}

Values InputsOf(const Node& node) { return {node.inputs().begin(), node.inputs().end()}; }

Values InputsWith(const Node& node, int index, const Value* value) {
  Values inputs = InputsOf(node);
  inputs.resize(std::max<size_t>(inputs.size(), index + 1));
  inputs[index] = value;
  return inputs;
}

bool SameShape(const Value* a, const Value* b) { return a->shape() && a->shape() == b->shape(); }

bool HasOneElement(const Value* value) {
  return value->shape() &&
         std::ranges::all_of(*value->shape(), [](const Dim& dim) { return dim == 1; });
}

bool BroadcastsTo(const Shape& shape, const Shape& target) {
  return shape.size() <= target.size() &&
         std::equal(shape.rbegin(), shape.rend(), target.rbegin(),
                    [](const Dim& dim, const Dim& wanted) {
                      // Broadcast() takes compatibility for granted, so a constant must be matched
                      // outright.
                      return dim == 1 || dim == wanted ||
                             (!dim.is_constant() && Broadcast(dim, wanted) == wanted);
                    });
}

bool BroadcastsTo(const Value* value, const Value* target) {
  return value->rank() == 0 ||
         (value->shape() && target->shape() && BroadcastsTo(*value->shape(), *target->shape()));
}

std::optional<std::vector<double>> Numbers(const Value* value) {
  const Tensor* tensor = value ? value->constant() : nullptr;
  if (!tensor || !IsNumeric(tensor->dtype()) || tensor->size() > kMaxNumbers) return std::nullopt;
  absl::StatusOr<std::vector<double>> numbers = ToDoubles(*tensor);
  return numbers.ok() ? std::optional(*std::move(numbers)) : std::nullopt;
}

std::optional<double> Fill(const Value* value) {
  for (int step = 0; step < 8; ++step) {
    if (value->constant() && value->constant()->size() <= kMaxNumbers)
      return FillOf(*value->constant());
    const Node* node = value->producer();
    if (!node || !IsUnderstood(*node)) break;
    if (node->Is("ConstantOfShape")) {
      const Tensor* fill = node->Find<Tensor>("value");
      return fill ? FillOf(*fill) : 0.0;
    }
    if (value->dtype() == DType::kBool) {
      if (const std::optional<bool> outcome = CertainOutcome(*node)) return *outcome;
    }
    static constexpr std::string_view kKeepsFill[] = {
        "Expand", "Reshape", "Unsqueeze", "Squeeze", "Flatten", "Transpose", "Tile", "Slice"};
    if (!node->op().is_standard() || std::ranges::count(kKeepsFill, node->op_type()) == 0) break;
    value = node->input(0);
  }
  return std::nullopt;
}

std::optional<double> ScalarOf(const Value* value) {
  const Tensor* tensor = value ? value->constant() : nullptr;
  return tensor && tensor->size() == 1 ? FillOf(*tensor) : std::nullopt;
}

int AxisIn(const Node& node, int64_t fallback, int rank) {
  const int64_t axis = node.GetInt("axis", fallback);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

std::optional<Ints> ReducedAxes(const Match& m, const Node& node) {
  const int rank = node.input(0)->rank();
  const std::optional<Ints> given = m.view(node).IntsFrom("axes", 1);
  if (rank < 0 || !given) return std::nullopt;
  if (given->empty()) return Iota(node.GetInt("noop_with_empty_axes", 0) != 0 ? 0 : rank);
  absl::StatusOr<Ints> axes = NormalizeAxes(*given, rank);
  if (!axes.ok()) return std::nullopt;
  std::ranges::sort(*axes);
  return *std::move(axes);
}

std::optional<Ints> Permutation(const Node& node) {
  if (node.input(0)->rank() < 0) return std::nullopt;
  absl::StatusOr<Ints> permutation = PermutationOf(node, node.input(0)->rank());
  return permutation.ok() ? std::optional(*std::move(permutation)) : std::nullopt;
}

Ints Inverse(const Ints& permutation) {
  Ints inverse(permutation.size());
  for (int64_t i = 0; i < std::ssize(permutation); ++i) inverse[permutation[i]] = i;
  return inverse;
}

Ints Iota(int64_t count) {
  Ints numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

bool IsCommonFloat(DType dtype, bool or_half) {
  return dtype == DType::kFloat || dtype == DType::kDouble || (or_half && dtype == DType::kFloat16);
}

}  // namespace onnx_opt
