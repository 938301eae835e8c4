// What the commands' reports share.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "onnx_opt/ir/model.h"

namespace onnx_opt {

// Nodes by operator, with those of subgraphs and functions.
using OpCounts = std::map<std::string, int64_t>;
OpCounts CountOps(const Model& model);
int64_t Total(const OpCounts& counts);

// Of the files that the model was loaded from.
int64_t FileBytes(const Model& model);

// "512 B", "97.5 MiB".
std::string HumanBytes(int64_t bytes);

// Aligned columns: the first to the left, the others to the right.
std::string Table(const std::vector<std::vector<std::string>>& rows);

}  // namespace onnx_opt
