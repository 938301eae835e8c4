#include "onnx_opt/tools/rewrite_flags.h"

#include <algorithm>

#include "onnx_opt/passes/input_shapes.h"
#include "onnx_opt/tools/check_flags.h"

namespace onnx_opt {

std::vector<Option> RewriteFlags::After(std::vector<Option> others) {
  others.insert(
      others.end(),
      {{.names = "--passes",
        .target = &passes,
        .help = "Run only these passes or families, or 'default' and more; 'none' just converts",
        .value_name = "A,B",
        .split_at_commas = true},
       {.names = "--skip",
        .target = &options.skip,
        .help = "Leave out these passes or families",
        .value_name = "A,B",
        .split_at_commas = true},
       {"--exact", &options.exact, "Leave out the passes that can change rounding"},
       {"--trust-dims", &options.trust_dims,
        "Assume that dims of one name are equal, and that none is 0"},
       {"--input-shape", &input_shapes, "Give an input a new shape, as in image:1,3,224,224",
        "NAME:DIMS"},
       {.names = "--dim",
        .target = &dims,
        .help = "Fix a named dim of the inputs, as in batch=1",
        .value_name = "NAME=SIZE",
        .split_at_commas = true},
       {"--freeze-initializers", &options.freeze_initializers,
        "Treat inputs that have an initializer as constants"},
       {"--opset", &opset, "Convert to this opset, and use the fused operators that it has", "N"}});
  return others;
}

absl::StatusOr<OptimizeOptions> RewriteFlags::ToOptions() const {
  OptimizeOptions result = options;
  if (!passes.empty()) result.passes = passes;
  result.opset = static_cast<int>(std::clamp<int64_t>(opset, INT32_MIN, INT32_MAX));
  for (const std::string& text : input_shapes) {
    // Names can hold both separators, as in TensorFlow's "input:0"; shapes cannot.
    const size_t end = text.find_last_of(":=");
    ASSIGN_OR_RETURN(Shape shape, ParseShape(std::string_view(text).substr(end + 1)));
    result.input_shapes.emplace_back(end == std::string::npos ? "" : text.substr(0, end),
                                     std::move(shape));
  }
  for (const std::string& text : dims) {
    ASSIGN_OR_RETURN(result.dims.emplace_back(), ParseDimSize(text));
  }
  return result;
}

}  // namespace onnx_opt
