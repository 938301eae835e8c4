#include "onnx_opt/ops/control/subgraph_types.h"

#include "onnx_opt/ops/control/pieces.h"
#include "onnx_opt/ops/shapes.h"

namespace onnx_opt {

Type Join(const Type& a, const Type& b) {
  if (a.kind != b.kind) return {};
  Type joined = {.kind = a.kind, .dtype = a.dtype == b.dtype ? a.dtype : DType::kUndefined};
  if (a.shape && a.rank() == b.rank()) {
    joined.shape = Shape(a.rank());
    for (int axis = 0; axis < a.rank(); ++axis) {
      if (a.dim(axis) == b.dim(axis)) (*joined.shape)[axis] = a.dim(axis);
    }
  }
  if (a.element || b.element) {
    joined.element =
        std::make_shared<Type>(a.element && b.element ? Join(*a.element, *b.element) : Type());
  }
  return joined;
}

Type ConstantPart(const Type& type) {
  Type part = {.kind = type.kind, .dtype = type.dtype, .shape = type.shape};
  for (int axis = 0; axis < part.rank(); ++axis) {
    if (!part.dim(axis).is_constant()) (*part.shape)[axis] = Dim();
  }
  if (type.element) part.element = std::make_shared<Type>(ConstantPart(*type.element));
  return part;
}

absl::StatusOr<const Graph*> RequireGraph(const Node& node, std::string_view attribute,
                                          int num_inputs, int num_outputs) {
  const Graph* graph = node.GetGraph(attribute);
  if (!graph) return Invalid("the attribute ", Quote(attribute), " is missing");
  if (std::ssize(graph->inputs()) != num_inputs || std::ssize(graph->outputs()) < num_outputs) {
    return Invalid(attribute, " has ", graph->inputs().size(), " inputs and ",
                   graph->outputs().size(), " outputs, but needs ", num_inputs, " and ",
                   num_outputs);
  }
  return graph;
}

std::vector<Type> InferOptionalGraph(InferContext& c, const Graph& graph,
                                     std::span<const Type> inputs) {
  return c.InferGraph(graph, inputs).value_or(std::vector<Type>(graph.outputs().size()));
}

// Each round forgets something about a carried type or is the last, so there are few.
std::vector<Type> InferLoopBody(InferContext& c, const Graph& body, std::vector<Type> inputs,
                                int first_carried, int num_carried) {
  const std::span<Type> carried = std::span(inputs).subspan(first_carried, num_carried);
  for (Type& type : inputs) type = Join(type, type);
  while (true) {
    std::vector<Type> outputs = InferOptionalGraph(c, body, inputs);
    bool is_stable = true;
    for (int i = 0; i < num_carried; ++i) {
      outputs[i] = Join(carried[i], outputs[i]);
      is_stable &= Identical(outputs[i], carried[i]);
      carried[i] = outputs[i];
    }
    if (is_stable) return outputs;
  }
}

absl::StatusOr<Type> StackedType(const Type& element, int64_t axis, const Dim& count) {
  if (!element.shape) return Type::Tensor(element.dtype);
  // Without a single element, nothing gives its symbols a size.
  Shape shape = *(ProvablyLess(0, count) ? element : ConstantPart(element)).shape;
  ASSIGN_OR_RETURN(axis, NormalizeAxis(axis, element.rank() + 1));
  shape.insert(shape.begin() + axis, count);
  return Type::Tensor(element.dtype, std::move(shape));
}

absl::StatusOr<Tensor> StackResults(std::span<const Datum> results, const Value& body_output,
                                    int64_t axis) {
  if (!results.empty()) return Stack(results, axis);
  const Type& element = body_output.type();
  if (element.dtype == DType::kUndefined) {
    return Invalid("the body never ran, and does not declare the type of ",
                   Quote(body_output.name()));
  }
  ASSIGN_OR_RETURN(const Type stacked, StackedType(element, axis, 0));
  Ints dims;
  for (const Dim& dim : stacked.shape.value_or(Shape{0})) {
    dims.push_back(std::max<int64_t>(dim.constant().value_or(0), 0));
  }
  return Tensor::Allocate(element.dtype, std::move(dims));
}

}  // namespace onnx_opt
