// Model and Function, what all handles share, and files.
#include "onnx_opt/ir/io/load.h"
#include "onnx_opt/ir/io/save.h"
#include "onnx_opt/ir/print.h"
#include "onnx_opt/ir/traverse.h"
#include "onnx_opt/passes/builder.h"
#include "onnx_opt/python/handles.h"
#include "onnx_opt/python/types.h"
#include "onnx_opt/runtime/interrupt.h"

namespace onnx_opt::python {
namespace {

using Self = const ModelHandle&;
using PyOpsets = Py<"collections.abc.MutableMapping[str, int]">;

Py<"dict[str, str]"> Metadata(const Handle& self) {
  self.CheckReadable();
  nb::dict entries;
  for (const MetadataEntry& entry : std::vector(self.object.metadata_props())) {
    entries[nb::cast(entry.key)] = entry.value;
  }
  return entries;
}

void SetMetadata(const Handle& self, const std::string& key,
                 const std::optional<std::string>& value) {
  self.CheckEditable();
  if (value) return self.object.SetMetadata(key, *value);
  std::erase_if(self.object.mutable_annotations().metadata_props,
                [&](const MetadataEntry& entry) { return entry.key == key; });
}

void BindAnnotations(nb::module_& module) {
  nb::class_<Handle>(module, "Annotated", HandleSlots(),
                     "What values, nodes, graphs, functions and models all have.")
      .def_prop_rw(
          "doc_string",
          [](const Handle& self) {
            self.CheckReadable();
            return self.object.doc_string();
          },
          [](const Handle& self, std::string text) {
            self.CheckEditable();
            self.object.set_doc_string(std::move(text));
          })
      .def_prop_ro(
          "metadata_props",
          [](nb::pointer_and_handle<Handle> self)->Py<"collections.abc.MutableMapping[str, str]"> {
            return Helper<"_views", "Table">()(self.h.attr("_metadata"),
                                               self.h.attr("_set_metadata"));
          },
          "Saved with the model.")
      .def_prop_ro(
          "meta", [](const Handle& self)->Py<"onnx_opt._views.Meta"> {
            self.CheckReadable();
            const nb::object fresh = Helper<"_views", "Meta">()();
            return self.owner.metas.try_emplace(&self.object, fresh).first->second;
          },
          "A dict for analyses. It is neither saved nor cloned.")
      .def(
          "display", [](nb::handle self) { nb::print(self); }, "Prints it.")
      .def("_metadata", Metadata)
      .def("_set_metadata", SetMetadata, "key"_a, "value"_a.none());
}

template <typename Class>
void BindOpsets(Class& cls, Opsets& (*opsets_of)(const typename Class::Type&)) {
  using Owner = typename Class::Type;
  cls.def_prop_ro("opset_imports",
                  [](nb::pointer_and_handle<Owner> self) -> PyOpsets {
                    return Helper<"_views", "Table">()(self.h.attr("_opsets"),
                                                       self.h.attr("_set_opset"));
                  })
      .def("_opsets",
           [opsets_of](const Owner& self) {
             nb::dict versions;
             for (const OpsetImport& opset : Opsets(opsets_of(self))) {
               versions[nb::cast(opset.domain)] = opset.version;
             }
             return versions;
           })
      .def(
          "_set_opset",
          [opsets_of](const Owner& self, const std::string& domain,
                      std::optional<int64_t> version) {
            self.CheckEditable();
            Opsets& opsets = opsets_of(self);
            const auto is_it = [&](const OpsetImport& opset) { return opset.domain == domain; };
            if (std::ranges::none_of(opsets, is_it)) opsets.push_back({domain});
            std::ranges::find_if(opsets, is_it)->version = version.value_or(0);
            if (!version) std::erase_if(opsets, is_it);
          },
          "domain"_a, "version"_a.none());
}

nb::object Identifier(OpId id) { return nb::make_tuple(id.domain(), id.type(), id.overload()); }

void BindFunction(nb::module_& module) {
  using This = const FunctionHandle&;
  nb::class_<FunctionHandle, GraphHandle> cls(
      module, "Function", nb::is_final(), HandleSlots(),
      "An operator that the model defines. It has the methods of its body.");
  cls.def_prop_ro("name", [](This self) { return self.function().id.type(); })
      .def_prop_ro("domain", [](This self) { return self.function().id.domain(); })
      .def_prop_ro("overload", [](This self) { return self.function().id.overload(); })
      .def(
          "identifier",
          [](This self)->Py<"tuple[str, str, str]"> { return Identifier(self.function().id); })
      .def_prop_ro("graph", [](This self) -> PyGraph { return Wrap(self.owner, &self.Read()); })
      .def_prop_ro(
          "attributes", [](This self)->Py<"collections.abc.Mapping[str, onnx_opt._types.Attr]"> {
            std::vector<Attribute> all = self.function().attribute_defaults;
            for (const std::string& name : self.function().attribute_names)
              all.emplace_back(name, std::monostate());
            return nb::steal(PyDictProxy_New(ToPython(std::move(all), &self.owner).ptr()));
          },
          "With their defaults as values, or None.");
  BindOpsets(cls, [](This self) -> Opsets& { return self.function().opsets; });
}

template <typename T>
void BindField(nb::class_<ModelHandle, Handle>& cls, const char* name, T Model::* field) {
  cls.def_prop_rw(
      name, [field](Self self) { return self.Read().*field; },
      [field](Self self, T value) { self.Edit().*field = std::move(value); });
}

Py<"collections.abc.Mapping[tuple[str, str, str], Function]"> Functions(Self self) {
  nb::dict functions;
  for (const Function& function : self.Read().functions) {
    functions[Identifier(function.id)] = Wrap(self.owner, &function);
  }
  return nb::steal(PyDictProxy_New(functions.ptr()));
}

nb::bytes ToBytes(const PyModelLike& source) {
  const std::shared_ptr<Model> model = PrivateModel(source);
  nb::bytes bytes;
  WithoutGil([&] {
    return SerializeModel(*model, [&](int64_t size) -> absl::StatusOr<char*> {
      RETURN_IF_ERROR(CallPython([&] { bytes = nb::bytes(nullptr, size); }));
      return PyBytes_AS_STRING(bytes.ptr());
    });
  });
  return bytes;
}

void Save(const PyModelLike& source, const Py<"str | os.PathLike[str]">& target,
          bool external_data) {
  const auto path = Expect<std::string>(Helper<"_types", "path_or_bytes">()(target), "a path");
  const std::shared_ptr<Model> model = PrivateModel(source);
  const auto stop_if_interrupted = [](int64_t /*done*/, int64_t /*total*/) {
    if (!CheckInterrupt().ok()) throw std::runtime_error("interrupted");
  };
  WithoutGil(
      [&] { return SaveModel(*model, path, {external_data, stop_if_interrupted}).status(); });
}

}  // namespace

void BindModel(nb::module_& module) {
  BindAnnotations(module);
  nb::class_<ValueHandle, Handle> value(module, "Value", nb::is_final(), HandleSlots(),
                                        "A graph input, an initializer or a node's output.");
  nb::class_<NodeHandle, Handle> node(module, "Node", nb::is_final(), HandleSlots(),
                                      "One application of an operator.");
  nb::class_<GraphHandle, Handle> graph(module, "Graph", HandleSlots(),
                                        "An ordered list of nodes, with inputs and outputs.");
  BindValue(value);
  BindNode(node);
  BindGraph(module, graph);
  BindFunction(module);

  nb::class_<ModelHandle, Handle> model(module, "Model", nb::is_final(), HandleSlots(),
                                        "An ONNX model, from load() or a GraphBuilder.");
  BindField(model, "ir_version", &Model::ir_version);
  BindField(model, "producer_name", &Model::producer_name);
  BindField(model, "producer_version", &Model::producer_version);
  BindField(model, "domain", &Model::domain);
  BindField(model, "model_version", &Model::model_version);
  BindOpsets(model, [](Self self) -> Opsets& { return self.Read().opsets; });
  model
      .def_prop_ro("graph",
                   [](Self self) -> PyGraph { return Wrap(self.owner, &self.Read().graph()); })
      .def_prop_ro("functions", Functions, "By domain, name and overload.")
      .def(
          "graphs", [](Self self)->Py<"tuple[Graph, ...]"> {
            return WrapAll(self.owner, AllGraphs(self.Read().graph()));
          },
          "The main graph and all that are nested in it.")
      .def(
          "clone", [](Self self) -> PyModel { return Wrap(PrivateModel(self.self)); },
          "A copy that shares the weights.")
      .def("__str__", [](Self self) { return ToText(self.Read(), {.max_elements = 16}); });

  module.def(
      "new_model",
      [](int opset) -> PyModel { return Wrap(std::make_shared<Model>(NewModel(opset))); },
      "opset"_a, "An empty model, with the oldest IR version that fits the opset.");
  module.def(
      "load", [](const PyModelLike& source) -> PyModel { return Wrap(PrivateModel(source)); },
      "model"_a,
      "From a path (.onnx or .onnxtxt), bytes or a ModelProto. Weights stay in their files.");
  module.def(
      "from_onnx_text",
      [](const std::string& text) -> PyModel {
        return Wrap(std::make_shared<Model>(Ok(ParseModelText(text))));
      },
      "text"_a, "From ONNX's text syntax.");
  module.def(
      "save", Save, "model"_a, "path"_a, nb::kw_only(), "external_data"_a = false,
      "Writes .onnx or .onnxtxt, whole or not at all. Weights go to PATH.data on request, if "
      "they were external, and past 2 GiB.");
  module.def("to_bytes", ToBytes, "model"_a, "The serialized ModelProto, with all weights inside.");
}

}  // namespace onnx_opt::python
