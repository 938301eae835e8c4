// Symbols, ring arithmetic, ranges and printing. dim_algebra.cc has the operations that make atoms.
#include "onnx_opt/ir/dim.h"

#include <algorithm>
#include <atomic>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "onnx_opt/ir/polynomial.h"

namespace onnx_opt {
namespace {

using Kind = DimAtom::Kind;

bool IsBounded(int64_t bound) { return bound != Interval::kLowest && bound != Interval::kHighest; }

int64_t MultiplyBounds(int64_t a, int64_t b) {
  if (a == 0 || b == 0) return 0;
  int64_t product;
  if (IsBounded(a) && IsBounded(b) && !__builtin_mul_overflow(a, b, &product)) return product;
  return (a < 0) == (b < 0) ? Interval::kHighest : Interval::kLowest;
}

Interval operator*(Interval a, Interval b) {
  const auto [min, max] = std::minmax({MultiplyBounds(a.min, b.min), MultiplyBounds(a.min, b.max),
                                       MultiplyBounds(a.max, b.min), MultiplyBounds(a.max, b.max)});
  return {min, max};
}

int64_t AddBounds(int64_t a, int64_t b, int64_t unbounded) {
  int64_t sum;
  return a == unbounded || b == unbounded || __builtin_add_overflow(a, b, &sum) ? unbounded : sum;
}

std::string Parenthesized(const Dim& dim) {
  return dim.is_constant() || dim.atom() ? dim.ToString() : absl::StrCat("(", dim, ")");
}

std::string AtomText(const DimAtom& atom) {
  const auto call = [&](std::string_view name) {
    return absl::StrCat(name, "(", absl::StrJoin(atom.operands, ", "), ")");
  };
  switch (atom.kind) {
    case Kind::kSymbol:
      return atom.name.empty() ? "?" : atom.name;
    case Kind::kFloorDiv:
      return absl::StrCat("floor(", Parenthesized(atom.operands[0]), "/",
                          Parenthesized(atom.operands[1]), ")");
    case Kind::kMin:
      return call("min");
    case Kind::kMax:
      return call("max");
    case Kind::kBroadcast:
      return call("broadcast");
  }
  return "?";
}

Dim Rebuild(Kind kind, const std::vector<Dim>& operands) {
  Dim (*combine)(const Dim&, const Dim&) = kind == Kind::kFloorDiv ? FloorDiv
                                           : kind == Kind::kMin    ? Min
                                           : kind == Kind::kMax    ? Max
                                                                   : Broadcast;
  Dim result = operands[0];
  for (size_t i = 1; i < operands.size(); ++i) result = combine(result, operands[i]);
  return result;
}

using Replacer = std::function<std::optional<Dim>(const DimAtom&)>;

// Nullopt if nothing changes.
std::optional<Dim> SubstituteAtom(const DimAtom& atom, const Replacer& replace) {
  if (std::optional<Dim> replacement = replace(atom)) return replacement;
  std::vector<Dim> operands;
  operands.reserve(atom.operands.size());
  for (const Dim& operand : atom.operands) operands.push_back(operand.Substitute(replace));
  if (operands == atom.operands) return std::nullopt;
  return Rebuild(atom.kind, operands);
}

Dim AddScaled(const Dim& a, const Dim& b, int64_t scale) {
  int64_t constant;
  if (!a.is_known() || !b.is_known() || __builtin_mul_overflow(b.value(), scale, &constant) ||
      __builtin_add_overflow(a.value(), constant, &constant)) {
    return {};
  }
  if (b.is_constant()) return Polynomial::WithConstant(a, constant);
  if (scale == 1 && a.is_constant()) return Polynomial::WithConstant(b, constant);
  if (scale == -1 && a == Polynomial::WithConstant(b, a.value())) return constant;
  Polynomial sum;
  sum.Add(a);
  sum.Add(b, scale);
  return std::move(sum).Finish();
}

}  // namespace

Dim Dim::Symbol(std::string name) {
  const uint64_t hash = std::hash<std::string>()(name);
  return AsDim({.name = std::move(name), .range = {0, kMaxSize}, .hash = hash});
}

Dim Dim::Fresh(std::string name, Interval range) {
  static std::atomic<uint64_t> last_id = 0;
  const uint64_t id = ++last_id;
  return AsDim(
      {.name = std::move(name), .id = id, .range = range, .hash = id * 0xD6E8FEB86659FD93});
}

bool Dim::SameTerms(const Dim& a, const Dim& b) { return Compare(a, b) == 0; }

const DimAtom* Dim::atom() const {
  if (constant_ != 0 || terms().size() != 1) return nullptr;
  const DimTerm& term = terms()[0];
  return term.coefficient == 1 && term.factors.size() == 1 ? term.factors[0].get() : nullptr;
}

Interval Dim::range() const {
  if (!known_) return {};
  Interval sum{constant_, constant_};
  for (const DimTerm& term : terms()) {
    Interval product{term.coefficient, term.coefficient};
    for (const auto& factor : term.factors) product = product * factor->range;
    sum = {AddBounds(sum.min, product.min, Interval::kLowest),
           AddBounds(sum.max, product.max, Interval::kHighest)};
  }
  return sum;
}

uint64_t Dim::hash() const {
  uint64_t hash = constant_;
  for (const DimTerm& term : terms()) {
    hash = hash * 0x9E3779B97F4A7C15 + term.coefficient;
    for (const auto& factor : term.factors) hash = (hash ^ factor->hash) * 0xFF51AFD7ED558CCD;
  }
  return hash;
}

std::string Dim::ToString() const {
  if (!known_) return "?";
  std::string text;
  const auto append = [&](int64_t coefficient, const std::string& factors) {
    if (!text.empty()) text += coefficient < 0 ? " - " : " + ";
    if (text.empty() && coefficient < 0) text += "-";
    const uint64_t magnitude = coefficient < 0 ? -static_cast<uint64_t>(coefficient) : coefficient;
    if (factors.empty() || magnitude != 1)
      absl::StrAppend(&text, magnitude, factors.empty() ? "" : "*");
    text += factors;
  };
  for (const DimTerm& term : terms()) {
    append(term.coefficient, absl::StrJoin(term.factors, "*", [](std::string* out, const auto& f) {
             *out += AtomText(*f);
           }));
  }
  if (constant_ != 0 || text.empty()) append(constant_, "");
  return text;
}

Dim Dim::Substitute(const Replacer& replace) const {
  if (const DimAtom* whole = atom()) return SubstituteAtom(*whole, replace).value_or(*this);
  // The change is collected as a difference, so that an unaffected dim costs no allocation.
  Dim result = *this;
  for (const DimTerm& term : terms()) {
    std::optional<Dim> product;
    for (size_t i = 0; i < term.factors.size(); ++i) {
      const std::optional<Dim> replacement = SubstituteAtom(*term.factors[i], replace);
      if (replacement && !product) {
        product = term.coefficient;
        for (size_t k = 0; k < i; ++k) *product *= AsDim(*term.factors[k]);
      }
      if (product) *product *= replacement ? *replacement : AsDim(*term.factors[i]);
    }
    if (!product) continue;
    result = result - Polynomial::Of(term) + *product;
  }
  return result;
}

Dim operator+(const Dim& a, const Dim& b) {
  int64_t sum;
  if (a.is_constant() && b.is_constant() && !__builtin_add_overflow(a.value(), b.value(), &sum)) {
    return sum;
  }
  return a == 0 ? b : b == 0 ? a : AddScaled(a, b, 1);
}

Dim operator-(const Dim& a, const Dim& b) {
  int64_t rest;
  if (a.is_constant() && b.is_constant() && !__builtin_sub_overflow(a.value(), b.value(), &rest)) {
    return rest;
  }
  return b == 0 ? a : AddScaled(a, b, -1);
}

Dim operator-(const Dim& a) { return 0 - a; }

Dim operator*(const Dim& a, const Dim& b) {
  int64_t product;
  if (a.is_constant() && b.is_constant()) {
    return __builtin_mul_overflow(a.value(), b.value(), &product) ? Dim() : product;
  }
  if (a == 0 || b == 1) return a;
  if (b == 0 || a == 1) return b;
  if (!a.is_known() || !b.is_known()) return {};
  Polynomial sum;
  if (b.value() != 0) sum.Add(a, b.value());
  for (const DimTerm& right : b.terms()) {
    if (__builtin_mul_overflow(a.value(), right.coefficient, &product)) return {};
    if (product != 0) sum.Add(DimTerm{product, right.factors});
    for (const DimTerm& left : a.terms()) {
      if (__builtin_mul_overflow(left.coefficient, right.coefficient, &product)) return {};
      DimTerm term{product};
      term.factors.resize(left.factors.size() + right.factors.size());
      std::ranges::copy(right.factors, std::ranges::copy(left.factors, term.factors.begin()).out);
      sum.Add(std::move(term));
    }
  }
  return std::move(sum).Finish();
}

}  // namespace onnx_opt
