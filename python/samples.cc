#include "onnx_opt/python/samples.h"

#include <sys/mman.h>

#include "onnx_opt/ir/graph.h"
#include "onnx_opt/ops/tensor/copy.h"
#include "onnx_opt/python/place.h"
#include "onnx_opt/python/tensors.h"
#include "onnx_opt/runtime/loader/remote.h"

namespace onnx_opt::python {
namespace {

Type TypeOfEnd(const Graph& graph, std::string_view name) {
  for (const std::span<Value* const> ends : {graph.inputs(), graph.outputs()}) {
    const auto found = std::ranges::find(ends, name, &Value::name);
    if (found != ends.end()) return (*found)->type();
  }
  return {};
}

// It must be dropped with the GIL.
NamedData BorrowTensors(nb::handle sample) {
  NamedData data;
  Place host(nb::none(), std::nullopt);
  for (const auto [name, value] : nb::cast<nb::dict>(sample)) {
    NamedDatum& entry = data.emplace_back(Expect<std::string>(name, "a name"));
    if (int64_t label; PyLong_CheckExact(value.ptr()) && nb::try_cast(value, label)) {
      entry.datum = Tensor::Scalar(label);
    } else {
      DeviceTensor tensor = host.Import(value);
      entry.datum = Tensor::Wrap(tensor.dtype, std::move(tensor.dims), std::move(tensor.data));
    }
  }
  return data;
}

// A data set may reuse its arrays for the next sample.
Datum Copied(const Datum& datum) {
  if (datum.kind() == Datum::Kind::kSequence) {
    std::vector<Datum> items;
    for (const Datum& item : datum.items()) items.push_back(Copied(item));
    return Datum::Sequence(datum.type().element->dtype, std::move(items));
  }
  return datum.is_tensor() ? Ok(DeepCopy(datum.tensor())) : datum;
}

// A _datasets.Dataset gives a dict for each sample, or else the text of its error.
absl::Status ReadEach(nb::handle dataset, const Graph* graph, std::span<const int64_t> indices,
                      uint64_t seed, SampleSink sink) {
  const auto convert = [&](nb::handle sample) -> absl::StatusOr<NamedData> {
    if (nb::isinstance<nb::str>(sample)) return Invalid(nb::cast<std::string>(sample));
    try {
      return graph ? BorrowData(sample, *graph) : BorrowTensors(sample);
    } catch (const nb::python_error& error) {
      if (!error.matches(PyExc_Exception)) throw;
      return Invalid(nb::cast<std::string>(nb::str(error.value())));
    } catch (const nb::builtin_exception& error) {
      return Invalid(error.what());
    }
  };
  return CallPython([&] {
    const nb::object samples = dataset.attr("read")(Ints(indices.begin(), indices.end()), seed);
    for (const nb::handle sample : samples) sink(convert(sample));
  });
}

// Calls the data set on the consumer's thread.
class LocalReader final : public SampleReader {
 public:
  LocalReader(nb::handle dataset, const Graph* graph) : dataset_(dataset), graph_(graph) {}

  absl::StatusOr<Samples> Read(std::span<const int64_t> indices, uint64_t seed) override {
    Samples samples;
    RETURN_IF_ERROR(ReadEach(dataset_, graph_, indices, seed, [&](const auto& borrowed) {
      absl::StatusOr<NamedData> sample = borrowed;
      for (size_t i = 0; sample.ok() && i < sample->size(); ++i)
        (*sample)[i].datum = Copied((*sample)[i].datum);
      samples.push_back(std::move(sample));
    }));
    return samples;
  }

 private:
  const nb::handle dataset_;
  const Graph* graph_;
};

// The workers' threads only talk to processes, so they never need the GIL.
class PythonSource final : public SampleSource {
 public:
  PythonSource(nb::handle dataset, const Graph* graph)
      : dataset_(nb::borrow(dataset)),
        graph_(graph),
        size_(static_cast<int64_t>(nb::len(dataset))) {}

  int64_t size() const override { return size_; }

  absl::StatusOr<NamedData> Read(int64_t index) const override {
    ASSIGN_OR_RETURN(Samples samples, LocalReader(dataset_, graph_).Read({&index, 1}, index));
    return std::move(samples[0]);
  }

  // An exception ends the work at its next step.
  std::string name(int64_t index) const override {
    std::optional<std::string> name;
    CallPython([&] {
      name = nb::cast<std::optional<std::string>>(dataset_.attr("name")(index));
    }).IgnoreError();
    return name ? *name : SampleSource::name(index);
  }

  absl::StatusOr<std::unique_ptr<SampleReader>> OpenReader(bool is_for_worker) const override {
    if (!is_for_worker) return std::make_unique<LocalReader>(dataset_, graph_);
    std::unique_ptr<SampleReader> reader;
    RETURN_IF_ERROR(CallPython([&] {
      const nb::object ends = dataset_.attr("start_worker")();
      reader = RemoteReader(nb::cast<int>(ends[0]), nb::cast<int>(ends[1]));
    }));
    return reader;
  }

 private:
  const nb::object dataset_;
  const Graph* graph_;
  const int64_t size_;
};

void Serve(nb::handle dataset, int socket, int memory) {
  WithoutGil(
      [&] { return ServeSamples(socket, memory, std::bind_front(ReadEach, dataset, nullptr)); });
}

}  // namespace

std::shared_ptr<SampleSource> ToSource(nb::handle data, const Graph* graph) {
  if (data.is_none()) return nullptr;
  if (!nb::isinstance<nb::str>(data)) return std::make_shared<PythonSource>(data, graph);
  const auto path = nb::cast<std::string>(data);
  std::shared_ptr<SampleSource> source;
  WithoutGil([&]() -> absl::Status {
    ASSIGN_OR_RETURN(source, OpenSamples(path, graph));
    return absl::OkStatus();
  });
  return source;
}

int ToWorkers(nb::handle workers) {
  if (workers.equal(nb::str("auto"))) return kAutoWorkers;
  const int count = Expect<int>(workers, "a number of workers, or 'auto'");
  if (count < 0) Raise(Invalid("num_workers must not be negative"));
  return count;
}

NamedData BorrowData(nb::handle feed, const Graph& graph) {
  if (!nb::hasattr(feed, "items")) RaiseWrongType(feed, "a dict of arrays by name");
  NamedData data;
  for (const nb::handle item : feed.attr("items")()) {
    const auto name = Expect<std::string>(item[0], "a name");
    data.push_back({name, BorrowDatum(item[1], TypeOfEnd(graph, name))});
  }
  return data;
}

void BindSamples(nb::module_& module) {
  module.def("_serve", Serve);
  // Not every build of Python has os.memfd_create().
  module.def("_memory_file", [] {
    const int descriptor = memfd_create("onnx-opt-samples", MFD_CLOEXEC);
    if (descriptor < 0) Raise(SystemError("create", "shared memory"));
    return descriptor;
  });
}

}  // namespace onnx_opt::python
