#include "onnx_opt/runtime/session.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_join.h"
#include "onnx_opt/ir/file.h"
#include "onnx_opt/ir/traverse.h"
#include "onnx_opt/runtime/execution.h"

namespace onnx_opt {
namespace {

// Named dims are not held to one size, because exporters give one name to axes that differ.
bool Fits(const Tensor& tensor, const Type& type) {
  if (type.dtype != DType::kUndefined && type.dtype != tensor.dtype()) return false;
  const auto allows = [](const Dim& dim, int64_t size) {
    return !dim.is_constant() || dim.value() < 0 || dim.value() == size;
  };
  return !type.shape || std::ranges::equal(*type.shape, tensor.dims(), allows);
}

bool Fits(const Datum& datum, const Type& type) {
  const auto fits_element = [&](const Datum& item) {
    return !type.element || Fits(item, *type.element);
  };
  switch (type.kind) {
    case Type::Kind::kTensor:
    case Type::Kind::kSparseTensor:
      return datum.is_tensor() && Fits(datum.tensor(), type);
    case Type::Kind::kSequence:
      return datum.kind() == Datum::Kind::kSequence &&
             std::ranges::all_of(datum.items(), fits_element);
    case Type::Kind::kOptional:
      return datum.kind() == Datum::Kind::kNone || fits_element(datum);
    case Type::Kind::kMap:
      return datum.kind() == Datum::Kind::kMap && datum.keys().dtype() == type.dtype;
    default:
      return true;
  }
}

absl::Status InputError(const Graph& graph, std::string_view problem) {
  const auto describe = [](std::string* out, const Value* input) {
    absl::StrAppend(out, Quote(input->name()), " ", Printable(input->type().ToString()));
  };
  const std::string wanted = absl::StrJoin(RequiredInputs(graph), ", ", describe);
  return Invalid(problem, "; the model takes ", wanted.empty() ? "no inputs" : wanted);
}

absl::StatusOr<std::vector<const Value*>> FindValues(const Graph& graph,
                                                     const std::vector<std::string>& names) {
  if (names.empty())
    return std::vector<const Value*>(graph.outputs().begin(), graph.outputs().end());
  absl::flat_hash_map<std::string_view, const Value*> by_name;
  for (const Value* value : DefinedValues(graph)) by_name.emplace(value->name(), value);
  std::vector<const Value*> values;
  for (const std::string& name : names) {
    const auto found = by_name.find(name);
    if (found == by_name.end()) return Invalid("the main graph has no value named ", Quote(name));
    values.push_back(found->second);
  }
  return values;
}

}  // namespace

struct Session::State {
  // The program's inputs by position.
  absl::StatusOr<std::vector<Datum>> Arrange(const NamedData& given) const;

  const Graph* graph;
  absl::flat_hash_map<std::string_view, int> input_positions;
  // By position: the initializer, or an empty optional.
  std::vector<Datum> input_defaults;
  std::vector<const Value*> outputs;
  std::unique_ptr<Program> program;
  // What is written to one of these shows in the weights at once.
  std::vector<std::shared_ptr<const File>> mapped_files;
  std::shared_ptr<BufferPool> buffers = std::make_shared<BufferPool>();
};

absl::StatusOr<std::vector<Datum>> Session::State::Arrange(const NamedData& given) const {
  std::vector<Datum> inputs = input_defaults;
  for (const auto& [name, datum] : given) {
    const auto found = input_positions.find(name);
    if (found == input_positions.end()) {
      return InputError(*graph, absl::StrCat("there is no input ", Quote(name)));
    }
    const Type& type = graph->inputs()[found->second]->type();
    if (!Fits(datum, type)) {
      return Invalid("input ", Quote(name), " is ", datum.type(), ", but the model wants ",
                     Printable(type.ToString()));
    }
    inputs[found->second] = datum;
    if (datum.is_tensor()) {
      ASSIGN_OR_RETURN(inputs[found->second], datum.tensor().Load());
    }
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Value& input = *graph->inputs()[i];
    if (inputs[i].kind() == Datum::Kind::kNone && program->main.inputs[i] != kNoSlot &&
        input.type().kind != Type::Kind::kOptional) {
      return InputError(*graph, absl::StrCat("input ", Quote(input.name()), " is missing"));
    }
  }
  return inputs;
}

absl::StatusOr<Session> Session::Create(const Model& model, const SessionOptions& options) {
  RETURN_IF_ERROR(CheckExpansion(model));
  auto state = std::make_shared<State>();
  const Graph& graph = model.graph();
  state->graph = &graph;
  for (const Value* input : graph.inputs()) {
    state->input_positions[input->name()] = static_cast<int>(state->input_defaults.size());
    Datum& fallback = state->input_defaults.emplace_back();
    if (input->is_initializer()) {
      ASSIGN_OR_RETURN(fallback, LoadConstant(*input));
    }
  }
  state->mapped_files = model.data_files;
  state->mapped_files.push_back(model.source_file);
  std::erase_if(state->mapped_files,
                [](const auto& file) { return !file || file->size() < kMinMappedBytes; });
  ASSIGN_OR_RETURN(state->outputs, FindValues(graph, options.outputs));
  ASSIGN_OR_RETURN(state->program, Plan(graph, state->outputs, model.opsets, &model));
  return Session(std::move(state));
}

absl::StatusOr<NamedData> Session::Run(const NamedData& inputs, const RunOptions& options) const {
  if (options.device && options.on_value) return Invalid("values on a device cannot be watched");
  ASSIGN_OR_RETURN(std::vector<Datum> arranged, state_->Arrange(inputs));
  Execution execution(state_->buffers.get(), options);
  ASSIGN_OR_RETURN(std::vector<Datum> results,
                   execution.Run(*state_->program, std::move(arranged)));
  for (const auto& file : state_->mapped_files) RETURN_IF_ERROR(file->CheckUnchanged());
  NamedData outputs;
  for (size_t i = 0; i < results.size(); ++i) {
    outputs.push_back({state_->outputs[i]->name(), std::move(results[i])});
  }
  return outputs;
}

std::vector<const Value*> RequiredInputs(const Graph& graph) {
  std::vector<const Value*> inputs(graph.inputs().begin(), graph.inputs().end());
  std::erase_if(inputs, [](const Value* input) { return input->is_initializer(); });
  return inputs;
}

}  // namespace onnx_opt
