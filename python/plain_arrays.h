// A shortcut for contiguous NumPy arrays of the commonest types. On small ones, the general ways
// take longer than the work does.
#pragma once

#include "onnx_opt/python/support.h"
#include "onnx_opt/runtime/device.h"

namespace onnx_opt::python {

bool IsNumpyArray(nb::handle object);

// The array's own elements, which keep it alive.
std::optional<DeviceTensor> TryPlainArray(nb::handle object);
// An uninitialized array, if it is small.
std::optional<DeviceTensor> TryNewArray(DType dtype, const Ints& dims);
// Null unless the tensor comes from one of the above.
nb::handle ArrayOf(const DeviceTensor& tensor);

}  // namespace onnx_opt::python
