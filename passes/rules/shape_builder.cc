#include "onnx_opt/passes/rules/shape_builder.h"

#include <algorithm>

#include "onnx_opt/ir/graph.h"
#include "onnx_opt/passes/contents.h"
#include "onnx_opt/passes/rules/emit.h"
#include "onnx_opt/passes/rules/query.h"

namespace onnx_opt {
namespace {

constexpr int kMaxExplored = 48;
constexpr size_t kMaxInputs = 8;

// Whether the value is a rearrangement that is made only for its Shape to be read.
bool IsOnlyMeasured(const Value* value, int depth = 8) {
  const Node* user = SoleUser(value);
  if (!user || !(ProducedBy(value, "Transpose") || ProducedBy(value, "Reshape"))) return false;
  return user->Is("Shape") || (depth > 0 && IsOnlyMeasured(user->output(), depth - 1));
}

// Where each of `wanted` stands in `elements`.
std::optional<Ints> Places(const Shape& elements, const Shape& wanted) {
  const auto run = std::ranges::search(elements, wanted);
  Ints places;
  for (size_t i = 0; i < wanted.size(); ++i) {
    const auto place = run ? run.begin() + i : std::ranges::find(elements, wanted[i]);
    if (place == elements.end()) return std::nullopt;
    places.push_back(place - elements.begin());
  }
  return places;
}

}  // namespace

ShapeBuilder::ShapeBuilder(const Match& m, Patch& patch, const Value* near) : m_(m), patch_(patch) {
  // Graph inputs come first: their sizes are there from the start, and keep no tensor alive.
  const Graph* main = m.root().graph();
  while (main->outer()) main = main->outer();
  for (const Value* input : main->inputs().first(std::min(main->inputs().size(), kMaxInputs))) {
    if (input->type().is_tensor() && input->shape()) tensors_.push_back(input);
  }
  int budget = kMaxExplored;
  for (const Value* input : patch.follower().inputs()) Explore(input, budget);
  if (near && std::ranges::count(tensors_, near) == 0) Explore(near, budget);
}

void ShapeBuilder::Explore(const Value* value, int& budget) {
  if (!value || value->constant() || !value->type().is_tensor() || !value->shape() || --budget < 0)
    return;
  const Node* node = value->producer();
  const bool is_arithmetic = value->type().contents != nullptr;
  const bool is_mask =
      node && !IsFloat(value->dtype()) && (node->Is("Range") || m_.Has(*node, kElementwise));
  if (node && (is_arithmetic || is_mask || m_.Has(*node, kReshapes) || node->Is("Transpose") ||
               node->Is("Expand") || node->Is("ConstantOfShape"))) {
    for (const Value* input : node->inputs()) Explore(input, budget);
  }
  if (!is_arithmetic) {
    if (!IsOnlyMeasured(value)) tensors_.push_back(value);
  } else if (value->dtype() == DType::kInt64 && value->rank() <= 1) {
    computed_.push_back(value);
  }
}

const Value* ShapeBuilder::Remember(const Value* value) {
  if (value && value->type().contents) computed_.push_back(value);
  return value;
}

const Value* ShapeBuilder::Find(const Shape& contents, int rank) const {
  if (const std::optional<Ints> ints = ToInts(contents)) {
    return patch_.Constant(Tensor::Of(*ints, Ints(rank, std::ssize(*ints))));
  }
  for (const Value* value : computed_) {
    if (value->rank() == rank && *value->type().contents == contents) return value;
  }
  return m_.FindComputed(contents, rank, patch_.follower());
}

const Value* ShapeBuilder::Pick(const Value* vector, const Shape& elements, const Shape& contents,
                                int rank) {
  if (rank == 1 && elements == contents) return vector;
  const Ints places = *Places(elements, contents);
  return Remember(patch_.Add(
      "Gather", {vector, patch_.Constant(Tensor::Of(places, Ints(rank, std::ssize(places))))}));
}

const Value* ShapeBuilder::FromTensor(const Shape& contents, int rank) {
  const Value* fallback = nullptr;
  for (const Value* tensor : tensors_) {
    const Shape& dims = *tensor->shape();
    if (!Places(dims, contents)) continue;
    const auto run = std::ranges::search(dims, contents);
    if (rank == 1 && dims == contents) return Remember(patch_.Add("Shape", {tensor}));
    if (rank == 1 && run && patch_.opset() >= 15) {
      return Remember(
          patch_.Add("Shape", {tensor},
                     {{"start", run.begin() - dims.begin()}, {"end", run.end() - dims.begin()}}));
    }
    if (const Value* shape = Find(dims, 1)) return Pick(shape, dims, contents, rank);
    if (!fallback) fallback = tensor;
  }
  if (!fallback) return nullptr;
  return Pick(Remember(patch_.Add("Shape", {fallback})), *fallback->shape(), contents, rank);
}

const Value* ShapeBuilder::InOneStep(const Shape& contents) {
  if (const Value* value = Find(contents, 1)) return value;
  // A Shape of a range of axes depends on no other node.
  const auto is_run_of = [&](const Value* tensor) {
    return !std::ranges::search(*tensor->shape(), contents).empty();
  };
  if (patch_.opset() < 15 || std::ranges::none_of(tensors_, is_run_of)) {
    for (const Value* value : computed_) {
      const Shape& elements = *value->type().contents;
      // A Concat that would only be picked from is better made anew.
      if (value->rank() == 1 && Places(elements, contents) &&
          !(value->HasOneUse() && ProducedBy(value, "Concat"))) {
        return Pick(value, elements, contents, 1);
      }
    }
  }
  return FromTensor(contents, 1);
}

const Value* ShapeBuilder::Vector(const Shape& contents) {
  if (!std::ranges::all_of(contents, &Dim::is_known)) return nullptr;
  if (const Value* value = InOneStep(contents)) return value;
  if (contents.size() == 1) return Single(contents[0], 1);
  Values pieces;
  for (auto first = contents.begin(); first != contents.end();) {
    // The longest piece that is at hand; else the longest of dynamic sizes that one node gives.
    auto last = contents.end();
    const Value* piece = nullptr;
    for (; last != first && !(piece = Find(Shape(first, last), 1)); --last) {
    }
    if (!piece) {
      last = std::find_if(first, contents.end(), std::mem_fn(&Dim::is_constant));
      for (; last - first > 1 && !(piece = InOneStep(Shape(first, last))); --last) {
      }
    }
    if (!piece && !(piece = Single(*first, 1))) return nullptr;
    pieces.push_back(piece);
    first = last;
  }
  return Remember(patch_.Add("Concat", pieces, {{"axis", int64_t{0}}}));
}

const Value* ShapeBuilder::Scalar(const Dim& dim) {
  return dim.is_known() ? Single(dim, 0) : nullptr;
}

const Value* ShapeBuilder::Single(const Dim& dim, int rank) {
  if (const Value* value = rank == 1 ? InOneStep({dim}) : Find({dim}, 0)) return value;
  for (const Value* value : rank == 0 ? computed_ : Values()) {
    const Shape& elements = *value->type().contents;
    if (value->rank() == 1 && Places(elements, {dim})) return Pick(value, elements, {dim}, 0);
  }
  if (const Value* value = rank == 0 ? FromTensor({dim}, 0) : nullptr) return value;
  if (const Value* value = Arithmetic(dim, rank)) return value;
  const Value* other = Find({dim}, 1 - rank);
  if (!other) return nullptr;
  return Remember(rank == 1 ? EmitUnsqueeze(patch_, other, {0}) : EmitSqueeze(patch_, other, {0}));
}

const Value* ShapeBuilder::Combine(OpId op, const Value* a, const Value* b) {
  return a && b ? Remember(patch_.Add(op, {a, b})) : nullptr;
}

const Value* ShapeBuilder::Atom(const DimAtom& atom, int rank) {
  using Kind = DimAtom::Kind;
  const std::vector<Dim>& operands = atom.operands;
  // Div truncates, and Min and Max take integers only from opset 12 on.
  if (atom.kind == Kind::kFloorDiv && ProvablyLessEqual(0, operands[0]) &&
      ProvablyLess(0, operands[1])) {
    return Combine("Div", Single(operands[0], rank), Single(operands[1], rank));
  }
  if ((atom.kind != Kind::kMin && atom.kind != Kind::kMax) || patch_.opset() < 12) return nullptr;
  const Value* result = Single(operands[0], rank);
  for (size_t i = 1; i < operands.size(); ++i) {
    result = Combine(atom.kind == Kind::kMin ? "Min" : "Max", result, Single(operands[i], rank));
  }
  return result;
}

const Value* ShapeBuilder::Arithmetic(const Dim& dim, int rank) {
  if (const DimAtom* atom = dim.atom()) return Atom(*atom, rank);
  if (dim.value() != 0)
    return Combine("Add", Single(dim - dim.value(), rank), Single(dim.value(), rank));
  const DimTerm& last = dim.terms().back();
  if (dim.terms().size() == 1) {
    const Dim factor = last.coefficient != 1 ? Dim(last.coefficient) : AsDim(*last.factors.back());
    const std::optional<Dim> rest = ExactDiv(dim, factor);
    return rest ? Combine("Mul", Single(*rest, rank), Single(factor, rank)) : nullptr;
  }
  Dim term = last.coefficient;
  for (const auto& factor : last.factors) term *= AsDim(*factor);
  if (!(dim - term).is_known() || !(-term).is_known()) return nullptr;
  return last.coefficient < 0 ? Combine("Sub", Single(dim - term, rank), Single(-term, rank))
                              : Combine("Add", Single(dim - term, rank), Single(term, rank));
}

}  // namespace onnx_opt
