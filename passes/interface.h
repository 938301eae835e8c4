// While the optimizer runs, types are the inferred ones and output names are free to change. This
// keeps what the model declared, and puts it back.
#pragma once

#include <unordered_map>
#include <vector>

#include "onnx_opt/passes/inference.h"
#include "onnx_opt/passes/optimize.h"

namespace onnx_opt {

// What a graph declares of its inputs and outputs. It travels in the graph's `meta`, so that copies
// have it too; whoever changes the inputs or outputs changes their entries.
struct DeclaredEnds {
  struct Output {
    std::string name;
    Type type;
    Annotations annotations;
  };
  static DeclaredEnds& Of(Graph& graph);

  std::vector<Type> inputs;
  std::vector<Output> outputs;
};

class Interface {
 public:
  // Applies the options that change the inputs, then sets the declarations aside.
  static absl::StatusOr<Interface> Open(Model& model, const Inference& inference,
                                        const OptimizeOptions& options, OptimizeReport& report);

  std::span<const Type> input_types() const { return DeclaredEnds::Of(model_->graph()).inputs; }

  void Close(bool write_shapes);

 private:
  explicit Interface(Model& model) : model_(&model) {}

  Model* model_;
  // The outputs past these are values that quantization annotations refer to by name.
  size_t num_outputs_ = 0;
  bool has_new_shapes_ = false;
  // The declared types of unknown operators' outputs, which nothing else can tell.
  std::unordered_map<const Value*, Type> opaque_types_;
};

}  // namespace onnx_opt
