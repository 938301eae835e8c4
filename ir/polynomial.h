// The normal form behind Dim. Private to ir/.
#pragma once

#include <compare>

#include "onnx_opt/ir/dim.h"

namespace onnx_opt {

// A sum under construction.
class Polynomial {
 public:
  void Add(int64_t constant);
  void Add(DimTerm term);
  void Add(const Dim& dim, int64_t scale = 1);
  // Sorts and merges the terms.
  Dim Finish() &&;

  // The same terms with another constant one. It allocates nothing.
  static Dim WithConstant(Dim dim, int64_t constant);
  // The dim of one term, whose factors are sorted.
  static Dim Of(DimTerm term);

 private:
  bool known_ = true;
  int64_t constant_ = 0;
  std::vector<DimTerm> terms_;
};

// An atom over sorted or ordered operands; unknown if one of them is, or if it is too complex.
Dim MakeAtom(DimAtom::Kind kind, std::vector<Dim> operands, Interval range);

// Total orders that depend neither on addresses nor on hashes, so that output is reproducible.
std::strong_ordering Compare(const DimAtom& a, const DimAtom& b);
std::strong_ordering Compare(const Dim& a, const Dim& b);

// Atoms in the whole expression.
int Weight(const Dim& dim);

}  // namespace onnx_opt
