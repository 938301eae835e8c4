#pragma once

#include <vector>

#include "onnx_opt/passes/rule.h"

namespace onnx_opt {

// Adds to a patch the cheapest nodes that it can find for given symbolic int64 contents. It draws
// on what is computed already, and on the sizes of the tensors around the place of insertion and
// `near`.
class ShapeBuilder {
 public:
  ShapeBuilder(const Match& m, Patch& patch, const Value* near = nullptr);

  // Also draws on this tensor's sizes.
  void Offer(const Value* tensor) { tensors_.push_back(tensor); }

  // Null if the contents cannot be had from what is at hand.
  const Value* Vector(const Shape& contents);
  const Value* Scalar(const Dim& dim);

 private:
  void Explore(const Value* value, int& budget);
  const Value* Find(const Shape& contents, int rank) const;
  const Value* Remember(const Value* value);
  // Without Concat.
  const Value* InOneStep(const Shape& contents);
  const Value* FromTensor(const Shape& contents, int rank);
  const Value* Pick(const Value* vector, const Shape& elements, const Shape& contents, int rank);
  // A scalar, or a vector of one element.
  const Value* Single(const Dim& dim, int rank);
  const Value* Arithmetic(const Dim& dim, int rank);
  const Value* Atom(const DimAtom& atom, int rank);
  const Value* Combine(OpId op, const Value* a, const Value* b);

  const Match& m_;
  Patch& patch_;
  // int64 scalars and vectors with known contents, and tensors with a dynamic size.
  Values computed_;
  Values tensors_;
};

}  // namespace onnx_opt
