#include "onnx_opt/passes/dim_names.h"

#include <algorithm>

namespace onnx_opt {
namespace {

constexpr size_t kMaxNameLength = 100;

// An input's axis, or a broadcast of such: ONNX's own inference gives these the input's name too.
bool IsInputAxis(const Dim& dim) {
  const DimAtom* atom = dim.atom();
  return atom && (atom->kind == DimAtom::Kind::kSymbol ||
                  (atom->kind == DimAtom::Kind::kBroadcast &&
                   std::ranges::all_of(atom->operands, IsInputAxis)));
}

}  // namespace

Dim DimNames::Display(const Dim& dim) {
  if (dim.terms().empty()) return dim.value() < 0 ? Dim() : dim;
  Entry& entry = by_hash_[dim.hash()];
  if (entry.inferred == dim) return entry.shown;
  entry = {dim, Dim()};

  const Dim named = dim.Substitute([](const DimAtom& atom) -> std::optional<Dim> {
    if (atom.kind != DimAtom::Kind::kSymbol) return std::nullopt;
    return atom.name.empty() ? Dim() : Dim::Symbol(atom.name);
  });
  if (named.terms().empty()) return {};
  const std::string text = named.ToString();
  const bool is_plain = named.atom() && named.atom()->kind == DimAtom::Kind::kSymbol;
  if (is_plain ? IsInputAxis(dim) : text.size() <= kMaxNameLength && taken_.insert(text).second) {
    entry.shown = Dim::Symbol(text);
  }
  return entry.shown;
}

Type DimNames::Display(const Type& type) {
  Type shown{.kind = type.kind, .dtype = type.dtype, .shape = type.shape};
  for (int axis = 0; axis < shown.rank(); ++axis) (*shown.shape)[axis] = Display(type.dim(axis));
  // The shapes in a sequence may differ, in ways that other tools infer differently.
  return type.is_tensor() && IsKnown(type.dtype) ? shown : Type();
}

}  // namespace onnx_opt
