#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <cstdio>
#include <iostream>

#include "onnx_opt/tools/command.h"
#include "onnx_opt/tools/signals.h"

namespace onnx_opt {
namespace {

constexpr char kVersion[] = "onnx-opt " ONNX_OPT_VERSION;

// Fresh pages cost more than the rewriting does, so freed memory is kept, and the heap starts with
// huge pages.
void PrepareHeap() {
  constexpr int kStep = 32 << 20;
  mallopt(M_MMAP_THRESHOLD, kStep);
  mallopt(M_TRIM_THRESHOLD, 4 * kStep);
  char* const start = static_cast<char*>(sbrk(0));
  void* volatile block = std::malloc(kStep - (1 << 20));
  madvise(start, static_cast<char*>(sbrk(0)) - start, MADV_HUGEPAGE);
  std::free(block);
}

void PrepareProcess() {
  PrepareHeap();
  HandleSignals();
  // A model can have one data file for each of its tensors.
  rlimit files;
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

void AddOption(CLI::App& app, const Option& option) {
  CLI::Option* added = std::visit(
      [&]<typename T>(T* target) {
        if constexpr (std::is_same_v<T, bool>) {
          return app.add_flag(option.names, *target, option.help);
        } else {
          if constexpr (std::is_same_v<T, std::string>) {
            if (option.is_flag) return app.add_flag(option.names, *target, option.help);
          }
          // A list among the positional arguments takes all that are left.
          return app.add_option(option.names, *target, option.help)
              ->allow_extra_args(std::is_same_v<T, std::vector<std::string>> &&
                                 option.names[0] != '-');
        }
      },
      option.target);
  added->required(option.required)
      ->option_text(option.value_name.empty() ? " " : option.value_name);
  if (option.split_at_commas) added->delimiter(',');
}

// CLI11 takes "[a, b]" for a list, unless each of its characters is doubled.
std::string Verbatim(std::string_view word) {
  const std::string_view value = word.substr(word.starts_with("--") ? word.find('=') + 1 : 0);
  if (!value.starts_with('[') || !value.ends_with(']')) return std::string(word);
  std::string doubled(word.substr(0, word.size() - value.size()));
  for (const char c : value) doubled.append(2, c);
  return doubled;
}

ExitStatus Fail(std::string_view message) {
  std::cerr << "onnx-opt: " << Printable(message) << "\n";
  return kBadInput;
}

ExitStatus Main(int argc, char** argv) {
  PrepareProcess();
  const std::vector<Command> commands = AllCommands();
  const auto named = std::ranges::find(commands, argc > 1 ? argv[1] : "", &Command::name);
  const bool is_named = named != commands.end();
  const Command& command = is_named ? *named : commands[0];

  CLI::App app(command.summary, is_named ? "onnx-opt " + command.name : "onnx-opt");
  app.get_formatter()->enable_footer_formatting(false);
  for (const Option& option : command.options) AddOption(app, option);
  if (!is_named) {
    app.set_version_flag("--version", kVersion);
    std::string footer = "COMMANDS (see onnx-opt COMMAND --help):";
    for (const Command& each : commands) {
      absl::StrAppend(&footer, "\n  ", each.name, std::string(12 - each.name.size(), ' '),
                      each.summary);
    }
    app.footer(footer);
  }
  if (argc == 1) {
    std::cerr << app.help();
    return kBadInput;
  }
  try {
    std::vector<std::string> reversed;
    for (int i = argc - 1; i > is_named; --i) reversed.push_back(Verbatim(argv[i]));
    app.parse(reversed);
    const absl::StatusOr<ExitStatus> result = command.run();
    if (!result.ok()) return Fail(result.status().message());
    return std::cout.flush() ? *result : Fail("cannot write to the standard output");
  } catch (const CLI::Success& request) {
    return static_cast<ExitStatus>(app.exit(request));
  } catch (const CLI::ParseError& error) {
    return Fail(absl::StrCat(error.what(), "; see ", app.get_name(), " --help"));
  } catch (const std::bad_alloc&) {
    return Fail("out of memory");
  } catch (const std::exception& error) {
    return Fail(error.what());
  }
}

}  // namespace
}  // namespace onnx_opt

int main(int argc, char** argv) { return onnx_opt::Main(argc, argv); }
