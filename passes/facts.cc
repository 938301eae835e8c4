#include "onnx_opt/passes/facts.h"

#include <algorithm>
#include <numeric>
#include <tuple>
#include <utility>

namespace onnx_opt {
namespace {

using Kind = DimAtom::Kind;

bool Mentions(const Dim& dim, const DimAtom& atom) {
  return std::ranges::any_of(dim.terms(), [&](const DimTerm& term) {
    return std::ranges::any_of(term.factors, [&](const auto& factor) {
      return factor->hash == atom.hash ||
             std::ranges::any_of(factor->operands, [&](const Dim& d) { return Mentions(d, atom); });
    });
  });
}

// Divides out what all terms share and is not zero; the result is zero exactly when `dim` is.
Dim WithoutCommonFactors(Dim dim) {
  if (dim.terms().empty()) return dim;
  const DimTerm first = dim.terms()[0];
  for (const auto& factor : first.factors) {
    if (factor->range.min >= 1) dim = ExactDiv(dim, AsDim(*factor)).value_or(dim);
  }
  uint64_t divisor = dim.value() < 0 ? -static_cast<uint64_t>(dim.value()) : dim.value();
  for (const DimTerm& term : dim.terms()) {
    divisor = std::gcd<uint64_t, uint64_t>(divisor, term.coefficient < 0
                                                        ? -static_cast<uint64_t>(term.coefficient)
                                                        : term.coefficient);
  }
  return ExactDiv(dim, static_cast<int64_t>(divisor)).value_or(dim);
}

}  // namespace

bool Facts::Affect(const Dim& dim) const {
  for (const DimTerm& term : dim.terms()) {
    for (const auto& atom : term.factors) {
      for (const Facts* facts = this; facts; facts = facts->outer_) {
        if (facts->substitutions_.contains(atom->hash)) return true;
      }
      if (std::ranges::any_of(atom->operands, [&](const Dim& d) { return Affect(d); })) return true;
    }
  }
  return false;
}

bool Facts::Affect(const Type& type) const {
  const auto is_affected = [&](const Dim& dim) { return Affect(dim); };
  return !IsEmpty() && ((type.shape && std::ranges::any_of(*type.shape, is_affected)) ||
                        (type.contents && std::ranges::any_of(*type.contents, is_affected)) ||
                        (type.element && Affect(*type.element)));
}

Dim Facts::Resolve(const Dim& dim) const {
  if (!Affect(dim)) return dim;
  return dim.Substitute([&](const DimAtom& atom) -> std::optional<Dim> {
    for (const Facts* facts = this; facts; facts = facts->outer_) {
      const auto found = facts->substitutions_.find(atom.hash);
      if (found == facts->substitutions_.end()) continue;
      Substitution& substitution = found->second;
      const DimAtom& key = *substitution.atom.atom();
      if (key.id != atom.id || key.kind != atom.kind || key.operands != atom.operands) continue;
      // Out of the table meanwhile: rebuilt atoms could lead back to this one.
      const Dim replacement = std::exchange(substitution.replacement, Dim());
      if (!replacement.is_known()) return std::nullopt;
      const Dim resolved = Resolve(replacement);
      substitution.replacement = facts == this && resolved.is_known() ? resolved : replacement;
      return resolved.is_known() ? std::optional(resolved) : std::nullopt;
    }
    return std::nullopt;
  });
}

Type Facts::Resolve(Type type) const {
  if (!Affect(type)) return type;
  for (int axis = 0; axis < type.rank(); ++axis) (*type.shape)[axis] = Resolve(type.dim(axis));
  if (type.element) type.element = std::make_shared<Type>(Resolve(*type.element));
  if (type.contents) {
    auto contents = std::make_shared<Shape>(*type.contents);
    for (Dim& dim : *contents) dim = Resolve(dim);
    type.contents = std::move(contents);
  }
  return type;
}

uint64_t Facts::Youth(const DimAtom& atom) const {
  for (const Facts* facts = this; facts; facts = facts->outer_) {
    if (const auto found = facts->origins_.find(atom.id); found != facts->origins_.end()) {
      return found->second;
    }
  }
  return atom.id;
}

void Facts::Replace(const DimAtom& atom, const Dim& replacement) {
  substitutions_.try_emplace(atom.hash, AsDim(atom), replacement);
}

void Facts::AssumeEqual(const Dim& a, const Dim& b) {
  const Dim zero = WithoutCommonFactors(Resolve(a) - Resolve(b));
  const DimAtom* best = nullptr;
  Dim best_value;
  // Symbols go before other atoms, and the simplest replacement wins.
  const auto merit = [&](const DimAtom& atom, const Dim& value) {
    return std::tuple(atom.kind == Kind::kSymbol, value.terms().size() <= 1, atom.weight,
                      Youth(atom));
  };
  for (const DimTerm& term : zero.terms()) {
    if (term.factors.size() != 1 || (term.coefficient != 1 && term.coefficient != -1)) continue;
    const DimAtom& atom = *term.factors[0];
    const Dim value = AsDim(atom) - zero * term.coefficient;
    // An axis that is expressed as a difference would no longer be provably a size.
    if (!value.is_known() || Mentions(value, atom) ||
        (atom.range.min >= 0 && !ProvablyLessEqual(0, value))) {
      continue;
    }
    if (!best || merit(atom, value) > merit(*best, best_value)) {
      best = &atom;
      best_value = value;
    }
  }
  if (!best) return;
  Replace(*best, best_value);
  if (best->range.min > 0) AssumeAtLeast(best_value, best->range.min);
}

void Facts::AssumeAtLeast(const Dim& given, int64_t bound) {
  const Dim dim = Resolve(given);
  if (dim.terms().size() != 1 || dim.terms()[0].coefficient <= 0 || ProvablyLessEqual(bound, dim))
    return;
  const DimTerm& term = dim.terms()[0];
  const Dim least = CeilDiv(Dim(bound) - dim.value(), term.coefficient);
  if (!least.is_constant()) return;
  if (term.factors.size() == 1) return Bound(*term.factors[0], least.value());
  if (least.value() < 1) return;
  for (const auto& factor : term.factors) {
    if (factor->range.min == 0) AssumeAtLeast(AsDim(*factor), 1);
  }
}

void Facts::Bound(const DimAtom& atom, int64_t bound) {
  switch (atom.kind) {
    case Kind::kSymbol:
      if (bound < atom.range.max) {
        const Dim narrowed = Dim::Fresh(atom.name, {bound, atom.range.max});
        origins_[narrowed.atom()->id] = Youth(atom);
        Replace(atom, narrowed);
      }
      return;
    case Kind::kFloorDiv:
      if (const Dim least = atom.operands[1] * bound;
          atom.operands[1].is_constant() && least.is_constant()) {
        AssumeAtLeast(atom.operands[0], least.value());
      }
      return;
    case Kind::kMin:
      for (const Dim& operand : atom.operands) AssumeAtLeast(operand, bound);
      return;
    case Kind::kMax:
      if (atom.operands.size() == 2 && ProvablyLess(atom.operands[0], bound)) {
        AssumeAtLeast(atom.operands[1], bound);
      }
      return;
    case Kind::kBroadcast:
      if (bound < 1) return;
      for (const Dim& operand : atom.operands) AssumeAtLeast(operand, 1);
      return;
  }
}

}  // namespace onnx_opt
