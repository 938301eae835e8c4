// Running and checking.
#include "onnx_opt/runtime/session.h"

#include <nanobind/stl/map.h>

#include "onnx_opt/python/handles.h"
#include "onnx_opt/python/tensors.h"
#include "onnx_opt/runtime/check/check.h"

namespace onnx_opt::python {
namespace {

using PyFeed = Py<"collections.abc.Mapping[str, typing.Any]">;
using PyData = Py<"onnx_opt._types.DataLike">;

const Value* FindEnd(const Graph& graph, std::string_view name) {
  for (const std::span<Value* const> ends : {graph.inputs(), graph.outputs()}) {
    const auto found = std::ranges::find(ends, name, &Value::name);
    if (found != ends.end()) return *found;
  }
  return nullptr;
}

NamedData BorrowData(nb::handle feed, const Graph& graph) {
  if (!nb::hasattr(feed, "items")) RaiseWrongType(feed, "a dict of arrays by name");
  NamedData data;
  for (const nb::handle item : feed.attr("items")()) {
    const auto name = Expect<std::string>(item[0], "a name");
    const Value* value = FindEnd(graph, name);
    data.push_back({name, BorrowDatum(item[1], value ? value->type() : Type())});
  }
  return data;
}

class PySession {
 public:
  PySession(const PyModelLike& source, const std::optional<std::vector<std::string>>& outputs)
      : model_(PrivateModel(source)) {
    WithoutGil([&]() -> absl::Status {
      ASSIGN_OR_RETURN(session_,
                       Session::Create(*model_, {outputs.value_or(std::vector<std::string>())}));
      return absl::OkStatus();
    });
  }

  Py<"dict[str, typing.Any]"> Run(const PyFeed& feed, uint64_t seed) const {
    const NamedData inputs = BorrowData(feed, model_->graph());
    NamedData outputs;
    WithoutGil([&]() -> absl::Status {
      ASSIGN_OR_RETURN(outputs, session_->Run(inputs, {.seed = seed}));
      return absl::OkStatus();
    });
    nb::dict results;
    for (const auto& [name, datum] : outputs) results[nb::cast(name)] = ToPython(datum);
    return results;
  }

 private:
  std::shared_ptr<const Model> model_;
  std::optional<Session> session_;
};

DataSetLoaders ToLoaders(nb::handle data, const Graph& graph) {
  DataSetLoaders loaders;
  if (data.is_none()) return loaders;
  if (const nb::object path = Helper<"_types", "path_or_bytes">()(data); !path.is_none()) {
    for (const std::string& each : Ok(FindDataSets(Expect<std::string>(path, "a path")))) {
      loaders.emplace_back([each, &graph] { return ReadDataSet(each, graph); });
    }
    return loaders;
  }
  for (const nb::handle feed :
       nb::hasattr(data, "items") ? nb::make_tuple(data) : nb::borrow(data)) {
    DataSet set{.name = absl::StrCat("data set ", loaders.size())};
    for (NamedDatum& entry : BorrowData(feed, graph)) {
      const Value* value = FindEnd(graph, entry.name);
      (value && value->is_graph_input() ? set.inputs : set.expected).push_back(std::move(entry));
    }
    loaders.emplace_back([set] { return set; });
  }
  if (loaders.empty()) Raise(Invalid("the data is empty"));
  return loaders;
}

CheckReport Check(const PyModelLike& source, const PyModelLike& other_source, const PyData& data,
                  std::optional<double> rtol, std::optional<double> atol, uint64_t seed,
                  const std::optional<std::map<std::string, int64_t>>& dims) {
  CheckOptions options{.tolerance = {rtol, atol}, .seed = seed};
  if (dims) options.dims = *dims;
  if (!(rtol.value_or(0) >= 0 && atol.value_or(0) >= 0))
    Raise(Invalid("a tolerance must be 0 or more"));
  if (other_source.is_none() && data.is_none()) {
    Raise(Invalid("nothing to check against: give data or a second model"));
  }
  const std::shared_ptr<Model> model = PrivateModel(source);
  const std::shared_ptr<Model> other =
      other_source.is_none() ? nullptr : PrivateModel(other_source);
  const DataSetLoaders loaders = ToLoaders(data, model->graph());
  CheckReport report;
  WithoutGil([&]() -> absl::Status {
    ASSIGN_OR_RETURN(report, other ? CheckModels(*model, *other, loaders, options)
                                   : CheckAgainstData(*model, loaders, options));
    return absl::OkStatus();
  });
  return report;
}

void BindReport(nb::module_& module) {
  nb::class_<Comparison>(module, "Comparison", "How far one output lies from the expected one.")
      .def_prop_ro("ok", &Comparison::ok)
      .def_ro("mismatch", &Comparison::mismatch, "Set if types or shapes differ.")
      .def_ro("elements", &Comparison::elements)
      .def_ro("out_of_tolerance", &Comparison::out_of_tolerance)
      .def_prop_ro("max_absolute_error", [](const Comparison& self) { return self.absolute.error; })
      .def_prop_ro("max_relative_error", [](const Comparison& self) { return self.relative.error; })
      .def_ro("cosine", &Comparison::cosine)
      .def("__repr__", &Comparison::ToString);
  nb::class_<CheckReport::Case>(module, "CheckCase", "The result on one data set.")
      .def_prop_ro("ok", &CheckReport::Case::ok)
      .def_ro("name", &CheckReport::Case::name)
      .def_ro("error", &CheckReport::Case::error, "Why the second model did not run, if so.")
      .def_prop_ro(
          "outputs", [](const CheckReport::Case& self)->Py<"dict[str, Comparison]"> {
            nb::dict outputs;
            for (const auto& output : self.outputs)
              outputs[nb::cast(output.name)] = Comparison(output.comparison);
            return outputs;
          });
  nb::class_<CheckReport>(module, "CheckReport", "True if all outputs agree. Print it for details.")
      .def_prop_ro("ok", &CheckReport::ok)
      .def_ro("cases", &CheckReport::cases)
      .def("__bool__", &CheckReport::ok)
      .def("__repr__", &CheckReport::ToString);
}

}  // namespace

void BindSession(nb::module_& module) {
  nb::class_<PySession>(module, "Session",
                        "A model that is ready to run, from any number of threads at once. Later "
                        "edits of the model do not affect it.")
      .def(nb::init<const PyModelLike&, const std::optional<std::vector<std::string>>&>(),
           "model"_a, "outputs"_a = nb::none(), "`outputs` may name any values of the main graph.")
      .def("run", &PySession::Run, "inputs"_a, nb::kw_only(), "seed"_a = 0,
           "Takes and gives arrays by name. Sequences are lists, and maps are dicts.");
  BindReport(module);
  module.def("check", Check, "model"_a, "other"_a = nb::none(), nb::kw_only(),
             "data"_a = nb::none(), "rtol"_a = nb::none(), "atol"_a = nb::none(), "seed"_a = 0,
             "dims"_a = nb::none(),
             "Compares a model's outputs with those of another, or with the expected ones in "
             "`data`: a path, a dict of arrays by name, or several. Without data it generates "
             "inputs, with the sizes in `dims`. Raises if nothing could be compared.");
}

}  // namespace onnx_opt::python
