#include "onnx_opt/ir/names.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "onnx_opt/ir/traverse.h"

namespace onnx_opt {
namespace {

// Makes names that differ from all that it has been told of or has made.
class FreshNames {
 public:
  void Reserve(const std::string& name) { taken_.insert(name); }

  std::string Make(const std::string& stem) {
    for (int64_t& suffix = suffixes_[stem];;) {
      std::string name = absl::StrCat(stem, "_", ++suffix);
      if (taken_.insert(name).second) return name;
    }
  }

 private:
  absl::flat_hash_set<std::string> taken_;
  absl::flat_hash_map<std::string, int64_t> suffixes_;
};

class Namer {
 public:
  Namer(const Graph& root, ValueNames::Shadowing shadowing,
        std::unordered_map<const Value*, std::string>& changed)
      : root_(root), shadowing_(shadowing), changed_(changed) {}

  void Visit(const Graph& graph) {
    const std::vector<Value*> values = DefinedValues(graph);
    scopes_.push_back({&graph});
    scopes_.back().values.reserve(values.size());
    for (const Value* value : graph.free_values()) Claim(value);
    for (const Value* value : graph.inputs()) Claim(value);
    for (const Value* value : graph.outputs()) {
      if (value->graph() == &graph) Claim(value);
    }
    for (const Value* value : values) Claim(value);
    for (const Node* node : graph) {
      for (const Value* value : node->inputs()) Unhide(value);
      for (const Graph* subgraph : node->subgraphs()) Visit(*subgraph);
    }
    for (const Value* value : graph.outputs()) Unhide(value);
    scopes_.pop_back();
  }

 private:
  struct Scope {
    const Graph* graph;
    absl::flat_hash_map<std::string_view, const Value*> values;
  };

  void Claim(const Value* value) {
    const std::string& name = value->name();
    const bool shadows = shadowing_ == ValueNames::Shadowing::kRenamed &&
                         std::any_of(scopes_.begin(), scopes_.end() - 1, [&](const Scope& scope) {
                           return scope.values.contains(name);
                         });
    if (name.empty() || shadows ||
        scopes_.back().values.emplace(name, value).first->second != value) {
      Rename(value);
    }
  }

  // Renames the inner values that would hide a captured one.
  void Unhide(const Value* value) {
    if (!value) return;
    for (auto scope = scopes_.rbegin(); scope != scopes_.rend() && scope->graph != value->graph();
         ++scope) {
      if (auto hider = scope->values.extract(value->name())) Rename(hider.mapped());
    }
  }

  void Reserve(const Graph& graph) {
    for (const Value* value : DefinedValues(graph)) fresh_->Reserve(value->name());
    for (const Value* value : graph.free_values()) fresh_->Reserve(value->name());
    for (const Node* node : graph) {
      for (const Graph* subgraph : node->subgraphs()) Reserve(*subgraph);
    }
  }

  void Rename(const Value* value) {
    if (changed_.contains(value)) return;
    if (!fresh_) {
      fresh_.emplace();
      Reserve(root_);
    }
    changed_[value] = fresh_->Make(!value->name().empty() ? value->name()
                                   : value->producer()    ? value->producer()->op_type()
                                   : value->const_value() ? "const"
                                                          : "value");
  }

  const Graph& root_;
  ValueNames::Shadowing shadowing_;
  std::unordered_map<const Value*, std::string>& changed_;
  std::vector<Scope> scopes_;
  std::optional<FreshNames> fresh_;
};

void MakeNodeNamesUnique(const Graph& graph) {
  absl::flat_hash_set<std::string_view> seen;
  std::vector<Node*> repeats;
  for (Node* node : graph) {
    if (!node->name().empty() && !seen.insert(node->name()).second) repeats.push_back(node);
  }
  if (repeats.empty()) return;
  FreshNames fresh;
  for (const Node* node : graph) fresh.Reserve(node->name());
  for (Node* node : repeats) node->set_name(fresh.Make(node->name()));
}

}  // namespace

ValueNames::ValueNames(const Graph& graph, Shadowing shadowing) {
  Namer(graph, shadowing, changed_).Visit(graph);
}

const std::string& ValueNames::operator()(const Value* value) const {
  static const std::string omitted;
  if (!value) return omitted;
  const auto found = changed_.find(value);
  return found == changed_.end() ? value->name() : found->second;
}

void MakeNamesUnique(Graph& graph) {
  const ValueNames names(graph, ValueNames::Shadowing::kRenamed);
  for (const auto& [value, name] : names.changed_) const_cast<Value*>(value)->set_name(name);
  for (const Graph* each : AllGraphs(graph)) MakeNodeNamesUnique(*each);
}

std::vector<const Value*> DescribedValues(const Graph& graph, bool with_inputs_and_outputs) {
  std::vector<const Value*> values;
  for (const Value* value : DefinedValues(graph)) {
    const bool is_end = value->is_graph_input() ||
                        std::ranges::count(value->output_uses(), &graph, &OutputUse::graph) > 0;
    const bool has_type = value->type().kind != Type::Kind::kUnknown && !value->is_initializer();
    const bool has_notes = !value->doc_string().empty() || !value->metadata_props().empty();
    if ((with_inputs_and_outputs || !is_end) &&
        (value->info_position() >= 0 || has_type || has_notes)) {
      values.push_back(value);
    }
  }
  // As unsigned, a position of -1 comes last.
  std::ranges::stable_sort(
      values, {}, [](const Value* value) { return static_cast<unsigned>(value->info_position()); });
  return values;
}

}  // namespace onnx_opt
