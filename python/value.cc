#include "onnx_opt/python/handles.h"
#include "onnx_opt/python/types.h"

namespace onnx_opt::python {
namespace {

using Self = const ValueHandle&;

// Past the named tuple's own constructor, which is written in Python.
nb::object MakeUsage(nb::object node, int index) {
  auto* type = reinterpret_cast<PyTypeObject*>(Helper<"_types", "Usage">().ptr());
  nb::object usage = nb::steal(type->tp_alloc(type, 2));
  if (!usage.is_valid()) throw nb::python_error();
#if PY_VERSION_HEX >= 0x030E0000
  reinterpret_cast<PyTupleObject*>(usage.ptr())->ob_hash = -1;
#endif
  PyTuple_SET_ITEM(usage.ptr(), 0, node.release().ptr());
  PyTuple_SET_ITEM(usage.ptr(), 1, nb::int_(index).release().ptr());
  return usage;
}

Py<"tuple[onnx_opt._types.Usage, ...]"> Uses(Self self) {
  return MakeTuple(self.Read().uses(), [&](const Use& use) {
    return MakeUsage(Wrap(self.owner, use.node), use.index);
  });
}

void EditInnermost(Type& type, absl::FunctionRef<void(Type&)> edit) {
  type.contents = nullptr;
  if (type.kind == Type::Kind::kUnknown) type.kind = Type::Kind::kTensor;
  if (!type.element) return edit(type);
  Type element = *type.element;
  EditInnermost(element, edit);
  type.element = std::make_shared<Type>(std::move(element));
}

void EditType(Self self, absl::FunctionRef<void(Type&)> edit) {
  Type type = self.Edit().type();
  EditInnermost(type, edit);
  self.Edit().set_type(std::move(type));
}

void SetShape(Self self, const PyShapeLike& dims) {
  const std::optional<Shape> shape = ToShapeOrUnknown(dims);
  EditType(self, [&](Type& type) { type.shape = shape; });
}

void MergeShapes(Self self, const PyShapeLike& dims) {
  const std::optional<Shape> other = ToShapeOrUnknown(dims);
  if (!other) return;
  EditType(self, [&](Type& type) {
    if (!type.shape) type.shape = other;
    if (!std::ranges::equal(*type.shape, *other, std::not_fn(ProvablyDifferent))) {
      Raise(Invalid("the shapes ", ToString(*type.shape), " and ", ToString(*other), " differ"));
    }
    for (int axis = 0; axis < type.rank(); ++axis) {
      const Dim& dim = (*other)[axis];
      if (dim.is_constant() || !type.dim(axis).is_known()) (*type.shape)[axis] = dim;
    }
  });
}

void SetConstValue(Self self, const PyTensorLike& data) {
  const std::optional<Tensor> tensor = data.is_none() ? std::optional<Tensor>() : ToTensor(data);
  Value& value = self.Edit();
  if (!value.is_initializer()) return value.set_const_value(tensor);
  if (!tensor) Raise(Invalid("the initializer ", Quote(value.name()), " needs data"));
  value.graph()->SetInitializer(&value, *tensor);
}

void ReplaceAllUsesWith(Self self, const PyValue& other, bool replace_graph_outputs) {
  Value* replacement = UnwrapValue(self.owner, other);
  Value& value = self.Edit();
  for (const Use& use : value.uses()) CheckInScope(replacement, *use.node->graph());
  for (const OutputUse& use : value.output_uses()) CheckInScope(replacement, *use.graph);
  Ok(value.replace_all_uses_with(replacement, replace_graph_outputs));
}

}  // namespace

void BindValue(nb::class_<ValueHandle, Handle>& cls) {
  const auto or_none = nb::for_setter(nb::arg("value").none());
  cls.def_prop_rw(
         "name", [](Self self) { return self.Read().name(); },
         [](Self self, std::string name) { self.Edit().set_name(std::move(name)); },
         "May be empty or repeated; saving makes names unique.")
      .def_prop_rw(
          "type", [](Self self)->Py<"onnx_opt._types.Type | None"> {
            return ToPython(Type(self.Read().type()));
          },
          [](Self self, const Py<"onnx_opt._types.Type">& type) {
            Type converted = ToType(type, Innermost(self.Read().type()).shape);
            self.Edit().set_type(std::move(converted));
          },
          or_none)
      .def_prop_rw(
          "dtype", [](Self self)->Py<"onnx_opt._types.DataType | None"> {
            return ToPython(Innermost(self.Read().type()).dtype);
          },
          [](Self self, const Py<"onnx_opt._types.DTypeLike">& dtype) {
            EditType(self, [wanted = ToDType(dtype)](Type& type) { type.dtype = wanted; });
          },
          or_none)
      .def_prop_rw(
          "shape", [](Self self)->Py<"onnx_opt._types.Shape | None"> {
            return ToPython(Innermost(self.Read().type()).shape);
          },
          SetShape, or_none, "None if even the rank is unknown.")
      .def("merge_shapes", MergeShapes, "other"_a.none(), "Adds what `other` knows to the shape.")
      .def_prop_rw(
          "const_value",
          [](Self self) {
            const Tensor* tensor = self.Read().const_value();
            return tensor ? std::optional(*tensor) : std::nullopt;
          },
          SetConstValue, or_none, nb::rv_policy::move,
          "The elements, if known. They are saved only if the value is an initializer.")
      .def_prop_ro("graph",
                   [](Self self) -> PyGraph { return Wrap(self.owner, self.Read().graph()); })
      .def(
          "producer",
          [](Self self)->Py<"Node | None"> { return Wrap(self.owner, self.Read().producer()); },
          "None for inputs and initializers.")
      .def(
          "index",
          [](Self self) {
            return self.Read().producer() ? std::optional(self.Read().index()) : std::nullopt;
          },
          "The place among the producer's outputs.")
      .def("uses", Uses, "Each node and input index that reads the value, also in subgraphs.")
      .def(
          "consumers", [](Self self)->Py<"tuple[Node, ...]"> {
            return WrapAll(self.owner, self.Read().consumers());
          },
          "The nodes of uses(), each once.")
      .def("is_graph_input", [](Self self) { return self.Read().is_graph_input(); })
      .def("is_graph_output", [](Self self) { return self.Read().is_graph_output(); })
      .def("is_initializer", [](Self self) { return self.Read().is_initializer(); })
      .def("replace_all_uses_with", ReplaceAllUsesWith, "replacement"_a,
           "replace_graph_outputs"_a = false,
           "Makes every user read `replacement`. For a graph output this raises and changes "
           "nothing, unless `replace_graph_outputs` is set.")
      .def("__repr__", [](Self self) {
        return absl::StrCat("Value(", Quote(self.Read().name()), ": ", self.Read().type(), ")");
      });
}

}  // namespace onnx_opt::python
