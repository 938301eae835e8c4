#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "onnx_opt/ir/io/load.h"
#include "onnx_opt/ir/verify.h"
#include "onnx_opt/tests/fuzz/target.h"
#include "onnx_opt/tools/rewrite_flags.h"

namespace onnx_opt {
namespace {

constexpr std::string_view kModel = R"(
  <ir_version: 10, opset_import: ["" : 18]>
  g (float[N,C,H,W] x, int64[N,S] "scope/ids:0") => (float[?,?] y, int64[?] z)
    <float[1,3,1,1] w = {1, 2, 3}, int64[1] rest = {-1}> {
    c = Conv <strides = [2, 2]> (x, w)
    n = Shape <end = 1> (c)
    s = Concat <axis = 0> (n, rest)
    y = Reshape(c, s)
    z = Reshape("scope/ids:0", rest)
  })";

// As CLI11 does it for the command.
absl::Status Assign(const Option& option, std::string_view value) {
  if (auto* const* flag = std::get_if<bool*>(&option.target)) {
    **flag = true;
  } else if (auto* const* number = std::get_if<int64_t*>(&option.target)) {
    if (!absl::SimpleAtoi(value, *number)) return Invalid(Quote(value), " is no number");
  } else {
    for (std::string_view part : absl::StrSplit(value, option.split_at_commas ? ',' : '\n'))
      std::get<std::vector<std::string>*>(option.target)->emplace_back(part);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::string> TryFlags(std::string_view text) {
  RewriteFlags flags;
  const std::vector<Option> known = flags.After({{"--inputs", &flags.options.inputs},
                                                 {"--outputs", &flags.options.outputs},
                                                 {"--fp16", &flags.options.fp16}});
  for (const std::string_view line : absl::StrSplit(text, '\n', absl::SkipEmpty())) {
    const std::pair<std::string, std::string> words = absl::StrSplit(line, absl::MaxSplits(' ', 1));
    const auto option = std::ranges::find(known, words.first, &Option::names);
    if (option == known.end()) return Invalid("there is no flag ", Quote(words.first));
    RETURN_IF_ERROR(Assign(*option, words.second));
  }
  ASSIGN_OR_RETURN(const OptimizeOptions options, flags.ToOptions());
  Model model = ParseModelText(kModel).value();
  RETURN_IF_ERROR(Optimize(model, options).status());
  Require(Verify(model));
  return absl::StrJoin(model.graph().inputs(), " ", [](std::string* out, const Value* input) {
    absl::StrAppend(out, input->type());
  });
}

}  // namespace onnx_opt
