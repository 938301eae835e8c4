// A command describes its options as data, so that only main.cc has to compile CLI11.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "onnx_opt/ir/status.h"

namespace onnx_opt {

enum ExitStatus { kDone = 0, kOutputsDiffer = 1, kBadInput = 2 };

struct Option {
  // "--skip" or "-o,--output"; a name without dashes is positional.
  std::string names;
  // A bool is a flag. A vector takes one value each time the option is given.
  std::variant<bool*, std::string*, int64_t*, std::optional<double>*, std::vector<std::string>*>
      target;
  std::string help;
  // What the help shows for the value, such as "FILE".
  std::string value_name;
  bool required = false;
  // For a vector: commas separate values too.
  bool split_at_commas = false;
  // For a string: the value is optional, as in --check=each, and is "true" without one.
  bool is_flag = false;
};

struct Command {
  std::string name;
  std::string summary;
  // They point into state that `run` keeps alive.
  std::vector<Option> options;
  // An error is printed as one line, and gives kBadInput.
  std::function<absl::StatusOr<ExitStatus>()> run;
};

Command OptimizeCommand();
Command RunCommand();
Command CheckCommand();
Command MergeCommand();
Command InfoCommand();
Command PrintCommand();
Command DiffCommand();
Command ExplainCommand();
Command ReduceCommand();
Command CompletionCommand();

// The first one runs when none is named.
inline std::vector<Command> AllCommands() {
  return {OptimizeCommand(), RunCommand(),  CheckCommand(),   MergeCommand(),  InfoCommand(),
          PrintCommand(),    DiffCommand(), ExplainCommand(), ReduceCommand(), CompletionCommand()};
}

}  // namespace onnx_opt
