#include <algorithm>
#include <chrono>
#include <ctime>
#include <filesystem>
#include <iostream>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "onnx_opt/cuda/device.h"
#include "onnx_opt/ir/io/load.h"
#include "onnx_opt/ops/parallel.h"
#include "onnx_opt/passes/surgery/precision.h"
#include "onnx_opt/runtime/check/tally.h"
#include "onnx_opt/runtime/loader/loader.h"
#include "onnx_opt/runtime/profile.h"
#include "onnx_opt/runtime/session.h"
#include "onnx_opt/tools/check_flags.h"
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

// The folder for one sample of many. A database's keys may hold any bytes.
std::string FolderOf(std::string_view sample) {
  if (IsNpzPath(sample) || absl::EndsWithIgnoreCase(sample, ".npy")) sample.remove_suffix(4);
  std::string folder;
  for (const char c : sample) {
    const bool is_special = c == '/' || c == '\0' || (c == '.' && folder.empty());
    folder += is_special ? absl::StrFormat("%%%02X", c) : std::string(1, c);
  }
  return folder.empty() ? "%" : folder;
}

absl::Status CheckDestination(const Flags& flags, const SampleSource& source) {
  if (std::error_code error; IsNpzPath(flags.output)) {
    if (source.size() > 1)
      return Invalid("there are ", source.size(), " samples, so -o must be a folder");
    for (const fs::path& input :
         {fs::path(flags.data.path), flags.data.path / fs::path(source.name(0))}) {
      if (fs::equivalent(flags.output, input, error))
        return Invalid("-o would overwrite the inputs");
    }
  }
  // Sorted by hash, as the names themselves would take much memory.
  std::vector<std::pair<size_t, int64_t>> hashes(source.size());
  for (int64_t i = 0; i < source.size(); ++i)
    hashes[i] = {std::hash<std::string>()(FolderOf(source.name(i))), i};
  std::ranges::sort(hashes);
  for (size_t i = 1; i < hashes.size(); ++i) {
    if (hashes[i - 1].first != hashes[i].first) continue;
    const std::string a = source.name(hashes[i - 1].second), b = source.name(hashes[i].second);
    if (FolderOf(a) == FolderOf(b))
      return Invalid("the outputs of ", Quote(a), " and ", Quote(b), " would go to one folder");
  }
  return absl::OkStatus();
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
  ASSIGN_OR_RETURN(Feed data, flags.data.Open(model));
  if (data.empty()) data.source = SamplesInMemory({{}});
  if (!flags.output.empty()) RETURN_IF_ERROR(CheckDestination(flags, *data.source));

  Profile profile;
  Placement placement;
  Json json = {{"data_sets", Json::array()}};
  const CheckOptions comparing;
  Tally tally(model.graph(), data, comparing);
  const int64_t total = data.source->size();
  Result last;
  double seconds = 0;
  const auto run = [&](const FedBatch& batch) -> absl::StatusOr<NamedData> {
    last.outputs.clear();
    ASSIGN_OR_RETURN(last,
                     RunRepeatedly(session, batch.inputs, flags, device.get(), profile, placement));
    seconds += std::ranges::min(last.seconds);
    return last.outputs;
  };
  const auto keep = [&](FedBatch& batch, const NamedData&, std::vector<NamedData>& outputs) {
    for (size_t i = 0; i < outputs.size(); ++i) {
      const DataSet& set = batch.samples[i];
      RETURN_IF_ERROR(tally.Compare(batch.indices[i], set, outputs[i]));
      if (flags.output.empty()) continue;
      const std::string path = total == 1 ? flags.output : flags.output + "/" + FolderOf(set.name);
      RETURN_IF_ERROR(WriteOutputs(path, outputs[i], model.graph()));
    }
    if (total > CheckReport::kMaxListed) return absl::OkStatus();
    const std::string name = batch.samples.size() == 1 ? batch.samples[0].name
                                                       : DescribeBatch(*data.source, batch.indices);
    flags.json ? json["data_sets"].push_back(ToJson(name, last)) : Print(name, last);
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(ForEachBatch(tally.feed(), model.graph(), run, keep));
  const CheckReport& report = tally.report;
  if (report.samples == 0 && report.skipped > 0) return Invalid("every sample is bad");
  if (flags.json) {
    json.update({{"samples", report.samples}, {"skipped", report.skipped}, {"seconds", seconds}});
    if (!report.outputs.empty()) json["outputs"] = ToJson(Examination{report})["outputs"];
  } else if (total > 1) {
    std::cout << report.Summary()
              << absl::StrFormat("Ran %d samples, in %.3f s of the model's time.\n", report.samples,
                                 seconds);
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
       {"--repeat", &flags->repeat, "Run each sample this often, for timing", "N"},
       {"--float64", &flags->float64, "Compute in double, and give the outputs so"},
       {"--profile", &flags->profile, "Show the time by operator and by node"},
       {"--json", &flags->json, "Report as JSON"}});
  for (Option& option : flags->data.LoaderOptions()) options.push_back(std::move(option));
  return {"run", "Run a model on data", std::move(options), [flags] { return Run(*flags); }};
}

}  // namespace onnx_opt
