#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "onnx_opt/ops/datum.h"

namespace onnx_opt {

struct NamedDatum {
  std::string name;
  Datum datum;
};

// The inputs or outputs of one run.
using NamedData = std::vector<NamedDatum>;

// Null if there is none of that name.
inline const Datum* FindDatum(const NamedData& data, std::string_view name) {
  for (const NamedDatum& entry : data) {
    if (entry.name == name) return &entry.datum;
  }
  return nullptr;
}

}  // namespace onnx_opt
