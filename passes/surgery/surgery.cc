#include "onnx_opt/passes/surgery/surgery.h"

#include <algorithm>
#include <cmath>

#include "onnx_opt/passes/selection.h"
#include "onnx_opt/passes/surgery/extract.h"
#include "onnx_opt/passes/surgery/opset.h"
#include "onnx_opt/passes/surgery/precision.h"
#include "onnx_opt/runtime/trace.h"

namespace onnx_opt {
namespace {

class Surgeon {
 public:
  Surgeon(Model& model, const OptimizeOptions& options) : model_(model), plain_(options) {
    plain_.inputs.clear();
    plain_.outputs.clear();
    plain_.opset = 0;
    plain_.fp16 = false;
  }

  // With `only`, just those of these passes that the user has chosen.
  absl::Status Rewrite(const std::vector<std::string_view>& only = {}) {
    OptimizeOptions options = plain_;
    if (!only.empty()) {
      ASSIGN_OR_RETURN(const Selection chosen, SelectPasses(plain_));
      options.passes.emplace();
      for (const std::string_view pass : only) {
        if (chosen.contains(pass)) options.passes->emplace_back(pass);
      }
      options.custom_rules.clear();
      options.custom_passes.clear();
    }
    ASSIGN_OR_RETURN(const OptimizeReport step, Optimize(model_, options));
    plain_.input_shapes.clear();
    plain_.dims.clear();
    report.Add(step);
    return absl::OkStatus();
  }

  absl::Status Cut(const std::vector<std::string>& inputs,
                   const std::vector<std::string>& outputs) {
    for (NamedData& sample : plain_.samples) {
      ASSIGN_OR_RETURN(sample, WithValuesAtCut(model_, sample, inputs));
    }
    return CutModel(model_, inputs, outputs);
  }

  absl::Status ChangeOpset(int target) {
    if (target < kOldestTargetOpset || target > kLatestOpset) {
      return Invalid("the opset must be from ", kOldestTargetOpset, " to ", kLatestOpset, ", not ",
                     target);
    }
    // Older forms want constants where newer ones take any input.
    const std::vector<std::string_view> folding = {kInlineFunctions, kLiftConstants, kFoldConstants,
                                                   kDeadCode, "remove-identity"};
    const bool goes_down = target < OpsetVersion(model_.opsets);
    if (goes_down) RETURN_IF_ERROR(Rewrite(folding));
    RETURN_IF_ERROR(ExpandNewerOperators(model_, target));
    if (goes_down) RETURN_IF_ERROR(Rewrite(folding));
    RETURN_IF_ERROR(ConvertOpset(model_, target, plain_.trust_dims));

    if (!plain_.passes) plain_.passes = {"default"};
    std::vector<std::string>& passes = *plain_.passes;
    const bool has_defaults = std::ranges::count(passes, "default") > 0;
    for (const PassInfo& pass : ListPasses()) {
      if (has_defaults && pass.family == "attention") passes.emplace_back(pass.name);
    }
    return absl::OkStatus();
  }

  absl::Status Halve() {
    Magnitudes seen;
    for (NamedData sample : plain_.samples) {
      std::erase_if(sample, [&](const NamedDatum& given) {
        return std::ranges::count(model_.graph().inputs(), given.name, &Value::name) == 0;
      });
      ASSIGN_OR_RETURN(const std::vector<TracedValue> trace, Trace(model_, sample));
      for (const auto& [value, datum] : trace) {
        if (!datum.is_tensor() || datum.tensor().dtype() != DType::kFloat) continue;
        double& largest = seen[value->name()];
        for (const float number : datum.tensor().elements<float>()) {
          if (std::isfinite(number)) largest = std::max<double>(largest, std::abs(number));
        }
      }
    }
    const int64_t count = ConvertToHalf(model_, seen);
    report.notes.push_back(count == 0 ? "no node can safely compute in float16"
                                      : absl::StrCat(count, " nodes compute in float16"));
    return Rewrite({kDeadCode, kWriteShapes, "merge-casts", "remove-cast"});
  }

  OptimizeReport report;

 private:
  Model& model_;
  OptimizeOptions plain_;
};

}  // namespace

bool AsksForSurgery(const OptimizeOptions& options) {
  return !options.inputs.empty() || !options.outputs.empty() || options.opset != 0 || options.fp16;
}

absl::StatusOr<OptimizeReport> OptimizeWithSurgery(Model& model, const OptimizeOptions& options) {
  if (OpsetVersion(model.opsets) > kLatestOpset || !model.training_info.empty() ||
      model.has_device_configurations) {
    return Unsupported("a model with training info, device configurations or an opset past ",
                       kLatestOpset, " cannot be cut or converted");
  }
  Surgeon surgeon(model, options);
  if (!options.inputs.empty() || !options.outputs.empty()) {
    RETURN_IF_ERROR(surgeon.Cut(options.inputs, options.outputs));
  }
  if (options.opset != 0) RETURN_IF_ERROR(surgeon.ChangeOpset(options.opset));
  RETURN_IF_ERROR(surgeon.Rewrite());
  if (options.fp16) RETURN_IF_ERROR(surgeon.Halve());
  return surgeon.report;
}

}  // namespace onnx_opt
