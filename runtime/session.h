#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "onnx_opt/ir/model.h"
#include "onnx_opt/runtime/named_data.h"

namespace onnx_opt {

class Device;
class Profile;

struct SessionOptions {
  // Any values of the main graph; by default, its outputs. Only the nodes they depend on are run.
  std::vector<std::string> outputs;
};

struct RunOptions {
  // Random operators repeat their results from run to run unless this differs.
  uint64_t seed = 0;
  // Gets the time of each node added. Concurrent runs cannot share one.
  Profile* profile = nullptr;
  // Runs the Pad and GridSample nodes whose types it takes. Inputs and outputs are in host memory.
  Device* device = nullptr;
  // With a device, this is told of each node as it runs.
  std::function<void(const Node&, bool is_on_device)> on_placement;
  // Sees each value that a node computes for later use, and may replace it. Not with a device.
  std::function<void(const Value&, Datum&)> on_value;
};

// A model that is ready to run, any number of times and from any number of threads at once. Its
// results do not depend on the number of threads. Copies share the plan and the buffers.
class Session {
 public:
  // The model must stay alive and unchanged for as long as the session is used.
  static absl::StatusOr<Session> Create(const Model& model, const SessionOptions& options = {});

  // An input may be left out if it has an initializer, is of an optional type, or is not needed.
  // The outputs come in the order in which they were asked for.
  absl::StatusOr<NamedData> Run(const NamedData& inputs, const RunOptions& options = {}) const;

 private:
  struct State;

  explicit Session(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

// The inputs that have no initializer.
std::vector<const Value*> RequiredInputs(const Graph& graph);

}  // namespace onnx_opt
