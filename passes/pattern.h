// Patterns say where a rule applies:
//
//   Add(p:MatMul(a, #w), c)
//
// A lower-case name stands for any value, and for the same one wherever it is repeated; `#w` must
// be a constant. `p:` names the output of an inner node. `Conv|Gemm` is either operator, and
// `@elementwise`, `@reduction` and `@reshape` are those with that trait; `@any` is all. Inputs that
// are not listed may be anything. Both orders of a commutative operator's two inputs are tried.
//
// An operator of another domain is written with it, as in `com.example.Scale(x)`.
//
// Inner nodes lie in the root's graph, and nothing outside the match may use them unless they are
// marked as in `*Transpose(x)`.
#pragma once

#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "onnx_opt/passes/inference.h"
#include "onnx_opt/passes/node_view.h"

namespace onnx_opt {

class ValueTable;

// One way in which a pattern fits.
class Match {
 public:
  Match(const Node& root, const Inference& inference, const ValueTable& table)
      : root_(root), inference_(inference), table_(table) {}

  const Node& root() const { return root_; }
  // The root's first output.
  const Value* out() const { return root_.output(); }
  // The value of a name in the pattern; null if the alternative that matched lacks it.
  const Value* operator[](std::string_view name) const;
  // The producer of a named value.
  const Node& node(std::string_view name) const { return *(*this)[name]->producer(); }

  // The version of ONNX's own domain.
  int opset() const { return inference_.opset(); }
  NodeView view(const Node& node) const { return {node, inference_.Opset(node.op())}; }
  // Whether the node is well-formed and its operator has one of these traits.
  bool Has(const Node& node, OpTraits traits) const;
  // An int64 scalar or vector with these contents that is computed before `user`, or null.
  const Value* FindComputed(const Shape& contents, int rank, const Node& user) const;
  // See ValueTable.
  bool MarkSearched(const Value* value, uint64_t question) const;

  // Whether an inner node that is not marked as shared has a user outside the match.
  bool HasEscapingValue() const;

 private:
  friend class Pattern;

  const Node& root_;
  const Inference& inference_;
  const ValueTable& table_;
  std::vector<std::pair<std::string_view, const Value*>> names_;
  // Inner nodes, and whether each may be shared.
  std::vector<std::pair<const Node*, bool>> inner_;
};

class Pattern {
 public:
  // Alternatives are separated by semicolons. `text` must outlive the pattern.
  static absl::StatusOr<std::vector<Pattern>> Parse(std::string_view text);

  bool AcceptsRoot(const OpDef& def) const { return terms_[0].Accepts(def); }
  // Calls `visit` for each match at the root until it returns true, and returns whether it did.
  bool ForEachMatch(Match& match, absl::FunctionRef<bool()> visit) const;

 private:
  struct Term {
    bool Accepts(const OpDef& def) const;
    bool is_node() const { return is_any || !ops.empty() || traits != kNoTraits; }

    std::string_view name;
    std::vector<std::string_view> ops;
    OpTraits traits = kNoTraits;
    bool is_any = false;
    bool must_be_constant = false;
    bool may_be_shared = false;
    std::vector<int> inputs;
  };

  // Returns the term's index, or -1.
  int ParseTerm(std::string_view& text);
  bool MatchValue(const Term& term, const Value* value, Match& match,
                  absl::FunctionRef<bool()> next) const;
  bool MatchNode(const Term& term, const Node& node, Match& match,
                 absl::FunctionRef<bool()> next) const;
  bool MatchInputs(const Term& term, const Node& node, size_t index, bool swapped, Match& match,
                   absl::FunctionRef<bool()> next) const;

  std::vector<Term> terms_;
};

}  // namespace onnx_opt
