#include "onnx_opt/python/types.h"

#include <nanobind/stl/map.h>

#include "onnx_opt/python/handles.h"

namespace onnx_opt::python {
namespace {

using Kind = Type::Kind;
using PyDim = Py<"int | SymbolicDim">;

constexpr int kMaxTypeDepth = 32;

nb::object DimToPython(const Dim& dim) {
  return dim.is_constant() ? nb::int_(dim.value()) : nb::cast(Dim(dim));
}

Dim ToDim(nb::handle dim) {
  if (dim.is_none()) return {};
  if (nb::isinstance<Dim>(dim)) return Expect<Dim>(dim, "a dim");
  if (!nb::isinstance<nb::str>(dim)) return Expect<int64_t>(dim, "an int, a name or None as a dim");
  const auto name = Expect<std::string>(dim, "a name");
  return name.empty() ? Dim() : Dim::Symbol(name);
}

std::optional<std::string> NameOf(const Dim& dim) {
  return dim.is_known() ? std::optional(dim.ToString()) : std::nullopt;
}

Type ToType(nb::handle type, std::optional<Shape> shape, int depth) {
  if (depth > kMaxTypeDepth) Raise(Invalid("the type is nested too deeply"));
  if (type.is_none()) return shape ? Type::Tensor(DType::kUndefined, std::move(shape)) : Type();
  const auto element = [&] { return ToType(type.attr("elem_type"), std::move(shape), depth + 1); };
  const auto is = [&](nb::handle cls) { return type.type().is(cls); };
  if (is(Helper<"_types", "SequenceType">())) return Type::Sequence(element());
  if (is(Helper<"_types", "OptionalType">())) return Type::Optional(element());
  if (is(Helper<"_types", "MapType">())) return Type::Map(ToDType(type.attr("key")), element());
  if (is(Helper<"_types", "OpaqueType">())) return {.kind = Kind::kOpaque};
  if (is(Helper<"_types", "SparseTensorType">())) {
    return Type::SparseTensor(ToDType(type.attr("dtype")), std::move(shape));
  }
  return Type::Tensor(
      is(Helper<"_types", "TensorType">()) ? ToDType(type.attr("dtype")) : ToDType(type),
      std::move(shape));
}

struct PayloadWriter {
  template <typename T>
  nb::object operator()(const T& value) const {
    return nb::cast(T(value));
  }
  template <typename T>
  nb::object operator()(const std::vector<T>& values) const {
    nb::list items;
    for (const T& value : values) items.append((*this)(value));
    return nb::tuple(items);
  }
  nb::object operator()(std::monostate /*nothing*/) const { return nb::none(); }
  nb::object operator()(const Type& type) const { return ToTypeAndShape(type); }
  nb::object operator()(const std::shared_ptr<Graph>& graph) const {
    return model ? Wrap(*model, graph.get()) : nb::none();
  }
  nb::object operator()(const SparseTensor& sparse) const {
    return Helper<"_types", "SparseTensor">()(std::optional(sparse.values),
                                              std::optional(sparse.indices), (*this)(sparse.dims));
  }

  ModelHandle* model;
};

struct PayloadReader {
  template <typename T>
  void operator()(T& value) const {
    value = Expect<T>(source, "a value of the attribute's type");
  }
  template <typename T>
  void operator()(std::vector<T>& values) const {
    for (const nb::handle item : source) PayloadReader{item}(values.emplace_back());
  }
  void operator()(std::monostate /*nothing*/) const { Raise(Invalid("the attribute has no type")); }
  void operator()(Type& type) const { type = FromTypeAndShape(source); }
  void operator()(Tensor& tensor) const { tensor = ToTensor(source); }
  void operator()(std::shared_ptr<Graph>& /*graph*/) const {
    Raise(Invalid("a graph belongs to one node; make it with Node.add_subgraph()"));
  }
  void operator()(SparseTensor& sparse) const {
    sparse = {ToTensor(source[0]), ToTensor(source[1]), Expect<Ints>(source[2], "dims")};
  }

  nb::handle source;
};

template <size_t kIndex = 0>
Attribute::Payload EmptyPayload(size_t index) {
  if constexpr (kIndex < std::variant_size_v<Attribute::Payload>) {
    return index == kIndex ? Attribute::Payload(std::in_place_index<kIndex>)
                           : EmptyPayload<kIndex + 1>(index);
  }
  return {};
}

void BindArithmetic(nb::class_<Dim>& cls, const std::string& name,
                    Dim (*apply)(const Dim&, const Dim&)) {
  cls.def(("__" + name + "__").c_str(), [apply](const Dim& self, const PyDim& other) -> PyDim {
    return DimToPython(apply(self, ToDim(other)));
  });
  cls.def(("__r" + name + "__").c_str(), [apply](const Dim& self, const PyDim& other) -> PyDim {
    return DimToPython(apply(ToDim(other), self));
  });
}

}  // namespace

nb::object ToPython(const std::optional<Shape>& shape) {
  if (!shape) return nb::none();
  nb::list dims;
  for (const Dim& dim : Shape(*shape)) dims.append(DimToPython(dim));
  return Helper<"_types", "Shape">()(dims);
}

std::optional<Shape> ToShapeOrUnknown(nb::handle shape) {
  if (shape.is_none()) return std::nullopt;
  if (nb::isinstance<nb::str>(shape)) RaiseWrongType(shape, "a sequence of dims");
  Shape dims;
  for (const nb::handle dim : shape) dims.push_back(ToDim(dim));
  return dims;
}

nb::object ToPython(const Type& type) {
  switch (type.kind) {
    case Kind::kTensor:
      return Helper<"_types", "TensorType">()(ToPython(type.dtype));
    case Kind::kSparseTensor:
      return Helper<"_types", "SparseTensorType">()(ToPython(type.dtype));
    case Kind::kSequence:
      return Helper<"_types", "SequenceType">()(ToPython(*type.element));
    case Kind::kOptional:
      return Helper<"_types", "OptionalType">()(ToPython(*type.element));
    case Kind::kMap:
      return Helper<"_types", "MapType">()(ToPython(type.dtype), ToPython(*type.element));
    case Kind::kOpaque:
      return Helper<"_types", "OpaqueType">()();
    default:
      return nb::none();
  }
}

Type ToType(nb::handle type, std::optional<Shape> shape) {
  return ToType(type, std::move(shape), 0);
}

Type Innermost(const Type& type) { return type.element ? Innermost(*type.element) : type; }

nb::object ToTypeAndShape(const Type& type) {
  return Helper<"_types", "TypeAndShape">()(ToPython(type), ToPython(Innermost(type).shape));
}

Type FromTypeAndShape(nb::handle pair) {
  if (!nb::isinstance(pair, Helper<"_types", "TypeAndShape">())) {
    RaiseWrongType(pair, "a TypeAndShape");
  }
  return ToType(pair.attr("type"), ToShapeOrUnknown(pair.attr("shape")));
}

// NOLINTNEXTLINE: by value, since Python code runs meanwhile and could edit the node.
nb::dict ToPython(std::vector<Attribute> attributes, ModelHandle* model) {
  nb::dict result;
  for (const Attribute& attribute : attributes) {
    const bool is_reference = !attribute.reference.empty();
    result[nb::cast(attribute.name)] = Helper<"_types", "Attr">()(
        attribute.name, Helper<"_types", "AttributeType">()(attribute.payload.index()),
        is_reference ? nb::none() : std::visit(PayloadWriter{model}, attribute.payload),
        is_reference ? nb::cast(attribute.reference) : nb::none(), attribute.doc_string);
  }
  return result;
}

std::vector<Attribute> ToAttributes(nb::handle attributes) {
  std::vector<Attribute> result;
  if (attributes.is_none()) return result;
  for (const nb::handle attr : Helper<"_types", "convert_attributes">()(attributes)) {
    Attribute attribute(Expect<std::string>(attr.attr("name"), "a name"),
                        EmptyPayload(Expect<size_t>(attr.attr("type"), "an AttributeType")));
    attribute.doc_string = Expect<std::string>(attr.attr("doc_string"), "a str");
    if (const nb::object reference = attr.attr("ref_attr_name"); nb::bool_(reference)) {
      attribute.reference = Expect<std::string>(reference, "a name");
    } else {
      const nb::object value = attr.attr("value");
      std::visit(PayloadReader{value}, attribute.payload);
    }
    result.push_back(std::move(attribute));
  }
  return result;
}

void BindTypes(nb::module_& module) {
  nb::class_<Dim> dim(module, "SymbolicDim", nb::is_final(),
                      "A size that is a name, an expression over names, or unknown.");
  dim.def(
         "__init__",
         [](Dim* self, const std::optional<std::string>& name) {
           new (self) Dim(ToDim(nb::cast(name)));
         },
         "value"_a.none())
      .def_prop_ro("value", NameOf, "The name or the expression; None if unknown.")
      .def(
          "evaluate",
          [](const Dim& self, const std::map<std::string, int64_t>& sizes) -> PyDim {
            return DimToPython(self.Substitute([&](const DimAtom& atom) -> std::optional<Dim> {
              const auto found = sizes.find(atom.name);
              if (atom.kind != DimAtom::Kind::kSymbol || found == sizes.end()) return std::nullopt;
              return found->second;
            }));
          },
          "bindings"_a, "Puts in sizes for names.")
      .def(
          "free_symbols", [](const Dim& self)->Py<"frozenset[str]"> {
            nb::list names;
            self.Substitute([&](const DimAtom& atom) {
              if (!atom.name.empty()) names.append(atom.name);
              return std::nullopt;
            });
            return nb::frozenset(names);
          })
      .def(
          "__eq__",
          [](const Dim& self, nb::handle other) {
            if (!nb::isinstance<Dim>(other)) return nb::cast(NameOf(self)).equal(other);
            const Dim that = ToDim(other);
            return self == that || (!self.is_known() && !that.is_known());
          },
          "other"_a.none())
      .def("__hash__", [](const Dim& self) { return nb::hash(nb::cast(NameOf(self))); })
      .def("__repr__", &Dim::ToString);
  BindArithmetic(dim, "add", operator+);
  BindArithmetic(dim, "sub", operator-);
  BindArithmetic(dim, "mul", operator*);
  BindArithmetic(dim, "floordiv", FloorDiv);
  BindArithmetic(dim, "mod", FloorMod);
}

}  // namespace onnx_opt::python
