#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "onnx_opt/ops/convert.h"
#include "onnx_opt/ops/shapes.h"
#include "onnx_opt/ops/tensor/copy.h"
#include "onnx_opt/ops/tensor/families.h"
#include "onnx_opt/ops/tensor/lookup.h"
#include "onnx_opt/ops/tensor/parameters.h"

namespace onnx_opt {
namespace {

// The number of each n-gram. A token is the place of its last occurrence in the pool.
using Vocabulary = absl::flat_hash_map<Ints, int64_t>;

absl::StatusOr<Vocabulary> ReadVocabulary(const Node& node, const Tensor& pool) {
  ASSIGN_OR_RETURN(const Ints tokens, FindAll(pool, pool));
  const size_t limit = ListOf<int64_t>(node, "ngram_indexes").size();
  Ints starts = node.GetInts("ngram_counts");
  starts.push_back(pool.size());
  if (starts[0] < 0 || !std::ranges::is_sorted(starts)) return Invalid("ngram_counts is invalid");
  Vocabulary vocabulary;
  size_t count = 0;
  for (int64_t n = 1; n < std::ssize(starts); ++n) {
    for (int64_t at = starts[n - 1]; at < starts[n]; at += n) {
      if (at + n > starts[n] || count == limit) {
        return Invalid("ngram_counts and ngram_indexes do not match the pool");
      }
      vocabulary[Ints(tokens.begin() + at, tokens.begin() + at + n)] = count++;
    }
  }
  return vocabulary;
}

void CountGrams(const Node& node, const Vocabulary& vocabulary, std::span<const int64_t> tokens,
                Ints& counts) {
  const int64_t length = std::ssize(tokens), shortest = node.GetInt("min_gram_length", 1);
  const int64_t longest = node.GetInt("max_gram_length", 1);
  const int64_t max_skip = std::min(node.GetInt("max_skip_count", 0), length);
  Ints gram;
  for (int64_t skip = 0; skip <= max_skip; ++skip) {
    for (int64_t start = 0; start < length; ++start) {
      gram.clear();
      for (int64_t at = start; at < length && tokens[at] >= 0 && std::ssize(gram) < longest;
           at += skip + 1) {
        gram.push_back(tokens[at]);
        // A single token is the same at every skip, and counts once.
        if (std::ssize(gram) < shortest || (gram.size() == 1 && skip > 0)) continue;
        if (const auto found = vocabulary.find(gram); found != vocabulary.end()) {
          ++counts[found->second];
        }
      }
    }
  }
}

absl::Status InferTfIdf(InferContext& c) {
  const std::span<const int64_t> columns = ListOf<int64_t>(c.node(), "ngram_indexes");
  if (columns.empty() || std::ranges::min(columns) < 0 ||
      std::ranges::max(columns) >= Dim::kMaxSize) {
    return Invalid("ngram_indexes is invalid");
  }
  std::optional<Shape> shape = c.input(0).shape;
  if (shape) {
    if (shape->size() != 1) RETURN_IF_ERROR(RequireRank(c, 0, 2));
    shape->back() = std::ranges::max(columns) + 1;
  }
  return c.SetOutput(0, DType::kFloat, std::move(shape));
}

absl::Status RunTfIdf(KernelContext& c) {
  enum class Mode { kTf, kIdf, kTfIdf };
  const Node& node = c.node();
  ASSIGN_OR_RETURN(const Mode mode, Choice<Mode>(node, "mode", {"TF", "IDF", "TFIDF"}));
  const auto* words = node.Find<std::vector<std::string>>("pool_strings");
  const Tensor pool = words ? Tensor::Vector(*words) : Tensor::Vector(node.GetInts("pool_int64s"));
  ASSIGN_OR_RETURN(const Vocabulary vocabulary, ReadVocabulary(node, pool));
  ASSIGN_OR_RETURN(const Tensor x,
                   IsInteger(c.input(0).dtype()) ? Convert(c.input(0), DType::kInt64) : c.input(0));
  ASSIGN_OR_RETURN(const Ints tokens, FindAll(x, pool));

  Tensor& y = c.output(0);
  const int64_t length = x.dim(-1), width = y.dim(-1);
  const std::span<const int64_t> columns = ListOf<int64_t>(node, "ngram_indexes");
  const std::span<const float> weights = ListOf<float>(node, "weights");
  if (!weights.empty() && weights.size() != columns.size()) {
    return Invalid("weights and ngram_indexes differ in length");
  }
  Fill(y);
  for (int64_t row = 0; row < y.size() / width; ++row) {
    Ints counts(columns.size());
    CountGrams(node, vocabulary, std::span(tokens).subspan(row * length, length), counts);
    for (size_t i = 0; i < counts.size(); ++i) {
      if (counts[i] == 0) continue;
      const float weight = mode == Mode::kTf || weights.empty() ? 1 : weights[i];
      y.mutable_data<float>()[row * width + columns[i]] +=
          (mode == Mode::kIdf ? 1 : counts[i]) * weight;
    }
  }
  return absl::OkStatus();
}

constexpr OpDef kOps[] = {
    {.name = "TfIdfVectorizer", .since = 9, .infer = InferTfIdf, .run = RunTfIdf},
};

}  // namespace

std::span<const OpDef> TfIdfOps() { return kOps; }

}  // namespace onnx_opt
