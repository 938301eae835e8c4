#include "onnx_opt/runtime/io/data_set.h"

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "onnx_opt/ir/file.h"
#include "onnx_opt/ir/io/output_file.h"
#include "onnx_opt/runtime/io/npy.h"
#include "onnx_opt/runtime/io/value_proto.h"

namespace onnx_opt {
namespace {

namespace fs = std::filesystem;

bool IsFolder(const fs::path& path) {
  std::error_code error;
  return fs::is_directory(path, error);
}

// Leaves out hidden files. Empty for anything but a readable folder.
std::vector<fs::path> ListFolder(const fs::path& folder) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); entry != fs::end(entry);
       entry.increment(error)) {
    if (!entry->path().filename().native().starts_with('.')) paths.push_back(entry->path());
  }
  std::ranges::sort(paths, [](const fs::path& a, const fs::path& b) {
    return strverscmp(a.c_str(), b.c_str()) < 0;
  });
  return paths;
}

// The N of a file named `prefix`N.pb.
std::optional<size_t> FileNumber(const fs::path& path, std::string_view prefix) {
  const std::string name = path.filename();
  std::string_view rest = name;
  size_t number = 0;
  const bool matches = absl::ConsumePrefix(&rest, prefix) && absl::ConsumeSuffix(&rest, ".pb") &&
                       absl::SimpleAtoi(rest, &number);
  return matches ? std::optional(number) : std::nullopt;
}

bool IsProtoFolder(const fs::path& folder) {
  return std::ranges::any_of(ListFolder(folder), [](const fs::path& path) {
    return FileNumber(path, "input_") || FileNumber(path, "output_");
  });
}

Type TypeOfValue(const Graph& graph, const std::string& name) {
  const Value* value = graph.FindValue(name);
  return value ? value->type() : Type();
}

absl::StatusOr<NamedDatum> ReadValueFile(const std::string& path, const Type& type) {
  ASSIGN_OR_RETURN(const std::shared_ptr<const File> file, File::Open(path));
  ASSIGN_OR_RETURN(const std::string bytes, file->ReadAll());
  const auto parse = [&]() -> absl::StatusOr<NamedDatum> {
    if (absl::EndsWithIgnoreCase(path, ".pb")) return ParseValueProto(bytes, type);
    ASSIGN_OR_RETURN(Tensor tensor, ParseNpy(bytes, type.dtype));
    return NamedDatum{.datum = std::move(tensor)};
  };
  absl::StatusOr<NamedDatum> value = parse();
  return value.ok() ? value : Annotate(value.status(), Quote(path));
}

// A file is for the value that it names if that is among `values`, and otherwise for the Nth.
absl::StatusOr<NamedData> ReadNumberedFiles(const fs::path& folder, std::string_view prefix,
                                            const std::vector<const Value*>& values) {
  NamedData data;
  for (const fs::path& path : ListFolder(folder)) {
    const std::optional<size_t> number = FileNumber(path, prefix);
    if (!number) continue;
    if (*number >= values.size()) {
      return Invalid(Quote(path.native()), " is one too many: the model has ", values.size());
    }
    ASSIGN_OR_RETURN(NamedDatum value, ReadValueFile(path, values[*number]->type()));
    if (std::ranges::count(values, value.name, &Value::name) == 0) {
      value.name = values[*number]->name();
    }
    data.push_back(std::move(value));
  }
  return data;
}

absl::StatusOr<DataSet> ReadProtoFolder(const std::string& path, const Graph& graph) {
  std::vector<const Value*> inputs(graph.inputs().begin(), graph.inputs().end());
  std::ranges::stable_partition(inputs,
                                [](const Value* input) { return !input->is_initializer(); });
  DataSet set = {.name = path};
  ASSIGN_OR_RETURN(set.inputs, ReadNumberedFiles(path, "input_", inputs));
  ASSIGN_OR_RETURN(
      set.expected,
      ReadNumberedFiles(path, "output_", {graph.outputs().begin(), graph.outputs().end()}));
  return set;
}

}  // namespace

bool IsNpzPath(std::string_view path) { return absl::EndsWithIgnoreCase(path, ".npz"); }

absl::StatusOr<std::vector<std::string>> FindDataSets(const std::string& path) {
  if (!IsFolder(path) || IsProtoFolder(path)) return std::vector{path};
  std::vector<std::string> sets;
  for (const fs::path& entry : ListFolder(path)) {
    if (IsNpzPath(entry.native()) || IsProtoFolder(entry)) sets.push_back(entry);
  }
  if (sets.empty()) return Invalid(Quote(path), " holds no .npz, input_N.pb or output_N.pb files");
  return sets;
}

absl::StatusOr<DataSet> ReadDataSet(const std::string& path, const Graph& graph) {
  if (IsFolder(path)) return ReadProtoFolder(path, graph);
  if (absl::EndsWithIgnoreCase(path, ".npy") || absl::EndsWithIgnoreCase(path, ".pb")) {
    return Invalid(Quote(path), " is a single tensor, not a data set; give it as NAME=FILE");
  }
  ASSIGN_OR_RETURN(NamedData arrays, ReadNpz(path, [&](const std::string& name) {
                     return TypeOfValue(graph, name).dtype;
                   }));
  DataSet set = {.name = path};
  for (NamedDatum& array : arrays) {
    // An unknown name goes among the inputs, where the session's message lists the right ones.
    const Value* value = graph.FindValue(array.name);
    (value && !value->is_graph_input() ? set.expected : set.inputs).push_back(std::move(array));
  }
  return set;
}

absl::StatusOr<Datum> ReadDatum(const std::string& path, const Graph& graph,
                                const std::string& name) {
  ASSIGN_OR_RETURN(NamedDatum value, ReadValueFile(path, TypeOfValue(graph, name)));
  return std::move(value.datum);
}

absl::Status WriteOutputs(const std::string& path, const NamedData& outputs, const Graph& graph) {
  if (IsNpzPath(path)) return WriteNpz(path, outputs);
  std::error_code error;
  fs::create_directories(path, error);
  if (error) return Invalid("cannot create the folder ", Quote(path), ": ", error.message());
  for (size_t i = 0; i < outputs.size(); ++i) {
    ASSIGN_OR_RETURN(const std::string bytes,
                     SerializeValueProto(outputs[i], TypeOfValue(graph, outputs[i].name)));
    RETURN_IF_ERROR(WriteFile(fs::path(path) / absl::StrCat("output_", i, ".pb"), bytes));
  }
  return absl::OkStatus();
}

}  // namespace onnx_opt
