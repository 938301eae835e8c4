// Computing the same thing on values whose axes are arranged in another way.
#pragma once

#include <optional>

#include "onnx_opt/passes/rule.h"

namespace onnx_opt {

// A change of layout that can be applied to many values: a permutation of axes, or a regrouping of
// some neighbouring axes.
class Relayout {
 public:
  // Sums come out in another order, so they are included only `with_sums`.
  static Relayout Permuting(Ints permutation, bool with_sums);
  static Relayout Reshaping(const Shape& from, const Shape& to);

  // The shape after the change; nullopt if it does not apply.
  std::optional<Shape> Map(const Shape& shape) const;
  bool Fits(const Shape& shape) const;
  // Equal for equal changes.
  uint64_t hash() const;
  // Where an axis goes; nullopt if it is regrouped.
  std::optional<int64_t> MapAxis(int64_t axis) const;

  // Whether a broadcast operand serves both layouts as it is.
  bool IsIndifferent(const Value* operand) const;
  // Whether the node's output is its input before the change, or its input after the change.
  bool IsUndoneBy(const Match& m, const Node& node) const;
  bool IsDoneBy(const Match& m, const Node& node) const;

  // Null on failure. A value of lower rank is taken as broadcast.
  const Value* Apply(const Match& m, Patch& patch, const Value* value) const;
  const Value* Undo(const Match& m, Patch& patch, const Value* value, const Shape& original) const;

  // The number of leading inputs that carry data, if the node can work in the new layout; else 0.
  int DataInputs(const Match& m, const Node& node) const;
  // The outputs of such a node in the new layout.
  Values Rewrite(const Match& m, Patch& patch, const Node& node, const Values& inputs) const;

 private:
  Shape Padded(const Shape& shape) const;
  // The axes that the node singles out, in the new layout.
  std::optional<Ints> MappedAxes(const Match& m, const Node& node) const;

  int rank_ = 0;
  Ints permutation_;
  bool with_sums_ = true;
  // Without a permutation: the axes from `first_` on that are regrouped, before and after.
  int first_ = 0;
  Shape from_, to_;
};

}  // namespace onnx_opt
