// Finds each sample's own part of a batch's outputs. Only the loader's own sources need this.
#pragma once

#include "onnx_opt/runtime/loader/feed.h"

namespace onnx_opt {

// The dims of an output are formulas in those of the inputs. At a sample's own sizes they give what
// it would get if it ran alone.
class Unpadder {
 public:
  // For each dim, the first of these graphs whose formula fits the actual output counts.
  explicit Unpadder(const std::vector<const Graph*>& graphs);

  // One part for each sample. It keeps the batch axis.
  absl::StatusOr<std::vector<Tensor>> Split(const FedBatch& batch, const NamedDatum& output) const;

 private:
  struct Shapes {
    const Graph* graph;
    std::map<std::string_view, const Value*> values;
  };

  std::vector<Shapes> shapes_;
};

}  // namespace onnx_opt
