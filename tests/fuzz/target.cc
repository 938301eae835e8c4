#include "onnx_opt/tests/fuzz/target.h"

#include <cstdio>
#include <cstdlib>

namespace onnx_opt {

void Require(const absl::Status& status) {
  if (status.ok()) return;
  std::fprintf(stderr, "broken promise: %s\n", status.ToString().c_str());
  std::abort();
}

}  // namespace onnx_opt
