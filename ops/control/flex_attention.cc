// FlexAttention has only a shape rule. It runs through its function body, around the node's graphs.
#include "onnx_opt/ops/control/families.h"
#include "onnx_opt/ops/control/subgraph_types.h"
#include "onnx_opt/ops/shapes.h"

namespace onnx_opt {
namespace {

absl::Status InferFlexAttention(InferContext& c) {
  for (const int input : {0, 1, 2}) RETURN_IF_ERROR(RequireRank(c, input, 4));
  ASSIGN_OR_RETURN(const DType dtype, CommonDType(c));
  for (const Graph* modifier : c.node().subgraphs()) {
    InferOptionalGraph(c, *modifier, std::vector<Type>(modifier->inputs().size()));
  }
  Shape shape = c.input(0).shape.value_or(Shape(4));
  shape[3] = c.input(2).shape ? c.input(2).dim(3) : Dim();
  // The body's products broadcast a batch of one.
  for (const int input : {1, 2}) {
    shape[0] = Broadcast(shape[0], c.input(input).shape ? c.input(input).dim(0) : Dim());
  }
  return c.SetOutput(0, dtype, std::move(shape));
}

constexpr OpDef kOps[] = {
    {.name = "FlexAttention",
     .domain = "ai.onnx.preview",
     .required = 3,
     .infer = InferFlexAttention},
};

}  // namespace

std::span<const OpDef> FlexAttentionOps() { return kOps; }

}  // namespace onnx_opt
