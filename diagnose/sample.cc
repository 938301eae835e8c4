#include "onnx_opt/diagnose/sample.h"

#include "onnx_opt/runtime/check/generate.h"

namespace onnx_opt {

absl::StatusOr<NamedData> SampleInputs(const Model& model, const DataSetLoaders& data,
                                       uint64_t seed) {
  if (!data.empty()) {
    ASSIGN_OR_RETURN(DataSet set, data[0]());
    return std::move(set.inputs);
  }
  ASSIGN_OR_RETURN(const Session session, Session::Create(model));
  ASSIGN_OR_RETURN(const std::vector<InputSpec> specs, SpecifyInputs(model));
  ASSIGN_OR_RETURN(std::vector<DataSet> sets, GenerateDataSets(session, specs, seed));
  return std::move(sets[0].inputs);
}

}  // namespace onnx_opt
