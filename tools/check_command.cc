#include <iostream>

#include "onnx_opt/ir/io/load.h"
#include "onnx_opt/tools/check_flags.h"
#include "onnx_opt/tools/html.h"

namespace onnx_opt {
namespace {

struct Flags {
  std::string model, other;
  CheckFlags check;
  std::vector<std::string> dims;
  bool json = false;
};

absl::StatusOr<Examination> Check(const Flags& flags) {
  ASSIGN_OR_RETURN(ExamineOptions options, flags.check.ToOptions());
  for (const std::string& text : flags.dims) {
    ASSIGN_OR_RETURN(const auto dim, ParseDimSize(text));
    options.check.dims[dim.first] = dim.second;
  }
  ASSIGN_OR_RETURN(const Model model, LoadModel(flags.model));
  ASSIGN_OR_RETURN(const DataSetLoaders data, flags.check.data.Loaders(model.graph()));
  if (!data.empty() && !flags.dims.empty()) return Invalid("--dim is only for generated inputs");
  if (flags.other.empty()) {
    if (data.empty()) return Invalid("nothing to check against: give --data or a second model");
    return Examine(model, nullptr, data, options);
  }
  if (!flags.check.data.expected.empty())
    return Invalid("give --expect or a second model, not both");
  ASSIGN_OR_RETURN(const Model other, LoadModel(flags.other));
  return Examine(model, &other, data, options);
}

absl::StatusOr<ExitStatus> Run(const Flags& flags) {
  ASSIGN_OR_RETURN(const Examination examination, Check(flags));
  if (flags.json) {
    PrintJson(ToJson(examination));
  } else {
    std::cout << examination.ToString();
  }
  if (!flags.check.report.empty()) {
    HtmlReport page(flags.other.empty() ? flags.model : flags.other + " against " + flags.model);
    page.AddCheck(examination);
    RETURN_IF_ERROR(page.Write(flags.check.report));
  }
  return examination.report.ok() ? kDone : kOutputsDiffer;
}

}  // namespace

Command CheckCommand() {
  const auto flags = std::make_shared<Flags>();
  return {"check", "Compare a model's outputs with expected ones, or with another model's",
          flags->check.After(
              {{.names = "MODEL", .target = &flags->model, .help = "The model", .required = true},
               {"OTHER", &flags->other, "A model that should give the same outputs"},
               {"--json", &flags->json, "Report as JSON"},
               {.names = "--dim",
                .target = &flags->dims,
                .help = "Generate inputs with this size for a named dim",
                .value_name = "NAME=SIZE",
                .split_at_commas = true},
               {"--expect", &flags->check.data.expected,
                "One expected value, from an .npy or .pb file", "NAME=FILE"}}),
          [flags] { return Run(*flags); }};
}

}  // namespace onnx_opt
