// What all bindings share: text, errors, type hints, and the two ways across the GIL.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <string>

#include "absl/functional/function_ref.h"
#include "onnx_opt/ir/status.h"

// In place of nanobind/stl/string.h: a model's text need not be UTF-8, and must survive anyway.
template <>
struct nanobind::detail::type_caster<std::string> {
  NB_TYPE_CASTER(std::string, const_name("str"))

  bool from_python(handle source, uint8_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    if (!PyUnicode_Check(source.ptr())) return false;
    const object bytes = steal(PyUnicode_AsEncodedString(source.ptr(), "utf-8", "surrogateescape"));
    if (bytes.is_valid()) {
      value.assign(PyBytes_AS_STRING(bytes.ptr()), PyBytes_GET_SIZE(bytes.ptr()));
    } else {
      PyErr_Clear();
    }
    return bytes.is_valid();
  }

  static handle from_cpp(const std::string& text, rv_policy /*policy*/,
                         cleanup_list* /*cleanup*/) noexcept {
    return PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogateescape");
  }
};

namespace onnx_opt::python {

namespace nb = nanobind;
using namespace nb::literals;

template <size_t N>
struct Literal {
  constexpr Literal(const char (&source)[N]) { std::copy_n(source, N, text); }  // NOLINT: implicit.
  char text[N];
};

// Any object, which the stubs show as this type.
template <Literal kHint>
struct Py : nb::object {
  static constexpr auto Name = nb::detail::const_name(kHint.text);
  using nb::object::object;
  Py(nb::object other) : nb::object(std::move(other)) {}  // NOLINT: implicit.
  static bool check_(nb::handle /*object*/) { return true; }
};

// A class or function of the package's Python half.
template <Literal kModule, Literal kName>
nb::handle Helper() {
  static PyObject* found = nullptr;
  if (!found) {
    found = nb::object(nb::module_::import_("onnx_opt").attr(kModule.text).attr(kName.text))
                .release()
                .ptr();
  }
  return found;
}

// As nb::cast, but with a TypeError that says what was wanted.
[[noreturn]] void RaiseWrongType(nb::handle object, const char* wanted);
template <typename T>
T Expect(nb::handle object, const char* wanted) {
  T result{};
  if (!nb::try_cast(object, result)) RaiseWrongType(object, wanted);
  return result;
}

// An error becomes onnx_opt.Error, or FileNotFoundError.
[[noreturn]] void Raise(const absl::Status& status);
inline void Ok(const absl::Status& status) {
  if (!status.ok()) Raise(status);
}
template <typename T>
T Ok(absl::StatusOr<T> result) {
  Ok(result.status());
  return *std::move(result);
}

// Runs work that other threads cannot interfere with, without the GIL. Ctrl-C stops it at its next
// CheckInterrupt(). Raises its error, or what a CallPython() inside it has caught.
void WithoutGil(absl::FunctionRef<absl::Status()> work);
// The same for short work on what Python can see.
void WithGil(absl::FunctionRef<absl::Status()> work);
// Calls back into Python from inside either. An exception interrupts the work.
absl::Status CallPython(absl::FunctionRef<void()> callback);

// One for each file of bindings.
void BindSupport(nb::module_& module);
void BindTensors(nb::module_& module);
void BindTypes(nb::module_& module);
void BindModel(nb::module_& module);
void BindSession(nb::module_& module);
void BindCheck(nb::module_& module);
void BindSamples(nb::module_& module);
void BindLoader(nb::module_& module);
void BindKernels(nb::module_& module);
void BindOptimize(nb::module_& module);
void BindCustomOps(nb::module_& module);

}  // namespace onnx_opt::python
