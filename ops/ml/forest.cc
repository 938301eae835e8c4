#include "onnx_opt/ops/ml/forest.h"

#include <algorithm>
#include <cmath>

#include "absl/container/flat_hash_map.h"
#include "onnx_opt/ops/ml/attributes.h"
#include "onnx_opt/ops/tensor/parameters.h"

namespace onnx_opt {
namespace {

// An integer attribute that runs parallel to others.
absl::StatusOr<std::span<const int64_t>> Column(const Node& node, std::string_view name,
                                                size_t length) {
  const std::span<const int64_t> column = ListOf<int64_t>(node, name);
  if (column.size() == length) return column;
  return Invalid(name, " has ", column.size(), " elements, but needs ", length);
}

bool InRange(int64_t index, int64_t size) { return index >= 0 && index < size; }

}  // namespace

absl::Status Forest::ReadVertices(const Node& node, std::span<const Test> tests,
                                  std::string_view thresholds) {
  const size_t count = tests.size();
  ASSIGN_OR_RETURN(const auto features, Column(node, "nodes_featureids", count));
  ASSIGN_OR_RETURN(const auto if_true, Column(node, "nodes_truenodeids", count));
  ASSIGN_OR_RETURN(const auto if_false, Column(node, "nodes_falsenodeids", count));
  ASSIGN_OR_RETURN(const std::vector<double> limits, NumbersOf(node, thresholds));
  if (limits.size() != count) return Invalid(thresholds, " needs ", count, " elements");
  const auto missing = ListOf<int64_t>(node, "nodes_missing_value_tracks_true");
  vertices_.reserve(count);
  for (size_t i = 0; i < count; ++i) {
    vertices_.push_back({tests[i], i < missing.size() && missing[i] != 0, features[i], limits[i],
                         if_true[i], if_false[i]});
  }
  return absl::OkStatus();
}

absl::StatusOr<Forest> Forest::FromPositions(const Node& node, int64_t features, int64_t targets) {
  ASSIGN_OR_RETURN(const std::vector<double> modes, NumbersOf(node, "nodes_modes"));
  std::vector<Test> tests;
  for (const double mode : modes) {
    if (!(mode >= 0 && mode < static_cast<int>(Test::kLeaf))) return Invalid("a mode is ", mode);
    tests.push_back(static_cast<Test>(static_cast<int>(mode)));
  }
  Forest forest;
  RETURN_IF_ERROR(forest.ReadVertices(node, tests, "nodes_splits"));
  forest.roots_ = node.GetInts("tree_roots");
  ASSIGN_OR_RETURN(forest.members_, NumbersOf(node, "membership_values"));
  ASSIGN_OR_RETURN(const std::vector<double> weights, NumbersOf(node, "leaf_weights"));
  ASSIGN_OR_RETURN(const auto target_ids, Column(node, "leaf_targetids", weights.size()));
  ASSIGN_OR_RETURN(const auto true_is_leaf, Column(node, "nodes_trueleafs", tests.size()));
  ASSIGN_OR_RETURN(const auto false_is_leaf, Column(node, "nodes_falseleafs", tests.size()));

  // The leaves follow the branches.
  const int64_t branches = std::ssize(tests), leaves = std::ssize(weights);
  const auto position = [&](int64_t index, bool is_leaf) {
    return !InRange(index, is_leaf ? leaves : branches) ? -1 : is_leaf ? branches + index : index;
  };
  const std::vector<double>& members = forest.members_;
  int64_t next = 0;
  for (int64_t i = 0; i < branches; ++i) {
    Vertex& branch = forest.vertices_[i];
    branch.if_true = position(branch.if_true, true_is_leaf[i] != 0);
    branch.if_false = position(branch.if_false, false_is_leaf[i] != 0);
    if (branch.test != Test::kMember) continue;
    if (next >= std::ssize(members)) return Invalid("membership_values has too few sets");
    branch.begin = next;
    while (next < std::ssize(members) && !std::isnan(members[next])) ++next;
    branch.end = next++;
  }
  for (int64_t i = 0; i < leaves; ++i) {
    forest.vertices_.push_back({.begin = i, .end = i + 1});
    forest.votes_.push_back({target_ids[i], weights[i]});
  }
  RETURN_IF_ERROR(forest.Validate(features, targets));
  return forest;
}

absl::StatusOr<Forest> Forest::FromIds(const Node& node, std::string_view prefix, int64_t features,
                                       int64_t targets) {
  static constexpr std::pair<std::string_view, Test> kModes[] = {
      {"LEAF", Test::kLeaf},          {"BRANCH_LEQ", Test::kLessEqual},
      {"BRANCH_LT", Test::kLess},     {"BRANCH_GTE", Test::kGreaterEqual},
      {"BRANCH_GT", Test::kGreater},  {"BRANCH_EQ", Test::kEqual},
      {"BRANCH_NEQ", Test::kNotEqual}};
  std::vector<Test> tests;
  for (const std::string& mode : ListOf<std::string>(node, "nodes_modes")) {
    const auto* found = std::ranges::find(kModes, mode, [](const auto& row) { return row.first; });
    if (found == std::end(kModes)) return Invalid("a mode is ", Quote(mode));
    tests.push_back(found->second);
  }
  Forest forest;
  RETURN_IF_ERROR(forest.ReadVertices(node, tests, "nodes_values"));
  ASSIGN_OR_RETURN(const auto trees, Column(node, "nodes_treeids", tests.size()));
  ASSIGN_OR_RETURN(const auto ids, Column(node, "nodes_nodeids", tests.size()));

  absl::flat_hash_map<std::pair<int64_t, int64_t>, int64_t> positions(tests.size());
  absl::flat_hash_map<int64_t, int64_t> root_of_tree;
  for (size_t i = 0; i < tests.size(); ++i) {
    if (!positions.try_emplace({trees[i], ids[i]}, i).second) {
      return Invalid("tree ", trees[i], " has two nodes with the id ", ids[i]);
    }
    if (root_of_tree.try_emplace(trees[i], i).second) forest.roots_.push_back(i);
  }
  const auto position = [&](int64_t tree, int64_t id) {
    const auto found = positions.find({tree, id});
    return found == positions.end() ? -1 : found->second;
  };
  for (size_t i = 0; i < tests.size(); ++i) {
    Vertex& vertex = forest.vertices_[i];
    if (vertex.test == Test::kLeaf) continue;
    vertex.if_true = position(trees[i], vertex.if_true);
    vertex.if_false = position(trees[i], vertex.if_false);
  }

  ASSIGN_OR_RETURN(const auto weights, NumbersOf(node, absl::StrCat(prefix, "_weights")));
  const size_t count = weights.size();
  ASSIGN_OR_RETURN(const auto leaf_trees, Column(node, absl::StrCat(prefix, "_treeids"), count));
  ASSIGN_OR_RETURN(const auto leaf_ids, Column(node, absl::StrCat(prefix, "_nodeids"), count));
  ASSIGN_OR_RETURN(const auto target_ids, Column(node, absl::StrCat(prefix, "_ids"), count));
  std::vector<std::pair<int64_t, size_t>> leaf_and_vote(count);
  for (size_t i = 0; i < count; ++i) leaf_and_vote[i] = {position(leaf_trees[i], leaf_ids[i]), i};
  std::ranges::sort(leaf_and_vote);
  for (const auto& [at, i] : leaf_and_vote) {
    if (at < 0) return Invalid("tree ", leaf_trees[i], " has no node ", leaf_ids[i]);
    Vertex& leaf = forest.vertices_[at];
    if (leaf.end == 0) leaf.begin = std::ssize(forest.votes_);
    forest.votes_.push_back({target_ids[i], weights[i]});
    leaf.end = std::ssize(forest.votes_);
  }
  RETURN_IF_ERROR(forest.Validate(features, targets));
  return forest;
}

absl::Status Forest::Validate(int64_t features, int64_t targets) const {
  const int64_t count = std::ssize(vertices_);
  for (const Vote& vote : votes_) {
    if (!InRange(vote.target, targets)) return Invalid("there is no target ", vote.target);
  }
  for (const int64_t root : roots_) {
    if (!InRange(root, count)) return Invalid("there is no root ", root);
  }
  Ints parents(count);
  for (const Vertex& vertex : vertices_) {
    if (vertex.test == Test::kLeaf) continue;
    if (!InRange(vertex.feature, features)) return IndexError(vertex.feature, features);
    for (const int64_t child : {vertex.if_true, vertex.if_false}) {
      if (!InRange(child, count)) return Invalid("a branch leads to no node");
      ++parents[child];
    }
  }
  // Taking away vertices without parents leaves just the cycles.
  Ints orphans;
  for (int64_t i = 0; i < count; ++i) {
    if (parents[i] == 0) orphans.push_back(i);
  }
  for (size_t i = 0; i < orphans.size(); ++i) {
    const Vertex& vertex = vertices_[orphans[i]];
    if (vertex.test == Test::kLeaf) continue;
    for (const int64_t child : {vertex.if_true, vertex.if_false}) {
      if (--parents[child] == 0) orphans.push_back(child);
    }
  }
  return std::ssize(orphans) == count ? absl::OkStatus() : Invalid("a tree has a cycle");
}

bool Forest::Passes(const Vertex& vertex, double value) const {
  if (vertex.missing_is_true && std::isnan(value)) return true;
  switch (vertex.test) {
    case Test::kLessEqual:
      return value <= vertex.threshold;
    case Test::kLess:
      return value < vertex.threshold;
    case Test::kGreaterEqual:
      return value >= vertex.threshold;
    case Test::kGreater:
      return value > vertex.threshold;
    case Test::kEqual:
      return value == vertex.threshold;
    case Test::kNotEqual:
      return value != vertex.threshold;
    default:
      return std::count(members_.begin() + vertex.begin, members_.begin() + vertex.end, value) > 0;
  }
}

void Forest::Score(std::span<const double> features, Aggregate aggregate,
                   std::span<double> scores) const {
  const bool adds = aggregate == Aggregate::kSum || aggregate == Aggregate::kAverage;
  std::vector<bool> has_score(adds ? 0 : scores.size());
  for (const int64_t root : roots_) {
    const Vertex* at = &vertices_[root];
    while (at->test != Test::kLeaf) {
      at = &vertices_[Passes(*at, features[at->feature]) ? at->if_true : at->if_false];
    }
    for (const auto& [target, weight] : std::span(votes_).subspan(at->begin, at->end - at->begin)) {
      double& score = scores[target];
      if (adds) {
        score += weight;
      } else if (!has_score[target] ||
                 (aggregate == Aggregate::kMin ? weight < score : weight > score)) {
        score = weight;
        has_score[target] = true;
      }
    }
  }
  if (aggregate == Aggregate::kAverage && !roots_.empty()) {
    for (double& score : scores) score /= roots_.size();
  }
}

}  // namespace onnx_opt
