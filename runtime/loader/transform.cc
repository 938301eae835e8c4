#include "onnx_opt/runtime/loader/transform.h"

#include <algorithm>

#include "onnx_opt/ops/tensor/grid_sample.h"
#include "onnx_opt/ops/tensor/pad.h"
#include "onnx_opt/runtime/session.h"

namespace onnx_opt {
namespace {

void Replace(Batch& batch, Field field) {
  *std::ranges::find(batch.fields, field.name, &Field::name) = std::move(field);
}

absl::StatusOr<Field> Pad(const Field& x, const Ints& sample_pads, PadMode mode,
                          std::optional<Tensor> fill, const std::shared_ptr<Device>& device) {
  const DType dtype = x.tensor.dtype();
  const int sample_rank = x.tensor.rank() - 1;
  if (std::ssize(sample_pads) != 2 * sample_rank) {
    return Invalid("pads ", ToString(sample_pads), " do not match the ", sample_rank,
                   " axes of the samples of ", Quote(x.name));
  }
  Ints pads = sample_pads;
  pads.insert(pads.begin() + sample_rank, 0);
  pads.insert(pads.begin(), 0);
  if (fill && fill->size() != 1) return Invalid("the fill value must be a scalar");
  if (fill) {
    ASSIGN_OR_RETURN(fill, ConvertFill(*fill, dtype));
  }
  ASSIGN_OR_RETURN(const PadPlan plan, PadPlan::Make(x.tensor.dims(), pads, mode));
  if (!x.on_device) {
    ASSIGN_OR_RETURN(Tensor y, Tensor::Allocate(dtype, plan.dims));
    RETURN_IF_ERROR(PadInto(x.tensor, pads, mode, fill ? &*fill : nullptr, y));
    return Field{x.name, std::move(y)};
  }
  ASSIGN_OR_RETURN(DeviceTensor y, device->Allocate(dtype, plan.dims));
  const PadJob job = {&plan, x.on_device->data.get(), y.data.get(), fill ? fill->data() : nullptr};
  RETURN_IF_ERROR(device->Pad(dtype, {&job, 1}));
  return FieldOnDevice(x.name, std::move(y), device);
}

absl::StatusOr<Field> Sample(const Field& x, const Field& grid, const GridOptions& options,
                             const std::shared_ptr<Device>& device) {
  const DType dtype = x.tensor.dtype(), grid_type = grid.tensor.dtype();
  if (x.on_device && grid.on_device && device->CanSample(dtype, grid_type, options.mode)) {
    ASSIGN_OR_RETURN(DeviceTensor y, device->GridSample(*x.on_device, *grid.on_device, options));
    return FieldOnDevice(x.name, std::move(y), device);
  }
  ASSIGN_OR_RETURN(Ints dims, CheckGridSample(dtype, x.tensor.dims(), grid_type, grid.tensor.dims(),
                                              options.mode));
  ASSIGN_OR_RETURN(const Tensor image, x.tensor.Load());
  ASSIGN_OR_RETURN(const Tensor points, grid.tensor.Load());
  ASSIGN_OR_RETURN(Tensor y, Tensor::Allocate(dtype, std::move(dims)));
  RETURN_IF_ERROR(GridSampleInto(image, points, options, y));
  return Field{x.name, std::move(y)};
}

absl::Status RunModel(const Session& session, const Graph& graph, Batch& batch, Device* device) {
  NamedData inputs;
  // An output of the same shape as an input is taken to have the same padding.
  std::vector<Field> read, fields;
  for (Field& field : batch.fields) {
    const bool is_input = std::ranges::count(graph.inputs(), field.name, &Value::name) > 0;
    if (is_input) inputs.push_back({field.name, field.tensor});
    (is_input ? read : fields).push_back(std::move(field));
  }
  ASSIGN_OR_RETURN(NamedData outputs, session.Run(inputs, {.device = device}));
  for (auto& [name, datum] : outputs) {
    if (!datum.is_tensor()) return Invalid("the output ", Quote(name), " is not a tensor");
    Field output = {name, datum.tensor()};
    const auto twin = std::ranges::find(read, output.tensor.dims(),
                                        [](const Field& field) { return field.tensor.dims(); });
    if (twin != read.end()) output.lengths = twin->lengths;
    std::erase_if(fields, [&](const Field& field) { return field.name == output.name; });
    fields.push_back(std::move(output));
  }
  batch.fields = std::move(fields);
  return absl::OkStatus();
}

}  // namespace

Transform PadTransform(std::string field, Ints pads, PadMode mode, std::optional<Tensor> fill) {
  return [field = std::move(field), pads = std::move(pads), mode, fill = std::move(fill)](
             Batch& batch, const std::shared_ptr<Device>& device) -> absl::Status {
    ASSIGN_OR_RETURN(const Field* x, batch.Find(field));
    ASSIGN_OR_RETURN(Field y, Pad(*x, pads, mode, fill, device));
    Replace(batch, std::move(y));
    return absl::OkStatus();
  };
}

Transform GridSampleTransform(std::string field, std::string grid, GridOptions options) {
  return [field = std::move(field), grid = std::move(grid), options](
             Batch& batch, const std::shared_ptr<Device>& device) -> absl::Status {
    ASSIGN_OR_RETURN(const Field* x, batch.Find(field));
    ASSIGN_OR_RETURN(const Field* points, batch.Find(grid));
    ASSIGN_OR_RETURN(Field y, Sample(*x, *points, options, device));
    Replace(batch, std::move(y));
    return absl::OkStatus();
  };
}

absl::StatusOr<Transform> ModelTransform(std::shared_ptr<const Model> model) {
  ASSIGN_OR_RETURN(Session session, Session::Create(*model));
  return [model = std::move(model), session = std::move(session)](
             Batch& batch, const std::shared_ptr<Device>& device) {
    return RunModel(session, model->graph(), batch, device.get());
  };
}

absl::Status MoveToDevice(Batch& batch, const std::shared_ptr<Device>& device) {
  for (Field& field : batch.fields) {
    if (field.on_device || field.tensor.dtype() == DType::kString) continue;
    ASSIGN_OR_RETURN(field.on_device, device->Upload(field.tensor));
  }
  return absl::OkStatus();
}

}  // namespace onnx_opt
