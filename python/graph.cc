#include "absl/container/flat_hash_set.h"
#include "onnx_opt/ir/print.h"
#include "onnx_opt/ir/traverse.h"
#include "onnx_opt/passes/builder.h"
#include "onnx_opt/python/handles.h"
#include "onnx_opt/python/types.h"

namespace onnx_opt::python {
namespace {

using Self = const GraphHandle&;
using WithHandle = nb::pointer_and_handle<GraphHandle>;
using PyValues = Py<"collections.abc.Iterable[Value]">;
using PyValueTuple = Py<"tuple[Value, ...]">;
using PyNodeOrNodes = Py<"Node | collections.abc.Iterable[Node]">;
using PyNodeIterator = Py<"collections.abc.Iterator[Node]">;

class NodeIterator {
 public:
  explicit NodeIterator(WithHandle graph) : keep_alive_(nb::borrow(graph.h)), graph_(graph.p) {
    std::erase_if(graph_->owner.cursors, [](const auto& cursor) { return cursor.expired(); });
    graph_->owner.cursors.push_back(cursor_);
  }

  // Null at the end.
  nb::object Next() {
    const Graph& graph = graph_->Read();
    Node* node = !cursor_        ? nullptr
                 : cursor_->last ? *++Graph::Iterator(cursor_->last)
                                 : graph.first();
    if (!node) {
      cursor_ = nullptr;
      return nb::object();
    }
    cursor_->last = node;
    return Wrap(graph_->owner, node);
  }

 private:
  nb::object keep_alive_;
  const GraphHandle* graph_;
  std::shared_ptr<Cursor> cursor_ = std::make_shared<Cursor>();
};

PyObject* NextNode(PyObject* self) noexcept {
  try {
    return nb::inst_ready(self) ? nb::inst_ptr<NodeIterator>(self)->Next().release().ptr()
                                : nullptr;
  } catch (nb::python_error& error) {
    error.restore();
    return nullptr;
  } catch (const std::exception&) {
    return PyErr_NoMemory();
  }
}

std::vector<Node*> Nodes(const Graph& graph) {
  std::vector<Node*> nodes;
  for (Node* node : graph) nodes.push_back(node);
  return nodes;
}

PyNode NodeAt(Self self, int64_t index) {
  const Graph& graph = self.Read();
  if (index < -graph.num_nodes() || index >= graph.num_nodes()) {
    throw nb::index_error("the graph has no node at this index");
  }
  const Node* node = index < 0 ? graph.last() : graph.first();
  for (; index > 0; --index) node = node->next();
  for (; index < -1; ++index) node = node->previous();
  return Wrap(self.owner, node);
}

PyNode NodeNamed(Self self, const std::string& name) {
  for (const Node* node : self.Read()) {
    if (node->name() == name) return Wrap(self.owner, node);
  }
  Raise(Invalid("the graph has no node named ", Quote(name)));
}

PyNode AddNode(Self self, const std::string& op_type, const PyInputs& inputs,
               const PyAttributes& attributes, const std::string& domain,
               const std::string& overload, const std::string& name, int64_t num_outputs) {
  const std::vector<Value*> operands = UnwrapValues(self.owner, inputs);
  std::vector<Attribute> converted = ToAttributes(attributes);
  Graph& graph = self.Edit();
  for (const Value* value : operands) CheckInScope(value, graph);
  Node* node = graph.Append({op_type, domain, overload}, operands, std::move(converted),
                            CheckedCount(num_outputs));
  node->set_name(name);
  return Wrap(self.owner, node);
}

void RemoveNodes(Self self, const PyNodeOrNodes& nodes, bool /*safe*/) {
  std::vector<Node*> doomed = UnwrapNodes(self.owner, nodes);
  Graph& graph = self.Edit();
  const absl::flat_hash_set<const Node*> all(doomed.begin(), doomed.end());
  const auto goes_too = [&](const Node* user) {
    while (user && user->graph() != &graph) user = user->graph()->parent();
    return all.contains(user);
  };
  for (const Node* node : doomed) {
    if (node->graph() != &graph || node->is_removed()) {
      Raise(Invalid(node->Describe(), " is not in the graph ", Quote(graph.name())));
    }
    for (const Value* value : node->outputs()) {
      if (!value || (std::ranges::all_of(value->uses(), goes_too, &Use::node) &&
                     std::ranges::all_of(value->output_uses(), [&](const OutputUse& use) {
                       return goes_too(use.graph->parent());
                     }))) {
        continue;
      }
      Raise(Invalid("cannot remove ", node->Describe(), ": ", Quote(value->name()),
                    " is still used"));
    }
  }
  // They may read each other, in any order and from their subgraphs.
  for (Node* node : doomed) {
    node->ResizeInputs(0);
    for (const Attribute& attribute :
         std::vector(node->attributes().begin(), node->attributes().end())) {
      if (!attribute.graphs().empty()) node->RemoveAttribute(attribute.name);
    }
  }
  for (Node* node : doomed) {
    if (node->is_removed()) continue;
    self.owner.Vacate(*node);
    Ok(graph.Remove(node));
  }
}

std::vector<Value*> RequiredValues(Self self, nb::handle values) {
  std::vector<Value*> result = UnwrapValues(self.owner, values);
  for (const Value* value : result) {
    if (!value) RaiseWrongType(nb::none(), "a Value");
    CheckInScope(value, self.Edit());
  }
  return result;
}

void SetInputs(Self self, const PyValues& values) {
  const std::vector<Value*> inputs = RequiredValues(self, values);
  Graph& graph = self.Edit();
  const absl::flat_hash_set<const Value*> kept(inputs.begin(), inputs.end());
  for (const Value* value : inputs) {
    if (value->producer() || value->graph() != &graph) {
      Raise(Invalid(Quote(value->name()), " cannot become an input; see Graph.add_input()"));
    }
  }
  for (const Value* value : graph.inputs()) {
    if (!kept.contains(value) && !value->is_initializer() && value->IsUsed()) {
      Raise(Invalid("the input ", Quote(value->name()), " is still used"));
    }
  }
  graph.RemoveInputs([](const Value&) { return true; });
  for (Value* value : inputs) graph.AddInput(value);
}

void SetOutputs(Self self, const PyValues& values) {
  const std::vector<Value*> outputs = RequiredValues(self, values);
  Graph& graph = self.Edit();
  while (!graph.outputs().empty()) graph.RemoveOutput(static_cast<int>(graph.outputs().size()) - 1);
  for (Value* value : outputs) graph.AddOutput(value);
}

PyValue AddOutput(Self self, const std::string& name, const PyValue& source) {
  Value* value = RequiredValues(self, nb::make_tuple(source))[0];
  GraphBuilder builder(self.owner.Edit(), self.Edit());
  value = builder.Output(name, value);
  Ok(builder.status());
  return Wrap(self.owner, value);
}

void RegisterInitializer(Self self, const PyValue& source) {
  Value* value = UnwrapValue(self.owner, source);
  Graph& graph = self.Edit();
  if (!value || value->producer() || value->graph() != &graph || !value->const_value()) {
    Raise(
        Invalid("only an input of this graph with a const_value can become an initializer; see "
                "Graph.add_initializer()"));
  }
  graph.SetInitializer(value, *value->const_value());
}

void RemoveInitializer(Self self, const ValueHandle& handle) {
  Value& value = handle.Edit();
  if (value.graph() != &self.Edit() || (value.IsUsed() && !value.is_graph_input())) {
    Raise(Invalid("the initializer ", Quote(value.name()), " is still used"));
  }
  self.Edit().RemoveInitializer(&value);
}

Py<"Value | None"> FindInitializer(Self self, const std::string& name) {
  const std::vector<Value*> values = self.Read().initializers();
  const auto found = std::ranges::find(values, name, &Value::name);
  return Wrap(self.owner, found == values.end() ? nullptr : *found);
}

void BindValues(nb::class_<GraphHandle, Handle>& cls) {
  using PyList = Py<"collections.abc.MutableSequence[Value]">;
  cls.def_prop_ro("inputs",
                  [](WithHandle self) -> PyList {
                    return Helper<"_views", "Values">()(self.h.attr("_inputs"),
                                                        self.h.attr("_set_inputs"));
                  })
      .def_prop_ro("outputs",
                   [](WithHandle self) -> PyList {
                     return Helper<"_views", "Values">()(self.h.attr("_outputs"),
                                                         self.h.attr("_set_outputs"));
                   })
      .def_prop_ro(
          "initializers", [](WithHandle self)->Py<"onnx_opt._views.Initializers"> {
            return Helper<"_views", "Initializers">()(self.h);
          })
      .def(
          "add_input",
          [](Self self, const std::string& name,
             const Py<"onnx_opt._types.Type | onnx_opt._types.DTypeLike">& type,
             const PyShapeLike& shape) -> PyValue {
            const Type converted = ToType(type, ToShapeOrUnknown(shape));
            return Wrap(self.owner, self.Edit().AddInput(name, converted));
          },
          "name"_a, "type"_a = nb::none(), "shape"_a = nb::none())
      .def(
          "add_initializer",
          [](Self self, const std::string& name, const PyTensorLike& data) -> PyValue {
            const Tensor tensor = ToTensor(data);
            return Wrap(self.owner, self.Edit().AddInitializer(name, tensor));
          },
          "name"_a, "value"_a)
      .def("add_output", AddOutput, "name"_a, "value"_a,
           "Returns the output: the value, or an Identity of it where it cannot take the name.")
      .def("register_initializer", RegisterInitializer, "value"_a,
           "Makes the const_value of an input its default.")
      .def(
          "find_value", [](Self self, const std::string& name)->Py<"Value | None"> {
            return Wrap(self.owner, self.Read().FindValue(name));
          },
          "name"_a, "A value that this graph defines. Takes linear time.")
      .def("_inputs",
           [](Self self) -> PyValueTuple { return WrapAll(self.owner, self.Read().inputs()); })
      .def("_outputs",
           [](Self self) -> PyValueTuple { return WrapAll(self.owner, self.Read().outputs()); })
      .def(
          "_initializers",
          [](Self self) -> PyValueTuple { return WrapAll(self.owner, self.Read().initializers()); })
      .def("_set_inputs", SetInputs)
      .def("_set_outputs", SetOutputs)
      .def("_find_initializer", FindInitializer)
      .def("_remove_initializer", RemoveInitializer);
}

}  // namespace

void BindGraph(nb::module_& module, nb::class_<GraphHandle, Handle>& cls) {
  // As slots, since this is the inner loop of every walk.
  static const PyType_Slot slots[] = {{Py_tp_iter, reinterpret_cast<void*>(PyObject_SelfIter)},
                                      {Py_tp_iternext, reinterpret_cast<void*>(NextNode)},
                                      {}};
  const nb::class_<NodeIterator> iterator(module, "_NodeIterator", nb::is_final(),
                                          nb::type_slots(slots));

  const auto move_to_end = [](Self self, const PyNodeOrNodes& nodes) {
    MoveNodes(self.owner, self.Edit(), nodes, nullptr, /*behind=*/false);
  };
  BindValues(cls);
  cls.def_prop_rw(
         "name", [](Self self) { return self.Read().name(); },
         [](Self self, std::string name) { self.Edit().set_name(std::move(name)); })
      .def_prop_ro(
          "opset_imports", [](Self self)->Py<"collections.abc.MutableMapping[str, int]"> {
            return self.owner.self.attr("opset_imports");
          })
      .def_prop_ro(
          "parent",
          [](Self self)->Py<"Node | None"> { return Wrap(self.owner, self.Read().parent()); },
          "The node whose attribute this graph is.")
      .def(
          "__iter__",
          [](WithHandle self) -> PyNodeIterator { return nb::cast(NodeIterator(self)); },
          "The graph may be edited meanwhile. Nodes that come to lie ahead are reached.")
      .def("__reversed__",
           [](Self self) -> PyNodeIterator {
             std::vector<Node*> nodes = Nodes(self.Read());
             std::ranges::reverse(nodes);
             return nb::iter(WrapAll(self.owner, nodes));
           })
      .def("__len__", [](Self self) { return self.Read().num_nodes(); })
      .def("num_nodes", [](Self self) { return self.Read().num_nodes(); })
      .def("__getitem__", NodeAt)
      .def("node", NodeAt, "By index or by name. Takes linear time.")
      .def("node", NodeNamed)
      .def(
          "all_nodes",
          [](WithHandle self) -> PyNodeIterator {
            return Helper<"_views", "RecursiveGraphIterator">()(self.h);
          },
          "Each node, followed by those of its subgraphs.")
      .def(
          "subgraphs", [](Self self)->Py<"tuple[Graph, ...]"> {
            const std::vector<Graph*> graphs = AllGraphs(self.Read());
            return WrapAll(self.owner, std::span(graphs).subspan(1));
          },
          "All the graphs nested in this one.")
      .def("add_node", AddNode, "op_type"_a, "inputs"_a, "attributes"_a = nb::none(), nb::kw_only(),
           "domain"_a = "", "overload"_a = "", "name"_a = "", "num_outputs"_a = 1,
           "Makes a node at the end of the graph. Its outputs have no names or types yet.")
      .def("append", move_to_end, "Moves a node of this graph to its end.")
      .def("extend", move_to_end, "Moves nodes of this graph to its end.")
      .def(
          "insert_before",
          [](Self self, const PyNode& anchor, const PyNodeOrNodes& nodes) {
            Node* node = UnwrapNodes(self.owner, nb::make_tuple(anchor))[0];
            MoveNodes(self.owner, self.Edit(), nodes, node, /*behind=*/false);
          },
          "Moves the nodes of the second argument in front of the first.")
      .def(
          "insert_after",
          [](Self self, const PyNode& anchor, const PyNodeOrNodes& nodes) {
            Node* node = UnwrapNodes(self.owner, nb::make_tuple(anchor))[0];
            MoveNodes(self.owner, self.Edit(), nodes, node, /*behind=*/true);
          },
          "Moves the nodes of the second argument behind the first.")
      .def("remove", RemoveNodes, "nodes"_a, "safe"_a = true,
           "Raises, changing nothing, while anything else uses their outputs, whatever `safe` is.")
      .def(
          "sort", [](Self self) { Ok(SortTopologically(self.Edit())); },
          "Puts producers before their users, also in subgraphs. Raises on a cycle.")
      .def("__str__", [](Self self) { return ToText(self.Read(), {.max_elements = 16}); })
      .def("__repr__", [](Self self) {
        return absl::StrCat("Graph(", Quote(self.Read().name()), ", ", self.Read().num_nodes(),
                            " nodes)");
      });
}

}  // namespace onnx_opt::python
