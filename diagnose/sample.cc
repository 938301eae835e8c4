#include "onnx_opt/diagnose/sample.h"

#include "onnx_opt/ir/clone.h"
#include "onnx_opt/passes/inference.h"
#include "onnx_opt/runtime/check/generate.h"

namespace onnx_opt {

absl::StatusOr<NamedData> SampleInputs(const Model& model, const Feed& data, uint64_t seed) {
  if (!data.empty()) {
    ASSIGN_OR_RETURN(std::vector<NamedData> first, SomeInputs(data, model.graph(), 1));
    return std::move(first[0]);
  }
  ASSIGN_OR_RETURN(const Session session, Session::Create(model));
  ASSIGN_OR_RETURN(const std::vector<InputSpec> specs, SpecifyInputs(model));
  ASSIGN_OR_RETURN(std::vector<DataSet> sets, GenerateDataSets(session, specs, seed));
  return std::move(sets[0].inputs);
}

std::shared_ptr<const Model> WithInferredShapes(const Model& model) {
  const auto copy = std::make_shared<Model>(Clone(model));
  std::vector<Type> types;
  for (const Value* input : copy->graph().inputs()) types.push_back(input->type());
  Inference inference(*copy, /*trust_dims=*/false);
  inference.Reset(types);
  inference.InferModel();
  return copy;
}

}  // namespace onnx_opt
