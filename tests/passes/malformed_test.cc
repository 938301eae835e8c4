// A rule may look at any node near its match, whether or not that node is well-formed.
#include <catch2/catch_test_macros.hpp>

#include "onnx_opt/ir/clone.h"
#include "onnx_opt/ir/traverse.h"
#include "onnx_opt/ir/verify.h"
#include "onnx_opt/passes/optimize.h"
#include "onnx_opt/tests/passes/cases.h"
#include "tests/passes/sketch.h"

namespace onnx_opt {
namespace {

// Returns false once the node has no further way to be damaged.
bool Damage(Node& node, int way) {
  if (way < node.num_inputs()) {
    node.SetInput(way, nullptr);
    return true;
  }
  way -= node.num_inputs();
  if (way < std::ssize(node.attributes())) {
    node.RemoveAttribute(std::string(node.attributes()[way].name));
    return true;
  }
  way -= std::ssize(node.attributes());
  if (way == 0) node.ResizeInputs(0);
  if (way == 1) node.SetInput(node.num_inputs(), node.input(0));
  if (way == 2) node.AddOutput();
  return way < 3;
}

std::vector<Node*> AllNodes(const Model& model) {
  std::vector<Node*> nodes;
  ForEachNode(model.graph(), [&](Node& node) { nodes.push_back(&node); });
  return nodes;
}

TEST_CASE("the rules' cases survive each kind of damage to each of their nodes") {
  int tried = 0;
  for (const RuleCase& example : ReadRuleCases()) {
    if (example.after.empty()) continue;
    const Model original = *ParseSketch(example.inputs + "|" + example.before, example.opset);
    const OptimizeOptions options{.passes = {{"default", example.rule}}};
    for (size_t index = 0, count = AllNodes(original).size(); index < count; ++index) {
      for (int way = 0;; ++way, ++tried) {
        Model model = Clone(original);
        if (!Damage(*AllNodes(model)[index], way)) break;
        CAPTURE(example.before, index, way);
        REQUIRE(Optimize(model, options).ok());
        REQUIRE(Verify(model).ok());
      }
    }
  }
  CHECK(tried > 2000);
}

}  // namespace
}  // namespace onnx_opt
