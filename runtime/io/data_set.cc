#include "onnx_opt/runtime/io/data_set.h"

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "absl/functional/function_ref.h"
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

// Leaves out hidden files. It visits nothing in anything but a readable folder.
void ForEachName(const fs::path& folder, absl::FunctionRef<void(std::string_view)> visit) {
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); entry != fs::end(entry);
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (!name.starts_with('.')) visit(name);
  }
}

// The N of a file named `prefix`N.pb.
std::optional<size_t> FileNumber(std::string_view name, std::string_view prefix) {
  size_t number = 0;
  const bool matches = absl::ConsumePrefix(&name, prefix) && absl::ConsumeSuffix(&name, ".pb") &&
                       absl::SimpleAtoi(name, &number);
  return matches ? std::optional(number) : std::nullopt;
}

PathList NumberedFiles(const std::string& folder, std::string_view prefix) {
  PathList files(folder);
  ForEachName(folder, [&](std::string_view name) {
    if (FileNumber(name, prefix)) files.Add(name);
  });
  files.Sort();
  return files;
}

bool IsProtoFolder(const fs::path& folder) {
  bool is_found = false;
  ForEachName(folder, [&](std::string_view name) {
    is_found = is_found || FileNumber(name, "input_") || FileNumber(name, "output_");
  });
  return is_found;
}

bool IsNpyPath(std::string_view path) { return absl::EndsWithIgnoreCase(path, ".npy"); }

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
absl::Status ReadNumberedFiles(const std::string& folder, std::string_view prefix,
                               const std::vector<const Value*>* values, NamedData& data) {
  const PathList files = NumberedFiles(folder, prefix);
  for (int64_t i = 0; i < files.size(); ++i) {
    const size_t number = FileNumber(files.name(i), prefix).value();
    if (values && number >= values->size()) {
      return Invalid(Quote(files[i]), " is one too many: the model has ", values->size());
    }
    const Value* nth = values ? (*values)[number] : nullptr;
    ASSIGN_OR_RETURN(NamedDatum value, ReadValueFile(files[i], nth ? nth->type() : Type()));
    if (nth ? std::ranges::count(*values, value.name, &Value::name) == 0 : value.name.empty()) {
      value.name = nth ? nth->name() : absl::StrCat(prefix, number);
    }
    data.push_back(std::move(value));
  }
  return absl::OkStatus();
}

}  // namespace

void PathList::Add(std::string_view name) {
  starts_.push_back(names_.size());
  names_.append(name).push_back('\0');
}

void PathList::Sort() {
  std::ranges::sort(starts_,
                    [&](size_t a, size_t b) { return strverscmp(&names_[a], &names_[b]) < 0; });
}

std::string PathList::operator[](int64_t index) const {
  return absl::StrCat(folder_, folder_.empty() || folder_.ends_with('/') ? "" : "/", name(index));
}

bool IsNpzPath(std::string_view path) { return absl::EndsWithIgnoreCase(path, ".npz"); }

absl::StatusOr<PathList> FindDataSets(const std::string& path) {
  if (!IsFolder(path)) RETURN_IF_ERROR(File::Open(path).status());
  if (!IsFolder(path) && (IsNpyPath(path) || absl::EndsWithIgnoreCase(path, ".pb"))) {
    return Invalid(Quote(path), " is a single tensor, not a data set; give it as NAME=FILE");
  }
  if (!IsFolder(path) || IsProtoFolder(path)) {
    PathList single;
    single.Add(path);
    return single;
  }
  PathList sets(path), arrays(path);
  ForEachName(path, [&](std::string_view name) {
    if (IsNpyPath(name)) {
      arrays.Add(name);
    } else if (IsNpzPath(name) || IsProtoFolder(fs::path(path) / name)) {
      sets.Add(name);
    }
  });
  if (sets.size() == 0) sets = std::move(arrays);
  if (sets.size() == 0) {
    return Invalid(Quote(path), " holds no .npz, .npy, input_N.pb or output_N.pb files");
  }
  sets.Sort();
  return sets;
}

absl::StatusOr<NamedData> ReadProtoFolder(const std::string& path, const Graph* graph) {
  std::vector<const Value*> inputs, outputs;
  if (graph) {
    inputs.assign(graph->inputs().begin(), graph->inputs().end());
    outputs.assign(graph->outputs().begin(), graph->outputs().end());
  }
  std::ranges::stable_partition(inputs,
                                [](const Value* input) { return !input->is_initializer(); });
  NamedData data;
  RETURN_IF_ERROR(ReadNumberedFiles(path, "input_", graph ? &inputs : nullptr, data));
  RETURN_IF_ERROR(ReadNumberedFiles(path, "output_", graph ? &outputs : nullptr, data));
  return data;
}

absl::StatusOr<DataSet> ReadDataSet(const std::string& path, const Graph& graph) {
  const DTypeHints hints = [&](const std::string& name) { return TypeOfValue(graph, name).dtype; };
  ASSIGN_OR_RETURN(NamedData values,
                   IsFolder(path) ? ReadProtoFolder(path, &graph) : ReadNpz(path, hints));
  return SortOut(path, std::move(values), graph);
}

DataSet SortOut(std::string name, NamedData values, const Graph& graph) {
  DataSet set = {.name = std::move(name)};
  for (NamedDatum& entry : values) {
    // An input that is an output too comes twice from a folder of .pb files.
    const bool is_input = IsForInput(entry.name, graph) && !FindDatum(set.inputs, entry.name);
    (is_input ? set.inputs : set.expected).push_back(std::move(entry));
  }
  return set;
}

bool IsForInput(std::string_view name, const Graph& graph) {
  return std::ranges::count(graph.inputs(), name, &Value::name) > 0 || !graph.FindValue(name);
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
