#include <fcntl.h>
#include <spawn.h>
#include <unistd.h>

#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "onnx_opt/diagnose/reduce.h"
#include "onnx_opt/diagnose/sample.h"
#include "onnx_opt/ir/io/load.h"
#include "onnx_opt/ir/io/save.h"
#include "onnx_opt/tools/command.h"
#include "onnx_opt/tools/data_flags.h"
#include "onnx_opt/tools/json.h"
#include "onnx_opt/tools/signals.h"

namespace onnx_opt {
namespace {

namespace fs = std::filesystem;

struct Flags {
  std::string model, output = "reduced.onnx";
  std::vector<std::string> command;
  DataFlags data;
  bool json = false;
};

std::string InputsPath(const std::string& model) {
  return fs::path(model).replace_extension(".npz");
}

absl::Status Write(const Reduction& part, const std::string& path) {
  RETURN_IF_ERROR(WriteOutputs(InputsPath(path), part.inputs, part.model.graph()));
  return SaveModel(part.model, path).status();
}

// How the command ends, as waitpid() tells it. What it prints is dropped.
absl::StatusOr<int> Call(std::vector<std::string> words, const std::string& model) {
  int mentions = 0;
  for (std::string& word : words) {
    mentions += absl::StrContains(word, "{}");
    word = absl::StrReplaceAll(word, {{"{}", model}, {"{data}", InputsPath(model)}});
  }
  if (mentions == 0) words.push_back(model);
  std::vector<char*> arguments(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();
  posix_spawn_file_actions_t quiet;
  posix_spawn_file_actions_init(&quiet);
  for (const int stream : {0, 1, 2})
    posix_spawn_file_actions_addopen(&quiet, stream, "/dev/null", O_RDWR, 0);
  pid_t child = 0;
  int status = 0;
  errno = posix_spawnp(&child, arguments[0], &quiet, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&quiet);
  if (errno != 0 || DeferredSignals::Wait(child, status) < 0) return SystemError("run", words[0]);
  RETURN_IF_ERROR(CheckInterrupt());
  return status;
}

absl::StatusOr<ExitStatus> Run(const Flags& flags) {
  std::error_code error;
  if (fs::equivalent(flags.output, flags.model, error) ||
      fs::equivalent(InputsPath(flags.output), flags.data.path, error)) {
    return Invalid("-o would overwrite the model or its data");
  }
  ASSIGN_OR_RETURN(const Model model, LoadModel(flags.model));
  ASSIGN_OR_RETURN(const Feed data, flags.data.Open(model));
  ASSIGN_OR_RETURN(const NamedData inputs, SampleInputs(model, data));
  const DeferredSignals until_folder_is_removed;
  std::string folder = fs::temp_directory_path(error) / "onnx-opt-XXXXXX";
  if (!mkdtemp(folder.data())) return SystemError("create", folder);
  const absl::Cleanup remove_folder = [&] { fs::remove_all(folder, error); };

  // Another way of failing would be another fault.
  std::optional<int> failure;
  int64_t calls = 0;
  const auto fails = [&](const Reduction& part) -> absl::StatusOr<bool> {
    const std::string path = folder + "/model.onnx";
    // An .npz file cannot hold a sequence, so the model is not cut at one.
    if (const absl::Status written = Write(part, path); !written.ok())
      return failure ? absl::StatusOr<bool>(false) : written;
    ASSIGN_OR_RETURN(const int status, Call(flags.command, path));
    if (calls++ == 0) failure = status;
    return status != 0 && status == failure;
  };
  ASSIGN_OR_RETURN(const Reduction part, Reduce(model, inputs, fails));
  RETURN_IF_ERROR(Write(part, flags.output));

  Json nodes = Json::array();
  if (!flags.json) {
    std::cout << "Of " << model.graph().num_nodes() << " nodes, after " << calls
              << " runs of the command, these are left:\n";
  }
  for (const Node* node : part.model.graph()) {
    nodes.push_back({{"op", node->op().ToString()}, {"name", node->name()}});
    if (!flags.json) std::cout << "  " << node->Describe() << "\n";
  }
  if (flags.json) PrintJson({{"runs", calls}, {"nodes", nodes}});
  std::cerr << "note: the model is " << Quote(flags.output) << ", and its inputs are "
            << Quote(InputsPath(flags.output)) << "\n";
  return kDone;
}

}  // namespace

Command ReduceCommand() {
  const auto flags = std::make_shared<Flags>();
  std::vector<Option> options = flags->data.InputOptions();
  options.insert(
      options.end(),
      {{.names = "MODEL", .target = &flags->model, .help = "The model", .required = true},
       {.names = "COMMAND",
        .target = &flags->command,
        .help =
            "After --. In it, {} is a model and {data} its inputs; without {}, the model goes last",
        .required = true},
       {"-o,--output", &flags->output,
        "The smallest model (default: reduced.onnx); an .npz file goes beside it", "FILE"},
       {"--json", &flags->json, "Report as JSON"}});
  return {"reduce", "Shrink a model to the fewest nodes on which a command still fails",
          std::move(options), [flags] { return Run(*flags); }};
}

}  // namespace onnx_opt
