// The data that a model is run on, as users keep it.
#pragma once

#include <string>
#include <vector>

#include "onnx_opt/ir/graph.h"
#include "onnx_opt/runtime/named_data.h"

namespace onnx_opt {

struct DataSet {
  // For reports: a path, or the shapes of generated inputs.
  std::string name;
  NamedData inputs;
  // Of outputs or any other values of the main graph.
  NamedData expected;
};

// A data set is an .npz file, or a folder of input_N.pb and output_N.pb. This gives `path` if it is
// one, or else those in the folder `path`, with numbers in their names sorted by value.
absl::StatusOr<std::vector<std::string>> FindDataSets(const std::string& path);

absl::StatusOr<DataSet> ReadDataSet(const std::string& path, const Graph& graph);

// An .npy or .pb file that is meant for the value of that name.
absl::StatusOr<Datum> ReadDatum(const std::string& path, const Graph& graph,
                                const std::string& name);

// Writes an .npz file if the path ends so, and otherwise a folder of output_N.pb.
absl::Status WriteOutputs(const std::string& path, const NamedData& outputs, const Graph& graph);

bool IsNpzPath(std::string_view path);

}  // namespace onnx_opt
