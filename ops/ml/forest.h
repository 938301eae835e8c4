// Decision trees, from either of the two encodings in attributes.
#pragma once

#include "onnx_opt/ir/node.h"

namespace onnx_opt {

class Forest {
 public:
  // Numbered as in TreeEnsemble.
  enum class Aggregate { kAverage, kSum, kMin, kMax };

  // From TreeEnsemble, whose branches and leaves refer to one another by position.
  static absl::StatusOr<Forest> FromPositions(const Node& node, int64_t features, int64_t targets);
  // From TreeEnsembleRegressor or TreeEnsembleClassifier, where they go by tree and node ids. The
  // leaves' attributes start with `prefix`.
  static absl::StatusOr<Forest> FromIds(const Node& node, std::string_view prefix, int64_t features,
                                        int64_t targets);

  int64_t tree_count() const { return std::ssize(roots_); }

  // Combines the weights of the leaves that a row reaches into `scores`, which start as zeros.
  void Score(std::span<const double> features, Aggregate aggregate, std::span<double> scores) const;

 private:
  // Numbered as in TreeEnsemble, up to kLeaf.
  enum class Test { kLessEqual, kLess, kGreaterEqual, kGreater, kEqual, kNotEqual, kMember, kLeaf };

  struct Vertex {
    Test test = Test::kLeaf;
    bool missing_is_true = false;
    int64_t feature = 0;
    double threshold = 0;
    int64_t if_true = 0, if_false = 0;
    // A range of members_ for kMember, and of votes_ for kLeaf.
    int64_t begin = 0, end = 0;
  };

  struct Vote {
    int64_t target;
    double weight;
  };

  // The columns that both encodings have, with the children as they are written.
  absl::Status ReadVertices(const Node& node, std::span<const Test> tests,
                            std::string_view thresholds);
  // After this, every walk ends at a leaf and reads only what exists.
  absl::Status Validate(int64_t features, int64_t targets) const;
  bool Passes(const Vertex& vertex, double value) const;

  std::vector<Vertex> vertices_;
  Ints roots_;
  std::vector<double> members_;
  std::vector<Vote> votes_;
};

}  // namespace onnx_opt
