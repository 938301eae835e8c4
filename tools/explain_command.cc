#include "onnx_opt/diagnose/history.h"
#include "onnx_opt/ir/io/load.h"
#include "onnx_opt/tools/command.h"
#include "onnx_opt/tools/json.h"
#include "onnx_opt/tools/rewrite_flags.h"

namespace onnx_opt {
namespace {

struct Flags {
  std::string model, name;
  RewriteFlags rewrite;
  bool json = false;
};

absl::StatusOr<ExitStatus> Run(const Flags& flags) {
  ASSIGN_OR_RETURN(OptimizeOptions options, flags.rewrite.ToOptions());
  ASSIGN_OR_RETURN(Model model, LoadModel(flags.model));
  const History history(model, options);
  RETURN_IF_ERROR(Optimize(model, options).status());
  ASSIGN_OR_RETURN(const std::string text, history.Explain(flags.name));
  if (flags.json) PrintJson({{"name", flags.name}, {"explanation", text}});
  if (!flags.json) std::cout << text;
  return kDone;
}

}  // namespace

Command ExplainCommand() {
  const auto flags = std::make_shared<Flags>();
  return {"explain", "Tell what optimizing does to a node, where one came from, or why it stays",
          flags->rewrite.After({{.names = "MODEL",
                                 .target = &flags->model,
                                 .help = "The model before optimizing",
                                 .required = true},
                                {.names = "NAME",
                                 .target = &flags->name,
                                 .help = "A node or value, of the model or of the result",
                                 .required = true},
                                {"--json", &flags->json, "Report as JSON"}}),
          [flags] { return Run(*flags); }};
}

}  // namespace onnx_opt
