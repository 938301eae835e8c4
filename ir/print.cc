#include "onnx_opt/ir/print.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "onnx_opt/ir/names.h"

namespace onnx_opt {
namespace {

// In the order of Attribute::Payload.
constexpr std::string_view kAttributeTypes[] = {
    "",           "float",   "int",     "string", "tensor",        "graph",          "floats",
    "ints",       "strings", "tensors", "graphs", "sparse_tensor", "sparse_tensors", "type_proto",
    "type_protos"};

bool IsNumberWord(std::string_view word) {
  const std::string lower = absl::AsciiStrToLower(word);
  return lower == "inf" || lower == "infinity" || lower == "nan";
}

bool IsKeyword(std::string_view word) {
  for (auto dtype = DType::kFloat; IsKnown(dtype); dtype = DType{static_cast<int>(dtype) + 1}) {
    if (word == Name(dtype)) return true;
  }
  for (const char* keyword : {"seq", "map", "optional", "sparse_tensor"}) {
    if (absl::EqualsIgnoreCase(word, keyword)) return true;
  }
  return IsNumberWord(word);
}

// For the places where the syntax has no quotes.
std::string Identifier(std::string_view text) {
  std::string id(text);
  std::ranges::replace_if(id, [](char c) { return !absl::ascii_isalnum(c); }, '_');
  return id.empty() || absl::ascii_isdigit(id[0]) ? "_" + id : id;
}

std::string StringLiteral(std::string_view text) {
  return absl::StrCat("\"", absl::StrReplaceAll(Printable(text), {{"\\", "\\\\"}, {"\"", "\\\""}}),
                      "\"");
}

std::string NameText(std::string_view name) {
  return Identifier(name) == name && !IsKeyword(name) ? std::string(name) : StringLiteral(name);
}

std::string TypeText(const Type& type) {
  const std::string inner = type.element ? TypeText(*type.element) : "";
  std::string tensor(Name(type.dtype));
  if (!type.shape) tensor += "[]";
  for (int axis = 0; axis < type.rank(); ++axis) {
    const Dim& dim = type.dim(axis);
    absl::StrAppend(&tensor, axis == 0 ? "[" : ",",
                    dim.terms().empty() ? dim.ToString() : NameText(dim.ToString()),
                    axis + 1 == type.rank() ? "]" : "");
  }
  switch (type.kind) {
    case Type::Kind::kTensor:
      return IsKnown(type.dtype) ? tensor : "";
    case Type::Kind::kSparseTensor:
      return IsKnown(type.dtype) ? absl::StrCat("sparse_tensor(", tensor, ")") : "";
    case Type::Kind::kSequence:
      return inner.empty() ? "" : absl::StrCat("seq(", inner, ")");
    case Type::Kind::kOptional:
      return inner.empty() ? "" : absl::StrCat("optional(", inner, ")");
    case Type::Kind::kMap:
      return inner.empty() || !IsKnown(type.dtype)
                 ? ""
                 : absl::StrCat("map(", type.dtype, ", ", inner, ")");
    default:
      return "";
  }
}

class Printer {
 public:
  explicit Printer(const PrintOptions& options) : options_(options) {}

  std::string TakeText() { return std::move(out_); }

  void PrintModel(const Model& model) {
    Write("<\n  ir_version: ", model.ir_version, ",\n  ");
    PrintOpsets(model.opsets);
    PrintHeaderField("producer_name", model.producer_name);
    PrintHeaderField("producer_version", model.producer_version);
    PrintHeaderField("domain", model.domain);
    if (model.model_version != 0) Write(",\n  model_version: ", model.model_version);
    PrintHeaderField("doc_string", model.doc_string());
    if (!model.metadata_props().empty()) {
      Write(",\n  metadata_props: ");
      List("[", model.metadata_props(), "]", [&](const MetadataEntry& entry) {
        Write(StringLiteral(entry.key), " : ", StringLiteral(entry.value));
      });
    }
    Write("\n>\n");
    PrintTopGraph(model.graph());
    for (const Function& function : model.functions) PrintFunction(function);
  }

  void PrintTopGraph(const Graph& graph) {
    names_ = ValueNames(graph);
    PrintGraph(graph);
    Write("\n");
  }

 private:
  template <typename... Parts>
  void Write(const Parts&... parts) {
    absl::StrAppend(&out_, parts...);
  }

  void NewLine() { out_.append("\n").append(2 * depth_, ' '); }

  template <typename Items, typename Print>
  void List(std::string_view open, const Items& items, std::string_view close, const Print& print) {
    Write(open);
    for (bool first = true; const auto& item : items) {
      if (!std::exchange(first, false)) Write(", ");
      print(item);
    }
    Write(close);
  }

  void PrintHeaderField(std::string_view key, const std::string& text) {
    if (!text.empty()) Write(",\n  ", key, ": ", StringLiteral(text));
  }

  void PrintOpsets(const Opsets& opsets) {
    List("opset_import: [", opsets, "]", [&](const OpsetImport& opset) {
      Write(StringLiteral(opset.domain), " : ", opset.version);
    });
  }

  void PrintNames(std::string_view open, std::span<Value* const> values, std::string_view close) {
    List(open, values, close, [&](const Value* value) { Write(NameText(names_(value))); });
  }

  void Declare(const Value* value) {
    const std::string type = TypeText(value->type());
    Write(type, type.empty() ? "" : " ", NameText(names_(value)));
  }

  void PrintFunction(const Function& function) {
    const Graph& body = *function.body;
    names_ = ValueNames(body);
    Write("\n<\n  ");
    PrintOpsets(function.opsets);
    PrintHeaderField("domain", function.id.domain());
    PrintHeaderField("overload", function.id.overload());
    PrintHeaderField("doc_string", function.doc_string());
    Write("\n>\n", Identifier(function.id.type()), " ");
    const char* separator = "<";
    for (const std::string& name : function.attribute_names) {
      Write(std::exchange(separator, ", "), Identifier(name));
    }
    for (const Attribute& attribute : function.attribute_defaults) {
      if (!IsPrintable(attribute)) continue;
      Write(std::exchange(separator, ", "));
      PrintAttribute(attribute);
    }
    if (*separator != '<') Write("> ");
    PrintNames("(", body.inputs(), ")");
    PrintNames(" => (", body.outputs(), ")");
    PrintBody(body, /*is_function=*/true);
    Write("\n");
  }

  void PrintGraph(const Graph& graph) {
    // The parser takes even "inf_1" for a number.
    const std::string name = Identifier(graph.name());
    const std::string_view letters(name.begin(),
                                   std::ranges::find_if_not(name, absl::ascii_isalpha));
    Write(IsKeyword(name) || IsNumberWord(letters) ? "_" : "", name, " ");
    List("(", graph.inputs(), ")", [&](const Value* value) { Declare(value); });
    List(" => (", graph.outputs(), ")", [&](const Value* value) { Declare(value); });
    PrintBody(graph, /*is_function=*/false);
  }

  void PrintBody(const Graph& graph, bool is_function) {
    bool has_entries = false;
    const auto start_entry = [&] {
      if (!has_entries) NewLine();
      Write(std::exchange(has_entries, true) ? "," : "<");
      NewLine();
      Write("  ");
    };
    for (const Value* value : graph.initializers()) {
      if (!value->const_value()) continue;
      start_entry();
      PrintTensor(*value->const_value(), NameText(names_(value)) + " = ");
    }
    if (options_.value_info) {
      for (const Value* value : DescribedValues(graph, is_function)) {
        start_entry();
        Declare(value);
      }
    }
    if (has_entries) {
      NewLine();
      Write(">");
    }
    NewLine();
    Write("{");
    ++depth_;
    for (const Node* node : graph) PrintNode(*node);
    --depth_;
    NewLine();
    Write("}");
  }

  void PrintNode(const Node& node) {
    NewLine();
    if (options_.node_names && !node.name().empty()) Write("[", NameText(node.name()), "] ");
    PrintNames("", node.outputs(), " = ");
    if (!node.domain().empty()) {
      for (std::string_view part : absl::StrSplit(node.domain(), '.')) Write(Identifier(part), ".");
    }
    Write(Identifier(node.op_type()));
    if (!node.op().overload().empty()) Write(":", Identifier(node.op().overload()));
    std::vector<const Attribute*> attributes;
    for (const Attribute& attribute : node.attributes()) {
      if (IsPrintable(attribute)) attributes.push_back(&attribute);
    }
    const bool has_graphs = !node.subgraphs().empty();
    if (has_graphs) PrintNames(" (", node.inputs(), ")");
    ++depth_;
    if (!attributes.empty()) {
      List(" <", attributes, ">", [&](const Attribute* attribute) {
        if (has_graphs) {
          absl::StripTrailingAsciiWhitespace(&out_);
          NewLine();
        }
        PrintAttribute(*attribute);
      });
    }
    --depth_;
    if (!has_graphs) PrintNames(" (", node.inputs(), ")");
  }

  static bool IsPrintable(const Attribute& attribute) {
    if (attribute.payload.index() == 0) return false;
    if (!attribute.reference.empty()) return true;
    if (const auto* type = attribute.get<Type>()) return !TypeText(*type).empty();
    return !attribute.get<SparseTensor>() && !attribute.get<std::vector<SparseTensor>>() &&
           !attribute.get<std::vector<Type>>();
  }

  void PrintAttribute(const Attribute& attribute) {
    Write(Identifier(attribute.name));
    const size_t after_name = out_.size();
    Write(" = ");
    if (attribute.reference.empty()) {
      std::visit([&](const auto& value) { Print(value); }, attribute.payload);
    } else {
      Write("@", Identifier(attribute.reference));
    }
    // The type is given only where the value does not show it.
    if (!attribute.reference.empty() || out_.ends_with("[]") || attribute.get<Type>() ||
        attribute.get<std::vector<Tensor>>() ||
        attribute.get<std::vector<std::shared_ptr<Graph>>>()) {
      out_.insert(after_name, absl::StrCat(": ", kAttributeTypes[attribute.payload.index()]));
    }
  }

  void Print(std::monostate /*nothing*/) {}
  void Print(const SparseTensor& /*tensor*/) {}
  void Print(int64_t value) { Write(value); }
  void Print(const std::string& text) { Write(StringLiteral(text)); }
  void Print(const Type& type) { Write(TypeText(type)); }
  void Print(const Tensor& tensor) { PrintTensor(tensor, ""); }
  void Print(const std::shared_ptr<Graph>& graph) { PrintGraph(*graph); }

  template <std::floating_point T>
  void Print(T value) {
    if (options_.flush_subnormals && std::fpclassify(value) == FP_SUBNORMAL) value = 0;
    char buffer[32];
    const std::string_view text(buffer, std::to_chars(buffer, std::end(buffer), value).ptr);
    Write(text, text.find_first_of(".en") == std::string_view::npos ? ".0" : "");
  }

  template <typename T>
  void Print(const std::vector<T>& list) {
    List("[", list, "]", [&](const T& item) { Print(item); });
  }

  template <typename T>
  void PrintElements(const void* data, int64_t bytes) {
    List("{", std::span(static_cast<const T*>(data), bytes / sizeof(T)), "}",
         [&](const T& element) {
           if constexpr (std::is_integral_v<T>) {
             Write(+element);
           } else {
             Print(element);
           }
         });
  }

  void PrintTensor(const Tensor& stored, const std::string& label) {
    if (stored.size() > options_.max_elements) return Write(TypeOf(stored), " ", label, "{...}");
    const absl::StatusOr<Tensor> tensor = stored.Load();
    if (!tensor.ok()) return Write("uint8[0] ", label, "{}");
    Write(TypeText(TypeOf(*tensor)), " ", label);
    const void* data = tensor->data();
    const int64_t bytes = tensor->bytes_in_memory();
    switch (tensor->dtype()) {
      case DType::kFloat:
      case DType::kComplex64:
        return PrintElements<float>(data, bytes);
      case DType::kDouble:
      case DType::kComplex128:
        return PrintElements<double>(data, bytes);
      case DType::kString:
        return PrintElements<std::string>(data, bytes);
      case DType::kInt8:
        return PrintElements<int8_t>(data, bytes);
      case DType::kInt16:
        return PrintElements<int16_t>(data, bytes);
      case DType::kInt32:
        return PrintElements<int32_t>(data, bytes);
      case DType::kInt64:
        return PrintElements<int64_t>(data, bytes);
      case DType::kUint32:
        return PrintElements<uint32_t>(data, bytes);
      case DType::kUint64:
        return PrintElements<uint64_t>(data, bytes);
      default:
        // The syntax gives narrow floats as bit patterns, and 4-bit and 2-bit types as packed
        // bytes.
        if (ElementSize(tensor->dtype()) == 2) return PrintElements<uint16_t>(data, bytes);
        const std::string raw = tensor->ToRaw();
        return PrintElements<uint8_t>(raw.data(), std::ssize(raw));
    }
  }

  const PrintOptions& options_;
  ValueNames names_;
  std::string out_;
  int depth_ = 0;
};

}  // namespace

std::string ToText(const Model& model, const PrintOptions& options) {
  Printer printer(options);
  printer.PrintModel(model);
  return printer.TakeText();
}

std::string ToText(const Graph& graph, const PrintOptions& options) {
  Printer printer(options);
  printer.PrintTopGraph(graph);
  return printer.TakeText();
}

}  // namespace onnx_opt
