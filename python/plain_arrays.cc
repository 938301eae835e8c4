#include "onnx_opt/python/plain_arrays.h"

#include <algorithm>

namespace onnx_opt::python {
namespace {

// NumPy gives another format for elements that are unaligned or byte-swapped.
constexpr std::pair<DType, const char*> kBufferFormats[] = {
    {DType::kFloat, "f"}, {DType::kFloat16, "e"}, {DType::kDouble, "d"},
    {DType::kUint8, "B"}, {DType::kInt32, "i"},   {DType::kInt64, "l"}};
constexpr int64_t kMaxNewElements = 4096;

nb::handle Numpy(const char* name) {
  return nb::object(nb::module_::import_("numpy").attr(name)).release();
}

// The deleter of elements that are a whole NumPy array.
struct ArrayOwner {
  void operator()(void* /*data*/) const {
    const nb::gil_scoped_acquire locked;
    array.dec_ref();
  }
  nb::handle array;
};

}  // namespace

bool IsNumpyArray(nb::handle object) {
  static const nb::handle kType = Numpy("ndarray");
  return object.type().is(kType);
}

// NumPy does not move the elements of an array while anyone refers to it.
std::optional<DeviceTensor> TryPlainArray(nb::handle object) {
  if (!IsNumpyArray(object)) return std::nullopt;
  Py_buffer view;
  if (PyObject_GetBuffer(object.ptr(), &view, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) != 0) {
    PyErr_Clear();
    return std::nullopt;
  }
  std::optional<DeviceTensor> tensor;
  for (const auto& [dtype, format] : kBufferFormats) {
    if (std::string_view(format) != view.format) continue;
    tensor = {
        dtype, {view.shape, view.shape + view.ndim}, {view.buf, ArrayOwner{object.inc_ref()}}};
  }
  PyBuffer_Release(&view);
  return tensor;
}

std::optional<DeviceTensor> TryNewArray(DType dtype, const Ints& dims) {
  const auto* found =
      std::ranges::find(kBufferFormats, dtype, &std::pair<DType, const char*>::first);
  if (found == std::end(kBufferFormats) || Ok(CheckedElementCount(dims)) > kMaxNewElements)
    return std::nullopt;
  static const nb::handle kEmpty = Numpy("empty");
  return TryPlainArray(kEmpty(dims, found->second));
}

nb::handle ArrayOf(const DeviceTensor& tensor) {
  const ArrayOwner* owner = std::get_deleter<ArrayOwner>(tensor.data);
  return owner ? owner->array : nb::handle();
}

}  // namespace onnx_opt::python
