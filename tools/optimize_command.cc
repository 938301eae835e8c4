#include <unistd.h>

#include <chrono>
#include <iostream>

#include "absl/strings/str_format.h"
#include "onnx_opt/ir/file.h"
#include "onnx_opt/ir/io/load.h"
#include "onnx_opt/ir/io/save.h"
#include "onnx_opt/passes/input_shapes.h"
#include "onnx_opt/passes/optimize.h"
#include "onnx_opt/tools/check_flags.h"
#include "onnx_opt/tools/report.h"

namespace onnx_opt {
namespace {

using Clock = std::chrono::steady_clock;

struct Flags {
  std::string input, output;
  std::vector<std::string> passes, input_shapes, dims;
  OptimizeOptions options;
  CheckFlags checking;
  bool check = false, list_passes = false, external_data = false, json = false;
};

struct Figures {
  OpCounts ops;
  int64_t bytes = 0;
};

double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

absl::StatusOr<OptimizeOptions> OptionsFrom(const Flags& flags) {
  OptimizeOptions options = flags.options;
  if (!flags.passes.empty()) options.passes = flags.passes;
  for (const std::string& text : flags.input_shapes) {
    // Names can hold colons, as in TensorFlow's "input:0"; shapes cannot.
    const size_t colon = text.rfind(':');
    ASSIGN_OR_RETURN(Shape shape, ParseShape(std::string_view(text).substr(colon + 1)));
    options.input_shapes.emplace_back(colon == std::string::npos ? "" : text.substr(0, colon),
                                      std::move(shape));
  }
  for (const std::string& text : flags.dims) {
    ASSIGN_OR_RETURN(options.dims.emplace_back(), ParseDimSize(text));
  }
  return options;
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

// One line that rewrites itself, on a terminal, once a save has taken a while.
class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() {
    if (is_shown_) std::cerr << "\r\033[K";
  }

  void Update(int64_t done, int64_t total) {
    if (!is_terminal_ || SecondsSince(last_) < (is_shown_ ? 0.1 : 0.5)) return;
    last_ = Clock::now();
    is_shown_ = true;
    std::cerr << absl::StrFormat("\r\033[Ksaving: %s of %s (%d%%)", HumanBytes(done),
                                 HumanBytes(total), 100 * done / total);
  }

 private:
  const bool is_terminal_ = isatty(STDERR_FILENO) != 0;
  bool is_shown_ = false;
  Clock::time_point last_ = Clock::now();
};

absl::StatusOr<SavedFiles> Save(const Model& model, const Flags& flags) {
  if (flags.output.empty()) {
    ASSIGN_OR_RETURN(const int64_t bytes, SavedSize(model));
    return SavedFiles{bytes};
  }
  ProgressLine line;
  return SaveModel(model, flags.output,
                   {.external_data = flags.external_data,
                    .progress = [&](int64_t done, int64_t total) { line.Update(done, total); }});
}

// Compares the result with the model as it is on disk, at the input shapes that were asked for.
absl::StatusOr<CheckReport> Check(const Model& result, const Flags& flags,
                                  const OptimizeOptions& options) {
  ASSIGN_OR_RETURN(const CheckOptions check_options, flags.checking.ToOptions());
  ASSIGN_OR_RETURN(Model original, LoadModel(flags.input));
  RETURN_IF_ERROR(SetInputShapes(original.graph(), options));
  ASSIGN_OR_RETURN(const DataSetLoaders data, flags.checking.data.Loaders(original.graph()));
  return CheckModels(original, result, data, check_options);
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
  if (flags.input.empty()) return Invalid("no model is given; see onnx-opt --help");
  if (!flags.check && flags.checking.IsSet()) {
    return Invalid("--data, --input, --rtol, --atol and --seed need --check");
  }
  const Clock::time_point start = Clock::now();
  ASSIGN_OR_RETURN(const OptimizeOptions options, OptionsFrom(flags));
  // Static, since freeing a large graph node by node would only delay the exit.
  static Model& model = *new Model;
  ASSIGN_OR_RETURN(model, LoadModel(flags.input));
  const Figures before{CountOps(model), FileBytes(model)};
  ASSIGN_OR_RETURN(OptimizeReport report, Optimize(model, options));
  std::optional<CheckReport> check;
  if (flags.check) {
    absl::StatusOr<CheckReport> outcome = Check(model, flags, options);
    if (!outcome.ok()) return Annotate(outcome.status(), "nothing is written: cannot check");
    check = *std::move(outcome);
    if (!flags.json) std::cout << check->ToString() << std::flush;
    if (!check->ok()) {
      if (flags.json) PrintJson({{"check", ToJson(*check)}});
      std::cerr << "onnx-opt: the check failed, so nothing is written\n";
      return kOutputsDiffer;
    }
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
  OptimizeOptions& options = flags->options;
  return {
      "optimize", "Rewrite an ONNX model into a smaller graph with the same results",
      flags->checking.After(
          {{"IN", &flags->input, "The model: .onnx or .onnxtxt"},
           {"OUT", &flags->output,
            "Where the result goes; may be IN. Without it, only report what would change"},
           {.names = "--passes",
            .target = &flags->passes,
            .help =
                "Run only these passes or families, or 'default' and more; 'none' just converts",
            .value_name = "A,B",
            .split_at_commas = true},
           {.names = "--skip",
            .target = &options.skip,
            .help = "Leave out these passes or families",
            .value_name = "A,B",
            .split_at_commas = true},
           {"--list-passes", &flags->list_passes, "List the passes by family"},
           {"--exact", &options.exact, "Leave out the passes that can change rounding"},
           {"--trust-dims", &options.trust_dims,
            "Assume that dims of one name are equal, and that none is 0"},
           {"--input-shape", &flags->input_shapes,
            "Give an input a new shape, as in image:1,3,224,224", "NAME:DIMS"},
           {.names = "--dim",
            .target = &flags->dims,
            .help = "Fix a named dim of the inputs, as in batch=1",
            .value_name = "NAME=SIZE",
            .split_at_commas = true},
           {"--freeze-initializers", &options.freeze_initializers,
            "Treat inputs that have an initializer as constants"},
           {"--external-data", &flags->external_data, "Write the weights to OUT.data"},
           {"--json", &flags->json, "Report as JSON"},
           {"--check", &flags->check,
            "Run both models, and write the result only if their outputs agree"}}),
      [flags] { return Run(*flags); }};
}

}  // namespace onnx_opt
