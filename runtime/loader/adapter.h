// Fits the samples of a Feed to a model's inputs. Only the loader's own sources need this.
#pragma once

#include "onnx_opt/runtime/loader/batch.h"
#include "onnx_opt/runtime/loader/feed.h"

namespace onnx_opt {

class Adapter {
 public:
  // Both must outlive it.
  static absl::StatusOr<Adapter> Create(const Feed& feed, const Graph& graph);

  // For any thread. In a feed of batches, it leaves the inputs without a batch axis.
  absl::Status Prepare(NamedData& sample) const;
  // From a prepared sample.
  DataSet ToDataSet(int64_t index, NamedData sample) const;
  Collation collation() const;

 private:
  Adapter(const Feed& feed, const Graph& graph) : feed_(feed), graph_(graph) {}

  const Value* FindInput(std::string_view name) const;
  absl::Status DropBatchAxis(NamedDatum& entry) const;
  absl::Status Derive(const std::string& name, const std::string& from, bool is_mask,
                      NamedData& sample) const;

  const Feed& feed_;
  const Graph& graph_;
  // The input that a sample of one unnamed array is for.
  std::string unnamed_ = kUnnamedField;
};

}  // namespace onnx_opt
