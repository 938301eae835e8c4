#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "onnx_opt/passes/builder.h"
#include "onnx_opt/python/handles.h"
#include "onnx_opt/python/types.h"

namespace onnx_opt::python {
namespace {

using Self = const NodeHandle&;
using PyNodes = Py<"tuple[Node, ...]">;
using PyNodeOrNodes = Py<"Node | collections.abc.Iterable[Node]">;

// Protobuf reads only so many levels of messages.
constexpr int kMaxGraphDepth = 100;

nb::object WrapEachOnce(Self self, std::vector<Node*> nodes) {
  absl::flat_hash_set<const Node*> seen = {nullptr};
  std::erase_if(nodes, [&](const Node* node) { return !seen.insert(node).second; });
  return WrapAll(self.owner, nodes);
}

PyNodes Predecessors(Self self) {
  std::vector<Node*> nodes;
  for (const Value* value : self.Read().inputs()) {
    if (value) nodes.push_back(value->producer());
  }
  return WrapEachOnce(self, std::move(nodes));
}

PyNodes Successors(Self self) {
  std::vector<Node*> nodes;
  for (const Value* value : self.Read().outputs()) {
    for (const Use& use : value ? value->uses() : std::span<const Use>()) nodes.push_back(use.node);
  }
  return WrapEachOnce(self, std::move(nodes));
}

void ReplaceInput(Self self, int64_t index, const PyValue& input) {
  Value* value = UnwrapValue(self.owner, input);
  Node& node = self.Edit();
  if (index < 0 || index >= node.num_inputs())
    Raise(Invalid(node.Describe(), " has no input ", index));
  CheckInScope(value, *node.graph());
  node.SetInput(static_cast<int>(index), value);
}

void ResizeOutputs(Self self, int64_t count) {
  Node& node = self.Edit();
  for (int i = CheckedCount(count); i < node.num_outputs(); ++i) {
    if (node.output(i) && node.output(i)->IsUsed()) {
      Raise(Invalid(Quote(node.output(i)->name()), " is still used"));
    }
  }
  while (node.num_outputs() < count) node.AddOutput();
  for (int i = static_cast<int>(count); i < node.num_outputs(); ++i) node.OmitOutput(i);
  if (node.num_outputs() > count) node.TrimOmitted();
}

PyGraph AddSubgraph(Self self, const std::string& name) {
  Node& node = self.Edit();
  int depth = 0;
  for (const Graph* graph = node.graph(); graph; graph = graph->outer()) ++depth;
  if (depth > kMaxGraphDepth) Raise(Invalid("graphs nest at most ", kMaxGraphDepth, " deep"));
  node.SetAttribute({name, std::make_shared<Graph>(name)});
  return Wrap(self.owner, node.GetGraph(name));
}

void InferShapes(Self self) {
  const Node& node = self.Edit();
  // A shape rule in Python must not edit what is being inferred.
  WithGil([&] {
    const absl::Cleanup unlock = [&] {
      if (self.owner.access == ModelHandle::Access::kRead)
        self.owner.access = ModelHandle::Access::kEdit;
    };
    self.owner.access = ModelHandle::Access::kRead;
    return InferOutputs(*self.owner.model, node);
  });
}

std::string Names(std::span<Value* const> values) {
  return absl::StrJoin(values, ", ", [](std::string* out, const Value* value) {
    *out += value ? Quote(value->name()) : "None";
  });
}

}  // namespace

void BindNode(nb::class_<NodeHandle, Handle>& cls) {
  cls.def_prop_rw(
         "name", [](Self self) { return self.Read().name(); },
         [](Self self, std::string name) { self.Edit().set_name(std::move(name)); })
      .def_prop_ro("op_type", [](Self self) { return self.Read().op_type(); })
      .def_prop_ro("domain", [](Self self) { return self.Read().domain(); })
      .def_prop_ro("overload", [](Self self) { return self.Read().op().overload(); })
      .def_prop_ro(
          "version",
          [](Self self) { return OpsetVersion(self.owner.Read().opsets, self.Read().domain()); },
          "The version of the domain that the model imports.")
      .def(
          "op_identifier", [](Self self)->Py<"tuple[str, str, str]"> {
            const OpId op = self.Read().op();
            return nb::make_tuple(op.domain(), op.type(), op.overload());
          },
          "Domain, type and overload: the key of Model.functions.")
      .def_prop_ro(
          "graph", [](Self self)->Py<"Graph | None"> {
            return Wrap(self.owner, self.Read().is_removed() ? nullptr : self.Read().graph());
          },
          "None once the node is removed.")
      .def_prop_ro(
          "inputs", [](Self self)->Py<"tuple[Value | None, ...]"> {
            return WrapAll(self.owner, self.Read().inputs());
          },
          "None stands for one that is left out.")
      .def_prop_ro(
          "outputs", [](Self self)->Py<"tuple[Value | typing.Any, ...]"> {
            return WrapAll(self.owner, self.Read().outputs());
          },
          "None stands for one that is left out.")
      .def_prop_ro(
          "attributes",
          [](nb::pointer_and_handle<NodeHandle> self)->Py<"onnx_opt._views.Attributes"> {
            return Helper<"_views", "Attributes">()(self.h);
          })
      .def("replace_input_with", ReplaceInput, "index"_a, "value"_a.none())
      .def("resize_inputs",
           [](Self self, int64_t count) { self.Edit().ResizeInputs(CheckedCount(count)); })
      .def("resize_outputs", ResizeOutputs, "Those that go must be unused.")
      .def("predecessors", Predecessors, "The producers of the inputs, each once.")
      .def("successors", Successors, "The consumers of the outputs, each once.")
      .def(
          "prepend",
          [](Self self, const PyNodeOrNodes& nodes) {
            MoveNodes(self.owner, *self.Edit().graph(), nodes, &self.Edit(), /*behind=*/false);
          },
          "Moves nodes of the same graph in front of this one.")
      .def(
          "append",
          [](Self self, const PyNodeOrNodes& nodes) {
            MoveNodes(self.owner, *self.Edit().graph(), nodes, &self.Edit(), /*behind=*/true);
          },
          "Moves nodes of the same graph behind this one.")
      .def(
          "subgraphs", [](Self self)->Py<"tuple[Graph, ...]"> {
            return WrapAll(self.owner, self.Read().subgraphs());
          },
          "The graphs of its attributes.")
      .def("add_subgraph", AddSubgraph, "name"_a,
           "Sets this attribute to an empty graph, which can read the values around it.")
      .def("infer_shapes", InferShapes,
           "Types the outputs from the inputs. Raises if the node could never run.")
      .def(
          "_attributes", [](Self self)->Py<"dict[str, onnx_opt._types.Attr]"> {
            const std::span<const Attribute> attributes = self.Read().attributes();
            return ToPython({attributes.begin(), attributes.end()}, &self.owner);
          })
      .def("_set_attributes",
           [](Self self, const PyAttributes& attributes) {
             for (Attribute& each : ToAttributes(attributes))
               self.Edit().SetAttribute(std::move(each));
           })
      .def("_remove_attribute",
           [](Self self, const std::string& name) { self.Edit().RemoveAttribute(name); })
      .def("__repr__", [](Self self) {
        const Node& node = self.Read();
        return absl::StrCat("Node(", Names(node.outputs()), " = ", Printable(node.op().ToString()),
                            "(", Names(node.inputs()), "))");
      });
}

}  // namespace onnx_opt::python
