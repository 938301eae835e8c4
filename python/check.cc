// What _check.py wraps, and its reports.
#include <nanobind/stl/map.h>

#include "onnx_opt/diagnose/merge.h"
#include "onnx_opt/diagnose/sample.h"
#include "onnx_opt/python/handles.h"
#include "onnx_opt/python/samples.h"

namespace onnx_opt::python {
namespace {

using Names = std::map<std::string, std::string>;

Examination Check(nb::handle source, nb::handle other_source, nb::handle data,
                  std::optional<double> rtol, std::optional<double> atol, uint64_t seed,
                  std::map<std::string, int64_t> dims, bool float64, bool allows_part,
                  int64_t batch_size, bool by_length, std::map<std::string, double> fills,
                  Names masks, Names lengths, nb::handle workers, bool skip_bad,
                  int64_t shard_index, int64_t shard_count) {
  if (!(rtol.value_or(0) >= 0 && atol.value_or(0) >= 0))
    Raise(Invalid("a tolerance must be 0 or more"));
  const ExamineOptions options = {{{rtol, atol}, seed, std::move(dims), allows_part}, float64};
  const std::shared_ptr<Model> model = PrivateModel(source);
  const std::shared_ptr<Model> other =
      other_source.is_none() ? nullptr : PrivateModel(other_source);
  Feed feed = {.source = ToSource(data, &model->graph()),
               .shard = {shard_index, shard_count},
               .workers = ToWorkers(workers),
               .skips_bad = skip_bad,
               .batch_size = batch_size,
               .by_length = by_length,
               .fills = std::move(fills),
               .masks = std::move(masks),
               .lengths = std::move(lengths)};
  if (!feed.empty() && feed.source->size() == 0) Raise(Invalid("the data is empty"));
  Examination examination;
  WithoutGil([&]() -> absl::Status {
    if (batch_size > 1) feed.inferred = WithInferredShapes(*model);
    ASSIGN_OR_RETURN(examination, Examine(*model, other.get(), feed, options));
    return absl::OkStatus();
  });
  return examination;
}

void BindCases(nb::module_& module) {
  nb::class_<Comparison>(module, "Comparison", "How far one output lies from the expected one.")
      .def_prop_ro("ok", &Comparison::ok)
      .def_ro("mismatch", &Comparison::mismatch, "Set if types or shapes differ.")
      .def_ro("elements", &Comparison::elements)
      .def_ro("out_of_tolerance", &Comparison::out_of_tolerance)
      .def_prop_ro("max_absolute_error", [](const Comparison& self) { return self.absolute.error; })
      .def_prop_ro("max_relative_error", [](const Comparison& self) { return self.relative.error; })
      .def_ro("cosine", &Comparison::cosine)
      .def("__repr__", &Comparison::ToString);
  nb::class_<CheckReport::Case>(module, "CheckCase", "The result on one sample.")
      .def_prop_ro("ok", &CheckReport::Case::ok)
      .def_ro("index", &CheckReport::Case::index)
      .def_ro("name", &CheckReport::Case::name)
      .def_ro("error", &CheckReport::Case::error, "Why the second model did not run, if so.")
      .def_prop_ro(
          "outputs", [](const CheckReport::Case& self)->Py<"dict[str, Comparison]"> {
            nb::dict outputs;
            for (const auto& output : self.outputs)
              outputs[nb::cast(output.name)] = Comparison(output.comparison);
            return outputs;
          });
  nb::class_<onnx_opt::Place>(module, "Culprit", "One output of a node.")
      .def_ro("op_type", &Place::op)
      .def_ro("node", &Place::node)
      .def_ro("value", &Place::value)
      .def("__repr__", &Place::ToString);
}

void BindSummary(nb::module_& module) {
  nb::class_<OutputSummary>(module, "OutputSummary",
                            "One output over all samples. A sample's error is the largest absolute "
                            "one among its elements.")
      .def_ro("samples", &OutputSummary::samples)
      .def_ro("failed", &OutputSummary::failed)
      .def_ro("max_error", &OutputSummary::max_error)
      .def_ro("min_cosine", &OutputSummary::min_cosine)
      .def("quantile", &OutputSummary::Quantile, "share"_a,
           "The error that this share of the samples stays within, to two digits.")
      .def_prop_ro(
          "top1",
          [](const OutputSummary& self) -> std::optional<double> {
            if (self.top1.rows == 0) return std::nullopt;
            return static_cast<double>(self.top1.agreeing) / self.top1.rows;
          },
          "The share of rows with the same best class; None if the output holds no scores.")
      .def_prop_ro(
          "worst", [](const OutputSummary& self)->Py<"list[tuple[str, float]]"> {
            nb::list worst;
            for (const auto& sample : self.worst)
              worst.append(nb::make_tuple(sample.name, sample.error));
            return worst;
          },
          "The names and errors of a few samples: those that failed first, and then by error.");
}

void BindReport(nb::module_& module) {
  const auto count = [](int64_t CheckReport::* member) {
    return [member](const Examination& self) { return self.report.*member; };
  };
  const auto is_ok = [](const Examination& self) { return self.report.ok(); };
  nb::class_<Examination>(module, "CheckReport", "True if all outputs agree. Print it for details.")
      .def_prop_ro("ok", is_ok)
      .def_prop_ro("samples", count(&CheckReport::samples), "How many were compared.")
      .def_prop_ro("failed", count(&CheckReport::failed))
      .def_prop_ro("skipped", count(&CheckReport::skipped))
      .def_prop_ro(
          "cases", [](const Examination& self) { return self.report.cases; },
          "Each sample of up to ten; of more, only the first failures.")
      .def_prop_ro("outputs", [](const Examination& self) { return self.report.outputs; })
      .def_prop_ro(
          "culprit", [](const Examination& self) { return self.location.culprit; },
          "The first node to go wrong, on the first sample that fails.")
      .def("to_json", ToJsonText, "As the command's --json.")
      .def_static(
          "from_json", [](const std::string& text) { return Ok(ParseExamination(text)); }, "text"_a)
      .def_static(
          "merge", [](const std::vector<Examination>& shards) { return Ok(MergeShards(shards)); },
          "shards"_a, "The report of a single run, from those of all its shards.")
      .def("__getstate__", ToJsonText)
      .def("__setstate__",
           [](Examination& self, const std::string& text) {
             new (&self) Examination(Ok(ParseExamination(text)));
           })
      .def("__bool__", is_ok)
      .def("__repr__", &Examination::ToString);
}

}  // namespace

void BindCheck(nb::module_& module) {
  BindCases(module);
  BindSummary(module);
  BindReport(module);
  module.def("_check", Check, "model"_a, "other"_a.none(), "data"_a.none(), "rtol"_a = nb::none(),
             "atol"_a = nb::none(), "seed"_a = 0, "dims"_a = nb::dict(), "float64"_a = false,
             "allows_part"_a = false, "batch_size"_a = 0, "by_length"_a = false,
             "fill"_a = nb::dict(), "mask"_a = nb::dict(), "length"_a = nb::dict(),
             "num_workers"_a = 0, "skip_bad"_a = false, "shard_index"_a = 0, "shard_count"_a = 1);
}

}  // namespace onnx_opt::python
