#include <iostream>

#include "onnx_opt/diagnose/merge.h"
#include "onnx_opt/ir/file.h"
#include "onnx_opt/ir/io/load.h"
#include "onnx_opt/tools/check_flags.h"
#include "onnx_opt/tools/html.h"

namespace onnx_opt {
namespace {

struct Flags {
  std::string model, other;
  CheckFlags check;
  std::vector<std::string> dims, reports;
  bool json = false;
};

absl::StatusOr<Examination> Check(const Flags& flags) {
  ASSIGN_OR_RETURN(ExamineOptions options, flags.check.ToOptions());
  for (const std::string& text : flags.dims) {
    ASSIGN_OR_RETURN(const auto dim, ParseDimSize(text));
    options.check.dims[dim.first] = dim.second;
  }
  ASSIGN_OR_RETURN(const Model model, LoadModel(flags.model));
  ASSIGN_OR_RETURN(const Feed data, flags.check.data.Open(model));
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

absl::StatusOr<ExitStatus> Show(const Examination& examination, const Flags& flags,
                                const std::string& title) {
  std::cout << (flags.json ? ToJsonText(examination) + "\n" : examination.ToString());
  if (!flags.check.report.empty()) {
    HtmlReport page(title);
    page.AddCheck(examination);
    RETURN_IF_ERROR(page.Write(flags.check.report));
  }
  return examination.report.ok() ? kDone : kOutputsDiffer;
}

absl::StatusOr<ExitStatus> Run(const Flags& flags) {
  ASSIGN_OR_RETURN(const Examination examination, Check(flags));
  return Show(examination, flags,
              flags.other.empty() ? flags.model : flags.other + " against " + flags.model);
}

absl::StatusOr<ExitStatus> Merge(const Flags& flags) {
  RETURN_IF_ERROR(flags.check.ToOptions().status());
  std::vector<Examination> shards;
  for (const std::string& path : flags.reports) {
    ASSIGN_OR_RETURN(const std::shared_ptr<const File> file, File::Open(path));
    ASSIGN_OR_RETURN(const std::string text, file->ReadAll());
    absl::StatusOr<Examination> shard = ParseExamination(text);
    if (!shard.ok()) return Annotate(shard.status(), Quote(path));
    shards.push_back(*std::move(shard));
  }
  ASSIGN_OR_RETURN(const Examination whole, MergeShards(shards));
  return Show(whole, flags, absl::StrCat(shards.size(), " shards"));
}

}  // namespace

Command CheckCommand() {
  const auto flags = std::make_shared<Flags>();
  std::vector<Option> options = flags->check.After(
      {{.names = "MODEL", .target = &flags->model, .help = "The model", .required = true},
       {"OTHER", &flags->other, "A model that should give the same outputs"},
       {"--json", &flags->json, "Report as JSON"},
       {.names = "--dim",
        .target = &flags->dims,
        .help = "Generate inputs with this size for a named dim",
        .value_name = "NAME=SIZE",
        .split_at_commas = true},
       {"--expect", &flags->check.data.expected, "One expected value, from an .npy or .pb file",
        "NAME=FILE"}});
  for (Option& option : flags->check.data.LoaderOptions()) options.push_back(std::move(option));
  return {"check", "Compare a model's outputs with expected ones, or with another model's",
          std::move(options), [flags] { return Run(*flags); }};
}

Command MergeCommand() {
  const auto flags = std::make_shared<Flags>();
  return {"merge",
          "Put the reports of check --shard --json together",
          {{.names = "REPORTS",
            .target = &flags->reports,
            .help = "One JSON file for each shard",
            .required = true},
           {"--json", &flags->json, "Report as JSON"},
           {"--report", &flags->check.report, "Write the report as a page", "FILE.html"}},
          [flags] { return Merge(*flags); }};
}

}  // namespace onnx_opt
