// The passes that there are, and those that the user has chosen.
#pragma once

#include <set>
#include <string_view>

#include "onnx_opt/passes/optimize.h"

namespace onnx_opt {

// The passes that are not rules.
inline constexpr std::string_view kInlineFunctions = "inline-functions";
inline constexpr std::string_view kLiftConstants = "constant-to-initializer";
inline constexpr std::string_view kMergeWeights = "merge-weights";
inline constexpr std::string_view kDeadCode = "dead-code";
inline constexpr std::string_view kMergeNodes = "merge-nodes";
inline constexpr std::string_view kFoldConstants = "fold-constants";
inline constexpr std::string_view kWriteShapes = "write-shapes";

using Selection = std::set<std::string_view>;

// Fails on a name that is no pass or family.
absl::StatusOr<Selection> SelectPasses(const OptimizeOptions& options);

}  // namespace onnx_opt
