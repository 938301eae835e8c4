// Builds the IR from messages.
#include "absl/container/flat_hash_map.h"
#include "onnx_opt/ir/io/proto.h"
#include "onnx_opt/ir/io/residue.h"
#include "onnx_opt/ir/traverse.h"

namespace onnx_opt {
namespace {

using google::protobuf::RepeatedPtrField;
using onnx::AttributeProto;

// Takes the doc string, the metadata and the residue, so it comes after all other fields.
template <typename Message>
void TakeAnnotations(Message& proto, Annotated& target) {
  if (proto.ByteSizeLong() == 0) return;
  Annotations& annotations = target.mutable_annotations();
  annotations.doc_string = TAKE_STRING(proto, doc_string);
  for (auto& entry : *proto.mutable_metadata_props()) {
    annotations.metadata_props.push_back(
        {TAKE_STRING(entry, key), TAKE_STRING(entry, value), entry.SerializeAsString()});
  }
  proto.clear_metadata_props();
  annotations.residue = proto.SerializeAsString();
}

Opsets TakeOpsets(RepeatedPtrField<onnx::OperatorSetIdProto>& protos) {
  Opsets opsets;
  for (auto& proto : protos) {
    const int64_t version = proto.version();
    if (version != 0) proto.clear_version();
    opsets.push_back({TAKE_STRING(proto, domain), version, proto.SerializeAsString()});
  }
  protos.Clear();
  return opsets;
}

void Describe(onnx::ValueInfoProto& proto, Value& value) {
  value.set_type(proto.has_type() ? FromProto(proto.type()) : Type());
  proto.clear_name();
  proto.clear_type();
  TakeAnnotations(proto, value);
}

// Of its own graph; a subgraph can have it as an output too.
bool IsInputOrOutput(const Value& value) {
  return value.is_graph_input() ||
         std::ranges::count(value.output_uses(), value.graph(), &OutputUse::graph) > 0;
}

template <size_t... Index>
Attribute::Payload EmptyPayload(size_t type, std::index_sequence<Index...> /*indices*/) {
  Attribute::Payload payload;
  ((type == Index ? static_cast<void>(payload.emplace<Index>()) : void()), ...);
  return payload;
}

// The oldest files leave the type out.
AttributeProto::AttributeType TypeOf(const AttributeProto& proto) {
  if (proto.type() != AttributeProto::UNDEFINED) return proto.type();
  return proto.has_f()              ? AttributeProto::FLOAT
         : proto.has_i()            ? AttributeProto::INT
         : proto.has_s()            ? AttributeProto::STRING
         : proto.has_t()            ? AttributeProto::TENSOR
         : proto.has_g()            ? AttributeProto::GRAPH
         : proto.floats_size() > 0  ? AttributeProto::FLOATS
         : proto.ints_size() > 0    ? AttributeProto::INTS
         : proto.strings_size() > 0 ? AttributeProto::STRINGS
                                    : AttributeProto::UNDEFINED;
}

// Reads one top-level graph or function, with all that is nested in it.
class Reader {
 public:
  // With `allow_free_values`, a name that nothing defines is no error.
  Reader(const PayloadFinder& find, bool allow_free_values)
      : find_(find), allow_free_values_(allow_free_values) {}

  absl::Status ReadGraph(onnx::GraphProto& proto, Graph& graph) {
    scopes_.push_back({&graph});
    scopes_.back().values.reserve(proto.node_size() + proto.initializer_size());
    graph.set_name(TAKE_STRING(proto, name));
    for (auto& info : *proto.mutable_input()) {
      Value* value = graph.AddInput(info.name());
      Describe(info, *value);
      RETURN_IF_ERROR(Define(value));
    }
    for (auto& message : *proto.mutable_initializer()) {
      const std::string name = message.name();
      ASSIGN_OR_RETURN(Tensor tensor, FromProto(message, find_));
      const Value* twin = FindLocal(name);
      // Some quantizers list a shared weight once for each use.
      if (twin && twin->const_value() && SameBits(*twin->const_value(), tensor)) continue;
      RETURN_IF_ERROR(AddInitializer(name, std::move(tensor)));
    }
    for (auto& message : *proto.mutable_sparse_initializer()) {
      const std::string name = message.values().name();
      SparseTensor tensor;
      RETURN_IF_ERROR(Read(message, tensor));
      RETURN_IF_ERROR(AddInitializer(name, std::move(tensor)));
    }
    RETURN_IF_ERROR(ReadNodes(*proto.mutable_node()));
    RETURN_IF_ERROR(ReadOutputs(*proto.mutable_output()));
    ReadValueInfos(*proto.mutable_value_info(), /*ends_are_described=*/true);
    for (const auto& annotation : proto.quantization_annotation()) {
      graph.record().annotated_names.push_back(annotation.tensor_name());
      for (const auto& parameter : annotation.quant_parameter_tensor_names()) {
        graph.record().annotated_names.push_back(parameter.value());
      }
    }
    proto.clear_input();
    proto.clear_initializer();
    proto.clear_sparse_initializer();
    TakeAnnotations(proto, graph);
    scopes_.pop_back();
    return absl::OkStatus();
  }

  absl::Status ReadFunction(onnx::FunctionProto& proto, Function& function) {
    Graph& graph = *function.body;
    scopes_.push_back({&graph});
    function.opsets = TakeOpsets(*proto.mutable_opset_import());
    function.attribute_names.assign(proto.attribute().begin(), proto.attribute().end());
    for (auto& message : *proto.mutable_attribute_proto()) {
      ASSIGN_OR_RETURN(Attribute attribute, ReadAttribute(message));
      function.attribute_defaults.push_back(std::move(attribute));
    }
    for (const std::string& name : proto.input()) RETURN_IF_ERROR(Define(graph.AddInput(name)));
    RETURN_IF_ERROR(ReadNodes(*proto.mutable_node()));
    for (const std::string& name : proto.output()) {
      Value* value = Resolve(name);
      if (!value) return Invalid("nothing produces the output ", Quote(name));
      graph.AddOutput(value);
    }
    ReadValueInfos(*proto.mutable_value_info(), /*ends_are_described=*/false);
    proto.clear_attribute();
    proto.clear_attribute_proto();
    proto.clear_input();
    proto.clear_output();
    TakeAnnotations(proto, function);
    return SortTopologically(graph);
  }

 private:
  struct Scope {
    Graph* graph;
    absl::flat_hash_map<std::string_view, Value*> values;
  };

  Graph& graph() const { return *scopes_.back().graph; }

  absl::Status Define(Value* value) {
    if (scopes_.back().values.emplace(value->name(), value).second) return absl::OkStatus();
    return Invalid("the name ", Quote(value->name()), " is defined twice");
  }

  Value* FindLocal(std::string_view name) const {
    const auto found = scopes_.back().values.find(name);
    return found == scopes_.back().values.end() ? nullptr : found->second;
  }

  Value* Resolve(const std::string& name) {
    for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
      if (const auto found = scope->values.find(name); found != scope->values.end()) {
        return found->second;
      }
    }
    if (!allow_free_values_) return nullptr;
    Value* value = scopes_.front().graph->AddFreeValue(name);
    return scopes_.front().values[value->name()] = value;
  }

  template <typename Data>
  absl::Status AddInitializer(const std::string& name, Data data) {
    Value* input = FindLocal(name);
    if (!input || input->is_initializer())
      return Define(graph().AddInitializer(name, std::move(data)));
    graph().SetInitializer(input, std::move(data));
    return absl::OkStatus();
  }

  absl::Status ReadNodes(RepeatedPtrField<onnx::NodeProto>& protos) {
    // All outputs first, since a node may come before those that it reads.
    for (auto& proto : protos) {
      const OpId op(TAKE_STRING(proto, op_type), TAKE_STRING(proto, domain),
                    TAKE_STRING(proto, overload));
      Node* node = graph().Insert(nullptr, op, {}, {}, 0);
      node->set_name(TAKE_STRING(proto, name));
      for (std::string& name : *proto.mutable_output()) {
        if (name.empty()) {
          node->OmitOutput(node->num_outputs());
        } else {
          RETURN_IF_ERROR(Define(node->AddOutput(std::move(name))));
        }
      }
    }
    Node* node = graph().first();
    for (auto& proto : protos) {
      if (const absl::Status status = Connect(proto, *node); !status.ok()) {
        return Annotate(status, node->Describe());
      }
      node = node->next();
    }
    protos.Clear();
    return absl::OkStatus();
  }

  absl::Status Connect(onnx::NodeProto& proto, Node& node) {
    node.ResizeInputs(proto.input_size());
    for (int i = 0; i < proto.input_size(); ++i) {
      if (proto.input(i).empty()) continue;
      node.SetInput(i, Resolve(proto.input(i)));
      if (!node.input(i)) return Invalid("nothing produces its input ", Quote(proto.input(i)));
    }
    for (auto& message : *proto.mutable_attribute()) {
      ASSIGN_OR_RETURN(Attribute attribute, ReadAttribute(message));
      if (node.FindAttribute(attribute.name)) {
        return Invalid("the attribute ", Quote(attribute.name), " is given twice");
      }
      node.SetAttribute(std::move(attribute));
    }
    proto.clear_input();
    proto.clear_output();
    proto.clear_attribute();
    TakeAnnotations(proto, node);
    return absl::OkStatus();
  }

  absl::Status ReadOutputs(RepeatedPtrField<onnx::ValueInfoProto>& protos) {
    for (int i = 0; i < protos.size(); ++i) {
      Value* value = Resolve(protos[i].name());
      if (!value) return Invalid("nothing produces the graph output ", Quote(protos[i].name()));
      if (value->graph() != &graph() || IsInputOrOutput(*value)) {
        graph().record().output_infos.push_back({i, protos[i].SerializeAsString()});
      } else {
        Describe(protos[i], *value);
      }
      graph().AddOutput(value);
    }
    protos.Clear();
    return absl::OkStatus();
  }

  void ReadValueInfos(RepeatedPtrField<onnx::ValueInfoProto>& protos, bool ends_are_described) {
    for (int i = 0; i < protos.size(); ++i) {
      Value* value = FindLocal(protos[i].name());
      if (!value || value->info_position() >= 0 ||
          (!value->producer() && !value->is_initializer() && !value->is_graph_input()) ||
          (ends_are_described && IsInputOrOutput(*value))) {
        graph().record().stray_infos.push_back({i, protos[i].SerializeAsString()});
      } else {
        value->set_info_position(i);
        Describe(protos[i], *value);
      }
    }
    protos.Clear();
  }

  absl::Status Read(onnx::TensorProto& proto, Tensor& tensor) {
    ASSIGN_OR_RETURN(tensor, FromProto(proto, find_));
    return absl::OkStatus();
  }

  absl::Status Read(onnx::SparseTensorProto& proto, SparseTensor& tensor) {
    if (proto.has_values()) RETURN_IF_ERROR(Read(*proto.mutable_values(), tensor.values.emplace()));
    if (proto.has_indices())
      RETURN_IF_ERROR(Read(*proto.mutable_indices(), tensor.indices.emplace()));
    tensor.dims.assign(proto.dims().begin(), proto.dims().end());
    proto.clear_values();
    proto.clear_indices();
    proto.clear_dims();
    tensor.residue = proto.SerializeAsString();
    return absl::OkStatus();
  }

  absl::Status Read(onnx::GraphProto& proto, std::shared_ptr<Graph>& graph) {
    graph = std::make_shared<Graph>();
    return ReadGraph(proto, *graph);
  }

  static absl::Status Read(onnx::TypeProto& proto, Type& type) {
    type = FromProto(proto);
    return absl::OkStatus();
  }

  template <typename T>
  static absl::Status Read(T& from, T& to) {
    to = std::move(from);
    return absl::OkStatus();
  }

  template <typename Field, typename T>
  absl::Status ReadList(Field& field, std::vector<T>& list) {
    list.resize(field.size());
    for (int i = 0; i < field.size(); ++i) RETURN_IF_ERROR(Read(field[i], list[i]));
    field.Clear();
    return absl::OkStatus();
  }

  // `payload` has the attribute's type already.
  absl::Status ReadPayload(AttributeProto& proto, Attribute::Payload& payload) {
    absl::Status status;
    switch (payload.index()) {
      case AttributeProto::FLOAT:
        payload = proto.f();
        proto.clear_f();
        break;
      case AttributeProto::INT:
        payload = proto.i();
        proto.clear_i();
        break;
      case AttributeProto::STRING:
        payload = TAKE_STRING(proto, s);
        break;
      case AttributeProto::TENSOR:
        status = Read(*proto.mutable_t(), std::get<Tensor>(payload));
        proto.clear_t();
        break;
      case AttributeProto::GRAPH:
        status = Read(*proto.mutable_g(), std::get<AttributeProto::GRAPH>(payload));
        proto.clear_g();
        break;
      case AttributeProto::SPARSE_TENSOR:
        status = Read(*proto.mutable_sparse_tensor(), std::get<SparseTensor>(payload));
        proto.clear_sparse_tensor();
        break;
      case AttributeProto::TYPE_PROTO:
        status = Read(*proto.mutable_tp(), std::get<Type>(payload));
        proto.clear_tp();
        break;
      case AttributeProto::FLOATS:
        return ReadList(*proto.mutable_floats(), std::get<AttributeProto::FLOATS>(payload));
      case AttributeProto::INTS:
        return ReadList(*proto.mutable_ints(), std::get<AttributeProto::INTS>(payload));
      case AttributeProto::STRINGS:
        return ReadList(*proto.mutable_strings(), std::get<AttributeProto::STRINGS>(payload));
      case AttributeProto::TENSORS:
        return ReadList(*proto.mutable_tensors(), std::get<AttributeProto::TENSORS>(payload));
      case AttributeProto::GRAPHS:
        return ReadList(*proto.mutable_graphs(), std::get<AttributeProto::GRAPHS>(payload));
      case AttributeProto::SPARSE_TENSORS:
        return ReadList(*proto.mutable_sparse_tensors(),
                        std::get<AttributeProto::SPARSE_TENSORS>(payload));
      case AttributeProto::TYPE_PROTOS:
        return ReadList(*proto.mutable_type_protos(),
                        std::get<AttributeProto::TYPE_PROTOS>(payload));
      default:
        break;
    }
    return status;
  }

  absl::StatusOr<Attribute> ReadAttribute(AttributeProto& proto) {
    constexpr auto kTypes = std::make_index_sequence<std::variant_size_v<Attribute::Payload>>();
    Attribute attribute(TAKE_STRING(proto, name), EmptyPayload(TypeOf(proto), kTypes));
    attribute.reference = TAKE_STRING(proto, ref_attr_name);
    attribute.doc_string = TAKE_STRING(proto, doc_string);
    if (attribute.reference.empty()) RETURN_IF_ERROR(ReadPayload(proto, attribute.payload));
    if (attribute.payload.index() != 0) proto.clear_type();
    attribute.residue = proto.SerializeAsString();
    return attribute;
  }

  const PayloadFinder& find_;
  bool allow_free_values_;
  std::vector<Scope> scopes_;
};

absl::StatusOr<Function> ReadFunction(onnx::FunctionProto& proto, const PayloadFinder& find) {
  Function function(
      OpId(TAKE_STRING(proto, name), TAKE_STRING(proto, domain), TAKE_STRING(proto, overload)));
  RETURN_IF_ERROR(Annotate(Reader(find, false).ReadFunction(proto, function),
                           absl::StrCat("function ", Quote(function.id.ToString()))));
  return function;
}

absl::StatusOr<std::unique_ptr<Graph>> ReadTrainingGraph(onnx::GraphProto& proto,
                                                         const PayloadFinder& find) {
  auto graph = std::make_unique<Graph>();
  RETURN_IF_ERROR(Reader(find, true).ReadGraph(proto, *graph));
  RETURN_IF_ERROR(SortTopologically(*graph));
  return graph;
}

}  // namespace

absl::StatusOr<Function> FromProto(onnx::FunctionProto& proto) {
  return ReadFunction(proto, nullptr);
}

absl::StatusOr<Model> FromProto(onnx::ModelProto& proto, const PayloadFinder& find) {
  Model model;
  model.ir_version = proto.ir_version();
  model.model_version = proto.model_version();
  model.opsets = TakeOpsets(*proto.mutable_opset_import());
  model.producer_name = TAKE_STRING(proto, producer_name);
  model.producer_version = TAKE_STRING(proto, producer_version);
  model.domain = TAKE_STRING(proto, domain);
  model.has_device_configurations = proto.configuration_size() > 0;
  RETURN_IF_ERROR(Reader(find, false).ReadGraph(*proto.mutable_graph(), model.graph()));
  RETURN_IF_ERROR(SortTopologically(model.graph()));
  for (auto& message : *proto.mutable_functions()) {
    ASSIGN_OR_RETURN(Function function, ReadFunction(message, find));
    model.functions.push_back(std::move(function));
  }
  for (auto& message : *proto.mutable_training_info()) {
    TrainingInfo& info = model.training_info.emplace_back();
    if (message.has_initialization()) {
      ASSIGN_OR_RETURN(info.initialization,
                       ReadTrainingGraph(*message.mutable_initialization(), find));
    }
    if (message.has_algorithm()) {
      ASSIGN_OR_RETURN(info.algorithm, ReadTrainingGraph(*message.mutable_algorithm(), find));
    }
    message.clear_initialization();
    message.clear_algorithm();
    info.residue = message.SerializeAsString();
  }
  if (model.ir_version != 0) proto.clear_ir_version();
  if (model.model_version != 0) proto.clear_model_version();
  proto.clear_graph();
  proto.clear_functions();
  proto.clear_training_info();
  TakeAnnotations(proto, model);
  return model;
}

}  // namespace onnx_opt
