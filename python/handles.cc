#include "onnx_opt/python/handles.h"

#include "onnx_opt/ir/clone.h"
#include "onnx_opt/ir/io/load.h"
#include "onnx_opt/ir/traverse.h"
#include "onnx_opt/ir/verify.h"

namespace onnx_opt::python {
namespace {

constexpr int64_t kMaxCount = 1 << 24;

bool IsLive(const Graph& graph) {
  const Node* parent = graph.parent();
  return !parent || (!parent->is_removed() && std::ranges::count(parent->subgraphs(), &graph) > 0 &&
                     IsLive(*parent->graph()));
}

bool IsLive(const Value& value) {
  return value.producer() ? !value.producer()->is_removed()
                          : value.is_graph_input() || value.is_initializer();
}

template <typename Wrapper, typename Object>
nb::object WrapAs(ModelHandle& owner, const Object* object) {
  if (!object) return nb::none();
  if (const auto found = owner.handles.find(object); found != owner.handles.end()) {
    return nb::borrow(found->second);
  }
  static const nb::handle type = nb::type<Wrapper>();
  nb::object result = nb::inst_alloc(type);
  new (nb::inst_ptr<Wrapper>(result)) Wrapper(owner, const_cast<Object&>(*object));
  nb::inst_mark_ready(result);
  owner.handles[object] = result.ptr();
  return result;
}

template <typename Wrapper>
const Wrapper& Unwrap(const ModelHandle& owner, nb::handle object, const char* wanted) {
  if (!nb::isinstance<Wrapper>(object) || !nb::inst_ready(object)) RaiseWrongType(object, wanted);
  const Wrapper& handle = *nb::inst_ptr<Wrapper>(object);
  handle.CheckReadable();
  if (&handle.owner != &owner) Raise(Invalid("cannot use ", wanted, " of another model"));
  return handle;
}

int Traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  if (!nb::inst_ready(self)) return 0;
  const Handle& handle = *nb::inst_ptr<Handle>(self);
  Py_VISIT(handle.keep_alive.ptr());
  if (&handle != &handle.owner) return 0;
  for (const auto& [object, meta] : handle.owner.metas) Py_VISIT(meta.ptr());
  return 0;
}

}  // namespace

Handle::Handle(ModelHandle& owner, Annotated& object) : owner(owner), object(object) {
  if (this != &owner) keep_alive = nb::borrow(owner.self);
}

Handle::~Handle() {
  if (keep_alive.is_valid()) owner.handles.erase(&object);
}

void Handle::CheckReadable() const {
  if (owner.access == ModelHandle::Access::kNone) {
    Raise(Invalid("this was valid only while the rule or pass that got it ran"));
  }
}

void Handle::CheckEditable() const {
  CheckReadable();
  if (owner.access == ModelHandle::Access::kRead) {
    Raise(Invalid("the model is read-only while a rule runs; use the rule's patch"));
  }
}

Value& ValueHandle::Read() const {
  CheckReadable();
  return static_cast<Value&>(object);
}

Value& ValueHandle::Edit() const {
  CheckEditable();
  return Read();
}

Node& NodeHandle::Read() const {
  CheckReadable();
  return static_cast<Node&>(object);
}

Node& NodeHandle::Edit() const {
  CheckEditable();
  if (Read().is_removed()) Raise(Invalid(Read().Describe(), " has been removed"));
  return Read();
}

Graph& GraphHandle::Read() const {
  CheckReadable();
  return graph;
}

Graph& GraphHandle::Edit() const {
  CheckEditable();
  if (!IsLive(graph)) Raise(Invalid("the graph ", Quote(graph.name()), " has been removed"));
  return graph;
}

Function& FunctionHandle::function() const {
  CheckReadable();
  return static_cast<Function&>(object);
}

Model& ModelHandle::Read() const {
  CheckReadable();
  return *model;
}

Model& ModelHandle::Edit() const {
  CheckEditable();
  return *model;
}

void ModelHandle::Vacate(const Node& node) {
  for (const std::weak_ptr<Cursor>& weak : cursors) {
    const std::shared_ptr<Cursor> cursor = weak.lock();
    if (cursor && cursor->last == &node) cursor->last = node.previous();
  }
}

nb::object Wrap(ModelHandle& owner, const Value* value) {
  return WrapAs<ValueHandle>(owner, value);
}
nb::object Wrap(ModelHandle& owner, const Node* node) { return WrapAs<NodeHandle>(owner, node); }
nb::object Wrap(ModelHandle& owner, const Graph* graph) {
  return WrapAs<GraphHandle>(owner, graph);
}
nb::object Wrap(ModelHandle& owner, const Function* function) {
  return WrapAs<FunctionHandle>(owner, function);
}

nb::object Wrap(std::shared_ptr<Model> model) {
  nb::object result = nb::inst_alloc(nb::type<ModelHandle>());
  (new (nb::inst_ptr<ModelHandle>(result)) ModelHandle(std::move(model)))->self = result;
  nb::inst_mark_ready(result);
  return result;
}

Value* UnwrapValue(const ModelHandle& owner, nb::handle value) {
  return value.is_none() ? nullptr : &Unwrap<ValueHandle>(owner, value, "a Value").Read();
}

std::vector<Value*> UnwrapValues(const ModelHandle& owner, nb::handle values) {
  std::vector<Value*> result;
  for (const nb::handle value : values) result.push_back(UnwrapValue(owner, value));
  return result;
}

std::vector<Node*> UnwrapNodes(const ModelHandle& owner, nb::handle nodes) {
  std::vector<Node*> result;
  for (const nb::handle node :
       nb::isinstance<NodeHandle>(nodes) ? nb::make_tuple(nodes) : nb::borrow(nodes)) {
    result.push_back(&Unwrap<NodeHandle>(owner, node, "a Node").Read());
  }
  return result;
}

void CheckInScope(const Value* value, const Graph& graph) {
  if (!value) return;
  if (!IsLive(*value)) Raise(Invalid("the value ", Quote(value->name()), " has been removed"));
  if (!IsWithin(&graph, value->graph())) {
    Raise(Invalid("the value ", Quote(value->name()), " is not visible in the graph ",
                  Quote(graph.name())));
  }
}

void MoveNodes(ModelHandle& owner, Graph& graph, nb::handle nodes, Node* anchor, bool behind) {
  std::vector<Node*> moved = UnwrapNodes(owner, nodes);
  owner.CheckEditable();
  moved.push_back(anchor);
  for (const Node* node : moved) {
    if (node && (node->graph() != &graph || node->is_removed())) {
      Raise(Invalid(node->Describe(), " is not in the graph ", Quote(graph.name())));
    }
  }
  moved.pop_back();
  for (Node* node : moved) {
    Node* position = behind ? std::exchange(anchor, node)->next() : anchor;
    if (node == position || node->next() == position) continue;
    owner.Vacate(*node);
    graph.Move(node, position);
  }
}

std::shared_ptr<Model> PrivateModel(nb::handle source) {
  const nb::object plain = Helper<"_types", "path_or_bytes">()(source);
  auto result = std::make_shared<Model>();
  if (plain.is_none()) {
    Model& model = Expect<const ModelHandle*>(source, "a model, a path or bytes")->Edit();
    Ok(SortTopologically(model.graph()));
    for (const Function& function : model.functions) Ok(SortTopologically(*function.body));
    Ok(Verify(model));
    *result = Clone(model);
    return result;
  }
  const bool is_path = nb::isinstance<nb::str>(plain);
  const std::string path = is_path ? nb::cast<std::string>(plain) : "";
  const nb::bytes bytes = is_path ? nb::bytes("") : nb::cast<nb::bytes>(plain);
  const std::string_view content(bytes.c_str(), bytes.size());
  WithoutGil([&]() -> absl::Status {
    ASSIGN_OR_RETURN(*result, is_path ? LoadModel(path) : ParseModel(content));
    return absl::OkStatus();
  });
  return result;
}

int CheckedCount(int64_t count, int64_t least) {
  if (count < least || count > kMaxCount) {
    Raise(Invalid("the count must be from ", least, " to ", kMaxCount, ", not ", count));
  }
  return static_cast<int>(count);
}

nb::type_slots HandleSlots() {
  static const PyType_Slot slots[] = {{Py_tp_traverse, reinterpret_cast<void*>(Traverse)}, {}};
  return {slots};
}

}  // namespace onnx_opt::python
