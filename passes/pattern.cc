#include "onnx_opt/passes/pattern.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "onnx_opt/passes/node_state.h"
#include "onnx_opt/passes/value_table.h"

namespace onnx_opt {
namespace {

bool Consume(std::string_view& text, std::string_view token) {
  text = absl::StripLeadingAsciiWhitespace(text);
  return absl::ConsumePrefix(&text, token);
}

std::string_view Word(std::string_view& text) {
  text = absl::StripLeadingAsciiWhitespace(text);
  const auto is_letter = [](char c) { return absl::ascii_isalnum(c) || c == '_' || c == '.'; };
  const std::string_view word(text.begin(), std::ranges::find_if_not(text, is_letter));
  text.remove_prefix(word.size());
  return word;
}

// An operator can start in lower case too, with its domain.
bool StartsWithName(std::string_view text) {
  const std::string_view word = Word(text);
  return !word.empty() && absl::ascii_islower(word[0]) && word.find('.') == std::string_view::npos;
}

}  // namespace

const Value* Match::operator[](std::string_view name) const {
  const auto found = std::ranges::find(names_, name, [](const auto& entry) { return entry.first; });
  return found == names_.end() ? nullptr : found->second;
}

bool Match::Has(const Node& node, OpTraits traits) const {
  return IsUnderstood(node) && inference_.Definition(node.op())->Has(traits);
}

const Value* Match::FindComputed(const Shape& contents, int rank, const Node& user) const {
  Type type = Type::Tensor(DType::kInt64, Shape(rank, std::ssize(contents)));
  type.contents = std::make_shared<Shape>(contents);
  return table_.FindContents(type, user);
}

bool Match::MarkSearched(const Value* value, uint64_t question) const {
  return table_.MarkSearched(value, question);
}

bool Match::HasEscapingValue() const {
  const auto is_matched = [&](const Use& use) {
    return use.node == &root_ ||
           std::ranges::any_of(inner_, [&](const auto& entry) { return entry.first == use.node; });
  };
  for (const auto& [node, may_be_shared] : inner_) {
    for (const Value* output : node->outputs()) {
      if (may_be_shared || !output) continue;
      if (output->is_graph_output() || !std::ranges::all_of(output->uses(), is_matched))
        return true;
    }
  }
  return false;
}

absl::StatusOr<std::vector<Pattern>> Pattern::Parse(std::string_view text) {
  std::vector<Pattern> patterns;
  std::string_view rest = text;
  bool is_valid;
  do {
    Pattern& pattern = patterns.emplace_back();
    is_valid = pattern.ParseTerm(rest) == 0 && pattern.terms_[0].is_node();
  } while (is_valid && Consume(rest, ";"));
  if (is_valid && rest.empty()) return patterns;
  return Invalid("the pattern ", Quote(text), " is malformed at ", Quote(rest));
}

int Pattern::ParseTerm(std::string_view& text) {
  const int index = static_cast<int>(terms_.size());
  terms_.emplace_back();
  Term term{.must_be_constant = Consume(text, "#")};
  if (StartsWithName(text)) term.name = Word(text);
  if (term.name.empty() || Consume(text, ":")) {
    term.may_be_shared = Consume(text, "*");
    do {
      if (Consume(text, "@elementwise")) {
        term.traits = term.traits | kElementwise;
      } else if (Consume(text, "@any")) {
        term.is_any = true;
      } else if (Consume(text, "@reduction")) {
        term.traits = term.traits | kReduction;
      } else if (Consume(text, "@reshape")) {
        term.traits = term.traits | kReshapes;
      } else if (term.ops.emplace_back(Word(text)).empty()) {
        return -1;
      }
    } while (Consume(text, "|"));
    if (Consume(text, "(")) {
      do {
        if (term.inputs.emplace_back(ParseTerm(text)) < 0) return -1;
      } while (Consume(text, ","));
      if (!Consume(text, ")")) return -1;
    }
  }
  terms_[index] = std::move(term);
  return index;
}

bool Pattern::Term::Accepts(const OpDef& def) const {
  if (is_any || def.Has(traits)) return true;
  if (def.domain.empty()) return std::ranges::count(ops, def.name) > 0;
  return std::ranges::count(ops, absl::StrCat(def.domain, ".", def.name)) > 0;
}

bool Pattern::ForEachMatch(Match& match, absl::FunctionRef<bool()> visit) const {
  return MatchNode(terms_[0], match.root(), match, visit);
}

bool Pattern::MatchValue(const Term& term, const Value* value, Match& match,
                         absl::FunctionRef<bool()> next) const {
  if (!value || (term.must_be_constant && !value->constant())) return false;
  if (const Value* bound = term.name.empty() ? nullptr : match[term.name]) {
    if (bound != value) return false;
  }
  const Node* node = value->producer();
  if (term.is_node() &&
      (!node || value->index() != 0 || node->graph() != match.root().graph() ||
       !IsUnderstood(*node) || !term.Accepts(*match.inference_.Definition(node->op())))) {
    return false;
  }
  match.names_.emplace_back(term.name, value);
  if (term.is_node()) match.inner_.emplace_back(node, term.may_be_shared);
  if (term.is_node() ? MatchNode(term, *node, match, next) : next()) return true;
  if (term.is_node()) match.inner_.pop_back();
  match.names_.pop_back();
  return false;
}

bool Pattern::MatchNode(const Term& term, const Node& node, Match& match,
                        absl::FunctionRef<bool()> next) const {
  if (MatchInputs(term, node, 0, /*swapped=*/false, match, next)) return true;
  return term.inputs.size() == 2 && node.num_inputs() == 2 && node.input(0) != node.input(1) &&
         match.Has(node, kCommutative) && MatchInputs(term, node, 0, /*swapped=*/true, match, next);
}

bool Pattern::MatchInputs(const Term& term, const Node& node, size_t index, bool swapped,
                          Match& match, absl::FunctionRef<bool()> next) const {
  if (index == term.inputs.size()) return next();
  return MatchValue(terms_[term.inputs[index]], node.input(swapped ? 1 - index : index), match,
                    [&] { return MatchInputs(term, node, index + 1, swapped, match, next); });
}

}  // namespace onnx_opt
