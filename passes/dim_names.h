#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>

#include "onnx_opt/ir/type.h"

namespace onnx_opt {

// Turns inferred dims into ones for a file, such as "past + seq". Runtimes take equal names for
// equal sizes, so one expression is given to only one dim; the others stay unnamed.
class DimNames {
 public:
  // Unknown if the type is too incomplete for value_info.
  Type Display(const Type& type);

 private:
  Dim Display(const Dim& dim);

  struct Entry {
    Dim inferred;
    Dim shown;
  };
  std::unordered_map<uint64_t, Entry> by_hash_;
  std::unordered_set<std::string> taken_;
};

}  // namespace onnx_opt
