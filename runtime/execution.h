// One run of a Program. Only the runtime's own sources need this.
#pragma once

#include <cstdint>
#include <forward_list>
#include <map>
#include <vector>

#include "onnx_opt/runtime/buffer_pool.h"
#include "onnx_opt/runtime/kernel_call.h"
#include "onnx_opt/runtime/offload.h"
#include "onnx_opt/runtime/profile.h"
#include "onnx_opt/runtime/program.h"
#include "onnx_opt/runtime/session.h"

namespace onnx_opt {

class Execution final : private KernelHost {
 public:
  // `buffers` may be null.
  Execution(BufferPool* buffers, const RunOptions& options);

  // The inputs are those of the program's graph, by position.
  absl::StatusOr<std::vector<Datum>> Run(const Program& program, std::vector<Datum> inputs);
  // From call.inputs to call.outputs. Errors name the node.
  absl::Status RunStep(const Step& step, KernelCall& call);

 private:
  // The weights that are resident for one step.
  using Borrowed = std::forward_list<Datum>;

  absl::StatusOr<Tensor> Allocate(DType dtype, Ints dims) override;
  absl::StatusOr<std::vector<Datum>> RunGraph(const Graph& graph,
                                              std::vector<Datum> inputs) override;
  uint64_t DrawSeed(const Node& node, int64_t count) override;

  absl::StatusOr<std::vector<Datum>> RunBlock(const Block& block, std::vector<Datum> inputs);
  absl::Status RunHere(const Step& step, KernelCall& call);
  absl::Status RunBesideDevice(const Step& step, KernelCall& call);
  // Brings a result of the device into host memory.
  absl::Status Fetch(const Operand& operand);
  void Release(const std::vector<int>& slots);
  absl::Status RunTimedStep(const Step& step, KernelCall& call);
  absl::Status CallFunction(const Step& step, KernelCall& call);
  absl::StatusOr<const Datum*> Read(const Operand& operand, Borrowed& borrowed) const;

  BufferPool* buffers_;
  Profile* profile_;
  uint64_t seed_;
  std::optional<Offload> offload_;
  std::function<void(const Node&, bool)> on_placement_;
  std::function<void(const Value&, Datum&)> on_value_;
  // Of the innermost program and step that are running.
  std::vector<Datum> slots_;
  const Step* step_ = nullptr;
  int call_depth_ = 0;
  std::map<uint64_t, uint64_t> draws_by_kind_;
};

}  // namespace onnx_opt
