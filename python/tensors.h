// Tensors to and from NumPy. _arrays.py knows NumPy's types; here there are only bytes.
#pragma once

#include "onnx_opt/ops/datum.h"
#include "onnx_opt/python/support.h"

namespace onnx_opt::python {

using PyDType = Py<"onnx_opt._types.DataType">;
using PyTensorLike = Py<"onnx_opt._types.TensorLike">;
using PyArray = Py<"numpy.typing.NDArray[typing.Any]">;

// None stands for kUndefined.
nb::object ToPython(DType dtype);
DType ToDType(nb::handle dtype);

// From a Tensor, an array or anything with DLPack. It shares the memory, and so is for the length
// of a call. Numbers and lists get the type `hint`, if there is one.
Tensor BorrowTensor(nb::handle object, DType hint = DType::kUndefined);
// The same to keep: it copies what the caller could still change.
Tensor ToTensor(nb::handle object, DType hint = DType::kUndefined);

// A view that cannot be written to.
nb::object ToReadOnlyArray(const Tensor& tensor);
// An array of the caller's own, copied only if something else shares the elements.
nb::object ToArray(const Tensor& loaded);

// Sequences are lists, maps are dicts, and an empty optional is None.
Datum BorrowDatum(nb::handle object, const Type& hint);
nb::object ToPython(const Datum& datum);

}  // namespace onnx_opt::python
