#pragma once

#include <unordered_map>

#include "absl/container/flat_hash_map.h"
#include "onnx_opt/ir/type.h"

namespace onnx_opt {

// What every successful run of a graph implies about its dims, kept as substitutions: an equality
// eliminates an atom, and a lower bound swaps a symbol for one with a narrower range.
class Facts {
 public:
  // `outer` holds in the enclosing graph, and so here too; nothing flows the other way.
  explicit Facts(const Facts* outer = nullptr) : outer_(outer) {}

  Dim Resolve(const Dim& dim) const;
  Type Resolve(Type type) const;

  // False only if Resolve() would change nothing.
  bool Affect(const Dim& dim) const;
  bool Affect(const Type& type) const;

  // Each keeps as much as can be expressed, which may be nothing.
  void AssumeEqual(const Dim& a, const Dim& b);
  void AssumeAtLeast(const Dim& dim, int64_t bound);

  // Grows with each fact.
  size_t size() const { return substitutions_.size(); }

 private:
  struct Substitution {
    Dim atom;
    Dim replacement;
  };

  bool IsEmpty() const { return substitutions_.empty() && (!outer_ || outer_->IsEmpty()); }
  void Replace(const DimAtom& atom, const Dim& replacement);
  void Bound(const DimAtom& atom, int64_t bound);
  // Older symbols, such as those of the first input, are the last to be eliminated.
  uint64_t Youth(const DimAtom& atom) const;

  const Facts* outer_;
  // By the atom's hash. Lookups shorten the chains that they follow.
  mutable absl::flat_hash_map<uint64_t, Substitution> substitutions_;
  // For a narrowed symbol, the id of the one that it began as.
  std::unordered_map<uint64_t, uint64_t> origins_;
};

}  // namespace onnx_opt
