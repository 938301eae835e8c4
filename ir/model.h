#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "onnx_opt/ir/graph.h"

namespace onnx_opt {

// The newest versions whose meaning this build knows.
inline constexpr int kLatestIrVersion = 13;
inline constexpr int kLatestOpset = 27;
inline constexpr int kLatestMlOpset = 5;

struct OpsetImport {
  std::string domain;
  int64_t version = 0;
  std::string residue;  // See Annotations.
};
using Opsets = std::vector<OpsetImport>;

// The imported version of a domain, or 0.
int OpsetVersion(const Opsets& opsets, std::string_view domain = "");

// An operator that the model itself defines.
struct Function : Annotated {
  explicit Function(OpId id) : id(id) {}

  OpId id;
  Opsets opsets;
  // Attributes without a default, and those with one.
  std::vector<std::string> attribute_names;
  std::vector<Attribute> attribute_defaults;
  std::unique_ptr<Graph> body = std::make_unique<Graph>();
};

// Either graph may be null. They refer to the main graph's values by name (Graph::AddFreeValue).
struct TrainingInfo {
  std::unique_ptr<Graph> initialization;
  std::unique_ptr<Graph> algorithm;
  std::string residue;  // Holds the bindings.
};

class Model : public Annotated {
 public:
  Graph& graph() { return *graph_; }
  const Graph& graph() const { return *graph_; }

  // The function that a node with this operator calls, or null.
  const Function* FindFunction(OpId op) const;

  int64_t ir_version = kLatestIrVersion;
  Opsets opsets;
  std::string producer_name;
  std::string producer_version;
  std::string domain;
  int64_t model_version = 0;
  std::vector<Function> functions;
  std::vector<TrainingInfo> training_info;
  // Whether nodes are assigned to devices. The configurations themselves are in the residue.
  bool has_device_configurations = false;
  // The file that the model was loaded from, if any, and those of its external data. Saving never
  // overwrites the latter.
  std::shared_ptr<const File> source_file;
  std::vector<std::shared_ptr<const File>> data_files;

 private:
  std::unique_ptr<Graph> graph_ = std::make_unique<Graph>("main");
};

}  // namespace onnx_opt
