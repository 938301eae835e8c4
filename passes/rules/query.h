// What rules ask about values and nodes.
#pragma once

#include <optional>
#include <vector>

#include "onnx_opt/ops/math/reduce.h"
#include "onnx_opt/passes/rule.h"

namespace onnx_opt {

// The value's producer if that is a well-formed node of this standard operator.
const Node* ProducedBy(const Value* value, std::string_view op);
// The node that uses the value, if it has just one use.
const Node* SoleUser(const Value* value);
Values InputsOf(const Node& node);
// The same with one input changed.
Values InputsWith(const Node& node, int index, const Value* value);

// Each is true only with proof.
bool SameShape(const Value* a, const Value* b);
bool HasOneElement(const Value* value);
// Whether broadcasting a shape against `target` gives `target`.
bool BroadcastsTo(const Shape& shape, const Shape& target);
bool BroadcastsTo(const Value* value, const Value* target);

// The elements of a numeric constant of moderate size.
std::optional<std::vector<double>> Numbers(const Value* value);
// The number that all elements equal: of a constant, a ConstantOfShape, or a comparison whose
// outcome is certain, however it is reshaped or expanded. Nullopt for an int64 that would be
// rounded.
std::optional<double> Fill(const Value* value);
// The number in a constant of one element.
std::optional<double> ScalarOf(const Value* value);

// The attribute `axis`, in [0, rank).
int AxisIn(const Node& node, int64_t fallback, int rank);
// The sorted axes that a reduction reduces, if they and the rank are known.
std::optional<Ints> ReducedAxes(const Match& m, const Node& node);
// A Transpose node's permutation, if the rank is known.
std::optional<Ints> Permutation(const Node& node);
Ints Inverse(const Ints& permutation);
// 0, 1, ... count - 1.
Ints Iota(int64_t count);

// Float and double, and float16 if `or_half`: what every runtime has kernels for.
bool IsCommonFloat(DType dtype, bool or_half = true);

}  // namespace onnx_opt
