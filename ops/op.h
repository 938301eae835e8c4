// How an operator is defined: a table row, a shape rule and a kernel.
#pragma once

#include <climits>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "onnx_opt/ir/node.h"
#include "onnx_opt/ops/datum.h"

namespace onnx_opt {

// What shape rules and kernels both see.
class OpContext {
 public:
  OpContext(const Node& node, int opset) : node_(node), opset_(opset) {}
  virtual ~OpContext() = default;

  const Node& node() const { return node_; }
  // The imported version of the node's domain.
  int opset() const { return opset_; }
  int num_inputs() const { return node_.num_inputs(); }
  int num_outputs() const { return node_.num_outputs(); }
  bool has_input(int i) const { return node_.input(i) != nullptr; }
  bool has_output(int i) const { return node_.output(i) != nullptr; }

  // The loaded elements of an input, or null. While optimizing, only small constants have them.
  virtual const Tensor* constant(int i) const = 0;
  // The elements of an integer input, if they are all known.
  std::optional<Ints> ints(int i) const;
  // A list that older opsets give as an attribute and newer ones as input `i`. Empty if absent
  // either way; nullopt if it is an input whose elements are unknown.
  std::optional<Ints> IntsFrom(std::string_view attribute, int i) const;

 private:
  const Node& node_;
  int opset_;
};

// A shape rule's view of a node. The optimizer calls it with symbolic and unknown dims, ranks and
// element types; the executor calls it with concrete ones, and so it is also the kernel's input
// check. What it states must hold for every run that succeeds; it fails only if none can.
class InferContext : public OpContext {
 public:
  using OpContext::OpContext;

  // For a present input. Unless the operator has kNonTensorInputs, it is a tensor or unknown.
  virtual const Type& input(int i) const = 0;
  // The elements of an integer or bool input, with unknown dims for those that are not known.
  // Nullopt if not even their number is, or if an input that is not constant has many.
  std::optional<Shape> contents(int i) const;

  // Does nothing for an output that is left out. An output that is not set is unknown.
  virtual absl::Status SetOutput(int i, Type type) = 0;
  absl::Status SetOutput(int i, DType dtype, std::optional<Shape> shape) {
    return SetOutput(i, Type::Tensor(dtype, std::move(shape)));
  }

  // States that no run succeeds unless a equals b, and returns the more telling of the two. Fails
  // if they provably differ, with `what` in the message.
  absl::StatusOr<Dim> Unify(const Dim& a, const Dim& b, std::string_view what);
  // States that no run succeeds unless dim >= 1.
  virtual void AssumePositive(const Dim& /*dim*/) {}

  // Infers a subgraph of the node from the types of its inputs, and returns those of its outputs.
  // The executor answers with unknown types.
  virtual absl::StatusOr<std::vector<Type>> InferGraph(const Graph& graph,
                                                       std::span<const Type> inputs);

 protected:
  virtual void AssumeEqual(const Dim& /*a*/, const Dim& /*b*/) {}
};

// A kernel's view of a node, after the shape rule has passed on the same inputs.
class KernelContext : public OpContext {
 public:
  using OpContext::OpContext;

  // For a present input. Tensors are loaded.
  virtual const Datum& datum(int i) const = 0;
  const Tensor& input(int i) const { return datum(i).tensor(); }
  const Tensor* constant(int i) const final {
    return has_input(i) && datum(i).is_tensor() ? &input(i) : nullptr;
  }

  // What the shape rule said of a present output.
  virtual const Type& output_type(int i) const = 0;
  // A present output whose type and dims the shape rule gave in full: uninitialized, for the kernel
  // to fill. Not for operators with kSetsOutputs.
  virtual Tensor& output(int i) = 0;
  // Gives an output, or replaces it. Does nothing for one that is left out.
  virtual void SetOutput(int i, Datum datum) = 0;

  // Runs a subgraph of the node, which can read the values that it captures.
  virtual absl::StatusOr<std::vector<Datum>> RunGraph(const Graph& graph,
                                                      std::vector<Datum> inputs) = 0;

  // A fresh seed for `count` random numbers.
  virtual uint64_t DrawSeed(int64_t count) = 0;
};

enum OpTraits : unsigned {
  kNoTraits = 0,
  // One output, each element of which depends only on the inputs' elements at the same place,
  // after multidirectional broadcasting of all inputs.
  kElementwise = 1 << 0,
  // The order of two inputs does not matter.
  kCommutative = 1 << 1,
  // ReduceSum and its like: `axes` and `keepdims`.
  kReduction = 1 << 2,
  // Outputs hold copies of the inputs' elements, without arithmetic.
  kMovesData = 1 << 3,
  // Output 0 is input 0 under other dims. The executor needs no kernel for that.
  kReshapes = 1 << 4,
  // Two runs may differ, so nodes are neither folded nor merged.
  kRandom = 1 << 5,
  // Inputs may be sequences, optionals or maps.
  kNonTensorInputs = 1 << 6,
  // The kernel gives its outputs with SetOutput(), so none is allocated for it.
  kSetsOutputs = 1 << 7,
};

constexpr OpTraits operator|(OpTraits a, OpTraits b) {
  return static_cast<OpTraits>(static_cast<unsigned>(a) | static_cast<unsigned>(b));
}

struct OpDef {
  static constexpr int kVariadic = INT_MAX;

  std::string_view name;
  std::string_view domain;
  // The row holds from this opset until the next row of the same name.
  int since = 1;
  // The first `required` inputs must be present; with kVariadic, all must, unless it is 0.
  int required = 1;
  int max_inputs = required;
  OpTraits traits = kNoTraits;
  absl::Status (*infer)(InferContext&) = nullptr;
  // Null for kReshapes, and where the executor runs the operator's function body instead.
  absl::Status (*run)(KernelContext&) = nullptr;

  bool Has(OpTraits wanted) const { return (traits & wanted) != 0; }
};

// Checks the number and kinds of inputs, then applies the shape rule. Errors do not name the node.
absl::Status ApplyShapeRule(const OpDef& def, InferContext& context);

}  // namespace onnx_opt
