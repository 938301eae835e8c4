#include "onnx_opt/diagnose/diff.h"

#include <algorithm>
#include <deque>
#include <map>
#include <set>
#include <unordered_map>

#include "absl/strings/str_join.h"
#include "onnx_opt/ir/traverse.h"
#include "onnx_opt/ops/tensor/constants.h"

namespace onnx_opt {
namespace {

using Kind = Difference::Kind;

std::optional<Tensor> WeightOf(const Value* value) {
  if (!value) return std::nullopt;
  if (value->constant()) return *value->constant();
  const Node* node = value->producer();
  const absl::StatusOr<Tensor> tensor = value->sparse_value() ? Densified(*value->sparse_value())
                                        : node && node->Is("Constant") ? ConstantValue(*node)
                                                                       : absl::NotFoundError("");
  return tensor.ok() ? std::optional(*tensor) : std::nullopt;
}

// Dynamic dims are alike whatever their names.
std::string Outline(Type type) {
  for (int axis = 0; axis < type.rank(); ++axis) {
    if (!type.dim(axis).is_constant()) (*type.shape)[axis] = Dim();
  }
  return Printable(type.ToString());
}

// Pairs the nodes of two graphs, spreading out from their ends and from weights that are unique.
class Matcher {
 public:
  explicit Matcher(std::vector<Difference>& found) : found_(found) {}

  void Compare(const Graph& a, const Graph& b) {
    PairEnds(a, b);
    Spread();
    PairByWeights(a, b);
    ForEachNode(a, [&](const Node& node) {
      if (node.Is("Constant")) return;
      if (!partners_.contains(&node)) return Report(Kind::kRemoved, node.Describe(), "");
      const std::string changes = Changes(node, *partners_[&node]);
      if (!changes.empty()) Report(Kind::kChanged, node.Describe(), changes);
    });
    ForEachNode(b, [&](const Node& node) {
      if (!node.Is("Constant") && !partners_.contains(&node))
        Report(Kind::kAdded, node.Describe(), "");
    });
    CompareEnds("input", a.inputs(), b.inputs());
    CompareEnds("output", a.outputs(), b.outputs());
  }

 private:
  void Report(Kind kind, std::string subject, std::string detail) {
    found_.push_back({kind, std::move(subject), std::move(detail)});
  }

  void PairEnds(const Graph& a, const Graph& b) {
    for (size_t i = 0; i < std::min(a.inputs().size(), b.inputs().size()); ++i)
      Pair(a.inputs()[i], b.inputs()[i]);
    for (size_t i = 0; i < std::min(a.outputs().size(), b.outputs().size()); ++i)
      Suggest(a.outputs()[i], b.outputs()[i]);
  }

  void Pair(const Value* a, const Value* b) {
    if (a && b && twins_.emplace(a, b).second) forward_.emplace_back(a, b);
  }

  // Their producers are partners if nothing better turns up.
  void Suggest(const Value* a, const Value* b) {
    if (!a || !b || !a->producer() || !b->producer()) return;
    backward_.emplace_back(a->producer(), b->producer());
    if (a->producer()->op() != b->producer()->op()) stand_ins_.emplace(a, b);
  }

  bool CanPair(const Node* a, const Node* b) const {
    return a->op() == b->op() && !a->Is("Constant") && !partners_.contains(a) &&
           !partners_.contains(b);
  }

  void Pair(const Node* a, const Node* b) {
    partners_[a] = b;
    partners_[b] = a;
    for (int i = 0; i < a->num_outputs(); ++i) Pair(a->output(i), b->output(i));
    for (int i = 0; i < a->num_inputs(); ++i) Suggest(a->input(i), b->input(i));
    for (const Attribute& attribute : a->attributes()) {
      const Graph *body = a->GetGraph(attribute.name), *other = b->GetGraph(attribute.name);
      if (body && other) PairEnds(*body, *other);
    }
  }

  // What the outputs lead back to is sure. Users of paired values come next, if nothing tells them
  // apart, and at last those that only share an operator.
  void Spread() {
    while (!backward_.empty() || !forward_.empty() || !guesses_.empty()) {
      if (auto& queue = backward_.empty() && forward_.empty() ? guesses_ : backward_;
          !queue.empty()) {
        const auto [a, b] = queue.front();
        queue.pop_front();
        if (!CanPair(a, b)) continue;
        if (&queue == &guesses_ || Changes(*a, *b, /*with_wiring=*/false).empty()) {
          Pair(a, b);
        } else {
          guesses_.emplace_back(a, b);
        }
        continue;
      }
      const auto [a, b] = forward_.front();
      forward_.pop_front();
      for (const Use& use : a->uses()) PairUser(use, *b);
    }
  }

  void PairUser(const Use& use, const Value& twin) {
    const Node* guess = nullptr;
    for (const Use& other : partners_.contains(use.node) ? std::span<const Use>() : twin.uses()) {
      if (other.index != use.index || !CanPair(use.node, other.node)) continue;
      if (Changes(*use.node, *other.node).empty()) return Pair(use.node, other.node);
      if (!guess) guess = other.node;
    }
    if (guess) guesses_.emplace_back(use.node, guess);
  }

  void PairByWeights(const Graph& a, const Graph& b) {
    std::map<uint64_t, std::vector<const Node*>> holders[2];
    std::vector<uint64_t> in_order;
    for (int side = 0; side < 2; ++side) {
      ForEachNode(side == 0 ? a : b, [&](const Node& node) {
        const std::optional<Tensor> weight =
            partners_.contains(&node) ? std::nullopt : WeightOf(node.input(1));
        if (weight) holders[side][in_order.emplace_back(SampleHash(*weight))].push_back(&node);
      });
    }
    for (const uint64_t hash : in_order) {
      if (holders[0][hash].size() != 1 || holders[1][hash].size() != 1) continue;
      guesses_.emplace_back(holders[0][hash][0], holders[1][hash][0]);
    }
    Spread();
  }

  // Whether a value differs from its twin by more than a node that is reported anyway.
  bool IsRewired(const Value* a, const Value* b) const {
    const auto is_paired = [&](const Value* v) {
      return !v->producer() || partners_.contains(v->producer());
    };
    if (!a || !b) return a != b;
    if (const auto twin = twins_.find(a); twin != twins_.end() && twin->second == b) return false;
    if (!is_paired(a) && stand_ins_.contains(a)) return stand_ins_.at(a) != b;
    return is_paired(a) && is_paired(b);
  }

  std::string Changes(const Node& a, const Node& b, bool with_wiring = true) const {
    std::vector<std::string> changes;
    std::set<std::string> names;
    for (const Node* node : {&a, &b}) {
      for (const Attribute& attribute : node->attributes()) names.insert(attribute.name);
    }
    for (const std::string& name : names) {
      const Attribute *x = a.FindAttribute(name), *y = b.FindAttribute(name);
      const Graph *body = a.GetGraph(name), *other = b.GetGraph(name);
      const auto is_same = [&](const Value* p, const Value* q) {
        return !with_wiring || !IsRewired(p, q);
      };
      if (body && other ? !std::ranges::equal(body->outputs(), other->outputs(), is_same)
                        : !x || !y || x->reference != y->reference || !SameAttribute(*x, *y)) {
        changes.push_back("attribute " + Quote(name));
      }
    }
    for (int i = 0; i < std::max(a.num_inputs(), b.num_inputs()); ++i) {
      const std::optional<Tensor> x = WeightOf(a.input(i)), y = WeightOf(b.input(i));
      if (x && y ? !SameBits(*x, *y) : x || y)
        changes.push_back(absl::StrCat("the constant of input ", i));
      if (!x && !y && with_wiring && IsRewired(a.input(i), b.input(i)))
        changes.push_back(absl::StrCat("the source of input ", i));
    }
    return absl::StrJoin(changes, ", ");
  }

  void CompareEnds(std::string_view role, std::span<Value* const> a, std::span<Value* const> b) {
    for (size_t i = 0; i < std::max(a.size(), b.size()); ++i) {
      const std::string subject = absl::StrCat(role, " ", Quote((i < a.size() ? a : b)[i]->name()));
      if (i >= a.size() || i >= b.size()) {
        Report(i < a.size() ? Kind::kRemoved : Kind::kAdded, subject, "");
        continue;
      }
      const Tensor *x = a[i]->const_value(), *y = b[i]->const_value();
      const std::optional<Tensor> p = WeightOf(a[i]), q = WeightOf(b[i]);
      if (Outline(a[i]->type()) != Outline(b[i]->type())) {
        Report(Kind::kChanged, subject,
               Outline(a[i]->type()) + " becomes " + Outline(b[i]->type()));
      } else if (p && q ? !SameBits(*p, *q)
                        : IsRewired(a[i], b[i]) || (x && y ? !SameBits(*x, *y) : x != y)) {
        Report(Kind::kChanged, subject, "its source");
      }
    }
  }

  std::vector<Difference>& found_;
  std::unordered_map<const Value*, const Value*> twins_;
  // What first took the place of a value whose producer has no partner.
  std::unordered_map<const Value*, const Value*> stand_ins_;
  // Both ways.
  std::unordered_map<const Node*, const Node*> partners_;
  std::deque<std::pair<const Value*, const Value*>> forward_;
  std::deque<std::pair<const Node*, const Node*>> backward_, guesses_;
};

}  // namespace

std::vector<Difference> Diff(const Model& first, const Model& second) {
  std::vector<Difference> found;
  std::set<std::string_view> domains;
  for (const Model* model : {&first, &second}) {
    for (const OpsetImport& opset : model->opsets) domains.insert(CanonicalDomain(opset.domain));
  }
  for (const std::string_view domain : domains) {
    const int before = OpsetVersion(first.opsets, domain),
              after = OpsetVersion(second.opsets, domain);
    if (before == after) continue;
    found.push_back({Kind::kChanged, domain.empty() ? "opset" : "opset of " + Quote(domain),
                     absl::StrCat(before, " becomes ", after)});
  }
  Matcher(found).Compare(first.graph(), second.graph());
  for (const Function& function : first.functions) {
    const Function* other = second.FindFunction(function.id);
    if (other) Matcher(found).Compare(*function.body, *other->body);
    if (!other) found.push_back({Kind::kRemoved, "function " + Quote(function.id.ToString())});
  }
  for (const Function& function : second.functions) {
    if (!first.FindFunction(function.id))
      found.push_back({Kind::kAdded, "function " + Quote(function.id.ToString())});
  }
  return found;
}

}  // namespace onnx_opt
