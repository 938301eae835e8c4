#include <algorithm>
#include <chrono>
#include <ctime>
#include <filesystem>
#include <iostream>
#include <set>

#include "absl/strings/str_format.h"
#include "onnx_opt/cuda/device.h"
#include "onnx_opt/ir/io/load.h"
#include "onnx_opt/ops/parallel.h"
#include "onnx_opt/passes/surgery/precision.h"
#include "onnx_opt/runtime/profile.h"
#include "onnx_opt/runtime/session.h"
#include "onnx_opt/tools/data_flags.h"
#include "onnx_opt/tools/json.h"
#include "onnx_opt/tools/report.h"

namespace onnx_opt {
namespace {

namespace fs = std::filesystem;

constexpr size_t kNodesShown = 15;
constexpr int64_t kMaxThreads = 4096;

struct Flags {
  std::string model, output, device = "cpu";
  DataFlags data;
  SessionOptions session;
  int64_t threads = 0, repeat = 1, seed = 0;
  bool float64 = false, profile = false, json = false;
};

struct Result {
  NamedData outputs;
  std::vector<double> seconds, cpu_seconds;
};

// How many times each operator ran on the CPU and on the GPU.
struct Placement {
  OpCounts cpu, cuda;
};

absl::StatusOr<std::unique_ptr<Device>> OpenDevice(const std::string& name) {
  if (name == "cpu") return nullptr;
  if (name != "cuda") return Invalid("--device takes cpu or cuda, not ", Quote(name));
  ASSIGN_OR_RETURN(std::shared_ptr<cuda::Stream> stream, cuda::OpenStream());
  return cuda::DeviceOn(std::move(stream));
}

absl::StatusOr<Result> RunRepeatedly(const Session& session, const NamedData& inputs,
                                     const Flags& flags, Device* device, Profile& profile,
                                     Placement& placement) {
  Result result;
  for (int64_t i = 0; i < flags.repeat; ++i) {
    // The first of several runs also reads the weights and faults its buffers in.
    const bool profiles = flags.profile && (i > 0 || flags.repeat == 1);
    RunOptions options = {static_cast<uint64_t>(flags.seed), profiles ? &profile : nullptr, device};
    if (i == 0) {
      options.on_placement = [&](const Node& node, bool is_on_device) {
        ++(is_on_device ? placement.cuda : placement.cpu)[node.op().ToString()];
      };
    }
    result.outputs.clear();
    const std::clock_t cpu_start = std::clock();
    const auto start = std::chrono::steady_clock::now();
    ASSIGN_OR_RETURN(result.outputs, session.Run(inputs, options));
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    result.seconds.push_back(elapsed.count());
    result.cpu_seconds.push_back(static_cast<double>(std::clock() - cpu_start) / CLOCKS_PER_SEC);
  }
  return result;
}

// Where the outputs of one data set go. `taken` holds the answers so far.
absl::StatusOr<std::string> Destination(const std::string& output, const std::string& set,
                                        size_t num_sets, std::set<std::string>& taken) {
  std::error_code error;
  if (IsNpzPath(output)) {
    if (num_sets > 1) return Invalid("there are ", num_sets, " data sets, so -o must be a folder");
    if (fs::equivalent(output, set, error)) return Invalid("-o would overwrite the inputs");
  }
  if (num_sets == 1) return output;
  std::string folder =
      fs::path(output) / (IsNpzPath(set) ? fs::path(set).stem() : fs::path(set).filename());
  if (!taken.insert(folder).second) return Invalid("two data sets would go to ", Quote(folder));
  return folder;
}

void Print(const std::string& set, Result result) {
  std::ranges::sort(result.seconds);
  const size_t runs = result.seconds.size();
  std::cout << absl::StrFormat("%s: %.3f ms", Printable(set), 1e3 * result.seconds[0]);
  if (runs > 1) {
    std::cout << absl::StrFormat(" (best of %d; median %.3f ms)", runs,
                                 1e3 * result.seconds[runs / 2]);
  }
  std::cout << "\n";
  for (const auto& [name, datum] : result.outputs) {
    std::cout << "  " << Printable(name) << ": " << datum.type().ToString() << "\n";
  }
}

Json ToJson(const std::string& set, const Result& result) {
  Json outputs = Json::array();
  for (const auto& [name, datum] : result.outputs) {
    outputs.push_back({{"name", name}, {"type", datum.type().ToString()}});
  }
  return {{"name", set},
          {"seconds", result.seconds},
          {"cpu_seconds", result.cpu_seconds},
          {"outputs", outputs}};
}

void Print(std::string heading, std::span<const Profile::Entry> entries, double total) {
  std::vector<std::vector<std::string>> rows = {{std::move(heading), "calls", "ms", "share"}};
  for (const Profile::Entry& entry : entries) {
    rows.push_back({absl::StrCat(entry.op, entry.node.empty() ? "" : " ", entry.node),
                    absl::StrCat(entry.calls), absl::StrFormat("%.3f", 1e3 * entry.seconds),
                    absl::StrFormat("%.1f%%", 100 * entry.seconds / total)});
  }
  std::cout << "\n" << Table(rows);
}

void Print(Placement placement) {
  std::vector<std::vector<std::string>> rows = {{"ran on", "cuda", "cpu"}};
  for (const auto& [op, count] : placement.cuda) placement.cpu.try_emplace(op, 0);
  for (const auto& [op, count] : placement.cpu) {
    rows.push_back({op, absl::StrCat(placement.cuda[op]), absl::StrCat(count)});
  }
  std::cout << "\n" << Table(rows);
}

Json ToJson(const std::vector<Profile::Entry>& entries) {
  Json list = Json::array();
  for (const Profile::Entry& entry : entries) {
    list.push_back({{"op", entry.op}, {"calls", entry.calls}, {"seconds", entry.seconds}});
    if (!entry.node.empty()) list.back()["node"] = entry.node;
  }
  return list;
}

absl::StatusOr<ExitStatus> Run(const Flags& flags) {
  if (flags.repeat < 1) return Invalid("--repeat must be at least 1");
  if (flags.threads < 0 || flags.threads > kMaxThreads) {
    return Invalid("--threads must be from 0 to ", kMaxThreads);
  }
  SetThreadCount(static_cast<int>(flags.threads));
  ASSIGN_OR_RETURN(const std::unique_ptr<Device> device, OpenDevice(flags.device));
  ASSIGN_OR_RETURN(Model model, LoadModel(flags.model));
  if (flags.float64) RETURN_IF_ERROR(ConvertToDouble(model));
  ASSIGN_OR_RETURN(const Session session, Session::Create(model, flags.session));
  ASSIGN_OR_RETURN(DataSetLoaders loaders, flags.data.Loaders(model.graph()));
  if (loaders.empty()) loaders.emplace_back([] { return DataSet{.name = "no data"}; });

  Profile profile;
  Placement placement;
  Json json = {{"data_sets", Json::array()}};
  std::set<std::string> destinations;
  for (const auto& load : loaders) {
    ASSIGN_OR_RETURN(const DataSet set, load());
    const absl::StatusOr<Result> result =
        RunRepeatedly(session, set.inputs, flags, device.get(), profile, placement);
    if (!result.ok()) return Annotate(result.status(), Printable(set.name));
    if (!flags.output.empty()) {
      ASSIGN_OR_RETURN(const std::string path,
                       Destination(flags.output, set.name, loaders.size(), destinations));
      RETURN_IF_ERROR(WriteOutputs(path, result->outputs, model.graph()));
    }
    flags.json ? json["data_sets"].push_back(ToJson(set.name, *result)) : Print(set.name, *result);
  }

  const std::vector<Profile::Entry> nodes = profile.ByNode();
  if (device && !flags.json) Print(placement);
  if (flags.json) {
    if (device) json["placement"] = {{"cuda", placement.cuda}, {"cpu", placement.cpu}};
    if (flags.profile)
      json["profile"] = {{"ops", ToJson(profile.ByOp())}, {"nodes", ToJson(nodes)}};
    PrintJson(json);
  } else if (flags.profile) {
    Print("operator", profile.ByOp(), profile.total_seconds());
    Print("node", std::span(nodes).first(std::min(nodes.size(), kNodesShown)),
          profile.total_seconds());
  }
  return kDone;
}

}  // namespace

Command RunCommand() {
  const auto flags = std::make_shared<Flags>();
  std::vector<Option> options = flags->data.InputOptions();
  options.insert(
      options.end(),
      {{.names = "MODEL", .target = &flags->model, .help = "The model", .required = true},
       {"-o,--output", &flags->output, "An .npz file, or else a folder that gets output_N.pb",
        "PATH"},
       {.names = "--outputs",
        .target = &flags->session.outputs,
        .help = "Compute these values instead of the model's outputs",
        .value_name = "A,B",
        .split_at_commas = true},
       {"--device", &flags->device, "cuda runs Pad and GridSample on the GPU (default: cpu)",
        "NAME"},
       {"--seed", &flags->seed, "For random operators (default: 0)", "N"},
       {"--threads", &flags->threads, "How many threads to use (default: one for each CPU)", "N"},
       {"--repeat", &flags->repeat, "Run each data set this often, for timing", "N"},
       {"--float64", &flags->float64, "Compute in double, and give the outputs so"},
       {"--profile", &flags->profile, "Show the time by operator and by node"},
       {"--json", &flags->json, "Report as JSON"}});
  return {"run", "Run a model on data", std::move(options), [flags] { return Run(*flags); }};
}

}  // namespace onnx_opt
