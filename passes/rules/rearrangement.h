#pragma once

#include <optional>
#include <vector>

#include "onnx_opt/passes/rule.h"

namespace onnx_opt {

// The combined effect of Reshapes and Transposes. The source's elements are seen as a product of
// factors: a Reshape only regroups them, and a Transpose reorders them.
class Rearrangement {
 public:
  explicit Rearrangement(const Shape& source);

  void Reshape(const Shape& shape) { shape_ = shape; }
  // False if an axis cuts through a factor that it does not provably divide.
  bool Transpose(const Ints& permutation);

  // Adds the fewest nodes that have this effect on `x`: at most Reshape, Transpose, Reshape. Null
  // if a size cannot be computed.
  const Value* Emit(const Match& m, Patch& patch, const Value* x) const;

 private:
  struct Factor {
    Dim size;
    // Sorts the factors into the source's order; the parts of a split factor extend its key.
    Ints key;
  };

  // For each axis its factors, split where needed.
  std::optional<std::vector<std::vector<Factor>>> FactorsByAxis() const;

  Shape source_;
  Shape shape_;
  std::vector<Factor> factors_;
};

}  // namespace onnx_opt
