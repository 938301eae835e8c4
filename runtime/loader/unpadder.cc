#include "onnx_opt/runtime/loader/unpadder.h"

#include <algorithm>

#include "onnx_opt/ir/traverse.h"
#include "onnx_opt/ops/tensor/copy.h"

namespace onnx_opt {
namespace {

std::optional<int64_t> SizeOf(const DimAtom& symbol, const Graph& graph, const NamedData& inputs) {
  for (const Value* input : graph.inputs()) {
    const Datum* datum = FindDatum(inputs, input->name());
    if (!datum || datum->tensor().rank() != input->rank()) continue;
    for (int axis = 0; axis < input->rank(); ++axis) {
      if (input->type().dim(axis) == AsDim(symbol)) return datum->tensor().dim(axis);
    }
  }
  return std::nullopt;
}

std::optional<int64_t> Evaluate(const Dim& dim, const Graph& graph, const NamedData& inputs) {
  const auto replace = [&](const DimAtom& atom) -> std::optional<Dim> {
    return SizeOf(atom, graph, inputs);
  };
  return dim.Substitute(replace).constant();
}

// The inputs of a batch of just the first sample, with its padding. Only their dims count.
NamedData FirstRow(const FedBatch& batch) {
  NamedData row = batch.inputs;
  for (auto& [name, datum] : row) {
    if (!datum.is_tensor() || datum.tensor().rank() == 0) continue;
    Ints dims = datum.tensor().dims();
    dims[0] = FindDatum(batch.samples[0].inputs, name)->tensor().dim(0);
    datum = Tensor::Wrap(datum.tensor().dtype(), std::move(dims), nullptr);
  }
  return row;
}

bool IsPadded(const DataSet& sample, const NamedData& row) {
  return std::ranges::any_of(sample.inputs, [&](const NamedDatum& own) {
    return own.datum.tensor().dims() != FindDatum(row, own.name)->tensor().dims();
  });
}

}  // namespace

Unpadder::Unpadder(const std::vector<const Graph*>& graphs) {
  for (const Graph* graph : graphs) {
    Shapes& shapes = shapes_.emplace_back(graph);
    for (const Value* value : DefinedValues(*graph)) shapes.values.emplace(value->name(), value);
  }
}

absl::StatusOr<std::vector<Tensor>> Unpadder::Split(const FedBatch& batch,
                                                    const NamedDatum& output) const {
  const auto refuse = [&](std::string_view reason) {
    return Invalid("the output ", Quote(output.name), ", ", output.datum.type(), ", ", reason,
                   "; run this model without a batch size");
  };
  if (!output.datum.is_tensor()) return refuse("is no tensor");
  const Tensor& whole = output.datum.tensor();
  const NamedData row = FirstRow(batch);
  const int64_t count = std::ssize(batch.samples);

  // By axis. The graph is null where no formula is known.
  std::vector<std::pair<const Graph*, Dim>> formulas(whole.rank());
  Ints batch_axes;
  for (int axis = 0; axis < whole.rank(); ++axis) {
    for (const auto& [graph, values] : shapes_) {
      const auto found = values.find(output.name);
      if (found == values.end() || found->second->rank() != whole.rank()) continue;
      const Dim& dim = found->second->type().dim(axis);
      if (Evaluate(dim, *graph, batch.inputs) != whole.dim(axis)) continue;
      formulas[axis] = {graph, dim};
      if (Evaluate(dim, *graph, row) != whole.dim(axis)) batch_axes.push_back(axis);
      break;
    }
  }
  if (batch_axes.empty() && whole.rank() > 0 && !formulas[0].first) batch_axes = {0};
  if (batch_axes.size() != 1 || whole.dim(batch_axes[0]) != count) {
    return refuse("has no axis with one entry for each sample");
  }

  const int64_t batch_axis = batch_axes[0];
  std::vector<Tensor> parts;
  Layout source = DenseLayout(whole.dims());
  for (const DataSet& sample : batch.samples) {
    Ints dims = whole.dims();
    for (int axis = 0; axis < whole.rank(); ++axis) {
      const auto& [graph, dim] = formulas[axis];
      const auto own = graph ? Evaluate(dim, *graph, sample.inputs) : std::nullopt;
      if (own) {
        dims[axis] = std::clamp<int64_t>(*own, 0, dims[axis]);
      } else if (axis != batch_axis && IsPadded(sample, row)) {
        return refuse(absl::StrCat("does not show where the padding starts on axis ", axis));
      }
    }
    dims[batch_axis] = 1;
    ASSIGN_OR_RETURN(Tensor part, Tensor::Allocate(whole.dtype(), dims));
    CopyStrided(dims, whole, source, part, DenseLayout(dims));
    source.offset += source.strides[batch_axis];
    parts.push_back(std::move(part));
  }
  return parts;
}

}  // namespace onnx_opt
