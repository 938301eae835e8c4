#include "onnx_opt/runtime/loader/adapter.h"

#include <algorithm>

#include "onnx_opt/ops/convert.h"
#include "onnx_opt/ops/tensor/copy.h"
#include "onnx_opt/runtime/session.h"

namespace onnx_opt {

absl::StatusOr<Adapter> Adapter::Create(const Feed& feed, const Graph& graph) {
  Adapter adapter(feed, graph);
  if (feed.batch_size < 0) return Invalid("the batch size must be at least 1");
  std::vector<std::string> named;
  named.reserve(feed.fills.size());
  for (const auto& [name, fill] : feed.fills) named.push_back(name);
  for (const auto* derived : {&feed.masks, &feed.lengths}) {
    for (const auto& [name, from] : *derived) named.insert(named.end(), {name, from});
  }
  if (feed.batch_size == 0 && (feed.by_length || !named.empty())) {
    return Invalid("masks, lengths, fill values and sorting by length need a batch size");
  }
  for (const std::string& name : named) {
    if (!adapter.FindInput(name)) return Invalid("the model has no input ", Quote(name));
  }
  std::vector<const Value*> open = RequiredInputs(graph);
  std::erase_if(open, [&](const Value* input) {
    const std::string& name = input->name();
    return FindDatum(feed.inputs, name) || feed.masks.contains(name) || feed.lengths.contains(name);
  });
  if (open.size() == 1) adapter.unnamed_ = open[0]->name();
  return adapter;
}

const Value* Adapter::FindInput(std::string_view name) const {
  const auto found = std::ranges::find(graph_.inputs(), name, &Value::name);
  return found == graph_.inputs().end() ? nullptr : *found;
}

absl::Status Adapter::Prepare(NamedData& sample) const {
  if (sample.size() == 1 && sample[0].name == kUnnamedField) sample[0].name = unnamed_;
  std::erase_if(sample, [&](const NamedDatum& entry) {
    return FindDatum(feed_.inputs, entry.name) || FindDatum(feed_.expected, entry.name) ||
           feed_.masks.contains(entry.name) || feed_.lengths.contains(entry.name);
  });
  if (feed_.batch_size == 0) return absl::OkStatus();
  for (NamedDatum& entry : sample) RETURN_IF_ERROR(DropBatchAxis(entry));
  for (const auto& [name, from] : feed_.masks) RETURN_IF_ERROR(Derive(name, from, true, sample));
  for (const auto& [name, from] : feed_.lengths) RETURN_IF_ERROR(Derive(name, from, false, sample));
  return absl::OkStatus();
}

absl::Status Adapter::DropBatchAxis(NamedDatum& entry) const {
  const Value* input = FindInput(entry.name);
  const Tensor& tensor = entry.datum.tensor();
  if (!input || !entry.datum.is_tensor()) return absl::OkStatus();
  const bool starts_with_one = tensor.rank() > 0 && tensor.dim(0) == 1;
  if (input->shape() ? tensor.rank() != input->rank() : !starts_with_one) return absl::OkStatus();
  if (!starts_with_one) {
    return Invalid(Quote(entry.name), " is ", entry.datum.type(),
                   ", but to be batched it must have a first axis of size 1, or lack that axis");
  }
  entry.datum = tensor.Reshaped({tensor.dims().begin() + 1, tensor.dims().end()});
  return absl::OkStatus();
}

absl::Status Adapter::Derive(const std::string& name, const std::string& from, bool is_mask,
                             NamedData& sample) const {
  const Value& input = *FindInput(name);
  const Datum* origin = FindDatum(sample, from);
  const int rank = is_mask ? std::max(input.rank() - 1, 1) : 1;
  if (!origin || origin->tensor().rank() < rank) {
    return Invalid(Quote(name), " cannot be made, as ", Quote(from),
                   origin ? " has too few axes" : " is missing");
  }
  const Ints& dims = origin->tensor().dims();
  ASSIGN_OR_RETURN(const Tensor element,
                   Convert(Tensor::Scalar<int64_t>(is_mask ? 1 : dims[0]), input.dtype()));
  const Ints made_dims =
      is_mask ? Ints(dims.begin(), dims.begin() + rank) : Ints(std::max(input.rank() - 1, 0), 1);
  ASSIGN_OR_RETURN(Tensor made, Tensor::Allocate(input.dtype(), made_dims));
  Fill(made, &element);
  sample.push_back({name, std::move(made)});
  return absl::OkStatus();
}

DataSet Adapter::ToDataSet(int64_t index, NamedData sample) const {
  DataSet set = SortOut(feed_.source->name(index), std::move(sample), graph_);
  for (auto& [name, datum] : set.inputs) {
    if (feed_.batch_size == 0 || !datum.is_tensor()) continue;
    Ints dims = datum.tensor().dims();
    dims.insert(dims.begin(), 1);
    datum = datum.tensor().Reshaped(std::move(dims));
  }
  set.inputs.insert(set.inputs.end(), feed_.inputs.begin(), feed_.inputs.end());
  set.expected.insert(set.expected.end(), feed_.expected.begin(), feed_.expected.end());
  return set;
}

Collation Adapter::collation() const {
  Collation collation = {
      [this](const std::string& name) { return feed_.batch_size > 0 && IsForInput(name, graph_); }};
  for (const auto& [name, fill] : feed_.fills)
    collation.by_field[name].fill_value = Tensor::Scalar(fill);
  return collation;
}

}  // namespace onnx_opt
