// Runs models in tests. Each function fails the test on an error, unless it returns a status.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "onnx_opt/runtime/compare.h"
#include "onnx_opt/runtime/session.h"
#include "onnx_opt/tests/support/support.h"

namespace onnx_opt {

// A tensor from ONNX's text form, such as "float[2,2] {1, 2, 3, 4}" or "int64 {7}".
Tensor T(std::string_view text);

// Floats are standard normal, signed integers in [-4, 4], unsigned ones in [0, 4].
Tensor RandomTensor(DType dtype, Ints dims, uint64_t seed = 0);

// For the inputs without an initializer. Dynamic dims take `sizes` in turn, one size to a name.
NamedData RandomInputs(const Model& model, const Ints& sizes = {2, 3, 5}, uint64_t seed = 0);

// The inputs without an initializer go by position.
absl::StatusOr<NamedData> TryRun(const Model& model, const std::vector<Datum>& inputs = {},
                                 const RunOptions& options = {});
// The same. It also checks that no shape rule contradicts what the run gives.
std::vector<Datum> Run(const Model& model, const std::vector<Datum>& inputs = {});

void CheckClose(const Datum& actual, const Datum& expected, const Tolerance& tolerance = {});

// Checks that two models give the same outputs under the same names.
void CheckSameOutputs(const Model& actual, const Model& expected, const NamedData& inputs,
                      const Tolerance& tolerance = {});

}  // namespace onnx_opt
