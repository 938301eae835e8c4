// Division, minimum, maximum and broadcasting of dims, and the proofs that simplify them.
#include <algorithm>
#include <numeric>

#include "onnx_opt/ir/dim.h"
#include "onnx_opt/ir/polynomial.h"

namespace onnx_opt {
namespace {

using Kind = DimAtom::Kind;

int64_t FloorDivide(int64_t a, int64_t positive) { return a / positive - (a % positive < 0); }

std::optional<DimTerm> DivideTerm(const DimTerm& a, const DimTerm& b) {
  if (a.coefficient == Interval::kLowest || a.coefficient % b.coefficient != 0) return std::nullopt;
  DimTerm quotient{a.coefficient / b.coefficient, a.factors};
  for (const auto& factor : b.factors) {
    const auto found = std::ranges::find_if(
        quotient.factors, [&](const auto& other) { return Compare(*factor, *other) == 0; });
    if (found == quotient.factors.end()) return std::nullopt;
    quotient.factors.erase(found);
  }
  return quotient;
}

// The greatest term in graded lexicographic order, which multiplication preserves.
DimTerm LeadingTerm(const Dim& dim) {
  if (dim.is_constant()) return {dim.value()};
  return *std::ranges::max_element(dim.terms(), {},
                                   [](const DimTerm& term) { return term.factors.size(); });
}

Dim FloorDivByConstant(const Dim& a, int64_t divisor) {
  // a = divisor * whole + rest.
  Polynomial whole, rest;
  whole.Add(FloorDivide(a.value(), divisor));
  const int64_t remainder = (a.value() % divisor + divisor) % divisor;
  int64_t common = divisor;
  for (const DimTerm& term : a.terms()) {
    if (term.coefficient == Interval::kLowest) return {};
    common = std::gcd(common, term.coefficient);
  }
  rest.Add(remainder / common);
  for (const DimTerm& term : a.terms()) {
    if (term.coefficient % divisor == 0) {
      whole.Add(DimTerm{term.coefficient / divisor, term.factors});
    } else {
      rest.Add(DimTerm{term.coefficient / common, term.factors});
    }
  }
  divisor /= common;
  const Dim quotient = std::move(whole).Finish(), numerator = std::move(rest).Finish();
  if (numerator.is_constant()) return quotient;

  // floor((floor(x / m) + c) / n) = floor((x + c * m) / (m * n)).
  const Dim variable = numerator - numerator.value();
  if (const DimAtom* inner = variable.atom();
      inner && inner->kind == Kind::kFloorDiv && inner->operands[1].is_constant()) {
    const Dim& m = inner->operands[1];
    return quotient + FloorDiv(inner->operands[0] + m * numerator.value(), m * divisor);
  }
  Interval range = numerator.range();
  if (range.min != Interval::kLowest) range.min = FloorDivide(range.min, divisor);
  if (range.max != Interval::kHighest) range.max = FloorDivide(range.max, divisor);
  return quotient + MakeAtom(Kind::kFloorDiv, {numerator, divisor}, range);
}

// Whether dim >= 0. Where intervals do not tell, one atom at a time gives way to its bounds.
bool IsNonNegative(const Dim& dim, int& budget) {
  const Interval range = dim.range();
  if (range.min >= 0) return true;
  if (range.max < 0 || --budget < 0) return false;
  for (const DimTerm& term : dim.terms()) {
    if (term.factors.size() != 1 || term.factors[0]->kind == Kind::kSymbol) continue;
    const DimAtom& atom = *term.factors[0];
    const Dim others = dim - Polynomial::Of(term);
    if (atom.kind == Kind::kFloorDiv) {
      const Dim &x = atom.operands[0], &n = atom.operands[1];
      if (!n.is_constant()) continue;
      // x - n + 1 <= n * floor(x / n) <= x, and an integer above -1 is not negative.
      const Dim bound = term.coefficient > 0 ? x - n + 1 : x;
      return IsNonNegative(others * n + bound * term.coefficient + n - 1, budget);
    }
    const auto holds = [&](const Dim& operand) {
      return IsNonNegative(others + operand * term.coefficient, budget);
    };
    // The atom equals one of its operands, and sometimes is known to be the favourable one.
    const bool is_max =
        atom.kind == Kind::kMax || (atom.kind == Kind::kBroadcast && atom.range.min >= 1);
    const bool any_will_do = term.coefficient > 0 ? is_max : atom.kind == Kind::kMin;
    if (any_will_do ? std::ranges::any_of(atom.operands, holds)
                    : std::ranges::all_of(atom.operands, holds)) {
      return true;
    }
  }
  return false;
}

// Whether one is a constant and the other has only symbols, so that no algebra can prove more.
bool AreToldByRanges(const Dim& a, const Dim& b) {
  const auto is_plain = [](const DimTerm& term) {
    return term.factors.size() > 1 || term.factors[0]->kind == Kind::kSymbol;
  };
  return (a.is_constant() || b.is_constant()) && std::ranges::all_of(a.terms(), is_plain) &&
         std::ranges::all_of(b.terms(), is_plain);
}

// The operands of an associative, commutative and idempotent operation: flat, sorted and unique.
std::vector<Dim> Flatten(Kind kind, const Dim& a, const Dim& b) {
  std::vector<Dim> operands;
  for (const Dim* dim : {&a, &b}) {
    if (const DimAtom* atom = dim->atom(); atom && atom->kind == kind) {
      operands.insert(operands.end(), atom->operands.begin(), atom->operands.end());
    } else {
      operands.push_back(*dim);
    }
  }
  std::ranges::sort(operands, [](const Dim& x, const Dim& y) { return Compare(x, y) < 0; });
  operands.erase(std::unique(operands.begin(), operands.end()), operands.end());
  return operands;
}

Dim Extreme(Kind kind, const Dim& a, const Dim& b) {
  if (!a.is_known() || !b.is_known()) return {};
  const auto beats = [&](const Dim& x, const Dim& y) {
    return kind == Kind::kMin ? ProvablyLessEqual(x, y) : ProvablyLessEqual(y, x);
  };
  if (beats(a, b)) return a;
  if (beats(b, a)) return b;
  std::vector<Dim> operands;
  for (const Dim& operand : Flatten(kind, a, b)) {
    if (std::ranges::any_of(operands, [&](const Dim& x) { return beats(x, operand); })) continue;
    std::erase_if(operands, [&](const Dim& x) { return beats(operand, x); });
    operands.push_back(operand);
  }
  if (operands.size() == 1) return operands[0];
  const Interval x = a.range(), y = b.range();
  return MakeAtom(kind, std::move(operands),
                  kind == Kind::kMin ? Interval{std::min(x.min, y.min), std::min(x.max, y.max)}
                                     : Interval{std::max(x.min, y.min), std::max(x.max, y.max)});
}

}  // namespace

std::optional<Dim> ExactDiv(const Dim& a, const Dim& b) {
  if (!a.is_known() || !b.is_known() || b == 0) return std::nullopt;
  if (b == 1) return a;
  if (a == b) return 1;
  if (a.is_constant() && !b.is_constant()) return a == 0 ? std::optional(a) : std::nullopt;
  const DimTerm divisor = LeadingTerm(b);
  const auto is_one_term = [](const Dim& dim) {
    return dim.terms().size() + (dim.value() != 0) == 1;
  };
  Dim quotient = 0, rest = a;
  for (int step = 0; step < 64 && rest.is_known(); ++step) {
    if (rest == 0) return quotient;
    std::optional<DimTerm> term = DivideTerm(LeadingTerm(rest), divisor);
    if (!term) break;
    const Dim part = Polynomial::Of(*std::move(term));
    quotient += part;
    if (is_one_term(rest) && is_one_term(b)) return quotient;
    rest = rest - part * b;
  }
  return std::nullopt;
}

Dim FloorDiv(const Dim& a, const Dim& b) {
  if (!a.is_known() || !b.is_known() || b == 0) return {};
  if (b.is_constant()) {
    if (b.value() < 0) return FloorDiv(-a, -b);
    if (a.is_constant()) return FloorDivide(a.value(), b.value());
    return b.value() <= Dim::kMaxSize ? FloorDivByConstant(a, b.value()) : Dim();
  }
  if (std::optional<Dim> quotient = ExactDiv(a, b)) return *quotient;
  const bool natural = ProvablyLessEqual(0, a) && ProvablyLessEqual(0, b);
  return MakeAtom(Kind::kFloorDiv, {a, b}, natural ? Interval{0, a.range().max} : Interval{});
}

Dim CeilDiv(const Dim& a, const Dim& b) {
  if (b.is_constant() && b.value() > 0 && !a.is_constant()) return FloorDiv(a + b - 1, b);
  return -FloorDiv(-a, b);
}

Dim TruncDiv(const Dim& a, const Dim& b) {
  if (std::optional<Dim> quotient = ExactDiv(a, b)) return *quotient;
  const auto sign = [](const Dim& x) {
    return ProvablyLessEqual(0, x) ? 1 : ProvablyLessEqual(x, 0) ? -1 : 0;
  };
  const int a_sign = sign(a), b_sign = sign(b);
  if (a_sign == 0 || b_sign == 0) return {};
  return FloorDiv(a * a_sign, b * b_sign) * (a_sign * b_sign);
}

Dim FloorMod(const Dim& a, const Dim& b) { return a - b * FloorDiv(a, b); }

Dim Min(const Dim& a, const Dim& b) { return Extreme(Kind::kMin, a, b); }
Dim Max(const Dim& a, const Dim& b) { return Extreme(Kind::kMax, a, b); }

Dim Broadcast(const Dim& a, const Dim& b) {
  if (a == b || b == 1) return a;
  if (a == 1) return b;
  // A size that cannot be 1 decides.
  if (a.is_constant()) return a;
  if (b.is_constant()) return b;
  const Interval x = a.range(), y = b.range();
  if (x.min > 1) return a;
  if (y.min > 1) return b;
  if (!a.is_known() || !b.is_known()) return {};
  std::vector<Dim> operands = Flatten(Kind::kBroadcast, a, b);
  // min(n, c) with c > 1 is 1 only if n is, so beside n it adds nothing.
  const std::vector<Dim> all = operands;
  std::erase_if(operands, [&](const Dim& operand) {
    const DimAtom* atom = operand.atom();
    return atom && atom->kind == Kind::kMin && atom->operands.size() == 2 &&
           atom->operands[0].range().min > 1 && std::ranges::count(all, atom->operands[1]) > 0;
  });
  if (operands.size() == 1) return operands[0];
  return MakeAtom(Kind::kBroadcast, std::move(operands),
                  {std::max<int64_t>(0, std::min(x.min, y.min)), std::max(x.max, y.max)});
}

bool ProvablyLessEqual(const Dim& a, const Dim& b) {
  if (!a.is_known() || !b.is_known()) return false;
  if (a.is_constant() && b.is_constant()) return a.value() <= b.value();
  if (a == b || a.range().max <= b.range().min) return true;
  if (AreToldByRanges(a, b)) return false;
  int budget = 16;
  return IsNonNegative(b - a, budget);
}

bool ProvablyLess(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return a.value() < b.value();
  return a.range().max < b.range().min || (!AreToldByRanges(a, b) && ProvablyLessEqual(a + 1, b));
}

bool IsZeroWhenever(const Dim& dim, const Dim& cause) {
  if (dim == 0 || ProvablyDifferent(cause, 0) || ExactDiv(dim, cause)) return true;
  if (cause.terms().size() != 1 || cause.value() != 0) return false;
  return std::ranges::all_of(cause.terms()[0].factors, [&](const auto& factor) {
    return factor->range.min > 0 || ExactDiv(dim, AsDim(*factor));
  });
}

bool ProvablyDifferent(const Dim& a, const Dim& b) {
  return a != b && (ProvablyLess(a, b) || ProvablyLess(b, a));
}

}  // namespace onnx_opt
