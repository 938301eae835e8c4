#pragma once

#include <span>

#include "onnx_opt/passes/rule.h"

namespace onnx_opt {

struct RuleFamily {
  std::string_view name;
  std::span<const Rule> rules;
};

// At each node the rules are tried in this order.
std::span<const RuleFamily> RuleFamilies();

// One for each family file.
std::span<const Rule> NoOpRules();
std::span<const Rule> ShapeRules();
std::span<const Rule> ControlRules();
std::span<const Rule> SequenceRules();
std::span<const Rule> FusionRules();
std::span<const Rule> LayoutRules();
std::span<const Rule> MotionRules();
std::span<const Rule> SliceRules();
std::span<const Rule> ConcatRules();
std::span<const Rule> BroadcastRules();
std::span<const Rule> LogicRules();
std::span<const Rule> LinearRules();
std::span<const Rule> MatMulRules();
std::span<const Rule> ScaleRules();
std::span<const Rule> PadRules();
std::span<const Rule> ReduceRules();
std::span<const Rule> SiblingRules();
std::span<const Rule> LoweringRules();
std::span<const Rule> AttentionRules();

}  // namespace onnx_opt
