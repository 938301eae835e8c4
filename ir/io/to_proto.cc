// Builds messages from the IR.
#include "onnx_opt/ir/io/proto.h"
#include "onnx_opt/ir/io/residue.h"
#include "onnx_opt/ir/names.h"

namespace onnx_opt {
namespace {

using google::protobuf::RepeatedPtrField;
using onnx::AttributeProto;

// Restores the residue, so it comes before all other fields.
template <typename Message>
void PutAnnotations(const Annotated& source, Message& proto) {
  const Annotations& annotations = source.annotations();
  Restore(annotations.residue, proto);
  PUT_STRING(proto, doc_string, annotations.doc_string);
  for (const MetadataEntry& entry : annotations.metadata_props) {
    auto& message = *proto.add_metadata_props();
    Restore(entry.residue, message);
    PUT_STRING(message, key, entry.key);
    PUT_STRING(message, value, entry.value);
  }
}

void PutOpsets(const Opsets& opsets, RepeatedPtrField<onnx::OperatorSetIdProto>& protos) {
  for (const OpsetImport& opset : opsets) {
    auto& proto = *protos.Add();
    Restore(opset.residue, proto);
    PUT_STRING(proto, domain, opset.domain);
    if (opset.version != 0) proto.set_version(opset.version);
  }
}

// Writes one top-level graph or function, with all that is nested in it.
class Writer {
 public:
  Writer(ValueNames names, const PayloadTaker& take) : names_(std::move(names)), take_(take) {}

  absl::Status WriteGraph(const Graph& graph, onnx::GraphProto& proto) {
    PutAnnotations(graph, proto);
    PUT_STRING(proto, name, graph.name());
    for (const Value* value : graph.inputs()) Describe(value, *proto.add_input());
    for (const Value* value : graph.initializers()) {
      if (value->sparse_value()) {
        auto& message = *proto.add_sparse_initializer();
        RETURN_IF_ERROR(Write(*value->sparse_value(), message));
        message.mutable_values()->set_name(names_(value));
      } else if (value->const_value()) {
        auto& message = *proto.add_initializer();
        RETURN_IF_ERROR(Write(*value->const_value(), message));
        message.set_name(names_(value));
      } else {
        return Invalid("the initializer ", Quote(value->name()), " has no data");
      }
    }
    for (const Node* node : graph) RETURN_IF_ERROR(WriteNode(*node, *proto.add_node()));
    for (const Value* value : graph.outputs()) Describe(value, *proto.add_output());
    for (const GraphRecord::Info& info : graph.record().output_infos) {
      onnx::ValueInfoProto original;
      Restore(info.bytes, original);
      if (info.position < proto.output_size() &&
          proto.output(info.position).name() == original.name()) {
        *proto.mutable_output(info.position) = original;
      }
    }
    WriteValueInfos(graph, /*with_inputs_and_outputs=*/false, *proto.mutable_value_info());
    return absl::OkStatus();
  }

  absl::Status WriteFunction(const Function& function, onnx::FunctionProto& proto) {
    const Graph& graph = *function.body;
    PutAnnotations(function, proto);
    PUT_STRING(proto, name, function.id.type());
    PUT_STRING(proto, domain, function.id.domain());
    PUT_STRING(proto, overload, function.id.overload());
    PutOpsets(function.opsets, *proto.mutable_opset_import());
    for (const std::string& name : function.attribute_names) proto.add_attribute(name);
    for (const Attribute& attribute : function.attribute_defaults) {
      RETURN_IF_ERROR(WriteAttribute(attribute, *proto.add_attribute_proto()));
    }
    if (!graph.initializers().empty()) {
      return Invalid("the function ", Quote(function.id.ToString()), " has initializers");
    }
    for (const Value* value : graph.inputs()) proto.add_input(names_(value));
    for (const Value* value : graph.outputs()) proto.add_output(names_(value));
    for (const Node* node : graph) RETURN_IF_ERROR(WriteNode(*node, *proto.add_node()));
    WriteValueInfos(graph, /*with_inputs_and_outputs=*/true, *proto.mutable_value_info());
    return absl::OkStatus();
  }

  absl::Status WriteNode(const Node& node, onnx::NodeProto& proto) {
    PutAnnotations(node, proto);
    PUT_STRING(proto, name, node.name());
    PUT_STRING(proto, op_type, node.op_type());
    PUT_STRING(proto, domain, node.domain());
    PUT_STRING(proto, overload, node.op().overload());
    for (const Value* value : node.inputs()) proto.add_input(names_(value));
    for (const Value* value : node.outputs()) proto.add_output(names_(value));
    for (const Attribute& attribute : node.attributes()) {
      RETURN_IF_ERROR(WriteAttribute(attribute, *proto.add_attribute()));
    }
    return absl::OkStatus();
  }

 private:
  void Describe(const Value* value, onnx::ValueInfoProto& proto) const {
    PutAnnotations(*value, proto);
    proto.set_name(names_(value));
    const Type& type = value->type();
    if (type.kind != Type::Kind::kUnknown || type.record) ToProto(type, *proto.mutable_type());
  }

  void WriteValueInfos(const Graph& graph, bool with_inputs_and_outputs,
                       RepeatedPtrField<onnx::ValueInfoProto>& protos) const {
    std::span<const GraphRecord::Info> strays = graph.record().stray_infos;
    const auto write_strays_before = [&](unsigned position) {
      for (; !strays.empty() && strays[0].position < position; strays = strays.subspan(1)) {
        Restore(strays[0].bytes, *protos.Add());
      }
    };
    for (const Value* value : DescribedValues(graph, with_inputs_and_outputs)) {
      write_strays_before(value->info_position());
      Describe(value, *protos.Add());
    }
    write_strays_before(UINT_MAX);
  }

  absl::Status Write(const Tensor& tensor, onnx::TensorProto& proto) {
    return ToProto(tensor, proto, take_);
  }

  absl::Status Write(const SparseTensor& tensor, onnx::SparseTensorProto& proto) {
    Restore(tensor.residue, proto);
    proto.mutable_dims()->Add(tensor.dims.begin(), tensor.dims.end());
    if (tensor.values) RETURN_IF_ERROR(Write(*tensor.values, *proto.mutable_values()));
    return tensor.indices ? Write(*tensor.indices, *proto.mutable_indices()) : absl::OkStatus();
  }

  absl::Status Write(const std::shared_ptr<Graph>& graph, onnx::GraphProto& proto) {
    return graph ? WriteGraph(*graph, proto) : absl::OkStatus();
  }

  static absl::Status Write(const Type& type, onnx::TypeProto& proto) {
    ToProto(type, proto);
    return absl::OkStatus();
  }

  template <typename T>
  static absl::Status Write(const T& from, T& to) {
    to = from;
    return absl::OkStatus();
  }

  template <typename T, typename Field>
  absl::Status WriteList(const std::vector<T>& list, Field& field) {
    for (const T& item : list) RETURN_IF_ERROR(Write(item, *field.Add()));
    return absl::OkStatus();
  }

  absl::Status WriteAttribute(const Attribute& attribute, AttributeProto& proto) {
    const Attribute::Payload& payload = attribute.payload;
    Restore(attribute.residue, proto);
    PUT_STRING(proto, name, attribute.name);
    PUT_STRING(proto, ref_attr_name, attribute.reference);
    PUT_STRING(proto, doc_string, attribute.doc_string);
    if (payload.index() != 0)
      proto.set_type(static_cast<AttributeProto::AttributeType>(payload.index()));
    switch (attribute.reference.empty() ? payload.index() : 0) {
      case AttributeProto::FLOAT:
        proto.set_f(std::get<float>(payload));
        break;
      case AttributeProto::INT:
        proto.set_i(std::get<int64_t>(payload));
        break;
      case AttributeProto::STRING:
        return Write(std::get<std::string>(payload), *proto.mutable_s());
      case AttributeProto::TENSOR:
        return Write(std::get<Tensor>(payload), *proto.mutable_t());
      case AttributeProto::GRAPH:
        return Write(std::get<AttributeProto::GRAPH>(payload), *proto.mutable_g());
      case AttributeProto::SPARSE_TENSOR:
        return Write(std::get<SparseTensor>(payload), *proto.mutable_sparse_tensor());
      case AttributeProto::TYPE_PROTO:
        return Write(std::get<Type>(payload), *proto.mutable_tp());
      case AttributeProto::FLOATS:
        return WriteList(std::get<AttributeProto::FLOATS>(payload), *proto.mutable_floats());
      case AttributeProto::INTS:
        return WriteList(std::get<AttributeProto::INTS>(payload), *proto.mutable_ints());
      case AttributeProto::STRINGS:
        return WriteList(std::get<AttributeProto::STRINGS>(payload), *proto.mutable_strings());
      case AttributeProto::TENSORS:
        return WriteList(std::get<AttributeProto::TENSORS>(payload), *proto.mutable_tensors());
      case AttributeProto::GRAPHS:
        return WriteList(std::get<AttributeProto::GRAPHS>(payload), *proto.mutable_graphs());
      case AttributeProto::SPARSE_TENSORS:
        return WriteList(std::get<AttributeProto::SPARSE_TENSORS>(payload),
                         *proto.mutable_sparse_tensors());
      case AttributeProto::TYPE_PROTOS:
        return WriteList(std::get<AttributeProto::TYPE_PROTOS>(payload),
                         *proto.mutable_type_protos());
      default:
        break;
    }
    return absl::OkStatus();
  }

  ValueNames names_;
  const PayloadTaker& take_;
};

absl::Status WriteGraph(const Graph& graph, onnx::GraphProto& proto, const PayloadTaker& take) {
  return Writer(ValueNames(graph), take).WriteGraph(graph, proto);
}

}  // namespace

absl::Status ToProto(const Node& node, onnx::NodeProto& proto) {
  return Writer(ValueNames(), nullptr).WriteNode(node, proto);
}

absl::Status ToProto(const Model& model, onnx::ModelProto& proto, const PayloadTaker& take) {
  PutAnnotations(model, proto);
  if (model.ir_version != 0) proto.set_ir_version(model.ir_version);
  if (model.model_version != 0) proto.set_model_version(model.model_version);
  PUT_STRING(proto, producer_name, model.producer_name);
  PUT_STRING(proto, producer_version, model.producer_version);
  PUT_STRING(proto, domain, model.domain);
  PutOpsets(model.opsets, *proto.mutable_opset_import());
  RETURN_IF_ERROR(WriteGraph(model.graph(), *proto.mutable_graph(), take));
  for (const Function& function : model.functions) {
    RETURN_IF_ERROR(
        Writer(ValueNames(*function.body), take).WriteFunction(function, *proto.add_functions()));
  }
  for (const TrainingInfo& info : model.training_info) {
    auto& message = *proto.add_training_info();
    Restore(info.residue, message);
    if (info.initialization) {
      RETURN_IF_ERROR(WriteGraph(*info.initialization, *message.mutable_initialization(), take));
    }
    if (info.algorithm)
      RETURN_IF_ERROR(WriteGraph(*info.algorithm, *message.mutable_algorithm(), take));
  }
  return absl::OkStatus();
}

}  // namespace onnx_opt
