#include "onnx_opt/passes/rules/families.h"

namespace onnx_opt {

std::span<const RuleFamily> RuleFamilies() {
  static const RuleFamily families[] = {
      {"no-op", NoOpRules()},        {"shape", ShapeRules()},
      {"control", ControlRules()},   {"sequence", SequenceRules()},
      {"fusion", FusionRules()},     {"layout", LayoutRules()},
      {"motion", MotionRules()},     {"slice", SliceRules()},
      {"concat", ConcatRules()},     {"broadcast", BroadcastRules()},
      {"logic", LogicRules()},       {"linear", LinearRules()},
      {"matmul", MatMulRules()},     {"scale", ScaleRules()},
      {"pad", PadRules()},           {"reduce", ReduceRules()},
      {"siblings", SiblingRules()},  {"attention", AttentionRules()},
      {"lowering", LoweringRules()},
  };
  return families;
}

}  // namespace onnx_opt
