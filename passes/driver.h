#pragma once

#include <queue>
#include <vector>

#include "onnx_opt/passes/rule.h"
#include "onnx_opt/passes/selection.h"
#include "onnx_opt/passes/value_table.h"

namespace onnx_opt {

// Runs dead-code removal, merging, folding and all rules from one worklist. It alone changes edges.
// Graph outputs are kept by position, each as the output of a node of its own graph; their names
// are restored afterwards (interface.h).
class Driver {
 public:
  Driver(Model& model, const OptimizeOptions& options, const Selection& selection,
         Inference& inference, OptimizeReport& report);

  // Moves constants into the pool, and removes what is dead from the start.
  void Prepare();
  // Rewrites, and returns whether anything applied; if so, another call may find a little more.
  // Fails if the rules go round in circles; the graph is then still valid.
  absl::StatusOr<bool> Run();

 private:
  struct Candidate {
    const Rule* rule;
    const Pattern* pattern;
  };
  struct Entry {
    uint64_t order;
    Node* node;
    bool operator<(const Entry& other) const { return order > other.order; }
  };

  void LiftConstants(Graph& graph);
  void RemoveDeadCode();
  absl::Status Sweep();
  // Gives the node, and the subgraphs that may be rewritten, their places in the queue.
  void Track(Node& node, uint32_t& position, uint32_t step);
  void TrackNew(const Node& node);
  void Enqueue(Node& node);
  // Null once the worklist is empty.
  Node* Dequeue();
  void Visit(Node& node);
  const std::vector<Candidate>& CandidatesFor(const Node& node);
  bool MagnifiesRounding(const Node& node) const;
  Rewrite Propose(const Rule& rule, const Match& match, Patch& patch) const;
  bool PassesReview(const Proposal& proposal) const;
  bool TryRule(const Rule& rule, const Match& match, Node& root);
  bool Commit(std::string_view pass, Node& root,
              std::span<const std::pair<Value*, Value*>> replacements);
  bool Commit(std::string_view pass, Node& root, const std::vector<Value*>& outputs);
  bool Forward(Value& value, Value& replacement);
  // Removes the node if it is unused, and then whatever only it used.
  void EraseIfDead(Node& node);
  void Count(std::string_view pass, int64_t changes = 1);

  Model& model_;
  const OptimizeOptions& options_;
  const Selection& selection_;
  const bool removes_dead_code_, merges_nodes_, folds_constants_;
  Inference& inference_;
  OptimizeReport& report_;
  ConstantPool pool_;
  Folder folder_;
  ValueTable table_;
  // A row without a function for each of the options' custom rules.
  std::vector<Rule> custom_rows_;
  std::vector<std::pair<const Rule*, std::vector<Pattern>>> rules_;
  // By OpId::index(), filled on first use.
  std::vector<std::optional<std::vector<Candidate>>> candidates_;
  // The worklist is these two merged. Most entries arrive in order, and need no heap.
  std::queue<Entry> in_order_;
  std::priority_queue<Entry> out_of_order_;
  Phase phase_ = Phase::kCanonical;
  // The first sweep of a phase tries the earlier phases' rules only around its own edits.
  bool is_new_phase_ = false;
  uint32_t serial_ = 0;
  uint32_t num_tracked_ = 0;
  // The position of the last node that magnifies all rounding. Nearly all before it flows into it.
  uint32_t last_magnifier_ = 0;
  int64_t changes_ = 0;
  std::string_view last_passes_[2];
};

}  // namespace onnx_opt
