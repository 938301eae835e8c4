// Where a loader's samples come from.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "onnx_opt/runtime/named_data.h"

namespace onnx_opt {

class Graph;

// The name of the tensor in a sample that is a single array, such as an .npy file.
inline constexpr char kUnnamedField[] = "data";

// In place of a number of workers: search for the best while running.
inline constexpr int kAutoWorkers = -1;

struct BadSample {
  int64_t index;
  // It starts with the sample's name.
  std::string message;
};

// Each is a sample, or the reason why it is bad.
using Samples = std::vector<absl::StatusOr<NamedData>>;

// One thread's access to a source.
class SampleReader {
 public:
  virtual ~SampleReader() = default;

  // A worker calls this before it takes a batch, so that a slow start holds no batch up.
  virtual absl::Status WaitUntilReady() { return absl::OkStatus(); }
  // `seed` is for random augmentation, and does not depend on the workers. An error means that the
  // reader itself has failed.
  virtual absl::StatusOr<Samples> Read(std::span<const int64_t> indices, uint64_t seed) = 0;
  // From any thread: makes the two above return soon, now and from now on.
  virtual void Cancel() {}
};

// A data set. A class of your own needs only size() and Read().
class SampleSource {
 public:
  virtual ~SampleSource() = default;

  virtual int64_t size() const = 0;
  // Gives loaded tensors. Several threads call it at once.
  virtual absl::StatusOr<NamedData> Read(int64_t index) const = 0;

  // These two are called on the consumer's thread only.
  // For reports. By default "sample 7".
  virtual std::string name(int64_t index) const;
  // For a worker, or for the consumer's own thread. By default it calls Read().
  virtual absl::StatusOr<std::unique_ptr<SampleReader>> OpenReader(bool is_for_worker) const;
};

// From an .npz file, a folder in ONNX's test layout, a folder of many of these or of .npy files, or
// an LMDB database whose values are .npz or .npy files. A `graph` gives the names and types that
// files leave out, and must outlive the result.
absl::StatusOr<std::shared_ptr<SampleSource>> OpenSamples(const std::string& path,
                                                          const Graph* graph = nullptr);

// Samples that are in memory already.
std::shared_ptr<SampleSource> SamplesInMemory(std::vector<NamedData> samples);

}  // namespace onnx_opt
