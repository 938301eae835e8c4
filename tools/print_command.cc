#include <iostream>

#include "onnx_opt/ir/io/load.h"
#include "onnx_opt/ir/print.h"
#include "onnx_opt/tools/command.h"

namespace onnx_opt {

Command PrintCommand() {
  struct Flags {
    std::string model;
    int64_t max_elements = 16;
    bool types = false;
  };
  const auto flags = std::make_shared<Flags>();
  return {
      "print",
      "Show a model in ONNX's text syntax",
      {{.names = "MODEL", .target = &flags->model, .help = "The model", .required = true},
       {"--max-elements", &flags->max_elements, "Show larger tensors as {...} (default: 16)", "N"},
       {"--types", &flags->types, "Also show the recorded types of intermediate values"}},
      [flags]() -> absl::StatusOr<ExitStatus> {
        ASSIGN_OR_RETURN(const Model model, LoadModel(flags->model));
        std::cout << ToText(model,
                            {.max_elements = flags->max_elements, .value_info = flags->types});
        return kDone;
      }};
}

}  // namespace onnx_opt
