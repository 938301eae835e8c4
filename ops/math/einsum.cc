// Einsum, as a chain of batched matrix products.
#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "onnx_opt/ops/convert.h"
#include "onnx_opt/ops/math/compute.h"
#include "onnx_opt/ops/math/families.h"
#include "onnx_opt/ops/math/matmul.h"
#include "onnx_opt/ops/tensor/copy.h"

namespace onnx_opt {
namespace {

// One for each axis: a letter's code, or -1, -2, ... for the axes of an ellipsis from its end.
using Labels = std::vector<int>;

struct Equation {
  std::vector<Labels> inputs;
  Labels output;
};

constexpr std::string_view kEllipsis = "...";

bool Has(const Labels& labels, int label) { return std::ranges::count(labels, label) > 0; }

absl::StatusOr<Labels> ParseTerm(std::string_view term, int ellipsis_rank) {
  Labels labels;
  const size_t ellipsis = term.find(kEllipsis);
  for (size_t i = 0; i < term.size(); ++i) {
    if (i == ellipsis) {
      for (int label = -ellipsis_rank; label < 0; ++label) labels.push_back(label);
      i += kEllipsis.size() - 1;
    } else if (absl::ascii_isalpha(term[i])) {
      labels.push_back(term[i]);
    } else {
      return Invalid("term ", Quote(term), " is malformed");
    }
  }
  return labels;
}

// `ranks` are those of the inputs.
absl::StatusOr<Equation> ParseEquation(const Node& node, const std::vector<int>& ranks) {
  const std::string text = absl::StrReplaceAll(node.GetString("equation", ""), {{" ", ""}});
  const std::vector<std::string_view> sides = absl::StrSplit(text, absl::MaxSplits("->", 1));
  const std::vector<std::string_view> terms = absl::StrSplit(sides[0], ',');
  if (terms.size() != ranks.size()) return Invalid(Quote(text), " needs ", terms.size(), " inputs");

  Equation equation;
  std::map<int, int> counts;
  int widest_ellipsis = 0;
  for (size_t i = 0; i < terms.size(); ++i) {
    const int ellipsis_rank = ranks[i] - std::ranges::count_if(terms[i], absl::ascii_isalpha);
    ASSIGN_OR_RETURN(Labels labels, ParseTerm(terms[i], ellipsis_rank));
    if (labels.size() != ranks[i]) return Invalid(Quote(terms[i]), " does not fit rank ", ranks[i]);
    widest_ellipsis = std::max(widest_ellipsis, ellipsis_rank);
    for (const int label : labels) ++counts[label];
    equation.inputs.push_back(std::move(labels));
  }
  if (sides.size() == 1) {
    for (const auto& [label, count] : counts) {
      if (label < 0 || count == 1) equation.output.push_back(label);
    }
    return equation;
  }
  ASSIGN_OR_RETURN(equation.output, ParseTerm(sides[1], widest_ellipsis));
  for (const int label : equation.output) {
    if (counts.erase(label) == 0) return Invalid(Quote(sides[1]), " has a new or repeated label");
  }
  return equation;
}

absl::Status InferEinsum(InferContext& c) {
  ASSIGN_OR_RETURN(const DType dtype, CommonDType(c));
  std::vector<int> ranks;
  for (int i = 0; i < c.num_inputs(); ++i) {
    if (!c.input(i).shape) return c.SetOutput(0, dtype, std::nullopt);
    ranks.push_back(c.input(i).rank());
  }
  ASSIGN_OR_RETURN(const Equation equation, ParseEquation(c.node(), ranks));
  std::map<int, Shape> sizes;
  for (int i = 0; i < c.num_inputs(); ++i) {
    const Labels& labels = equation.inputs[i];
    for (int axis = 0; axis < ranks[i]; ++axis) {
      const Dim& first = c.input(i).dim(std::ranges::find(labels, labels[axis]) - labels.begin());
      ASSIGN_OR_RETURN(const Dim size, c.Unify(first, c.input(i).dim(axis), "sizes of a diagonal"));
      ASSIGN_OR_RETURN(sizes[labels[axis]], BroadcastShapes(sizes[labels[axis]], {size}));
    }
  }
  Shape shape;
  for (const int label : equation.output) shape.push_back(sizes[label][0]);
  return c.SetOutput(0, dtype, std::move(shape));
}

struct Operand {
  Tensor tensor;
  Labels labels;
};

class Contraction {
 public:
  explicit Contraction(std::span<const Operand> operands) {
    for (const auto& [tensor, labels] : operands) {
      for (int axis = 0; axis < tensor.rank(); ++axis) {
        int64_t& size = sizes_.try_emplace(labels[axis], 1).first->second;
        if (size == 1) size = tensor.dim(axis);
      }
    }
  }

  // The operand's elements in the order of `groups`, with one axis for each group. This takes
  // diagonals, and broadcasts along the labels that the operand lacks.
  absl::StatusOr<Tensor> Arrange(const Operand& from, std::initializer_list<Labels> groups) const {
    const Ints strides = from.tensor.strides();
    Ints dims;
    Ints grouped_dims;
    Layout layout;
    for (const Labels& group : groups) {
      ASSIGN_OR_RETURN(grouped_dims.emplace_back(), CheckedElementCount(DimsOf(group)));
      for (const int label : group) {
        if (sizes_.at(label) == 1) continue;
        dims.push_back(sizes_.at(label));
        int64_t& stride = layout.strides.emplace_back(0);
        for (int axis = 0; axis < from.tensor.rank(); ++axis) {
          if (from.labels[axis] == label && from.tensor.dim(axis) > 1) stride += strides[axis];
        }
      }
    }
    ASSIGN_OR_RETURN(const int64_t size, CheckedElementCount(dims));
    if (size == from.tensor.size() && layout.strides == DenseLayout(dims).strides) {
      return from.tensor.Reshaped(grouped_dims);
    }
    ASSIGN_OR_RETURN(Tensor to, Tensor::Allocate(from.tensor.dtype(), grouped_dims));
    CopyStrided(dims, from.tensor, layout, to, DenseLayout(dims));
    return to;
  }

  // a * b, summed over the labels that are not `needed`.
  absl::StatusOr<Operand> Multiply(const Operand& a, const Operand& b, const Labels& needed) const {
    Labels batch, rows, columns, summed;
    for (const int label : Join({a.labels, b.labels})) {
      const bool in_a = Has(a.labels, label);
      const bool in_b = Has(b.labels, label);
      Labels& group = !Has(needed, label) ? summed : !in_b ? rows : !in_a ? columns : batch;
      if (!Has(group, label)) group.push_back(label);
    }
    ASSIGN_OR_RETURN(const Tensor left, Arrange(a, {batch, rows, summed}));
    ASSIGN_OR_RETURN(const Tensor right, Arrange(b, {batch, summed, columns}));
    Labels labels = Join({batch, rows, columns});
    ASSIGN_OR_RETURN(Tensor product, Tensor::Allocate(left.dtype(), DimsOf(labels)));
    RETURN_IF_ERROR(MatMulInto(left, right, product));
    return Operand{std::move(product), std::move(labels)};
  }

  // Sums over the labels that are not `needed`, if there are any.
  absl::StatusOr<Operand> Sum(const Operand& a, const Labels& needed) const {
    if (std::ranges::all_of(a.labels, [&](int label) { return Has(needed, label); })) return a;
    ASSIGN_OR_RETURN(Tensor one, Convert(Tensor::Scalar(1.0), a.tensor.dtype()));
    return Multiply(a, {std::move(one), {}}, needed);
  }

  static Labels Join(std::initializer_list<Labels> parts) {
    Labels joined;
    for (const Labels& part : parts) joined.insert(joined.end(), part.begin(), part.end());
    return joined;
  }

 private:
  Ints DimsOf(const Labels& labels) const {
    Ints dims;
    for (const int label : labels) dims.push_back(sizes_.at(label));
    return dims;
  }

  std::map<int, int64_t> sizes_;
};

absl::Status RunEinsum(KernelContext& c) {
  std::vector<int> ranks(c.num_inputs());
  for (int i = 0; i < c.num_inputs(); ++i) ranks[i] = c.input(i).rank();
  ASSIGN_OR_RETURN(const Equation equation, ParseEquation(c.node(), ranks));
  std::vector<Operand> operands(c.num_inputs());
  for (int i = 0; i < c.num_inputs(); ++i) operands[i] = {c.input(i), equation.inputs[i]};

  const Contraction contraction(operands);
  Operand result;
  for (size_t i = 0; i < operands.size(); ++i) {
    Labels needed = equation.output;
    for (size_t later = i + 1; later < operands.size(); ++later) {
      needed = Contraction::Join({needed, operands[later].labels});
    }
    ASSIGN_OR_RETURN(const Operand next,
                     contraction.Sum(operands[i], Contraction::Join({needed, result.labels})));
    ASSIGN_OR_RETURN(result, i == 0 ? next : contraction.Multiply(result, next, needed));
  }
  ASSIGN_OR_RETURN(const Tensor y, contraction.Arrange(result, {equation.output}));
  return ConvertInto(y, c.output(0));
}

constexpr OpDef kOps[] = {
    {.name = "Einsum",
     .since = 12,
     .max_inputs = OpDef::kVariadic,
     .infer = InferEinsum,
     .run = Widened<RunEinsum>},
};

}  // namespace

std::span<const OpDef> EinsumOps() { return kOps; }

}  // namespace onnx_opt
