#include "onnx_opt/ir/polynomial.h"

#include <algorithm>
#include <utility>

namespace onnx_opt {
namespace {

// Bounds the cost of each operation on dims, however long the chain of nodes behind them.
constexpr int kMaxWeight = 64;

std::strong_ordering CompareFactors(const DimTerm& a, const DimTerm& b) {
  return std::lexicographical_compare_three_way(
      a.factors.begin(), a.factors.end(), b.factors.begin(), b.factors.end(),
      [](const auto& x, const auto& y) { return Compare(*x, *y); });
}

}  // namespace

std::strong_ordering Compare(const DimAtom& a, const DimAtom& b) {
  if (&a == &b) return std::strong_ordering::equal;
  if (const auto order = std::tie(a.kind, a.id, a.name) <=> std::tie(b.kind, b.id, b.name);
      order != 0) {
    return order;
  }
  return std::lexicographical_compare_three_way(
      a.operands.begin(), a.operands.end(), b.operands.begin(), b.operands.end(),
      [](const Dim& x, const Dim& y) { return Compare(x, y); });
}

std::strong_ordering Compare(const Dim& a, const Dim& b) {
  const std::span<const DimTerm> x = a.terms(), y = b.terms();
  if (x.data() == y.data()) return a.value() <=> b.value();
  const auto order = std::lexicographical_compare_three_way(
      x.begin(), x.end(), y.begin(), y.end(), [](const DimTerm& s, const DimTerm& t) {
        const auto factors = CompareFactors(s, t);
        return factors != 0 ? factors : s.coefficient <=> t.coefficient;
      });
  return order != 0 ? order : a.value() <=> b.value();
}

int Weight(const Dim& dim) {
  int weight = 0;
  for (const DimTerm& term : dim.terms()) {
    for (const auto& factor : term.factors) weight += factor->weight;
  }
  return weight;
}

void Polynomial::Add(int64_t constant) {
  known_ &= !__builtin_add_overflow(constant_, constant, &constant_);
}

void Polynomial::Add(DimTerm term) {
  if (term.factors.empty()) return Add(term.coefficient);
  std::ranges::sort(term.factors, [](const auto& a, const auto& b) { return Compare(*a, *b) < 0; });
  terms_.push_back(std::move(term));
}

void Polynomial::Add(const Dim& dim, int64_t scale) {
  int64_t scaled = 0;
  known_ &= dim.is_known() && !__builtin_mul_overflow(dim.value(), scale, &scaled);
  Add(scaled);
  terms_.reserve(terms_.size() + dim.terms().size() + 1);
  for (const DimTerm& term : dim.terms()) {
    known_ &= !__builtin_mul_overflow(term.coefficient, scale, &scaled);
    terms_.push_back({scaled, term.factors});
  }
}

Dim Polynomial::Finish() && {
  std::ranges::sort(terms_, [](const auto& a, const auto& b) { return CompareFactors(a, b) < 0; });
  std::vector<DimTerm> merged = std::move(terms_);
  for (size_t first = 0, i = 1; i < merged.size(); ++i) {
    if (CompareFactors(merged[first], merged[i]) != 0) first = i;
    if (first == i) continue;
    int64_t& sum = merged[first].coefficient;
    known_ &= !__builtin_add_overflow(sum, std::exchange(merged[i].coefficient, 0), &sum);
  }
  std::erase_if(merged, [](const DimTerm& term) { return term.coefficient == 0; });
  if (!known_) return {};
  Dim dim = constant_;
  if (!merged.empty()) dim.terms_ = std::make_shared<std::vector<DimTerm>>(std::move(merged));
  return Weight(dim) <= kMaxWeight ? dim : Dim();
}

Dim Polynomial::WithConstant(Dim dim, int64_t constant) {
  dim.constant_ = constant;
  return dim;
}

Dim Polynomial::Of(DimTerm term) {
  if (term.factors.empty() || term.coefficient == 0) return term.coefficient;
  const auto terms = std::make_shared<std::vector<DimTerm>>();
  terms->push_back(std::move(term));
  Dim dim = 0;
  dim.terms_ = terms;
  return Weight(dim) <= kMaxWeight ? dim : Dim();
}

Dim MakeAtom(DimAtom::Kind kind, std::vector<Dim> operands, Interval range) {
  if (range.min == range.max) return range.min;
  DimAtom atom{.kind = kind, .range = range, .hash = static_cast<uint64_t>(kind)};
  for (const Dim& operand : operands) {
    if (!operand.is_known()) return {};
    atom.hash = atom.hash * 0x9E3779B97F4A7C15 + operand.hash();
    atom.weight += Weight(operand);
  }
  atom.operands = std::move(operands);
  return AsDim(atom);
}

Dim AsDim(const DimAtom& atom) { return Polynomial::Of({1, {std::make_shared<DimAtom>(atom)}}); }

}  // namespace onnx_opt
