#include <chrono>
#include <iostream>

#include "absl/strings/str_format.h"
#include "onnx_opt/diagnose/referee.h"
#include "onnx_opt/diagnose/sample.h"
#include "onnx_opt/ir/file.h"
#include "onnx_opt/ir/io/load.h"
#include "onnx_opt/ir/io/save.h"
#include "onnx_opt/passes/input_shapes.h"
#include "onnx_opt/passes/optimize.h"
#include "onnx_opt/passes/surgery/extract.h"
#include "onnx_opt/tools/check_flags.h"
#include "onnx_opt/tools/html.h"
#include "onnx_opt/tools/progress.h"
#include "onnx_opt/tools/report.h"
#include "onnx_opt/tools/rewrite_flags.h"

namespace onnx_opt {
namespace {

using Clock = std::chrono::steady_clock;

struct Flags {
  std::string input, output, check;
  RewriteFlags rewrite;
  CheckFlags checking;
  bool list_passes = false, external_data = false, json = false;
};

struct Figures {
  OpCounts ops;
  int64_t bytes = 0;
};

double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

void PrintPasses(bool as_json) {
  Json json = Json::array();
  std::string_view family;
  for (const PassInfo& pass : ListPasses()) {
    json.push_back({{"name", pass.name},
                    {"family", pass.family},
                    {"summary", pass.summary},
                    {"exact", pass.is_exact},
                    {"opt_in", pass.is_opt_in}});
    if (as_json) continue;
    if (pass.family != std::exchange(family, pass.family)) std::cout << family << "\n";
    std::cout << absl::StrFormat("  %-28s%s%s\n", pass.name, pass.summary,
                                 pass.is_opt_in  ? " (opt-in)"
                                 : pass.is_exact ? ""
                                                 : " (not with --exact)");
  }
  if (as_json) PrintJson(json);
}

absl::StatusOr<SavedFiles> Save(const Model& model, const Flags& flags) {
  if (flags.output.empty()) {
    ASSIGN_OR_RETURN(const int64_t bytes, SavedSize(model));
    return SavedFiles{bytes};
  }
  ProgressLine line;
  const auto progress = [&](int64_t done, int64_t total) {
    line.Update(done, total, [&] {
      return absl::StrCat("saved ", HumanBytes(done), " of ", HumanBytes(total));
    });
  };
  return SaveModel(model, flags.output,
                   {.external_data = flags.external_data, .progress = progress});
}

// The model as it is on disk, at the input shapes that were asked for.
absl::StatusOr<Model> LoadOriginal(const Flags& flags, const OptimizeOptions& options) {
  ASSIGN_OR_RETURN(Model original, LoadModel(flags.input));
  if (options.inputs.empty()) RETURN_IF_ERROR(SetInputShapes(original.graph(), options));
  return original;
}

absl::StatusOr<Examination> Check(const Model& result, const Flags& flags,
                                  const OptimizeOptions& options) {
  constexpr double kHalfTolerance = 0.1;
  ASSIGN_OR_RETURN(ExamineOptions examining, flags.checking.ToOptions());
  examining.check.allows_part = !options.inputs.empty() || !options.outputs.empty();
  if (options.fp16 && !examining.check.tolerance.relative)
    examining.check.tolerance.relative = kHalfTolerance;
  ASSIGN_OR_RETURN(const Model original, LoadOriginal(flags, options));
  ASSIGN_OR_RETURN(const Feed data, flags.checking.data.Open(original));
  return Examine(original, &result, data, examining);
}

absl::StatusOr<NamedData> InputsForReferee(const Flags& flags, const OptimizeOptions& options) {
  ASSIGN_OR_RETURN(const Model original, LoadOriginal(flags, options));
  ASSIGN_OR_RETURN(const Feed data, flags.checking.data.Open(original));
  ASSIGN_OR_RETURN(NamedData inputs, SampleInputs(original, data, flags.checking.seed));
  return WithValuesAtCut(original, std::move(inputs), options.inputs);
}

absl::Status ReportFouls(const Referee& referee, const Flags& flags, OptimizeReport& report) {
  report.notes.push_back(referee.Summary());
  for (const Foul& foul : referee.fouls()) {
    const std::string folder =
        absl::StrCat(flags.output.empty() ? flags.input : flags.output, ".", foul.pass);
    RETURN_IF_ERROR(WriteReproducer(foul, folder));
    report.notes.push_back(absl::StrCat(foul.ToString(), "; see ", Quote(folder)));
  }
  return absl::OkStatus();
}

// With all that the flags ask to be watched or measured meanwhile.
absl::StatusOr<OptimizeReport> Rewrite(Model& model, const Flags& flags, OptimizeOptions options,
                                       HtmlReport& page) {
  if (options.fp16) {
    ASSIGN_OR_RETURN(const Feed data, flags.checking.data.Open(model));
    ASSIGN_OR_RETURN(options.samples, SomeInputs(data, model.graph()));
  }
  std::optional<Referee> referee;
  if (flags.check == "each") {
    ASSIGN_OR_RETURN(NamedData inputs, InputsForReferee(flags, options));
    referee.emplace(model, std::move(inputs), flags.checking.tolerance);
  }
  const bool draws = !flags.checking.report.empty();
  if (referee || draws) {
    options.review = [&](const Proposal& proposal) {
      if (referee && !referee->Allows(proposal)) return false;
      if (draws) page.Observe(proposal);
      return true;
    };
  }
  ASSIGN_OR_RETURN(OptimizeReport report, Optimize(model, options));
  if (referee) RETURN_IF_ERROR(ReportFouls(*referee, flags, report));
  return report;
}

absl::Status CheckUsage(const Flags& flags) {
  if (flags.input.empty()) return Invalid("no model is given; see onnx-opt --help");
  if (!flags.check.empty() && flags.check != "true" && flags.check != "each") {
    return Invalid("--check takes no value, or 'each', not ", Quote(flags.check));
  }
  const DataFlags& data = flags.checking.data;
  const bool has_data = !data.path.empty() || !data.inputs.empty() || data.batch_size != 0;
  if (flags.check.empty() &&
      (flags.checking.IsSet() || (has_data && !flags.rewrite.options.fp16))) {
    return Invalid("the flags for data, --rtol, --atol, --seed and --float64 need --check");
  }
  return flags.checking.ToOptions().status();
}

void PrintTable(Figures before, Figures after, double seconds) {
  std::vector<std::vector<std::string>> rows = {{"", "before", "after"}};
  for (const auto& [op, count] : after.ops) before.ops.try_emplace(op, 0);
  for (const auto& [op, count] : before.ops) {
    if (count != after.ops[op])
      rows.push_back({op, absl::StrCat(count), absl::StrCat(after.ops[op])});
  }
  rows.push_back({"nodes", absl::StrCat(Total(before.ops)), absl::StrCat(Total(after.ops))});
  rows.push_back({"bytes", HumanBytes(before.bytes), HumanBytes(after.bytes)});
  rows.push_back({"time", "", absl::StrFormat("%.2f s", seconds)});
  std::cout << Table(rows);
}

Json ToJson(const Figures& figures) {
  return {{"nodes", Total(figures.ops)}, {"bytes", figures.bytes}, {"ops", figures.ops}};
}

absl::StatusOr<ExitStatus> Run(const Flags& flags) {
  if (flags.list_passes) {
    PrintPasses(flags.json);
    return kDone;
  }
  RETURN_IF_ERROR(CheckUsage(flags));
  const Clock::time_point start = Clock::now();
  ASSIGN_OR_RETURN(const OptimizeOptions options, flags.rewrite.ToOptions());
  // Static, since freeing a large graph node by node would only delay the exit.
  static Model& model = *new Model;
  ASSIGN_OR_RETURN(model, LoadModel(flags.input));
  const Figures before{CountOps(model), FileBytes(model)};
  HtmlReport page(flags.input);
  ASSIGN_OR_RETURN(OptimizeReport report, Rewrite(model, flags, options, page));
  std::optional<Examination> check;
  if (!flags.check.empty()) {
    absl::StatusOr<Examination> outcome = Check(model, flags, options);
    if (!outcome.ok()) return Annotate(outcome.status(), "nothing is written: cannot check");
    check = *std::move(outcome);
    if (!flags.json) std::cout << check->ToString() << std::flush;
  }
  if (!flags.checking.report.empty()) {
    if (check) page.AddCheck(*check);
    page.AddOptimization(before.ops, CountOps(model), report);
    RETURN_IF_ERROR(page.Write(flags.checking.report));
  }
  if (check && !check->report.ok()) {
    if (flags.json) PrintJson({{"check", ToJson(*check)}});
    std::cerr << "onnx-opt: the check failed, so nothing is written\n";
    return kOutputsDiffer;
  }
  const bool is_in_place = model.source_file->IsAt(flags.output);
  ASSIGN_OR_RETURN(const SavedFiles saved, Save(model, flags));
  const Figures after{CountOps(model), saved.bytes};

  if (flags.output.empty())
    report.notes.emplace_back("nothing is written, since no output is named");
  if (!saved.data_path.empty())
    report.notes.push_back("the weights are in " + Quote(saved.data_path));
  if (is_in_place && !model.data_files.empty()) {
    const size_t others = model.data_files.size() - 1;
    report.notes.push_back(absl::StrCat("the model no longer uses ",
                                        Quote(model.data_files[0]->path()),
                                        others ? absl::StrCat(" and ", others, " more") : ""));
  }
  if (flags.json) {
    Json json = {{"before", ToJson(before)},
                 {"after", ToJson(after)},
                 {"seconds", SecondsSince(start)},
                 {"rewrites", report.rewrites},
                 {"notes", report.notes}};
    if (check) json["check"] = ToJson(*check);
    PrintJson(json);
    return kDone;
  }
  PrintTable(before, after, SecondsSince(start));
  std::cout.flush();
  for (const std::string& note : report.notes) std::cerr << "note: " << note << "\n";
  return kDone;
}

}  // namespace

Command OptimizeCommand() {
  const auto flags = std::make_shared<Flags>();
  OptimizeOptions& options = flags->rewrite.options;
  Command command = {
      "optimize", "Rewrite an ONNX model into a smaller graph with the same results",
      flags->checking.After(flags->rewrite.After(
          {{"IN", &flags->input, "The model: .onnx or .onnxtxt"},
           {"OUT", &flags->output,
            "Where the result goes; may be IN. Without it, only report what would change"},
           {"--list-passes", &flags->list_passes, "List the passes by family"},
           {"--fp16", &options.fp16,
            "Compute in float16 where that is safe; --data shows more of where it is not"},
           {.names = "--inputs",
            .target = &options.inputs,
            .help = "Make these values the inputs",
            .value_name = "A,B",
            .split_at_commas = true},
           {.names = "--outputs",
            .target = &options.outputs,
            .help = "Make these values the outputs",
            .value_name = "A,B",
            .split_at_commas = true},
           {"--external-data", &flags->external_data, "Write the weights to OUT.data"},
           {"--json", &flags->json, "Report as JSON"},
           {.names = "--check",
            .target = &flags->check,
            .help = "Run both models, and write the result only if their outputs agree. "
                    "--check=each also runs each rewrite, and leaves out one that differs",
            .is_flag = true}})),
      [flags] { return Run(*flags); }};
  for (Option& option : flags->checking.data.LoaderOptions()) {
    // A part of the data must not decide whether the result is written.
    if (option.names != "--shard") command.options.push_back(std::move(option));
  }
  return command;
}

}  // namespace onnx_opt
