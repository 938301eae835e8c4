#include "onnx_opt/diagnose/diff.h"
#include "onnx_opt/ir/io/load.h"
#include "onnx_opt/tools/command.h"
#include "onnx_opt/tools/json.h"

namespace onnx_opt {
namespace {

struct Flags {
  std::string first, second;
  bool json = false;
};

absl::StatusOr<ExitStatus> Run(const Flags& flags) {
  ASSIGN_OR_RETURN(const Model first, LoadModel(flags.first));
  ASSIGN_OR_RETURN(const Model second, LoadModel(flags.second));
  const std::vector<Difference> differences = Diff(first, second);
  Json json = Json::array();
  for (const auto& [kind, subject, detail] : differences) {
    const int index = static_cast<int>(kind);
    json.push_back({{"kind", std::array{"removed", "added", "changed"}[index]},
                    {"subject", subject},
                    {"detail", detail}});
    if (!flags.json)
      std::cout << "-+~"[index] << " " << subject << (detail.empty() ? "" : ": ") << detail << "\n";
  }
  if (flags.json) PrintJson(json);
  if (!flags.json && differences.empty()) std::cout << "The models differ in nothing but names.\n";
  return differences.empty() ? kDone : kOutputsDiffer;
}

}  // namespace

Command DiffCommand() {
  const auto flags = std::make_shared<Flags>();
  return {
      "diff",
      "List the nodes and weights in which two models differ, whatever their names",
      {{.names = "MODEL", .target = &flags->first, .help = "The first model", .required = true},
       {.names = "OTHER", .target = &flags->second, .help = "The second model", .required = true},
       {"--json", &flags->json, "Report as JSON"}},
      [flags] { return Run(*flags); }};
}

}  // namespace onnx_opt
