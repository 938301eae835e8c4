// Most changes of bytes only make a model unreadable. These reach the rules and the kernels.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>

#include "onnx/onnx_pb.h"
#include "onnx_opt/ir/io/text.h"
#include "onnx_opt/ops/convert.h"
#include "onnx_opt/ops/registry.h"
#include "onnx_opt/tests/fuzz/target.h"

extern "C" size_t LLVMFuzzerMutate(char* data, size_t size, size_t max_size);

namespace onnx_opt {
namespace {

constexpr int64_t kMaxElements = 256;

class Mutator {
 public:
  Mutator(onnx::ModelProto& model, unsigned seed) : model_(model), random_(seed) {
    Collect(*model.mutable_graph());
    for (auto& function : *model.mutable_functions()) Collect(*function.mutable_node());
  }

  void Mutate() {
    const int choice = Below(20);
    if (choice < 5 && !tensors_.empty()) return Change(*Pick(tensors_));
    if (choice < 9 && !attributes_.empty()) return Change(*Pick(attributes_));
    if (choice < 11 && !types_.empty()) return Change(*Pick(types_));
    if (choice < 17 && !nodes_.empty()) return Change(*Pick(nodes_));
    if (choice < 18 && !model_.opset_import().empty())
      return Pick(*model_.mutable_opset_import()).set_version(Below(kLatestOpset + 2));
    if (choice < 19) {
      return model_.set_model_version(model_.model_version() ^
                                      (Below(3) ? 1 << Below(5) : kOpset * Below(kOpset)));
    }
    onnx::GraphProto& graph = *Pick(graphs_);
    Reorder(Below(2) ? *graph.mutable_input() : *graph.mutable_output());
  }

  // Gives a node an attribute of the other model, or appends that model's graph.
  void Take(const Mutator& other) {
    if (Below(2) && !nodes_.empty() && !other.attributes_.empty()) {
      *Pick(nodes_)->add_attribute() = *Pick(other.attributes_);
      return;
    }
    const std::string suffix = std::to_string(Below(100));
    onnx::GraphProto &graph = *model_.mutable_graph(), &tail = *other.graphs_[0];
    if (tail.input().empty() || graph.output().empty()) return;
    const std::string joint = tail.input(0).name(), end = graph.output(0).name();
    for (std::string* name : other.names_) *name = *name == joint ? end : *name + suffix;
    const auto is_joint = [&](const auto& named) { return named.name() == end; };
    google::protobuf::erase_if(*tail.mutable_input(), is_joint);
    google::protobuf::erase_if(*tail.mutable_initializer(), is_joint);
    graph.clear_output();
    graph.MergeFrom(tail);
  }

 private:
  int Below(int count) { return static_cast<int>(random_() % count); }

  template <typename List>
  auto Pick(List& list) -> decltype(list[0]) {
    return list[Below(std::ssize(list))];
  }

  int64_t Integer() {
    constexpr int64_t kEdges[] = {INT64_MAX, INT32_MAX, int64_t{1} << 32, int64_t{1} << 53,
                                  int64_t{1} << 62};
    if (Below(4)) return Below(3) ? Below(5) : Below(16) - 8;
    return Below(3) ? Pick(kEdges) - Below(2) : -Pick(kEdges) - Below(2);
  }

  double Real() {
    constexpr double kEdges[] = {NAN, INFINITY, 1e38, 1e19, 1e10, 1e-40, 1e-10, 0.5, 0};
    return Below(2) ? static_cast<double>(Integer()) : Pick(kEdges) * (Below(3) ? 1 : -1);
  }

  void Collect(google::protobuf::RepeatedPtrField<onnx::NodeProto>& nodes) {
    for (auto& node : nodes) {
      nodes_.push_back(&node);
      for (auto* names : {node.mutable_input(), node.mutable_output()}) {
        for (std::string& name : *names) {
          if (!name.empty()) names_.push_back(&name);
        }
      }
      for (auto& attribute : *node.mutable_attribute()) {
        attributes_.push_back(&attribute);
        if (attribute.has_t()) tensors_.push_back(attribute.mutable_t());
        if (attribute.has_g()) Collect(*attribute.mutable_g());
      }
    }
  }

  void Collect(onnx::GraphProto& graph) {
    graphs_.push_back(&graph);
    for (auto& tensor : *graph.mutable_initializer()) {
      tensors_.push_back(&tensor);
      names_.push_back(tensor.mutable_name());
    }
    for (auto* infos : {graph.mutable_input(), graph.mutable_output()}) {
      for (auto& info : *infos) {
        names_.push_back(info.mutable_name());
        if (info.type().has_tensor_type() && (infos == &graph.input() || !Below(4)))
          types_.push_back(info.mutable_type()->mutable_tensor_type());
      }
    }
    Collect(*graph.mutable_node());
  }

  template <typename List>
  void Reorder(List& list) {
    if (list.empty()) return;
    if (Below(3) == 0) return list.RemoveLast();
    if (Below(2)) return list.SwapElements(Below(list.size()), Below(list.size()));
    const auto copy = Pick(list);
    *list.Add() = copy;
  }

  template <typename List, typename Make>
  void ChangeList(List& list, Make make) {
    if (list.empty()) return list.Add((this->*make)());
    if (Below(3) == 0) return Reorder(list);
    Pick(list) = (this->*make)();
  }

  // The data stays as long as the dims ask for.
  void Change(onnx::TensorProto& tensor) {
    const int choice = Below(8);
    if (choice < 3) ChangeList(*tensor.mutable_dims(), &Mutator::Integer);
    if (choice == 3) tensor.set_data_type(1 + Below(26));
    const Ints dims(tensor.dims().begin(), tensor.dims().end());
    const int64_t count = CheckedElementCount(dims).value_or(INT64_MAX);
    const auto dtype = static_cast<DType>(tensor.data_type());
    if (count > kMaxElements) return;
    if (dtype == DType::kString) {
      tensor.clear_raw_data();
      while (tensor.string_data_size() > count) tensor.mutable_string_data()->RemoveLast();
      while (tensor.string_data_size() < count) tensor.add_string_data("1 a");
      return;
    }
    std::string& raw = *tensor.mutable_raw_data();
    raw.resize((count * BitWidth(dtype) + 7) / 8);
    if (choice < 4 || count == 0 || BitWidth(dtype) < 8) return;
    const auto element =
        Convert(IsFloat(dtype) ? Tensor::Scalar(Real()) : Tensor::Scalar(Integer()), dtype);
    if (element.ok())
      raw.replace(Below(count) * ElementSize(dtype), ElementSize(dtype), element->ToRaw());
  }

  void Change(onnx::AttributeProto& attribute) {
    if (!Below(10)) return attribute.set_type(onnx::AttributeProto::AttributeType(Below(15)));
    switch (attribute.type()) {
      case onnx::AttributeProto::INT:
        return attribute.set_i(Integer());
      case onnx::AttributeProto::FLOAT:
        return attribute.set_f(static_cast<float>(Real()));
      case onnx::AttributeProto::INTS:
        return ChangeList(*attribute.mutable_ints(), &Mutator::Integer);
      case onnx::AttributeProto::FLOATS:
        return ChangeList(*attribute.mutable_floats(), &Mutator::Real);
      case onnx::AttributeProto::STRINGS:
        return Reorder(*attribute.mutable_strings());
      default:
        std::string& text = *attribute.mutable_s();
        text.push_back('a');
        text.resize(LLVMFuzzerMutate(text.data(), text.size() - 1, text.size()));
    }
  }

  void Change(onnx::TypeProto::Tensor& type) {
    const int choice = Below(8);
    if (choice == 0) return type.set_elem_type(Below(28));
    if (choice == 1) return type.clear_shape();
    auto& dims = *type.mutable_shape()->mutable_dim();
    if (choice == 2) return Reorder(dims);
    auto& dim = dims.empty() ? *dims.Add() : Pick(dims);
    if (choice < 5) return dim.set_dim_param(Below(2) ? "N" : "M");
    dim.set_dim_value(Integer());
  }

  void Change(onnx::NodeProto& node) {
    static const std::vector<const OpDef*> kOps = AllOps();
    const int choice = Below(8);
    if (choice < 2) {
      const OpDef& op = *Pick(kOps);
      node.set_op_type(op.name);
      return node.set_domain(op.domain);
    }
    if (choice == 2) return Reorder(*node.mutable_attribute());
    auto& names = choice == 3 ? *node.mutable_output() : *node.mutable_input();
    if (!Below(3)) return Reorder(names);
    std::string name = !Below(4) || names_.empty() ? "" : choice == 3 ? "extra" : *Pick(names_);
    (names.empty() || !Below(3) ? *names.Add() : Pick(names)) = std::move(name);
  }

  onnx::ModelProto& model_;
  std::minstd_rand random_;
  std::vector<onnx::GraphProto*> graphs_;
  std::vector<onnx::NodeProto*> nodes_;
  std::vector<onnx::AttributeProto*> attributes_;
  std::vector<onnx::TensorProto*> tensors_;
  std::vector<onnx::TypeProto::Tensor*> types_;
  std::vector<std::string*> names_;
};

bool Read(std::string_view bytes, onnx::ModelProto& model) {
  return model.ParseFromString(bytes) || model.ParseFromString(TextToBinary(bytes).value_or("?"));
}

// 0 if it does not fit.
size_t Write(const onnx::ModelProto& model, char* out, size_t max_size) {
  return model.SerializeToArray(out, static_cast<int>(max_size)) ? model.ByteSizeLong() : 0;
}

}  // namespace

extern "C" size_t LLVMFuzzerCustomMutator(char* data, size_t size, size_t max_size, unsigned seed) {
  onnx::ModelProto model;
  const bool changes_bytes = seed % 8 < (size > 0 && (*data == '<' || *data == '#') ? 6 : 1);
  if (changes_bytes || !Read({data, size}, model)) return LLVMFuzzerMutate(data, size, max_size);
  Mutator(model, seed).Mutate();
  return Write(model, data, max_size);
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const char* data, size_t size, const char* other_data,
                                            size_t other_size, char* out, size_t max_size,
                                            unsigned seed) {
  onnx::ModelProto model, other;
  if (seed % 4 != 0 || !Read({data, size}, model) || !Read({other_data, other_size}, other))
    return 0;
  Mutator(model, seed).Take(Mutator(other, seed));
  return Write(model, out, max_size);
}

}  // namespace onnx_opt
