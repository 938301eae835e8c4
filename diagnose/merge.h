// Examinations as JSON, and putting those of shards together.
#pragma once

#include "onnx_opt/diagnose/examine.h"

namespace onnx_opt {

// All but Location::errors. An infinite error is null.
std::string ToJsonText(const Examination& examination);
absl::StatusOr<Examination> ParseExamination(std::string_view json);

// What a single run would have given. It takes each shard of one check once, in any order.
absl::StatusOr<Examination> MergeShards(std::span<const Examination> shards);

}  // namespace onnx_opt
