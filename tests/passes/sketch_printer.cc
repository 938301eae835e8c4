#include <algorithm>
#include <map>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "onnx_opt/ops/convert.h"
#include "tests/passes/sketch.h"

namespace onnx_opt {
namespace {

std::string Real(double number) {
  const std::string text = absl::StrFormat("%.4g", number);
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

std::string Literal(const Tensor& tensor, bool with_type) {
  const std::string type =
      absl::StrCat(tensor.dtype(), tensor.rank() > 0 ? ToString(tensor.dims()) : "");
  if (tensor.size() > (IsFloat(tensor.dtype()) ? 1 : 16)) return type;
  const Tensor loaded = tensor.Load().value();
  std::string elements;
  if (const std::optional<Ints> ints = loaded.ToInts()) {
    elements = absl::StrJoin(*ints, ",");
  } else if (loaded.size() == 1) {
    elements = Real(*Convert(loaded, DType::kDouble)->data<double>());
  }
  const bool is_plain = tensor.dtype() == DType::kInt64 || tensor.dtype() == DType::kFloat;
  if (with_type || !is_plain || tensor.rank() > 1) return absl::StrCat(type, "{", elements, "}");
  return tensor.rank() == 0 ? elements : absl::StrCat("[", elements, "]");
}

class Printer {
 public:
  std::string Body(const Graph& graph) {
    std::vector<std::string> outputs;
    for (const Value* output : graph.outputs()) {
      const Node* node = output->producer();
      outputs.push_back(Expression(node && node->Is("Identity") ? node->input(0) : output));
    }
    return assignments_[&graph] + absl::StrJoin(outputs, ", ");
  }

 private:
  std::string AttributeValue(const Attribute& attribute) {
    if (const auto* number = attribute.get<int64_t>()) {
      return attribute.name == "to" ? absl::StrCat(static_cast<DType>(*number))
                                    : absl::StrCat(*number);
    }
    if (const auto* number = attribute.get<float>()) return Real(*number);
    if (const auto* ints = attribute.get<Ints>()) return ToString(*ints);
    if (const auto* text = attribute.get<std::string>()) return absl::StrCat("\"", *text, "\"");
    if (const auto* tensor = attribute.get<Tensor>()) return Literal(*tensor, true);
    if (attribute.graphs().empty()) return "...";
    std::string text = "{";
    for (const Value* input : attribute.graphs()[0]->inputs()) text += input->name() + " ";
    return absl::StrCat(text, "| ", Body(*attribute.graphs()[0]), "}");
  }

  std::string Call(const Node& node) {
    std::vector<std::string> attributes, inputs;
    for (const Value* input : node.inputs()) inputs.push_back(Expression(input));
    std::map<std::string, const Attribute*> sorted;
    for (const Attribute& attribute : node.attributes()) sorted[attribute.name] = &attribute;
    for (const auto& [name, attribute] : sorted) {
      attributes.push_back(name + "=" + AttributeValue(*attribute));
    }
    const std::string list = attributes.empty() ? "" : "<" + absl::StrJoin(attributes, ", ") + ">";
    return absl::StrCat(node.op_type(), list, "(", absl::StrJoin(inputs, ", "), ")");
  }

  std::string Expression(const Value* value) {
    if (!value) return "_";
    if (value->is_graph_input()) return value->name();
    if (value->is_initializer()) return Literal(*value->const_value(), false);
    if (names_.contains(value)) return names_[value];
    const Node& node = *value->producer();
    if (node.Is("Constant")) return Literal(*node.Find<Tensor>("value"), false);
    std::string call = Call(node);
    const bool is_local = value->uses().empty() || value->uses()[0].node->graph() == node.graph();
    if (node.num_outputs() == 1 && value->HasOneUse() && is_local) return call;
    std::vector<std::string> names;
    for (const Value* output : node.outputs()) {
      names.push_back(names_[output] = absl::StrCat("t", count_++));
    }
    absl::StrAppend(&assignments_[node.graph()], absl::StrJoin(names, ", "), " = ", call, "; ");
    return names_[value];
  }

  std::map<const Value*, std::string> names_;
  std::map<const Graph*, std::string> assignments_;
  int count_ = 0;
};

}  // namespace

std::string ToSketch(const Graph& graph) { return Printer().Body(graph); }

}  // namespace onnx_opt
