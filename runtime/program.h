// A graph in the form in which it is executed. Only the runtime's own sources need this.
#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "onnx_opt/ops/op.h"
#include "onnx_opt/runtime/function_body.h"

namespace onnx_opt {

// Smaller tensors are read, since a process may have only so many mappings.
inline constexpr int64_t kMinMappedBytes = 64 << 10;

// Values that change between runs live in numbered slots. A graph and its subgraphs share one
// numbering, so that a capture costs nothing.
inline constexpr int kNoSlot = -1;

// Neither is set for an operand that is left out.
struct Operand {
  int slot = kNoSlot;
  // In a large model it may not be resident.
  const Datum* constant = nullptr;
};

struct Block;
class Callee;

struct Step {
  const Node* node;
  int opset;
  const OpDef* def;
  // Set where a function runs in place of a kernel.
  std::unique_ptr<Callee> callee;
  std::vector<Operand> inputs;
  // kNoSlot for those that nothing reads.
  std::vector<int> outputs;
  // The slots that this step is the last to read.
  std::vector<int> releases;
  std::vector<Block> subgraphs;
};

struct Block {
  const Graph* graph;
  std::vector<int> inputs;
  std::vector<Step> steps;
  std::vector<Operand> outputs;
  // The slots that are still held when the steps are done.
  std::vector<int> releases;
};

struct Program {
  Block main;
  int num_slots = 0;
  std::deque<Datum> constants;
};

// Plans the nodes that `results` depend on; these may be null. `model` holds the functions that the
// graph may call, and may be null too.
absl::StatusOr<std::unique_ptr<Program>> Plan(const Graph& graph,
                                              std::span<const Value* const> results,
                                              const Opsets& opsets, const Model* model);

// A tensor whose elements can be read. Large ones stay in their file.
absl::StatusOr<Tensor> Resident(const Tensor& tensor);

// The data of an initializer or of a Constant node, dense and resident.
absl::StatusOr<Tensor> LoadConstant(const Value& value);

// The function behind one node. It is planned at its first call, when the input types are known.
class Callee {
 public:
  static absl::StatusOr<std::unique_ptr<Callee>> Create(const Node& call, const Opsets& opsets,
                                                        const Model* model);

  bool is_standard() const { return local_function_ == nullptr; }
  // Any thread may call this. Arguments that are left out are null.
  absl::StatusOr<const Program*> ProgramFor(std::span<const Datum* const> arguments);

 private:
  struct Instance {
    std::vector<Type> input_types;
    FunctionBody body;
    std::unique_ptr<Program> program;
  };

  Callee(const Node& call, const Opsets& opsets, const Model* model);
  absl::StatusOr<FunctionBody> BodyFor(std::span<const Type> input_types) const;

  const Node& call_;
  const Opsets opsets_;
  const Model* model_;
  const Function* local_function_;
  std::mutex mutex_;
  std::vector<Instance> instances_;
};

// Fails if the model's functions recurse, or if writing out all calls would give a graph that is
// out of all proportion to the model. It takes linear time.
absl::Status CheckExpansion(const Model& model);

}  // namespace onnx_opt
