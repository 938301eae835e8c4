// What _loader.py wraps.
#include "onnx_opt/runtime/loader/loader.h"

#include <unistd.h>

#include "absl/cleanup/cleanup.h"
#include "onnx_opt/python/handles.h"
#include "onnx_opt/python/kernels.h"
#include "onnx_opt/python/place.h"
#include "onnx_opt/python/samples.h"
#include "onnx_opt/python/tensors.h"

namespace onnx_opt::python {
namespace {

struct PyTransform {
  Transform apply;
};

PadBatchOptions ToPadding(const Lists& axes, const std::string& axis_names,
                          const std::string& layout, const Lists& shape, const Lists& align,
                          nb::handle fill_value) {
  std::optional<Tensor> fill = FillOf(fill_value);
  if (fill && fill->rank() > 0) Raise(Invalid("fill_value must be a scalar"));
  return {ToLists(axes), axis_names, layout, ToLists(shape), ToLists(align), std::move(fill)};
}

// From DataLoader._settings.
LoaderOptions ToOptions(nb::handle settings) {
  const auto number = [&](const char* name) {
    return Expect<int64_t>(settings.attr(name), absl::StrCat("an int for ", name).c_str());
  };
  const auto flag = [&](const char* name) { return nb::cast<bool>(settings.attr(name)); };
  LoaderOptions options = {
      .sampler = {.batch_size = number("batch_size"),
                  .drop_last = flag("drop_last"),
                  .shuffle = flag("shuffle"),
                  .seed = static_cast<uint64_t>(number("seed")),
                  .by_length = flag("by_length"),
                  .lengths = Expect<Ints>(settings.attr("lengths"), "ints for by_length"),
                  .shard = {number("shard_index"), number("shard_count")}},
      .workers = ToWorkers(settings.attr("num_workers")),
      .prefetch = Expect<int>(settings.attr("prefetch"), "an int for prefetch"),
      .cache_bytes = number("cache_bytes"),
      .collation = {.others = nb::cast<PadBatchOptions>(settings.attr("padding"))}};
  for (const auto [name, padding] : nb::cast<nb::dict>(settings.attr("padding_by_field"))) {
    options.collation.by_field[Expect<std::string>(name, "a name")] =
        nb::cast<PadBatchOptions>(padding);
  }
  if (const nb::object given = settings.attr("fields"); !given.is_none()) {
    options.prepare = [names =
                           Expect<std::vector<std::string>>(given, "names")](NamedData& sample) {
      NamedData chosen;
      for (const std::string& name : names) {
        const Datum* datum = FindDatum(sample, name);
        if (!datum) return Invalid("it has no ", Quote(name));
        chosen.push_back({name, *datum});
      }
      sample = std::move(chosen);
      return absl::OkStatus();
    };
  }
  for (const nb::handle transform : settings.attr("transforms")) {
    options.transforms.push_back(nb::isinstance<PyTransform>(transform)
                                     ? nb::cast<PyTransform&>(transform).apply
                                     : Ok(ModelTransform(PrivateModel(transform))));
  }
  return options;
}

class PyLoader {
 public:
  PyLoader(nb::handle data, nb::handle settings)
      : source_(ToSource(data)), gpu_(nb::cast<std::optional<int>>(settings.attr("gpu"))) {
    LoaderOptions options = ToOptions(settings);
    if (gpu_) options.device = cuda::DeviceOn(CopyStream(*gpu_));
    if (nb::cast<bool>(settings.attr("skip_bad"))) {
      options.on_skip = [this](const BadSample& sample) { skipped_.push_back(sample); };
    }
    WithoutGil([&]() -> absl::Status {
      ASSIGN_OR_RETURN(DataLoader loader, DataLoader::Create(source_, options));
      loader_ = std::make_unique<DataLoader>(std::move(loader));
      return absl::OkStatus();
    });
  }
  PyLoader(const PyLoader&) = delete;
  PyLoader& operator=(const PyLoader&) = delete;
  ~PyLoader() {
    // A forked child has none of the threads, and its sockets are still the parent's.
    if (getpid() != owner_) std::ignore = loader_.release();
  }

  DataLoader& loader() const {
    if (getpid() != owner_) Raise(Invalid("a loader cannot be used in a forked process"));
    if (is_busy_) Raise(Invalid("the loader is in use by another thread"));
    if (!loader_) Raise(Invalid("the loader is closed"));
    return *loader_;
  }

  // (tensors, lengths, indices), or None.
  nb::object Next() {
    std::optional<Batch> batch;
    Use([&](DataLoader& loader) -> absl::Status {
      ASSIGN_OR_RETURN(batch, loader.Next());
      return absl::OkStatus();
    });
    if (!batch) return nb::none();
    nb::dict tensors, lengths;
    Place host(nb::none(), std::nullopt);
    const auto to_array = [&](Tensor& tensor) {
      if (!tensor.is_unshared()) return ToArray(tensor);
      const auto kept = std::make_shared<Tensor>(std::move(tensor));
      return host.Export({kept->dtype(), kept->dims(), {kept, kept->mutable_data()}});
    };
    for (Field& field : batch->fields) {
      const nb::object name = nb::cast(field.name);
      tensors[name] =
          field.on_device ? FromCopyStream(*field.on_device, *gpu_) : to_array(field.tensor);
      if (field.lengths) lengths[name] = to_array(*field.lengths);
    }
    return nb::make_tuple(tensors, lengths, batch->indices);
  }

  nb::list TakeSkipped() {
    nb::list skipped;
    if (is_busy_) return skipped;
    for (const auto& [index, message] : std::exchange(skipped_, {}))
      skipped.append(nb::make_tuple(index, message));
    return skipped;
  }

  std::string Name(int64_t index) const {
    if (index < 0 || index >= source_->size()) throw nb::index_error();
    std::string name;
    WithGil([&] {
      name = source_->name(index);
      return absl::OkStatus();
    });
    return name;
  }

  void SetWorkers(nb::handle workers) {
    Use([count = ToWorkers(workers)](DataLoader& loader) { return loader.SetWorkers(count); });
  }

  void Close() {
    if (!loader_ || getpid() != owner_) return;
    loader();
    loader_.reset();
  }

 private:
  void Use(absl::FunctionRef<absl::Status(DataLoader&)> work) {
    DataLoader& idle = loader();
    is_busy_ = true;
    const absl::Cleanup done = [&] { is_busy_ = false; };
    WithoutGil([&] { return work(idle); });
  }

  const std::shared_ptr<SampleSource> source_;
  const std::optional<int> gpu_;
  const pid_t owner_ = getpid();
  std::vector<BadSample> skipped_;
  // Guarded by the GIL.
  bool is_busy_ = false;
  std::unique_ptr<DataLoader> loader_;
};

void BindTransforms(nb::module_& module) {
  nb::class_<PyTransform>(module, "Transform", nb::is_final(), "A step for a DataLoader's batches.")
      .def_static(
          "pad",
          [](const std::string& field, const Ints& pads, const std::string& mode,
             const Py<"typing.Any">& constant_value) {
            return PyTransform{PadTransform(field, pads, ToPadMode(mode), FillOf(constant_value))};
          },
          "field"_a, "pads"_a, "mode"_a = "constant", "constant_value"_a = nb::none(),
          "As pad(), on one field. `pads` leaves out the batch axis.")
      .def_static(
          "grid_sample",
          [](const std::string& field, const std::string& grid, const std::string& mode,
             const std::string& padding_mode, bool align_corners) {
            return PyTransform{
                GridSampleTransform(field, grid, ToGridOptions(mode, padding_mode, align_corners))};
          },
          "field"_a, "grid"_a, "mode"_a = "linear", "padding_mode"_a = "zeros",
          "align_corners"_a = false,
          "As grid_sample(), on one field, at the points of the field `grid`.");
}

}  // namespace

void BindLoader(nb::module_& module) {
  BindTransforms(module);
  nb::class_<PadBatchOptions>(module, "_Padding")
      .def_static("of", ToPadding, nb::kw_only(), "axes"_a = nb::none(), "axis_names"_a = "",
                  "layout"_a = "", "shape"_a = nb::none(), "align"_a = nb::none(),
                  "fill_value"_a = nb::none());
  nb::class_<PyLoader>(module, "_Loader")
      .def(nb::init<nb::handle, nb::handle>())
      .def("start", [](const PyLoader& self, int64_t epoch) { self.loader().Start(epoch); })
      .def("next", &PyLoader::Next)
      .def("take_skipped", &PyLoader::TakeSkipped)
      .def("name", &PyLoader::Name)
      .def("num_batches", [](const PyLoader& self) { return self.loader().num_batches(); })
      .def("workers", [](const PyLoader& self) { return self.loader().workers(); })
      .def("set_workers", &PyLoader::SetWorkers)
      .def("close", &PyLoader::Close);
}

}  // namespace onnx_opt::python
