#include "onnx_opt/tests/fuzz/seeds.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <set>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "onnx_opt/ir/file.h"
#include "onnx_opt/ir/io/load.h"
#include "onnx_opt/ir/io/save.h"
#include "onnx_opt/runtime/io/data_set.h"
#include "onnx_opt/runtime/io/npy.h"
#include "onnx_opt/tests/fuzz/target.h"
#include "onnx_opt/tests/passes/cases.h"
#include "tests/passes/sketch.h"

namespace onnx_opt {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxSeedBytes = 4096;

std::string Read(const fs::path& path) { return File::Open(path).value()->ReadAll().value(); }

std::set<fs::path> List(const fs::path& folder) { return {fs::directory_iterator(folder), {}}; }

// The one-node cases, without the copies in which a function is written out.
std::set<fs::path> BackendFolders() {
  std::set<fs::path> folders = List(fs::path(std::getenv("ONNX_TEST_DATA")) / "node");
  std::erase_if(folders, [](const fs::path& folder) {
    return absl::StrContains(folder.filename().native(), "expanded");
  });
  return folders;
}

// Its data becomes constants, and the default of the first input.
std::string WithDataInside(const fs::path& folder) {
  Model model = LoadModel(folder / "model.onnx").value();
  Graph& graph = model.graph();
  const DataSet data = ReadDataSet(folder / "test_data_set_0", graph).value();
  for (const auto& [name, datum] : data.inputs) {
    if (datum.is_tensor()) graph.SetInitializer(graph.FindValue(name), datum.tensor());
  }
  const Value* first = graph.inputs().empty() ? nullptr : graph.inputs()[0];
  graph.RemoveInputs([&](const Value& input) { return &input != first && input.is_initializer(); });
  return SerializeModel(model).value();
}

void AddModels(std::vector<std::string>& seeds) {
  for (const fs::path& path : List("tests/passes/traps")) seeds.push_back(Read(path));
  for (const RuleCase& rule : ReadRuleCases()) {
    if (rule.after.empty()) continue;
    const Model model = ParseSketch(rule.inputs + "|" + rule.before, rule.opset).value();
    seeds.push_back(SerializeModel(model).value());
  }
  for (const fs::path& folder : BackendFolders()) seeds.push_back(WithDataInside(folder));
}

void AddTensorFiles(std::vector<std::string>& seeds) {
  const std::string archive = fs::temp_directory_path() / absl::StrCat("seed", getpid(), ".npz");
  std::set<std::string> types;
  for (const fs::path& folder : BackendFolders()) {
    const Model model = LoadModel(folder / "model.onnx").value();
    const fs::path path = folder / "test_data_set_0" / "output_0.pb";
    const Datum datum = ReadDatum(path, model.graph(), model.graph().outputs()[0]->name()).value();
    const std::string type = datum.type().ToString();
    if (!types.insert(type.substr(0, type.find('['))).second) continue;
    seeds.push_back(Read(path));
    if (!datum.is_tensor()) continue;
    seeds.push_back(SerializeNpy(datum.tensor()).value());
    Require(WriteNpz(archive, {{"a", datum}, {"b/c", Tensor::Scalar(true)}}));
    seeds.push_back(Read(archive));
  }
  fs::remove(archive);
}

std::string WithHeader(std::string_view text) {
  if (text.starts_with('<')) return std::string(text);
  std::pair<std::string_view, std::string_view> parts = {"21", text};
  if (absl::ConsumePrefix(&text, "opset ")) parts = absl::StrSplit(text, absl::MaxSplits(':', 1));
  return absl::StrCat(R"(<ir_version: 10, opset_import: ["ai.onnx.ml" : 5, "f" : 1, "" : )",
                      parts.first, "]>", parts.second);
}

}  // namespace

std::vector<FuzzCase> ReadFuzzCases(std::string_view target) {
  const std::string text =
      absl::StrReplaceAll(Read(absl::StrCat("tests/fuzz/cases/", target, ".txt")), {{"\n  ", " "}});
  std::vector<FuzzCase> cases;
  for (const std::string_view line : absl::StrSplit(text, '\n', absl::SkipWhitespace())) {
    if (line.starts_with('#')) continue;
    const size_t arrow = line.rfind(" => ");
    FuzzCase& added = cases.emplace_back("", std::string(line.substr(arrow + 4)));
    if (target == "model") {
      added.input = WithHeader(line.substr(0, arrow));
    } else if (!absl::CUnescape(line.substr(0, arrow), &added.input)) {
      Require(Invalid("a bad escape in ", line));
    }
  }
  return cases;
}

std::vector<std::string> FuzzSeeds(std::string_view target) {
  std::vector<std::string> seeds;
  for (FuzzCase& each : ReadFuzzCases(target)) seeds.push_back(std::move(each.input));
  if (target == "model") AddModels(seeds);
  if (target == "tensor") AddTensorFiles(seeds);
  std::erase_if(seeds, [](const std::string& seed) { return seed.size() > kMaxSeedBytes; });
  return seeds;
}

}  // namespace onnx_opt
