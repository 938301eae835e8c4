// Shapes, types and attributes, to and from the plain classes of _types.py.
#pragma once

#include "onnx_opt/ir/node.h"
#include "onnx_opt/python/tensors.h"

namespace onnx_opt::python {

struct ModelHandle;

using PyShape = Py<"onnx_opt._types.Shape">;
using PyShapeLike = Py<"onnx_opt._types.ShapeLike">;
using PyAttributes = Py<"onnx_opt._types.AttributesLike">;

// None stands for an unknown rank.
nb::object ToPython(const std::optional<Shape>& shape);
std::optional<Shape> ToShapeOrUnknown(nb::handle shape);

// As in onnx_ir, a Python type has no shape; that of its innermost tensor goes beside it.
nb::object ToPython(const Type& type);
Type ToType(nb::handle type, std::optional<Shape> shape);
Type Innermost(const Type& type);
nb::object ToTypeAndShape(const Type& type);
Type FromTypeAndShape(nb::handle pair);

// A dict of Attr by name. Without a model, graphs become None.
nb::dict ToPython(std::vector<Attribute> attributes, ModelHandle* model);
// From a mapping of names to values, a sequence of Attr, or None.
std::vector<Attribute> ToAttributes(nb::handle attributes);

}  // namespace onnx_opt::python
