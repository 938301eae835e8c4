#include <algorithm>
#include <iostream>

#include "absl/strings/str_join.h"
#include "onnx_opt/diagnose/cost.h"
#include "onnx_opt/ir/file.h"
#include "onnx_opt/ir/io/load.h"
#include "onnx_opt/ir/traverse.h"
#include "onnx_opt/tools/command.h"
#include "onnx_opt/tools/json.h"
#include "onnx_opt/tools/report.h"

namespace onnx_opt {
namespace {

struct Flags {
  std::string model;
  bool json = false;
};

struct Weights {
  int64_t count = 0;
  int64_t bytes = 0;
};

Weights CountWeights(Model& model) {
  Weights weights;
  for (const Graph* graph : AllGraphs(model.graph())) {
    for (const Value* value : graph->initializers()) {
      ++weights.count;
      weights.bytes += value->const_value() ? value->const_value()->bytes_in_file() : 0;
    }
  }
  return weights;
}

std::string DomainName(const OpsetImport& opset) {
  return opset.domain.empty() ? "ai.onnx" : opset.domain;
}

// Below IR version 4, initializers are listed as inputs without being any.
std::vector<Value*> RealInputs(const Model& model) {
  std::vector<Value*> inputs(model.graph().inputs().begin(), model.graph().inputs().end());
  if (model.ir_version < 4) std::erase_if(inputs, std::mem_fn(&Value::is_initializer));
  return inputs;
}

Json ToJson(const Dim& dim) {
  return dim.is_constant() ? Json(dim.value()) : dim.is_known() ? Json(dim.ToString()) : Json();
}

Json ToJson(std::span<Value* const> values) {
  Json list = Json::array();
  for (const Value* value : values) {
    Json& entry =
        list.emplace_back(Json{{"name", value->name()}, {"type", value->type().ToString()}});
    if (value->type().is_tensor()) entry["dtype"] = Name(value->dtype());
    if (value->shape()) entry["shape"] = Json::array();
    for (const Dim& dim : value->shape().value_or(Shape())) {
      entry["shape"].push_back(ToJson(dim));
    }
    if (value->is_initializer()) entry["has_default"] = true;
  }
  return list;
}

void PrintAsJson(Model& model) {
  const OpCounts ops = CountOps(model);
  const Weights weights = CountWeights(model);
  Json json = {{"bytes", FileBytes(model)},
               {"ir_version", model.ir_version},
               {"opsets", Json::object()},
               {"producer", {{"name", model.producer_name}, {"version", model.producer_version}}},
               {"inputs", ToJson(RealInputs(model))},
               {"outputs", ToJson(model.graph().outputs())},
               {"initializers", {{"count", weights.count}, {"bytes", weights.bytes}}},
               {"external_data", Json::array()},
               {"functions", model.functions.size()},
               {"nodes", Total(ops)},
               {"ops", ops},
               {"metadata", Json::object()}};
  const Cost cost = Cost::Of(model);
  json.update({{"parameters", cost.parameters},
               {"multiply_adds", ToJson(cost.multiply_adds)},
               {"peak_activation_bytes", ToJson(cost.peak_bytes)},
               {"costs_are_complete", cost.is_complete}});
  for (const OpsetImport& opset : model.opsets) json["opsets"][DomainName(opset)] = opset.version;
  for (const auto& file : model.data_files) json["external_data"].push_back(file->path());
  for (const MetadataEntry& entry : model.metadata_props())
    json["metadata"][entry.key] = entry.value;
  PrintJson(json);
}

void PrintLine(std::string_view label, std::string_view text) {
  std::cout << label << std::string(14 - label.size(), ' ') << Printable(text) << "\n";
}

void PrintValues(std::string_view label, std::span<Value* const> values) {
  for (const Value* value : values) {
    PrintLine(std::exchange(label, ""),
              absl::StrCat(value->name(), ": ", value->type(),
                           value->is_initializer() ? " (has a default)" : ""));
  }
}

void PrintAsText(Model& model) {
  const Weights weights = CountWeights(model);
  const size_t files = model.data_files.size();
  PrintLine("size", absl::StrCat(HumanBytes(FileBytes(model)),
                                 files == 0 ? ""
                                            : absl::StrCat(", with ", files, " data file",
                                                           files == 1 ? "" : "s")));
  PrintLine("IR version", absl::StrCat(model.ir_version));
  PrintLine("opsets",
            absl::StrJoin(model.opsets, ", ", [](std::string* out, const OpsetImport& opset) {
              absl::StrAppend(out, DomainName(opset), " ", opset.version);
            }));
  if (!model.producer_name.empty())
    PrintLine("producer", model.producer_name + " " + model.producer_version);
  std::string_view label = "metadata";
  for (const MetadataEntry& entry : model.metadata_props()) {
    PrintLine(std::exchange(label, ""), absl::StrCat(entry.key, ": ", entry.value.substr(0, 80),
                                                     entry.value.size() > 80 ? "..." : ""));
  }
  PrintValues("inputs", RealInputs(model));
  PrintValues("outputs", model.graph().outputs());
  PrintLine("initializers", absl::StrCat(weights.count, ", ", HumanBytes(weights.bytes)));
  const Cost cost = Cost::Of(model);
  const char* qualifier = cost.is_complete ? "" : "at least ";
  PrintLine("parameters", absl::StrCat(cost.parameters));
  PrintLine("multiply-adds", absl::StrCat(qualifier, cost.multiply_adds));
  PrintLine("activations", cost.peak_bytes.is_constant()
                               ? qualifier + HumanBytes(cost.peak_bytes.value()) + " at the peak"
                               : absl::StrCat(qualifier, cost.peak_bytes, " bytes at the peak"));
  if (!model.functions.empty()) PrintLine("functions", absl::StrCat(model.functions.size()));

  const OpCounts ops = CountOps(model);
  PrintLine("nodes", absl::StrCat(Total(ops)));
  std::vector<std::pair<std::string, int64_t>> by_count(ops.begin(), ops.end());
  std::ranges::stable_sort(by_count, std::greater(),
                           [](const auto& entry) { return entry.second; });
  std::vector<std::vector<std::string>> rows;
  rows.reserve(by_count.size());
  for (const auto& [op, count] : by_count) rows.push_back({"  " + op, absl::StrCat(count)});
  std::cout << Table(rows);
}

}  // namespace

Command InfoCommand() {
  const auto flags = std::make_shared<Flags>();
  return {"info",
          "Show a model's inputs, outputs, opsets, costs and operators",
          {{.names = "MODEL", .target = &flags->model, .help = "The model", .required = true},
           {"--json", &flags->json, "Report as JSON"}},
          [flags]() -> absl::StatusOr<ExitStatus> {
            ASSIGN_OR_RETURN(Model model, LoadModel(flags->model));
            (flags->json ? PrintAsJson : PrintAsText)(model);
            return kDone;
          }};
}

}  // namespace onnx_opt
