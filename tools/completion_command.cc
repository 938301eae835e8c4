// The script is made from the commands' own options, so it cannot fall behind them.
#include <iostream>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "onnx_opt/passes/optimize.h"
#include "onnx_opt/tools/command.h"

namespace onnx_opt {
namespace {

// Where it offers nothing, the shell offers files.
constexpr std::string_view kScript = R"(_onnx_opt() {
  local word=${COMP_WORDS[COMP_CWORD]} flag=${COMP_WORDS[COMP_CWORD - 1]} choices='' listed=''
  [[ $flag == = ]] && flag=${COMP_WORDS[COMP_CWORD - 2]}
  [[ $word == = ]] && word=''
  if [[ $flag == --passes || $flag == --skip ]]; then
    choices='@PASSES@'
    [[ $word == *,* ]] && listed=${word%,*},
  elif [[ $flag == --device ]]; then
    choices='cpu cuda'
  elif [[ $word == -* ]]; then
    case ${COMP_WORDS[1]} in
@FLAGS@    esac
  elif ((COMP_CWORD == 1)); then
    compopt -o filenames 2>/dev/null
    local IFS=$'\n'
    COMPREPLY=($(compgen -W $'@COMMANDS@' -- "$word") $(compgen -f -- "$word"))
    return 0
  fi
  COMPREPLY=($(compgen -P "$listed" -W "$choices" -- "${word##*,}"))
  return 0
}
complete -o default -F _onnx_opt onnx-opt
)";

std::string FlagsOf(const Command& command) {
  std::string flags = "--help";
  for (const Option& option : command.options) {
    for (const std::string_view name : absl::StrSplit(option.names, ',')) {
      if (name.starts_with("--")) absl::StrAppend(&flags, " ", name);
    }
  }
  return flags;
}

std::string Script() {
  const std::vector<Command> commands = AllCommands();
  std::vector<std::string_view> names;
  std::string flags, passes = "default none";
  for (const Command& command : commands) {
    names.push_back(command.name);
    absl::StrAppend(&flags, "      ", command.name, ") choices='", FlagsOf(command), "' ;;\n");
  }
  absl::StrAppend(&flags, "      *) choices='--version ", FlagsOf(commands[0]), "' ;;\n");
  for (std::string_view family; const PassInfo& pass : ListPasses()) {
    if (pass.family != std::exchange(family, pass.family)) absl::StrAppend(&passes, " ", family);
    absl::StrAppend(&passes, " ", pass.name);
  }
  return absl::StrReplaceAll(
      kScript,
      {{"@PASSES@", passes}, {"@FLAGS@", flags}, {"@COMMANDS@", absl::StrJoin(names, "\\n")}});
}

}  // namespace

Command CompletionCommand() {
  return {"completion", "Print a completion script for Bash", {}, [] {
            std::cout << Script();
            return absl::StatusOr<ExitStatus>(kDone);
          }};
}

}  // namespace onnx_opt
