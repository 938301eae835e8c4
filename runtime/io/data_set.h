// The data that a model is run on, as users keep it.
#pragma once

#include <string>
#include <vector>

#include "onnx_opt/ir/graph.h"
#include "onnx_opt/runtime/named_data.h"

namespace onnx_opt {

// One sample: what ONNX calls a test data set.
struct DataSet {
  // For reports: a file's name, or the shapes of generated inputs.
  std::string name;
  NamedData inputs;
  // Of outputs or any other values of the main graph.
  NamedData expected;
};

// Entries of one folder, in little more memory than their names take.
class PathList {
 public:
  // Without a folder, the names are whole paths.
  explicit PathList(std::string folder = "") : folder_(std::move(folder)) {}

  void Add(std::string_view name);
  // Numbers within the names count by their value.
  void Sort();

  int64_t size() const { return std::ssize(starts_); }
  const char* name(int64_t index) const { return &names_[starts_[index]]; }
  std::string operator[](int64_t index) const;

 private:
  std::string folder_;
  // Each ends with a null character.
  std::string names_;
  std::vector<size_t> starts_;
};

// A sample is an .npz file, or a folder of input_N.pb and output_N.pb. This gives `path` if it is
// one, or else those in the folder `path`, sorted; failing any, its .npy files.
absl::StatusOr<PathList> FindDataSets(const std::string& path);

absl::StatusOr<DataSet> ReadDataSet(const std::string& path, const Graph& graph);

// The inputs, then the outputs. Without a graph each must be a tensor, and one that has no name is
// named after its file, as "input_0".
absl::StatusOr<NamedData> ReadProtoFolder(const std::string& path, const Graph* graph);

// Whether a sample's value of this name is an input. An unknown name counts as one, so that the
// session's message lists the right ones.
bool IsForInput(std::string_view name, const Graph& graph);
// Divides a sample's values into inputs and expected ones.
DataSet SortOut(std::string name, NamedData values, const Graph& graph);

// An .npy or .pb file that is meant for the value of that name.
absl::StatusOr<Datum> ReadDatum(const std::string& path, const Graph& graph,
                                const std::string& name);

// Writes an .npz file if the path ends so, and otherwise a folder of output_N.pb.
absl::Status WriteOutputs(const std::string& path, const NamedData& outputs, const Graph& graph);

bool IsNpzPath(std::string_view path);

}  // namespace onnx_opt
