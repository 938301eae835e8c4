// Runs a model over a data set: what `run` and `check` share.
#pragma once

#include "absl/functional/function_ref.h"
#include "onnx_opt/ir/model.h"
#include "onnx_opt/runtime/io/data_set.h"
#include "onnx_opt/runtime/loader/sampler.h"
#include "onnx_opt/runtime/loader/source.h"

namespace onnx_opt {

// Samples, and how a model gets them. What a sample holds for a value that is no input is expected.
struct Feed {
  bool empty() const { return !source; }

  std::shared_ptr<const SampleSource> source;
  // These take the place of what each sample has under their names, and are never batched.
  NamedData inputs, expected;
  Shard shard;
  int workers = kAutoWorkers;
  // Leaves out the samples that cannot be read, or that the model refuses.
  bool skips_bad = false;

  // With 0, each sample runs as it is. Otherwise its inputs have a first axis of size 1, or lack
  // that axis; they are padded and stacked, and each output is cut back to the sample's own part.
  int64_t batch_size = 0;
  bool by_length = false;
  // By input: the value to pad with.
  std::map<std::string, double> fills;
  // Inputs that are made from the size of another: ones as far as that reaches, or its length.
  std::map<std::string, std::string> masks, lengths;
  // The model with inferred shapes, which tell a sample's own part of an output. Without it only
  // the declared names of dims do.
  std::shared_ptr<const Model> inferred;

  std::function<void(int64_t done, int64_t total)> on_progress;
  std::function<void(const BadSample&)> on_skip;
};

class Unpadder;

// What goes into one run of the model.
struct FedBatch {
  // For each sample, its own part of each of a run's outputs.
  absl::StatusOr<std::vector<NamedData>> Split(const NamedData& outputs) const;

  NamedData inputs;
  // Each as it would run alone.
  std::vector<DataSet> samples;
  Ints indices;
  // Null unless the samples are stacked.
  const Unpadder* unpadder = nullptr;
};

// Calls `run` for each batch, and then `visit` with the whole outputs and each sample's part. Where
// `run` fails on a batch, it gets the samples one by one, so that the error can name the bad ones.
absl::Status ForEachBatch(
    const Feed& feed, const Graph& graph,
    absl::FunctionRef<absl::StatusOr<NamedData>(const FedBatch&)> run,
    absl::FunctionRef<absl::Status(FedBatch&, const NamedData&, std::vector<NamedData>&)> visit);

// The inputs of up to `count` samples from all over the feed, within a limit on memory.
absl::StatusOr<std::vector<NamedData>> SomeInputs(const Feed& feed, const Graph& graph,
                                                  int64_t count = 1000);

}  // namespace onnx_opt
