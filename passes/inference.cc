#include "onnx_opt/passes/inference.h"

#include <algorithm>

#include "absl/container/inlined_vector.h"
#include "onnx_opt/ir/traverse.h"
#include "onnx_opt/ops/registry.h"
#include "onnx_opt/passes/contents.h"
#include "onnx_opt/passes/disputed.h"
#include "onnx_opt/passes/node_state.h"
#include "onnx_opt/passes/node_view.h"

namespace onnx_opt {
namespace {

// Facts that are learned late in a graph sharpen its start, so it is inferred again.
constexpr int kMaxLearningRounds = 6;
// Loops infer their bodies several times, which multiplies with nesting. Deeper graphs stay as
// they are.
constexpr int kMaxDepth = 8;

// Rules count on the first output, which only the recurrent operators may leave out.
bool HasRequiredOutput(const Node& node) {
  return node.output() ||
         (node.num_outputs() > 1 && (node.Is("RNN") || node.Is("GRU") || node.Is("LSTM")));
}

// Whether a tensor could have this shape. Shape rules and rewrites count on that not to overflow.
bool IsPossible(const Shape& shape) {
  absl::InlinedVector<int64_t, 8> sizes;
  for (const Dim& dim : shape) sizes.push_back(dim.constant().value_or(1));
  return CheckedElementCount(sizes).ok();
}

}  // namespace

Type Completed(Type type, const Type& other) {
  if (type.kind == Type::Kind::kUnknown) return other;
  if (type.kind != other.kind) return type;
  if (type.dtype == DType::kUndefined) type.dtype = other.dtype;
  if (!type.shape) type.shape = other.shape;
  if (!type.contents) type.contents = other.contents;
  for (int axis = 0; type.rank() == other.rank() && axis < type.rank(); ++axis) {
    if (!type.dim(axis).is_known() ||
        (other.dim(axis).is_constant() && !type.dim(axis).is_constant())) {
      (*type.shape)[axis] = other.dim(axis);
    }
  }
  return type;
}

Type WithoutDims(const Type& type, bool keep_rank) {
  Type bare{.kind = type.kind, .dtype = type.dtype};
  if (keep_rank && type.shape) bare.shape = Shape(type.rank());
  if (type.element) bare.element = std::make_shared<Type>(WithoutDims(*type.element, false));
  return bare;
}

class Inference::Context : public NodeView {
 public:
  Context(const Node& node, Inference& inference, bool learn)
      : NodeView(node, inference.Opset(node.op())),
        outputs(node.num_outputs()),
        inference_(inference),
        facts_(learn ? &inference.FactsOf(*node.graph()) : nullptr) {}

  absl::Status SetOutput(int i, Type type) override {
    if (i < num_outputs()) outputs[i] = std::move(type);
    return absl::OkStatus();
  }
  absl::StatusOr<std::vector<Type>> InferGraph(const Graph& graph,
                                               std::span<const Type> inputs) override {
    return inference_.InferSubgraph(graph, inputs);
  }
  void AssumePositive(const Dim& dim) override {
    if (facts_) facts_->AssumeAtLeast(dim, 1);
  }
  void AssumeEqual(const Dim& a, const Dim& b) override {
    if (facts_) facts_->AssumeEqual(a, b);
  }

  std::vector<Type> outputs;

 private:
  Inference& inference_;
  Facts* facts_;
};

Inference::Inference(const Model& model, bool trust_dims)
    : model_(model), trust_dims_(trust_dims), opset_(OpsetVersion(model.opsets)) {}

int Inference::Opset(OpId op) const {
  return op.is_standard() ? opset_ : OpsetVersion(model_.opsets, op.domain());
}

const OpDef* Inference::Definition(OpId op) const {
  if (op.index() >= std::ssize(definitions_)) definitions_.resize(op.index() + 1);
  std::optional<const OpDef*>& def = definitions_[op.index()];
  if (!def) def = model_.FindFunction(op) ? nullptr : FindOp(op, Opset(op));
  return *def;
}

Facts& Inference::FactsOf(const Graph& graph) {
  if (const auto found = facts_.find(&graph); found != facts_.end()) return found->second;
  return facts_.emplace(&graph, graph.outer() ? &FactsOf(*graph.outer()) : nullptr).first->second;
}

void Inference::Reset(std::span<const Type> input_types) {
  facts_.clear();
  std::map<std::string, Dim> by_name;
  const auto symbol_for = [&](const Dim& declared) {
    if (declared.is_constant() && declared.value() >= 0) return declared;
    const std::string name = declared.terms().empty() ? "" : declared.ToString();
    const Dim fresh = Dim::Fresh(name, {trust_dims_ ? 1 : 0, Dim::kMaxSize});
    return trust_dims_ && !name.empty() && name != "?" ? by_name.emplace(name, fresh).first->second
                                                       : fresh;
  };
  for (size_t i = 0; i < input_types.size(); ++i) {
    Type type = WithoutDims(input_types[i], /*keep_rank=*/true);
    for (int axis = 0; axis < type.rank(); ++axis)
      (*type.shape)[axis] = symbol_for(input_types[i].dim(axis));
    model_.graph().inputs()[i]->set_type(std::move(type));
  }
  // A file's value_info may be stale. Its ranks are used only where nothing else tells them.
  ForEachNode(model_.graph(), [&](const Node& node) {
    node.scratch = 0;
    const bool keep_rank = !Definition(node.op()) && !node.graph()->parent();
    for (Value* value : node.outputs()) {
      if (value) value->set_type(WithoutDims(value->type(), keep_rank));
    }
  });
}

void Inference::InferModel() {
  contradiction_ = absl::OkStatus();
  InferNodes(model_.graph());
}

void Inference::InferNodes(const Graph& graph) {
  const Facts& facts = FactsOf(graph);
  for (int round = 0; round < (depth_ <= 1 ? kMaxLearningRounds : 1); ++round) {
    const size_t known = facts.size();
    for (Value* input : graph.inputs()) Update(*input, input->type());
    for (const Node* node : graph) {
      const NodeState state = NodeState::Of(*node);
      if (depth_ > 0 || state.is_stale || !state.is_understood || !node->subgraphs().empty()) {
        InferNode(*node);
        continue;
      }
      // Its rule would say the same again, but new facts may sharpen that.
      for (Value* output : node->outputs()) {
        if (output && facts.Affect(output->type())) Update(*output, output->type());
      }
    }
    if (facts.size() == known) break;
  }
}

std::vector<Type> Inference::InferSubgraph(const Graph& graph, std::span<const Type> inputs) {
  std::vector<Type> outputs(graph.outputs().size());
  if (depth_ >= kMaxDepth || inputs.size() != graph.inputs().size()) return outputs;
  ++depth_;
  // The caller may be trying out an assumption, so nothing of an earlier call is kept.
  FactsOf(graph) = Facts(&FactsOf(*graph.outer()));
  for (size_t i = 0; i < inputs.size(); ++i) {
    Value& input = *graph.inputs()[i];
    input.set_type(WithoutDims(input.type(), /*keep_rank=*/false));
    Update(input, inputs[i]);
  }
  for (const Node* node : graph) {
    for (Value* value : node->outputs()) {
      if (value) value->set_type(WithoutDims(value->type(), /*keep_rank=*/false));
    }
  }
  InferNodes(graph);
  --depth_;
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = graph.outputs()[i]->type();
  return outputs;
}

bool Inference::Update(Value& value, Type type) {
  // What was inferred earlier still holds, and its symbols stay in use.
  type = FactsOf(*value.graph()).Resolve(Completed(std::move(type), value.type()));
  if (type.shape && !IsPossible(*type.shape)) type = WithoutDims(type, /*keep_rank=*/false);
  for (int axis = 0; axis < type.rank(); ++axis) {
    if (!type.dim(axis).is_known()) (*type.shape)[axis] = Dim::Fresh();
  }
  if (Identical(type, value.type())) return false;
  value.set_type(std::move(type));
  for (const Use& use : value.uses()) MarkStale(*use.node);
  return true;
}

bool Inference::Infer(const Node& node, bool learn) {
  Context context(node, *this, learn);
  const OpDef* def = Definition(node.op());
  const absl::Status status = def ? ApplyShapeRule(*def, context) : absl::OkStatus();
  const bool understood =
      def && status.ok() && HasRequiredOutput(node) && !IsDisputed(context, context.outputs[0]);
  if (!understood) std::ranges::fill(context.outputs, Type());
  if (!status.ok() && contradiction_.ok() && depth_ == 0 && learn) {
    std::string inputs;
    for (const Value* input : node.inputs()) {
      if (input) absl::StrAppend(&inputs, inputs.empty() ? " of " : ", ", input->type());
    }
    contradiction_ = Annotate(status, node.Describe() + Printable(inputs));
  }

  bool changed = false;
  for (int i = 0; i < node.num_outputs(); ++i) {
    Value* value = node.output(i);
    if (!value) continue;
    context.outputs[i].contents = nullptr;
    InferContents(context, i, context.outputs[i]);
    if (value->const_value()) context.outputs[i] = TypeOf(*value->const_value());
    changed |= Update(*value, std::move(context.outputs[i]));
  }
  // Inferring its subgraphs has marked it. A proposal has yet to be learned from.
  NodeState state = NodeState::Of(node);
  state.is_understood = understood;
  state.is_stale = !learn;
  state.StoreIn(node);
  return changed;
}

}  // namespace onnx_opt
