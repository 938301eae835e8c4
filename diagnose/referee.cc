#include "onnx_opt/diagnose/referee.h"

#include <algorithm>
#include <filesystem>

#include "onnx_opt/diagnose/region.h"
#include "onnx_opt/ir/io/save.h"
#include "onnx_opt/ir/traverse.h"
#include "onnx_opt/passes/inference.h"
#include "onnx_opt/passes/surgery/extract.h"
#include "onnx_opt/runtime/io/data_set.h"
#include "onnx_opt/runtime/session.h"

namespace onnx_opt {
namespace {

// While a model is being rewritten its names mean nothing, so a part gets its own.
void NameEnds(Graph& graph) {
  for (Value* value : DefinedValues(graph)) value->set_name("");
  for (int i = 0; Value* input : graph.inputs()) input->set_name(absl::StrCat("input_", i++));
  for (int i = 0; i < std::ssize(graph.outputs()); ++i) {
    Value* output = graph.outputs()[i];
    if (!output->producer() || !output->name().empty()) {
      const Type type = output->type();
      output = graph.Append("Identity", {output})->output();
      output->set_type(type);
      graph.SetOutput(i, output);
    }
    output->set_name(absl::StrCat("output_", i));
  }
}

}  // namespace

std::string Foul::ToString() const {
  return absl::StrCat("a rewrite by ", Quote(pass), " at ", node,
                      " is left out, since it changes a result: ", difference);
}

std::string Referee::Summary() const {
  return absl::StrCat(
      num_checked_, " rewrites were run before and after",
      num_unchecked_ > 0 ? absl::StrCat(", and ", num_unchecked_, " could not be") : "");
}

const Datum* Referee::Find(const Value& value) {
  if (const auto found = data_.find(&value); found != data_.end()) return &found->second;
  const Node* loop = value.graph()->parent();
  if (!value.is_graph_input() || (loop && !loop->Is("Loop"))) return nullptr;
  if (!loop) return FindDatum(inputs_, value.name());
  const size_t index =
      std::ranges::find(value.graph()->inputs(), &value) - value.graph()->inputs().begin();
  if (index == 0) return &(data_[&value] = Tensor::Scalar<int64_t>(0));
  if (index == 1) return &(data_[&value] = Tensor::Scalar(true));
  const absl::StatusOr<std::vector<Datum>> start = Compute({loop->input(index)});
  return start.ok() ? &(data_[&value] = (*start)[0]) : nullptr;
}

absl::StatusOr<std::vector<Datum>> Referee::Compute(const std::vector<const Value*>& values) {
  // Extract() asks for the type of each input as it adds it.
  std::vector<const Value*> ends;
  Model part = Extract(
      model_, {}, values, [&](const Value& value) { return Find(value) != nullptr; },
      [&](const Value& value) {
        ends.push_back(&value);
        return Type();
      });
  NameEnds(part.graph());
  NamedData inputs;
  for (size_t i = 0; i < part.graph().inputs().size(); ++i) {
    if (const Datum* datum = Find(*ends[i]))
      inputs.push_back({part.graph().inputs()[i]->name(), *datum});
  }
  ASSIGN_OR_RETURN(const Session session, Session::Create(part));
  ASSIGN_OR_RETURN(const NamedData outputs, session.Run(inputs));
  std::vector<Datum> results;
  for (size_t i = 0; i < values.size(); ++i) {
    results.push_back(outputs[i].datum);
    if (values[i]->producer()) data_[values[i]] = outputs[i].datum;
  }
  return results;
}

void Referee::Start() {
  for (const Node* node : model_.graph()) {
    std::vector<const Value*> outputs(node->outputs().begin(), node->outputs().end());
    std::erase(outputs, nullptr);
    const auto is_at_hand = [&](const Value* value) { return !value->producer() || Find(*value); };
    if (std::ranges::all_of(Dependencies(*node), is_at_hand)) Compute(outputs).IgnoreError();
  }
}

bool Referee::Allows(const Proposal& proposal) {
  if (num_checked_ + num_unchecked_ == 0) Start();
  if (refused_.contains({proposal.pass, &proposal.root})) return false;
  std::vector<const Value*> values, replacements;
  for (const auto& [value, replacement] : proposal.replacements) {
    values.push_back(value);
    replacements.push_back(replacement);
  }
  const absl::StatusOr<std::vector<Datum>> expected = Compute(values);
  const absl::StatusOr<std::vector<Datum>> actual =
      expected.ok() ? Compute(replacements) : expected;
  if (!expected.ok() || absl::IsUnimplemented(actual.status())) {
    ++num_unchecked_;
    return true;
  }
  ++num_checked_;
  std::string difference(actual.status().message());
  for (size_t i = 0; difference.empty() && i < values.size(); ++i) {
    const Comparison comparison = Compare((*actual)[i], (*expected)[i], tolerance_);
    if (!comparison.ok()) difference = comparison.ToString();
  }
  if (difference.empty()) return true;
  refused_.emplace(proposal.pass, &proposal.root);
  if (std::ranges::count(fouls_, proposal.pass, &Foul::pass) == 0)
    Record(proposal, std::move(difference));
  return false;
}

void Referee::Record(const Proposal& proposal, std::string difference) {
  const Region region = Region::Of(proposal);
  Foul& foul = fouls_.emplace_back(std::string(proposal.pass), proposal.root.Describe(),
                                   std::move(difference));
  const std::vector<Datum> inputs = Compute(region.inputs).value_or(std::vector<Datum>());
  const auto type_of = [&](const Value& value) {
    return Find(value) ? Find(value)->type() : WithoutDims(value.type(), /*keep_rank=*/true);
  };
  for (const bool is_before : {true, false}) {
    std::vector<const Value*> outputs;
    for (const auto& [value, replacement] : proposal.replacements)
      outputs.push_back(is_before ? value : replacement);
    Model& part = is_before ? foul.before : foul.after;
    part = Extract(model_, region.inputs, outputs, [](const Value&) { return false; }, type_of);
    part.data_files.clear();
    NameEnds(part.graph());
  }
  for (size_t i = 0; i < inputs.size(); ++i)
    foul.inputs.push_back({foul.before.graph().inputs()[i]->name(), inputs[i]});
}

absl::Status WriteReproducer(const Foul& foul, const std::string& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  RETURN_IF_ERROR(SaveModel(foul.before, folder + "/before.onnx").status());
  RETURN_IF_ERROR(SaveModel(foul.after, folder + "/after.onnx").status());
  return WriteOutputs(folder + "/inputs.npz", foul.inputs, foul.before.graph());
}

}  // namespace onnx_opt
