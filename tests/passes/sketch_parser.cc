#include <algorithm>
#include <any>
#include <map>
#include <random>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "onnx_opt/ops/convert.h"
#include "tests/passes/sketch.h"

namespace onnx_opt {
namespace {

constexpr char kHiddenShape[] = "sketched_shape";

std::optional<DType> DTypeNamed(std::string_view name) {
  for (int number = 1; IsKnown(DType{number}); ++number) {
    if (Name(DType{number}) == name) return DType{number};
  }
  return std::nullopt;
}

bool IsReal(std::string_view word) { return word.find_first_of(".en") != std::string_view::npos; }

class Parser {
 public:
  Parser(std::string_view text, Graph& main) : rest_(text), main_(main) {}

  absl::Status Parse() {
    ParseGraph(main_);
    if (!error_.empty() || !Peek().empty()) return Invalid("bad sketch at ", error_, rest_);
    return absl::OkStatus();
  }

 private:
  std::string_view Peek() {
    rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    const auto is_letter = [](char c) {
      return absl::ascii_isalnum(c) || c == '_' || c == '.' || c == '-';
    };
    return {rest_.begin(), std::ranges::find_if_not(rest_, is_letter)};
  }

  void Fail() {
    if (error_.empty()) error_ = absl::StrCat(Quote(rest_), " ");
    rest_ = {};
  }

  std::string_view Word() {
    const std::string_view word = Peek();
    rest_.remove_prefix(word.size());
    if (word.empty()) Fail();
    return word;
  }

  bool Accept(std::string_view token) {
    Peek();
    return absl::ConsumePrefix(&rest_, token);
  }

  void Expect(std::string_view token) {
    if (!Accept(token)) Fail();
  }

  // Items with commas between them, up to and with `close`.
  void List(std::string_view close, const std::function<void()>& item) {
    if (Accept(close)) return;
    do item();
    while (Accept(","));
    Expect(close);
  }

  std::vector<std::string_view> Words(std::string_view close) {
    std::vector<std::string_view> words;
    List(close, [&] { words.push_back(Word()); });
    return words;
  }

  Shape Dims() {
    Shape shape;
    for (const std::string_view word : Words("]")) {
      int64_t size = 0;
      shape.push_back(absl::SimpleAtoi(word, &size) ? Dim(size) : Dim::Symbol(std::string(word)));
    }
    return shape;
  }

  // No words stand for random weights, and one for all elements.
  Tensor Fill(DType dtype, const Ints& dims, const std::vector<std::string_view>& words) {
    const int64_t count = CheckedElementCount(dims).value_or(-1);
    if (count < 0 || (words.size() > 1 && std::ssize(words) != count)) {
      Fail();
      return Tensor::Scalar(0.0F);
    }
    std::vector<double> reals(count);
    Ints integers(count);
    for (int64_t i = 0; i < count; ++i) {
      const std::string_view word = words.empty() ? "" : words[i % words.size()];
      if (word.empty()) {
        reals[i] = 0.25 + static_cast<double>(random_() % 1024) / 1024;
        integers[i] = 1 + (i + 1) * (i + 1) % 5 % 3;
      } else if (IsFloat(dtype) ? !absl::SimpleAtod(word, &reals[i])
                                : !absl::SimpleAtoi(word, &integers[i])) {
        Fail();
      }
    }
    return Convert(IsFloat(dtype) ? Tensor::Of(reals, dims) : Tensor::Of(integers, dims), dtype)
        .value();
  }

  std::optional<Tensor> Literal() {
    if (Accept("[")) {
      const std::vector<std::string_view> words = Words("]");
      const bool is_real = std::ranges::any_of(words, IsReal);
      return Fill(is_real ? DType::kFloat : DType::kInt64, {std::ssize(words)}, words);
    }
    const std::string_view word = Peek();
    if (word == "true" || word == "false") return Tensor::Scalar(Word() == "true");
    if (double number = 0; absl::SimpleAtod(word, &number)) {
      return Fill(IsReal(word) ? DType::kFloat : DType::kInt64, {}, {Word()});
    }
    const std::optional<DType> dtype = DTypeNamed(word);
    if (!dtype) return std::nullopt;
    Word();
    const Ints dims = Accept("[") ? ToInts(Dims()).value_or(Ints{-1}) : Ints();
    return Fill(*dtype, dims, Accept("{") ? Words("}") : std::vector<std::string_view>());
  }

  Attribute::Payload AttributeValue(std::string_view name) {
    if (Accept("{")) {
      const auto graph = std::make_shared<Graph>(std::string(name));
      ParseGraph(*graph);
      Expect("}");
      return graph;
    }
    if (Accept("\"")) {
      const std::string text(rest_.substr(0, rest_.find('"')));
      rest_.remove_prefix(text.size());
      Expect("\"");
      return text;
    }
    if (name == "to") return static_cast<int64_t>(DTypeNamed(Word()).value_or(DType::kUndefined));
    const bool is_tensor = DTypeNamed(Peek()).has_value();
    const Tensor tensor = Literal().value_or(Tensor::Scalar(0.0F));
    if (is_tensor) return tensor;
    if (const std::optional<Ints> ints = tensor.ToInts()) {
      return tensor.rank() == 0 ? Attribute::Payload((*ints)[0]) : *ints;
    }
    const std::span<const float> reals = tensor.elements<float>();
    if (tensor.rank() == 0) return reals[0];
    return std::vector(reals.begin(), reals.end());
  }

  Node* Call(Graph& graph, int num_outputs) {
    const std::string_view op = Word();
    std::vector<Attribute> attributes;
    std::vector<Value*> inputs;
    if (Accept("<")) {
      List(">", [&] {
        const std::string name(Word());
        Expect("=");
        attributes.emplace_back(name, AttributeValue(name));
      });
    }
    Expect("(");
    List(")", [&] { inputs.push_back(Expression(graph)); });
    return graph.Append(OpId(op), inputs, std::move(attributes), num_outputs);
  }

  Value* Expression(Graph& graph) {
    if (const std::optional<Tensor> tensor = Literal()) return main_.AddInitializer("", *tensor);
    if (!Peek().empty() && absl::ascii_isupper(Peek()[0])) return Call(graph, 1)->output();
    const std::string name(Word());
    if (name == "_") return nullptr;
    Value*& value = values_[name];
    if (!value) value = main_.AddInput(name);
    return value;
  }

  bool Assignment(Graph& graph) {
    const size_t end = rest_.find_first_of("=(<{}");
    if (end == std::string_view::npos || rest_[end] != '=') return false;
    const std::vector<std::string_view> names = Words("=");
    if (names.size() == 1) {
      Value* value = Expression(graph);
      values_[std::string(names[0])] = value;
    } else {
      const Node* node = Call(graph, static_cast<int>(names.size()));
      for (size_t i = 0; i < names.size(); ++i) values_[std::string(names[i])] = node->output(i);
    }
    Expect(";");
    return true;
  }

  void ParseGraph(Graph& graph) {
    while (!Peek().empty()) {
      const std::string name(Word());
      const DType dtype =
          Accept(":") ? DTypeNamed(Word()).value_or(DType::kUndefined) : DType::kFloat;
      Expect("[");
      Value* input = values_[name] = graph.AddInput(name, Type::Tensor(dtype, Dims()));
      if (!Accept("?")) continue;
      input->meta()[kHiddenShape] = *input->shape();
      input->set_shape(std::nullopt);
    }
    Expect("|");
    while (Assignment(graph)) {
    }
    do {
      Value* value = Expression(graph);
      if (!value) return Fail();
      if (!value->producer() || value->graph() != &graph || value->is_graph_output()) {
        value = graph.Append("Identity", {value})->output();
      }
      value->set_name(absl::StrCat("out", outputs_++));
      graph.AddOutput(value);
    } while (Accept(","));
  }

  std::string_view rest_;
  Graph& main_;
  std::map<std::string, Value*> values_;
  std::minstd_rand random_;
  int outputs_ = 0;
  std::string error_;
};

}  // namespace

absl::StatusOr<Model> ParseSketch(std::string_view text, int opset) {
  Model model;
  model.ir_version = 10;
  model.opsets = {{.version = opset}};
  RETURN_IF_ERROR(Parser(text, model.graph()).Parse());
  return model;
}

Shape SketchedShape(Value& input) {
  return input.shape() ? *input.shape() : std::any_cast<Shape>(input.meta().at(kHiddenShape));
}

}  // namespace onnx_opt
