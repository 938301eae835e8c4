#pragma once

#include <optional>

#include "onnx_opt/passes/rule.h"

namespace onnx_opt {

// Some of the indices of one axis of static size: what a Slice, a Gather with constant indices, and
// each output of a Split have in common.
struct AxisSelection {
  // Nullopt for other values, and for long axes.
  static std::optional<AxisSelection> Of(const Match& m, const Value* value);

  int64_t axis_size() const { return source->type().dim(axis).value(); }
  // Whether the indices count up one by one.
  bool is_contiguous() const;
  // The source itself, a Slice or a Gather. Null if only a Gather of short rows would do, which is
  // slower than the nodes that it would replace.
  const Value* Emit(Patch& patch) const;

  const Value* source;
  int axis;
  Ints indices;
  // By a Gather with a scalar index.
  bool drops_axis = false;
};

}  // namespace onnx_opt
