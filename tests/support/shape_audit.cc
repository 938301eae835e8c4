#include "onnx_opt/tests/support/shape_audit.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_join.h"
#include "onnx_opt/ir/traverse.h"
#include "onnx_opt/ops/registry.h"

namespace onnx_opt {
namespace {

constexpr int64_t kMaxSymbolicContents = 16;

// How much a rule is told about an input.
enum class Knowledge { kAll, kDims, kSymbolicContents, kSymbolicDims, kRank, kDType, kNothing };

// The types of values as a rule is told them, and what their symbols really are.
struct Scene {
  void Describe(const Value* value, const Datum& datum, Knowledge knowledge) {
    Type& type = types[value] = knowledge == Knowledge::kNothing ? Type() : datum.type();
    if (!type.is_tensor()) return;
    const Tensor& tensor = datum.tensor();
    if (knowledge == Knowledge::kAll) constants[value] = tensor;
    if (knowledge == Knowledge::kRank) type.shape = Shape(tensor.rank());
    if (knowledge == Knowledge::kDType) type.shape.reset();
    if (knowledge == Knowledge::kSymbolicDims) type.shape = Symbols(tensor.dims());
    if (knowledge == Knowledge::kSymbolicContents && tensor.size() <= kMaxSymbolicContents) {
      if (const auto ints = tensor.ToInts())
        type.contents = std::make_shared<Shape>(Symbols(*ints));
    }
  }

  Shape Symbols(const Ints& values) {
    Shape dims;
    for (const int64_t value : values) {
      const std::string name = absl::StrCat("s", symbols.size());
      symbols[name] = value;
      const bool is_size = value >= 0 && value <= Dim::kMaxSize;
      dims.push_back(is_size ? Dim::Symbol(name) : Dim::Fresh(name, Interval()));
    }
    return dims;
  }

  Dim Evaluate(const Dim& dim) const {
    return dim.Substitute([&](const DimAtom& atom) {
      const auto found = symbols.find(atom.name);
      return found == symbols.end() ? std::nullopt : std::optional<Dim>(found->second);
    });
  }

  bool Holds(const Type& type, const Datum& datum) const {
    const auto holds_for_element = [&](const Datum& item) {
      return !type.element || Holds(*type.element, item);
    };
    const auto may_be = [&](const Dim& dim, int64_t size) {
      return !ProvablyDifferent(Evaluate(dim), size);
    };
    switch (type.kind) {
      case Type::Kind::kTensor:
        return datum.is_tensor() &&
               (type.dtype == DType::kUndefined || type.dtype == datum.tensor().dtype()) &&
               (!type.shape || std::ranges::equal(*type.shape, datum.tensor().dims(), may_be));
      case Type::Kind::kSequence:
        return datum.kind() == Datum::Kind::kSequence &&
               std::ranges::all_of(datum.items(), holds_for_element);
      case Type::Kind::kOptional:
        return datum.kind() == Datum::Kind::kNone || holds_for_element(datum);
      default:
        return true;
    }
  }

  const Opsets& opsets;
  std::map<const Value*, Type> types;
  std::map<const Value*, Tensor> constants;
  std::map<std::string, int64_t> symbols;
  std::string false_assumption;
};

class AuditContext final : public InferContext {
 public:
  AuditContext(const Node& node, Scene& scene, bool surely_runs)
      : InferContext(node, OpsetVersion(scene.opsets, node.domain())),
        scene_(scene),
        surely_runs_(surely_runs) {}

  absl::Status Infer() {
    for (const Value* output : node().outputs()) scene_.types[output] = Type();
    const OpDef* def = FindOp(node().op(), opset());
    return def ? ApplyShapeRule(*def, *this) : absl::OkStatus();
  }

  const Tensor* constant(int i) const override {
    const auto found = scene_.constants.find(node().input(i));
    return found == scene_.constants.end() ? nullptr : &found->second;
  }
  const Type& input(int i) const override { return scene_.types[node().input(i)]; }
  absl::Status SetOutput(int i, Type type) override {
    scene_.types[node().output(i)] = std::move(type);
    return absl::OkStatus();
  }
  void AssumePositive(const Dim& dim) override {
    if (surely_runs_ && ProvablyLess(scene_.Evaluate(dim), 1)) {
      scene_.false_assumption = absl::StrCat(dim, " >= 1");
    }
  }
  absl::StatusOr<std::vector<Type>> InferGraph(const Graph& graph,
                                               std::span<const Type> inputs) override {
    for (size_t i = 0; i < inputs.size(); ++i) scene_.types[graph.inputs()[i]] = inputs[i];
    for (const Value* value : graph.initializers()) {
      if (value->constant())
        scene_.Describe(value, value->constant()->Load().value(), Knowledge::kAll);
    }
    for (const Node* inner : graph) RETURN_IF_ERROR(AuditContext(*inner, scene_, false).Infer());
    std::vector<Type> outputs;
    for (const Value* value : graph.outputs()) outputs.push_back(scene_.types[value]);
    return outputs;
  }

 private:
  void AssumeEqual(const Dim& a, const Dim& b) override {
    if (surely_runs_ && ProvablyDifferent(scene_.Evaluate(a), scene_.Evaluate(b))) {
      scene_.false_assumption = absl::StrCat(a, " == ", b);
    }
  }

  Scene& scene_;
  bool surely_runs_;
};

using Results = std::map<const Value*, Datum>;

absl::Status AuditNode(const Node& node, const Opsets& opsets, const Results& results,
                       Knowledge of_first, Knowledge of_others) {
  Scene scene = {opsets};
  const std::vector<Value*> inputs = Dependencies(node);
  for (const Value* input : inputs) {
    scene.Describe(input, results.at(input), input == inputs[0] ? of_first : of_others);
  }
  absl::Status status = AuditContext(node, scene, true).Infer();
  if (!scene.false_assumption.empty()) status.Update(Invalid("assumes ", scene.false_assumption));
  for (const Value* output : node.outputs()) {
    if (output && !scene.Holds(scene.types[output], results.at(output))) {
      status.Update(Invalid("states ", scene.types[output], " for ", results.at(output).type()));
    }
  }
  if (status.ok()) return status;
  const std::string types = absl::StrJoin(inputs, ", ", [&](std::string* out, const Value* input) {
    absl::StrAppend(out, scene.types[input], scene.constants.contains(input) ? " (constant)" : "");
  });
  return Annotate(status, absl::StrCat("the shape rule of ", node.Describe(), ", given ", types));
}

}  // namespace

absl::Status AuditShapeRules(const Model& model, const NamedData& inputs) {
  const std::vector<Value*> values = DefinedValues(model.graph());
  SessionOptions options;
  for (const Value* value : values) options.outputs.push_back(value->name());
  ASSIGN_OR_RETURN(const Session session, Session::Create(model, options));
  ASSIGN_OR_RETURN(const NamedData outputs, session.Run(inputs));
  Results results;
  for (size_t i = 0; i < values.size(); ++i) results[values[i]] = outputs[i].datum;

  using enum Knowledge;
  for (const Node* node : model.graph()) {
    for (const Knowledge less :
         {kDims, kSymbolicContents, kSymbolicDims, kRank, kDType, kNothing}) {
      RETURN_IF_ERROR(AuditNode(*node, model.opsets, results, less, less));
      if (node->num_inputs() < 2) continue;
      RETURN_IF_ERROR(AuditNode(*node, model.opsets, results, less, kAll));
      RETURN_IF_ERROR(AuditNode(*node, model.opsets, results, kAll, less));
    }
  }
  return absl::OkStatus();
}

}  // namespace onnx_opt
