// Python sees the IR through handles. Each keeps its model alive, and a model frees none of its
// values, nodes or graphs, so no handle dangles. Edits are checked, so that every edge leads to a
// live value in scope. Work without the GIL is done on a copy, which no handle refers to.
#pragma once

#include <memory>
#include <span>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "onnx_opt/ir/model.h"
#include "onnx_opt/python/support.h"

namespace onnx_opt::python {

struct ModelHandle;

struct Handle {
  Handle(ModelHandle& owner, Annotated& object);
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle();

  // These raise unless the model can be read, or edited.
  void CheckReadable() const;
  void CheckEditable() const;

  ModelHandle& owner;
  Annotated& object;
  // The owner as a Python object; null in the owner itself.
  nb::object keep_alive;
};

struct ValueHandle : Handle {
  using Handle::Handle;
  Value& Read() const;
  Value& Edit() const;
};

struct NodeHandle : Handle {
  using Handle::Handle;
  Node& Read() const;
  // Raises for a removed node.
  Node& Edit() const;
};

struct GraphHandle : Handle {
  GraphHandle(ModelHandle& owner, Graph& graph) : Handle(owner, graph), graph(graph) {}
  GraphHandle(ModelHandle& owner, Function& function)
      : Handle(owner, function), graph(*function.body) {}
  Graph& Read() const;
  // Raises for a graph that is no longer part of the model.
  Graph& Edit() const;

  Graph& graph;
};

struct FunctionHandle : GraphHandle {
  using GraphHandle::GraphHandle;
  Function& function() const;
};

// The place of an iteration: after this node, or at the start.
struct Cursor {
  Node* last = nullptr;
};

struct ModelHandle : Handle {
  enum class Access { kEdit, kRead, kNone };

  explicit ModelHandle(std::shared_ptr<Model> model)
      : Handle(*this, *model), model(std::move(model)) {}
  Model& Read() const;
  Model& Edit() const;
  // Has iterations that stand at the node go on from its place, wherever the node goes.
  void Vacate(const Node& node);

  std::shared_ptr<Model> model;
  // The Python object that this lies in.
  nb::handle self;
  Access access = Access::kEdit;
  // The handles that exist, so that `is` works on them.
  absl::flat_hash_map<const Annotated*, PyObject*> handles;
  absl::flat_hash_map<const Annotated*, nb::object> metas;
  std::vector<std::weak_ptr<Cursor>> cursors;
};

using PyModel = Py<"Model">;
using PyModelLike = Py<"onnx_opt._types.ModelLike">;
using PyGraph = Py<"Graph">;
using PyNode = Py<"Node">;
using PyValue = Py<"Value">;
using PyInputs = Py<"collections.abc.Iterable[Value | None]">;

// Null gives None.
nb::object Wrap(ModelHandle& owner, const Value* value);
nb::object Wrap(ModelHandle& owner, const Node* node);
nb::object Wrap(ModelHandle& owner, const Graph* graph);
nb::object Wrap(ModelHandle& owner, const Function* function);
nb::object Wrap(std::shared_ptr<Model> model);

// The items are copied first, since allocating can run Python code that edits them.
template <typename Items, typename Convert>
nb::object MakeTuple(const Items& live, const Convert& convert) {
  const absl::InlinedVector<typename Items::value_type, 8> items(live.begin(), live.end());
  nb::object tuple = nb::steal(PyTuple_New(std::ssize(items)));
  if (!tuple.is_valid()) throw nb::python_error();
  for (size_t i = 0; i < items.size(); ++i) {
    PyTuple_SET_ITEM(tuple.ptr(), i, convert(items[i]).release().ptr());
  }
  return tuple;
}

template <typename Pointers>
nb::object WrapAll(ModelHandle& owner, const Pointers& pointers) {
  return MakeTuple(pointers, [&](const auto* pointer) { return Wrap(owner, pointer); });
}

// These raise for what belongs to another model. None gives null.
Value* UnwrapValue(const ModelHandle& owner, nb::handle value);
std::vector<Value*> UnwrapValues(const ModelHandle& owner, nb::handle values);
// From a node or several.
std::vector<Node*> UnwrapNodes(const ModelHandle& owner, nb::handle nodes);

// Raises unless the value is null, or is defined in `graph` or around it.
void CheckInScope(const Value* value, const Graph& graph);
// Moves nodes of `graph` behind `anchor`, or in front of it; null stands for the end.
void MoveNodes(ModelHandle& owner, Graph& graph, nb::handle nodes, Node* anchor, bool behind);

// A private, sorted and verified model from a path, bytes, a ModelProto or a Model.
std::shared_ptr<Model> PrivateModel(nb::handle source);

// A count of inputs or outputs that is not absurd.
int CheckedCount(int64_t count, int64_t least = 0);

// The garbage collector must see that handles refer to their model, and models to their `meta`.
nb::type_slots HandleSlots();

void BindValue(nb::class_<ValueHandle, Handle>& cls);
void BindNode(nb::class_<NodeHandle, Handle>& cls);
void BindGraph(nb::module_& module, nb::class_<GraphHandle, Handle>& cls);

}  // namespace onnx_opt::python
