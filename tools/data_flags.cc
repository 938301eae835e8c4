#include "onnx_opt/tools/data_flags.h"

#include <filesystem>

#include "absl/strings/str_join.h"
#include "onnx_opt/runtime/session.h"

namespace onnx_opt {
namespace {

// Splits NAME=FILE. Both can hold equals signs, so the name ends where the graph has such a value.
absl::StatusOr<std::pair<std::string, std::string>> NameAndPath(
    const std::string& text, const Graph& graph, const std::vector<const Value*>& candidates) {
  for (size_t at = text.find('='); at != std::string::npos; at = text.find('=', at + 1)) {
    std::string name = text.substr(0, at);
    if (graph.FindValue(name)) return std::pair(std::move(name), text.substr(at + 1));
  }
  std::error_code error;
  const bool is_path = text.find('=') == std::string::npos || std::filesystem::exists(text, error);
  if (is_path && candidates.size() == 1) return std::pair(candidates[0]->name(), text);
  const auto describe = [](std::string* out, const Value* value) { *out += Quote(value->name()); };
  return Invalid(Quote(text), " must be NAME=FILE, with a name such as ",
                 absl::StrJoin(candidates, ", ", describe));
}

absl::StatusOr<NamedData> ReadSingles(const std::vector<std::string>& texts, const Graph& graph,
                                      const std::vector<const Value*>& candidates) {
  NamedData data;
  for (const std::string& text : texts) {
    ASSIGN_OR_RETURN(const auto named, NameAndPath(text, graph, candidates));
    const auto& [name, path] = named;
    if (FindDatum(data, name)) return Invalid(Quote(name), " is given twice");
    ASSIGN_OR_RETURN(Datum datum, ReadDatum(path, graph, name));
    data.push_back({name, std::move(datum)});
  }
  return data;
}

void Override(NamedData& data, const NamedData& overrides) {
  std::erase_if(data, [&](const NamedDatum& entry) { return FindDatum(overrides, entry.name); });
  data.insert(data.end(), overrides.begin(), overrides.end());
}

}  // namespace

std::vector<Option> DataFlags::InputOptions() {
  return {{"--data", &path,
           "An .npz file, a folder of input_N.pb and output_N.pb, or a folder of many of either",
           "PATH"},
          {"--input", &inputs, "One input, from an .npy or .pb file", "NAME=FILE"}};
}

absl::StatusOr<DataSetLoaders> DataFlags::Loaders(const Graph& graph) const {
  DataSet singles = {.name = "the given files"};
  ASSIGN_OR_RETURN(singles.inputs, ReadSingles(inputs, graph, RequiredInputs(graph)));
  ASSIGN_OR_RETURN(singles.expected,
                   ReadSingles(expected, graph, {graph.outputs().begin(), graph.outputs().end()}));
  DataSetLoaders loaders;
  if (path.empty()) {
    if (!inputs.empty() || !expected.empty()) loaders.emplace_back([singles] { return singles; });
    return loaders;
  }
  ASSIGN_OR_RETURN(const std::vector<std::string> paths, FindDataSets(path));
  for (const std::string& each : paths) {
    loaders.emplace_back([each, singles, &graph]() -> absl::StatusOr<DataSet> {
      ASSIGN_OR_RETURN(DataSet set, ReadDataSet(each, graph));
      Override(set.inputs, singles.inputs);
      Override(set.expected, singles.expected);
      return set;
    });
  }
  return loaders;
}

}  // namespace onnx_opt
