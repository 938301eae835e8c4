// grid_sample, pad and pad_batch.
#include "onnx_opt/python/kernels.h"

#include "absl/strings/str_join.h"
#include "onnx_opt/ops/parallel.h"
#include "onnx_opt/ops/shapes.h"
#include "onnx_opt/ops/tensor/grid_sample.h"
#include "onnx_opt/ops/tensor/pad_batch.h"
#include "onnx_opt/python/place.h"
#include "onnx_opt/python/tensors.h"

namespace onnx_opt::python {
namespace {

using PyAny = Py<"typing.Any">;
using StreamHandle = std::optional<uintptr_t>;

template <typename Enum>
Enum Choose(std::string_view option, const std::string& given,
            std::initializer_list<std::string_view> names) {
  const auto* found = std::ranges::find(names, given);
  if (found != names.end()) return static_cast<Enum>(found - names.begin());
  Raise(Invalid(option, " is ", Quote(given), ", but must be one of ", absl::StrJoin(names, ", ")));
}

Tensor OnHost(const DeviceTensor& tensor) {
  return Tensor::Wrap(tensor.dtype, tensor.dims, tensor.data);
}

void RunJobs(const Place& place, DType dtype, std::span<const PadJob> jobs) {
  if (place.device()) return Ok(place.device()->Pad(dtype, jobs));
  const nb::gil_scoped_release unlocked;
  RunPadJobs(dtype, jobs);
}

PyAny GridSample(const PyTensorLike& image, const PyTensorLike& points, const std::string& mode,
                 const std::string& padding_mode, bool align_corners, StreamHandle stream) {
  const GridOptions options = ToGridOptions(mode, padding_mode, align_corners);
  Place place(image, stream);
  const DeviceTensor x = place.Import(image), grid = place.Import(points);
  if (place.device()) return place.Export(Ok(place.device()->GridSample(x, grid, options)));
  const DeviceTensor y = place.Allocate(
      x.dtype, Ok(CheckGridSample(x.dtype, x.dims, grid.dtype, grid.dims, options.mode)));
  Ok([&] {
    const nb::gil_scoped_release unlocked;
    Tensor result = OnHost(y);
    return GridSampleInto(OnHost(x), OnHost(grid), options, result);
  }());
  return place.ExportWhole(y);
}

Ints PadsOfAllAxes(const Ints& pads, const Ints& listed, int rank) {
  const Ints axes = Ok(NormalizeAxes(listed, rank));
  if (pads.size() != 2 * axes.size()) {
    Raise(Invalid("pads ", ToString(pads), " do not match ", axes.size(), " axes"));
  }
  Ints all(2 * rank);
  for (size_t i = 0; i < pads.size(); ++i)
    all[i / axes.size() * rank + axes[i % axes.size()]] = pads[i];
  return all;
}

PyAny Pad(const PyTensorLike& data, const Ints& pads, const std::string& mode,
          const PyAny& constant_value, const std::optional<Ints>& axes, StreamHandle stream) {
  Place place(data, stream);
  const DeviceTensor x = place.Import(data);
  const PadPlan plan = Ok(PadPlan::Make(
      x.dims, axes ? PadsOfAllAxes(pads, *axes, std::ssize(x.dims)) : pads, ToPadMode(mode)));
  std::optional<Tensor> fill = FillOf(constant_value);
  if (fill && fill->size() != 1) Raise(Invalid("constant_value must be a scalar"));
  if (fill) fill = Ok(ConvertFill(*fill, x.dtype));
  const DeviceTensor y = place.Allocate(x.dtype, plan.dims);
  const PadJob job = {&plan, x.data.get(), y.data.get(), fill ? fill->data() : nullptr};
  RunJobs(place, x.dtype, {&job, 1});
  return place.ExportWhole(y);
}

int64_t BytesOf(const DeviceTensor& tensor) {
  return Ok(CheckedElementCount(tensor.dims)) * ElementSize(tensor.dtype);
}

void CheckBuffer(const DeviceTensor& out, const std::vector<DeviceTensor>& samples, int64_t size) {
  const DType dtype = samples[0].dtype;
  const int64_t bytes = size * ElementSize(dtype);
  if (out.dtype != dtype || BytesOf(out) < bytes) {
    Raise(Invalid("out is ", out.dtype, ToString(out.dims), ", but must hold ", size,
                  " elements of type ", dtype));
  }
  const auto start = reinterpret_cast<intptr_t>(out.data.get());
  for (const DeviceTensor& sample : samples) {
    const auto other = reinterpret_cast<intptr_t>(sample.data.get());
    if (std::max(start, other) < std::min(start + bytes, other + BytesOf(sample))) {
      Raise(Invalid("out overlaps a sample"));
    }
  }
}

PyAny PadBatch(const Py<"collections.abc.Iterable[onnx_opt._types.TensorLike]">& batch,
               const Lists& axes, const std::string& axis_names, const std::string& layout,
               const Lists& shape, const Lists& align, const PyAny& fill_value, bool dense,
               const PyAny& out, int64_t bytes_per_sample_hint, StreamHandle stream) {
  const nb::list items(nb::handle(batch.ptr()));
  if (items.empty() && !dense) return nb::list();
  if (items.empty()) Raise(PadBatchPlan().DenseDims().status());
  Place place(items[0], stream);
  std::vector<DeviceTensor> samples;
  std::vector<Ints> dims;
  std::vector<const void*> sources;
  for (const nb::handle item : items) {
    const DeviceTensor& sample = samples.emplace_back(place.Import(item));
    if (sample.dtype != samples[0].dtype) {
      Raise(Invalid("sample ", dims.size(), " is ", sample.dtype, ", but sample 0 is ",
                    samples[0].dtype));
    }
    dims.push_back(sample.dims);
    sources.push_back(sample.data.get());
  }
  const DType dtype = samples[0].dtype;
  const PadBatchPlan plan = Ok(PadBatchPlan::Make(
      dtype, dims,
      {ToLists(axes), axis_names, layout, ToLists(shape), ToLists(align), FillOf(fill_value)}));
  const Ints dense_dims = dense ? Ok(plan.DenseDims()) : Ints();

  if (bytes_per_sample_hint < 0) Raise(Invalid("bytes_per_sample_hint must not be negative"));
  const int64_t reserved =
      Ok(CheckedElementCount(Ints{plan.num_samples(), bytes_per_sample_hint})) / ElementSize(dtype);
  const DeviceTensor buffer = out.is_none()
                                  ? place.Allocate(dtype, {std::max(plan.size(), reserved)})
                                  : place.ImportWritable(out);
  if (!out.is_none()) CheckBuffer(buffer, samples, plan.size());
  const std::vector<PadJob> jobs = plan.Jobs(sources, buffer.data.get());
  RunJobs(place, dtype, jobs);

  if (dense) return place.Export({dtype, dense_dims, buffer.data});
  nb::list results;
  for (const PadJob& job : jobs)
    results.append(place.Export({dtype, job.plan->dims, {buffer.data, job.to}}));
  return results;
}

}  // namespace

std::optional<Tensor> FillOf(nb::handle value) {
  if (value.is_none()) return std::nullopt;
  if (PyFloat_Check(value.ptr())) return Tensor::Scalar(nb::cast<double>(value));
  if (int64_t whole; nb::try_cast(value, whole, /*convert=*/false)) return Tensor::Scalar(whole);
  return ToTensor(nb::module_::import_("numpy").attr("asarray")(value));
}

PadBatchOptions::Lists ToLists(const Lists& given) {
  if (!given) return {};
  if (const int64_t* one = std::get_if<int64_t>(&*given)) return Ints{*one};
  if (const Ints* shared = std::get_if<Ints>(&*given)) return *shared;
  return std::get<std::vector<Ints>>(*given);
}

PadMode ToPadMode(const std::string& mode) {
  return Choose<PadMode>("mode", mode, {"constant", "reflect", "edge", "wrap"});
}

GridOptions ToGridOptions(const std::string& mode, const std::string& padding_mode,
                          bool align_corners) {
  return {Choose<GridMode>("mode", mode, {"linear", "nearest", "cubic"}),
          Choose<GridPadding>("padding_mode", padding_mode, {"zeros", "border", "reflection"}),
          align_corners};
}

void BindKernels(nb::module_& module) {
  BindCudaTensor(module);
  module.def("set_num_threads", SetThreadCount, "count"_a,
             "For all kernels and sessions. The default, 0, is one for each CPU.");
  module.def("grid_sample", GridSample, "x"_a, "grid"_a, "mode"_a = "linear",
             "padding_mode"_a = "zeros", "align_corners"_a = false, nb::kw_only(),
             "stream"_a = nb::none(),
             "ONNX's GridSample: x [N,C,d1..dr] at the points of grid [N,o1..or,r]. Gives a NumPy "
             "array, or a CudaTensor for tensors on a GPU.");
  module.def(
      "pad", Pad, "x"_a, "pads"_a, "mode"_a = "constant", "constant_value"_a = nb::none(),
      "axes"_a = nb::none(), nb::kw_only(), "stream"_a = nb::none(),
      "ONNX's Pad. `pads` lists all begins, then all ends; negative ones crop. Gives a NumPy "
      "array, or a CudaTensor for a tensor on a GPU.");
  module.def("pad_batch", PadBatch, "samples"_a, nb::kw_only(), "axes"_a = nb::none(),
             "axis_names"_a = "", "layout"_a = "", "shape"_a = nb::none(), "align"_a = nb::none(),
             "fill_value"_a = nb::none(), "dense"_a = false, "out"_a = nb::none(),
             "bytes_per_sample_hint"_a = 0, "stream"_a = nb::none(),
             "Pads each sample at the end of its axes, as DALI's fn.pad. Gives a list of views of "
             "one buffer, or with `dense` one tensor.");
}

}  // namespace onnx_opt::python
