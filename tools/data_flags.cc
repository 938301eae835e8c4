#include "onnx_opt/tools/data_flags.h"

#include <filesystem>
#include <iostream>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "onnx_opt/diagnose/sample.h"
#include "onnx_opt/runtime/session.h"
#include "onnx_opt/tools/progress.h"

namespace onnx_opt {
namespace {

// Splits NAME=FILE. Both can hold equals signs, so the name ends where the graph has such a value.
absl::StatusOr<std::pair<std::string, std::string>> NameAndPath(
    const std::string& text, const Graph& graph, const std::vector<const Value*>& candidates) {
  for (size_t at = text.find('='); at != std::string::npos; at = text.find('=', at + 1)) {
    std::string name = text.substr(0, at);
    if (graph.FindValue(name)) return std::pair(std::move(name), text.substr(at + 1));
  }
  std::error_code error;
  const bool is_path = text.find('=') == std::string::npos || std::filesystem::exists(text, error);
  if (is_path && candidates.size() == 1) return std::pair(candidates[0]->name(), text);
  const auto describe = [](std::string* out, const Value* value) { *out += Quote(value->name()); };
  return Invalid(Quote(text), " must be NAME=FILE, with a name such as ",
                 absl::StrJoin(candidates, ", ", describe));
}

absl::StatusOr<NamedData> ReadSingles(const std::vector<std::string>& texts, const Graph& graph,
                                      const std::vector<const Value*>& candidates) {
  NamedData data;
  for (const std::string& text : texts) {
    ASSIGN_OR_RETURN(const auto named, NameAndPath(text, graph, candidates));
    const auto& [name, path] = named;
    if (FindDatum(data, name)) return Invalid(Quote(name), " is given twice");
    ASSIGN_OR_RETURN(Datum datum, ReadDatum(path, graph, name));
    data.push_back({name, std::move(datum)});
  }
  return data;
}

// From NAME=TEXT, where NAME is an input's.
absl::StatusOr<std::map<std::string, std::string>> ByInput(const std::vector<std::string>& texts,
                                                           const Graph& graph,
                                                           std::string_view usage) {
  std::map<std::string, std::string> pairs;
  for (const std::string& text : texts) {
    const auto pair = NameAndPath(text, graph, {});
    if (!pair.ok()) return Invalid(usage, ", with the name of an input, not ", Quote(text));
    pairs.insert(*pair);
  }
  return pairs;
}

absl::Status ParseLoaderFlags(const DataFlags& flags, const Graph& graph, Feed& feed) {
  ASSIGN_OR_RETURN(feed.masks, ByInput(flags.masks, graph, "--mask takes NAME=INPUT"));
  ASSIGN_OR_RETURN(feed.lengths, ByInput(flags.lengths, graph, "--length takes NAME=INPUT"));
  ASSIGN_OR_RETURN(const auto fills, ByInput(flags.fills, graph, "--fill takes NAME=NUMBER"));
  for (const auto& [name, text] : fills) {
    if (!absl::SimpleAtod(text, &feed.fills[name]))
      return Invalid("--fill takes NAME=NUMBER, but ", Quote(text), " is no number");
  }
  if (flags.workers != "auto" &&
      (!absl::SimpleAtoi(flags.workers, &feed.workers) || feed.workers < 0)) {
    return Invalid("--workers takes a number or auto, not ", Quote(flags.workers));
  }
  if (!flags.shard.empty()) {
    ASSIGN_OR_RETURN(feed.shard, Shard::Parse(flags.shard));
  }
  return absl::OkStatus();
}

class GivenFiles final : public SampleSource {
 public:
  int64_t size() const override { return 1; }
  std::string name(int64_t /*index*/) const override { return "the given files"; }
  absl::StatusOr<NamedData> Read(int64_t /*index*/) const override { return NamedData(); }
};

}  // namespace

std::vector<Option> DataFlags::InputOptions() {
  return {{"--data", &path,
           "An .npz file, a folder of input_N.pb and output_N.pb, a folder of many of either or of "
           ".npy files, or an LMDB database",
           "PATH"},
          {"--input", &inputs, "One input, from an .npy or .pb file", "NAME=FILE"}};
}

std::vector<Option> DataFlags::LoaderOptions() {
  return {{"--batch-size", &batch_size, "Pad and stack this many samples for each run", "N"},
          {"--by-length", &by_length, "Put samples of similar length into one batch"},
          {"--fill", &fills, "Pad this input with another value than 0", "NAME=NUMBER"},
          {"--mask", &masks, "Make an input of ones where another is not padded", "NAME=INPUT"},
          {"--length", &lengths, "Make an input of the true lengths of another", "NAME=INPUT"},
          {"--workers", &workers, "How many threads read ahead (default: auto)", "N"},
          {"--skip-bad", &skip_bad, "Leave out samples that cannot be read or run"},
          {"--shard", &shard, "Take only this part of the data, from 0/N to N-1/N", "I/N"}};
}

absl::StatusOr<Feed> DataFlags::Open(const Model& model) const {
  const Graph& graph = model.graph();
  Feed feed = {.skips_bad = skip_bad, .batch_size = batch_size, .by_length = by_length};
  RETURN_IF_ERROR(ParseLoaderFlags(*this, graph, feed));
  ASSIGN_OR_RETURN(feed.inputs, ReadSingles(inputs, graph, RequiredInputs(graph)));
  ASSIGN_OR_RETURN(feed.expected,
                   ReadSingles(expected, graph, {graph.outputs().begin(), graph.outputs().end()}));
  if (path.empty()) {
    if (batch_size != 0 || by_length || skip_bad || !shard.empty() ||
        masks.size() + lengths.size() + fills.size() > 0) {
      return Invalid("the flags for batches, shards and bad samples need --data");
    }
    if (!inputs.empty() || !expected.empty()) feed.source = std::make_shared<GivenFiles>();
    return feed;
  }
  ASSIGN_OR_RETURN(feed.source, OpenSamples(path, &graph));
  if (batch_size > 1) feed.inferred = WithInferredShapes(model);
  const auto line = std::make_shared<ProgressLine>();
  feed.on_progress = [line](int64_t done, int64_t total) {
    line->Update(done, total, [&] { return absl::StrCat(done, " of ", total, " samples"); });
  };
  feed.on_skip = [line](const BadSample& sample) {
    line->Clear();
    std::cerr << "note: skipped " << Printable(sample.message) << "\n";
  };
  return feed;
}

}  // namespace onnx_opt
