#include "onnx_opt/ir/model.h"

#include <algorithm>
#include <climits>

namespace onnx_opt {

int OpsetVersion(const Opsets& opsets, std::string_view domain) {
  int64_t version = 0;
  for (const OpsetImport& opset : opsets) {
    if (CanonicalDomain(opset.domain) == CanonicalDomain(domain)) version = opset.version;
  }
  return static_cast<int>(std::clamp<int64_t>(version, 0, INT_MAX));
}

const Function* Model::FindFunction(OpId op) const {
  const auto found = std::ranges::find(functions, op, &Function::id);
  return found == functions.end() ? nullptr : &*found;
}

}  // namespace onnx_opt
