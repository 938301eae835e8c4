#include "onnx_opt/runtime/check/input_specs.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "onnx_opt/ops/registry.h"
#include "onnx_opt/runtime/session.h"

namespace onnx_opt {
namespace {

// Stands in for the size of a table that is only known while the model runs.
constexpr int64_t kUnknownTableSize = 2;

std::string AxisSymbol(const Value& input, int axis) {
  return absl::StrCat(input.name(), "/", axis);
}

// One pass of the shape rules over the main graph, with a symbol for each dynamic input axis. It
// only informs guesses, so whatever a rule refuses keeps its declared type.
class Survey {
 public:
  explicit Survey(const Model& model) {
    for (const Value* input : RequiredInputs(model.graph())) {
      Type& type = types_[input] = input->type();
      for (int axis = 0; axis < type.rank(); ++axis) {
        if (!ProvablyLess(0, type.dim(axis)))
          (*type.shape)[axis] = Dim::Symbol(AxisSymbol(*input, axis));
      }
    }
    for (const Node* node : model.graph()) {
      Context context(*node, OpsetVersion(model.opsets, node->domain()), *this);
      if (const OpDef* def = FindOp(node->op(), context.opset())) {
        ApplyShapeRule(*def, context).IgnoreError();
      }
    }
  }

  const Type& TypeOf(const Value* value) {
    const auto [entry, is_new] = types_.try_emplace(value, value->type());
    if (const Tensor* data = is_new ? DataOf(value) : nullptr)
      entry->second = onnx_opt::TypeOf(*data);
    return entry->second;
  }

  // Null unless the value is an initializer or a Constant.
  static const Tensor* DataOf(const Value* value) {
    const Node* producer = value->producer();
    return producer && producer->Is("Constant") ? producer->Find<Tensor>("value")
                                                : value->const_value();
  }

  // The only size that some operator accepts for an axis of an input.
  std::optional<int64_t> RequiredSize(const Value& input, int axis) const {
    const auto found = required_sizes_.find(AxisSymbol(input, axis));
    return found == required_sizes_.end() ? std::nullopt : std::optional(found->second);
  }

 private:
  class Context final : public InferContext {
   public:
    Context(const Node& node, int opset, Survey& survey)
        : InferContext(node, opset), survey_(survey) {}

    const Tensor* constant(int i) const override {
      const Tensor* data = has_input(i) ? DataOf(node().input(i)) : nullptr;
      return data && data->is_loaded() ? data : nullptr;
    }
    const Type& input(int i) const override { return survey_.TypeOf(node().input(i)); }
    absl::Status SetOutput(int i, Type type) override {
      if (has_output(i)) survey_.types_[node().output(i)] = std::move(type);
      return absl::OkStatus();
    }

   private:
    void AssumeEqual(const Dim& a, const Dim& b) override {
      if (a.atom() && b.is_constant()) survey_.required_sizes_.emplace(a.atom()->name, b.value());
      if (b.atom() && a.is_constant()) survey_.required_sizes_.emplace(b.atom()->name, a.value());
    }

    Survey& survey_;
  };

  std::unordered_map<const Value*, Type> types_;
  std::map<std::string, int64_t> required_sizes_;
};

bool IsAnyOf(const Node& node, std::initializer_list<std::string_view> ops) {
  return std::ranges::any_of(ops, [&](std::string_view op) { return node.Is(op); });
}

// Whether the node's outputs hold this input's elements, at most shifted or in another type.
bool PassesOn(const Model& model, const Use& use) {
  const Node& node = *use.node;
  if (IsAnyOf(node, {"Add", "Sub", "Concat", "Min", "Max"})) return true;
  if (node.Is("Where")) return use.index > 0;
  const OpDef* def = FindOp(node.op(), OpsetVersion(model.opsets, node.domain()));
  return use.index == 0 &&
         (IsAnyOf(node, {"Cast", "CastLike", "Clip"}) || (def && def->Has(kReshapes | kMovesData)));
}

// The uses of an input, and of all that its elements are passed on to.
std::vector<Use> Destinations(const Model& model, const Value* input) {
  std::vector<Use> uses;
  std::set<const Value*> seen;
  const auto follow = [&](const Value* value) {
    if (value && seen.insert(value).second)
      uses.insert(uses.end(), value->uses().begin(), value->uses().end());
  };
  follow(input);
  for (size_t i = 0; i < uses.size(); ++i) {
    const Use use = uses[i];
    if (const Function* function = model.FindFunction(use.node->op())) {
      if (use.index < std::ssize(function->body->inputs()))
        follow(function->body->inputs()[use.index]);
    } else if (PassesOn(model, use)) {
      std::ranges::for_each(use.node->outputs(), follow);
    }
  }
  return uses;
}

// Nullopt unless the use is as an index.
std::optional<Dim> TableSize(const Use& use, Survey& survey) {
  const Node& node = *use.node;
  if (node.Is("OneHot") && use.index == 0 && node.input(1)) {
    const Tensor* depth = Survey::DataOf(node.input(1));
    const std::optional<Ints> size = depth ? depth->ToInts() : std::nullopt;
    return size && size->size() == 1 ? size->front() : Dim();
  }
  if (use.index != 1 || !node.input(0)) return std::nullopt;
  const Type& table = survey.TypeOf(node.input(0));
  if (IsAnyOf(node, {"GatherND", "ScatterND"})) return Dim();
  const bool is_loss = IsAnyOf(node, {"NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"});
  if (!is_loss && !IsAnyOf(node, {"Gather", "GatherElements", "Scatter", "ScatterElements"})) {
    return std::nullopt;
  }
  const int64_t axis = is_loss ? 1 : node.GetInt("axis", 0);
  return axis >= -table.rank() && axis < table.rank() ? table.dim(axis) : Dim();
}

bool IsLengthUse(const Use& use) {
  return (IsAnyOf(*use.node, {"RNN", "GRU", "LSTM"}) && use.index == 4) ||
         (use.node->Is("ReverseSequence") && use.index == 1);
}

// A cast to bool, or the `1 - mask` from which transformers make an attention bias.
bool IsMaskUse(const Use& use) {
  if (use.node->Is("Cast")) return use.node->GetInt("to", 0) == static_cast<int>(DType::kBool);
  const Value* minuend = use.node->Is("Sub") && use.index == 1 ? use.node->input(0) : nullptr;
  const Tensor* one = minuend ? Survey::DataOf(minuend) : nullptr;
  return one && one->size() == 1;
}

void AssignRole(const Model& model, Survey& survey, InputSpec& spec) {
  const std::string name = absl::AsciiStrToLower(spec.value->name());
  if (spec.dtype == DType::kBool || absl::StrContains(name, "mask")) spec.role = InputRole::kMask;
  if (!IsInteger(spec.dtype)) return;
  const std::vector<Use> uses = Destinations(model, spec.value);
  std::optional<int64_t> smallest_table;
  for (const Use& use : uses) {
    if (const std::optional<Dim> size = TableSize(use, survey)) {
      smallest_table = std::min(smallest_table.value_or(INT64_MAX),
                                size->constant().value_or(kUnknownTableSize));
    }
  }
  if (smallest_table) {
    spec.role = InputRole::kIndex;
    spec.table_size = std::max<int64_t>(*smallest_table, 1);
  } else if (std::ranges::any_of(uses, IsLengthUse) || absl::StrContains(name, "len")) {
    spec.role = InputRole::kLength;
  } else if (absl::StrContains(name, "position")) {
    spec.role = InputRole::kPosition;
  } else if (std::ranges::any_of(uses, IsMaskUse)) {
    spec.role = InputRole::kMask;
  }
}

}  // namespace

absl::StatusOr<std::vector<InputSpec>> SpecifyInputs(const Model& model) {
  Survey survey(model);
  std::vector<InputSpec> specs;
  for (const Value* input : RequiredInputs(model.graph())) {
    const Type* type = &input->type();
    while (type->kind != Type::Kind::kMap && type->element) type = type->element.get();
    if (!type->is_tensor() || !IsKnown(type->dtype)) {
      return Unsupported("cannot make up data for input ", Quote(input->name()), " of type ",
                         Printable(input->type().ToString()));
    }
    InputSpec& spec = specs.emplace_back(type->dtype, type->shape.value_or(Shape(1)), input);
    for (int axis = 0; axis < std::ssize(spec.shape); ++axis) {
      Dim& dim = spec.shape[axis];
      if (ProvablyLess(dim, 0)) dim = Dim();
      if (const std::optional<int64_t> size = survey.RequiredSize(*input, axis)) dim = *size;
    }
    AssignRole(model, survey, spec);
  }
  return specs;
}

}  // namespace onnx_opt
