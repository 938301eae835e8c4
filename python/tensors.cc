#include "onnx_opt/python/tensors.h"

#include <nanobind/ndarray.h>

#include "onnx_opt/ir/value.h"
#include "onnx_opt/ops/tensor/copy.h"
#include "onnx_opt/python/plain_arrays.h"
#include "onnx_opt/python/types.h"

namespace onnx_opt::python {
namespace {

using Bytes = nb::ndarray<const uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

// Shapes and axes are always copied, so that no other thread can change them after they are
// checked.
constexpr int64_t kMinSharedBytes = 4096;

Tensor Loaded(const Tensor& tensor) {
  if (tensor.is_loaded()) return tensor;
  Tensor loaded;
  WithoutGil([&]() -> absl::Status {
    ASSIGN_OR_RETURN(loaded, tensor.Load());
    return absl::OkStatus();
  });
  return loaded;
}

Tensor ShareOrCopy(const Tensor& borrowed, bool may_share) {
  return may_share && borrowed.bytes_in_memory() >= kMinSharedBytes ? borrowed
                                                                    : Ok(DeepCopy(borrowed));
}

Tensor FromPython(nb::handle object, DType hint, bool may_borrow) {
  if (auto array = may_borrow ? TryPlainArray(object) : std::nullopt) {
    Ok(CheckedElementCount(array->dims));
    return ShareOrCopy(Tensor::Wrap(array->dtype, std::move(array->dims), array->data), true);
  }
  if (nb::isinstance<Tensor>(object)) return Expect<Tensor>(object, "a tensor");
  const nb::object parts = Helper<"_arrays", "take_apart">()(object, ToPython(hint));
  const DType dtype = ToDType(parts[0]);
  const auto dims = nb::cast<Ints>(parts[1]);
  if (dtype == DType::kString)
    return Tensor::Of(nb::cast<std::vector<std::string>>(parts[2]), dims);
  const auto bytes = std::make_shared<Bytes>(nb::cast<Bytes>(parts[2]));
  if (bytes->size() != Ok(CheckedElementCount(dims)) * ElementSize(dtype)) {
    Raise(Invalid("the array does not hold ", dtype, ToString(dims)));
  }
  const bool is_writable = nb::cast<bool>(parts[3]);
  return ShareOrCopy(Tensor::Wrap(dtype, dims, {bytes, const_cast<uint8_t*>(bytes->data())}),
                     may_borrow || !is_writable);
}

template <typename Byte>
nb::object View(const Tensor& loaded) {
  const nb::handle assemble = Helper<"_arrays", "assemble">();
  if (loaded.dtype() == DType::kString) {
    const auto strings = loaded.elements<std::string>();
    return assemble(ToPython(loaded.dtype()), loaded.dims(),
                    std::vector(strings.begin(), strings.end()));
  }
  auto* kept = new Tensor(loaded);
  const nb::capsule owner(kept, [](void* tensor) noexcept { delete static_cast<Tensor*>(tensor); });
  const nb::ndarray<nb::numpy, Byte, nb::ndim<1>> bytes(
      kept->mutable_data<uint8_t>(), {static_cast<size_t>(kept->bytes_in_memory())}, owner);
  return assemble(ToPython(loaded.dtype()), loaded.dims(), bytes);
}

template <typename T>
nb::object ListOf(const Tensor& vector) {
  nb::list list;
  for (const T& element : vector.elements<T>()) list.append(element);
  return list;
}

// A classifier gives a small map for each row, so its types skip NumPy.
nb::object ToList(const Tensor& vector) {
  if (vector.dtype() == DType::kFloat) return ListOf<float>(vector);
  if (vector.dtype() == DType::kInt64) return ListOf<int64_t>(vector);
  if (vector.dtype() == DType::kString) return ListOf<std::string>(vector);
  return View<const uint8_t>(vector).attr("tolist")();
}

}  // namespace

nb::object ToPython(DType dtype) {
  if (dtype == DType::kUndefined) return nb::none();
  return Helper<"_types", "DataType">()(static_cast<int>(dtype));
}

DType ToDType(nb::handle dtype) {
  if (dtype.is_none()) return DType::kUndefined;
  return static_cast<DType>(nb::cast<int>(Helper<"_types", "DataType">().attr("of")(dtype)));
}

Tensor BorrowTensor(nb::handle object, DType hint) { return FromPython(object, hint, true); }
Tensor ToTensor(nb::handle object, DType hint) { return FromPython(object, hint, false); }

nb::object ToReadOnlyArray(const Tensor& tensor) { return View<const uint8_t>(Loaded(tensor)); }

nb::object ToArray(const Tensor& loaded) {
  if (const auto array = TryNewArray(loaded.dtype(), loaded.dims())) {
    std::copy_n(loaded.data<char>(), loaded.bytes_in_memory(),
                static_cast<char*>(array->data.get()));
    return nb::borrow(ArrayOf(*array));
  }
  return loaded.is_unshared() ? View<uint8_t>(loaded) : ToReadOnlyArray(loaded).attr("copy")();
}

Datum BorrowDatum(nb::handle object, const Type& hint) {
  if (object.is_none()) return {};
  if (hint.kind == Type::Kind::kOptional) return BorrowDatum(object, *hint.element);
  if (hint.kind == Type::Kind::kSequence) {
    std::vector<Datum> items;
    for (const nb::handle item : object) items.push_back(BorrowDatum(item, *hint.element));
    return Datum::Sequence(hint.element->dtype, std::move(items));
  }
  if (hint.kind != Type::Kind::kMap) return Loaded(BorrowTensor(object, hint.dtype));
  const auto map = Expect<nb::dict>(object, "a dict");
  const Tensor keys = ToTensor(map.keys(), hint.dtype);
  const Tensor values = ToTensor(map.values(), hint.element->dtype);
  if (keys.rank() != 1 || values.dims() != keys.dims()) Raise(Invalid("a map must hold scalars"));
  return Datum::Map(keys, values);
}

nb::object ToPython(const Datum& datum) {
  if (datum.kind() == Datum::Kind::kNone) return nb::none();
  if (datum.is_tensor()) return ToArray(datum.tensor());
  if (datum.kind() == Datum::Kind::kMap) {
    const nb::object keys = ToList(datum.keys()), values = ToList(datum.values());
    nb::dict map;
    for (int64_t i = 0; i < datum.keys().size(); ++i) map[nb::object(keys[i])] = values[i];
    return map;
  }
  nb::list items;
  // From copies: a sequence's list may be shared even where its tensors seem not to be.
  for (const Datum& item : datum.items()) items.append(ToPython(Datum(item)));
  return items;
}

void BindTensors(nb::module_& module) {
  module.def("_bit_width", [](int dtype) { return BitWidth(static_cast<DType>(dtype)); });
  nb::class_<Tensor>(module, "Tensor", nb::is_final(),
                     "An immutable array. A weight stays in its file until numpy() is called.")
      .def(
          "__init__",
          [](Tensor* self, const PyTensorLike& value,
             const Py<"onnx_opt._types.DTypeLike">& dtype) {
            const DType wanted = ToDType(dtype);
            new (self) Tensor(ToTensor(
                dtype.is_none() ? nb::object(value)
                                : Helper<"_arrays", "convert">()(value, ToPython(wanted))));
          },
          "value"_a, "dtype"_a = nb::none(), "Copies the elements, unless they are read-only.")
      .def_prop_ro("dtype", [](const Tensor& self) -> PyDType { return ToPython(self.dtype()); })
      .def_prop_ro("shape",
                   [](const Tensor& self) -> PyShape { return ToPython(ToShape(self.dims())); })
      .def_prop_ro("size", &Tensor::size, "The number of elements.")
      .def_prop_ro("nbytes", &Tensor::bytes_in_file, "The size in a file.")
      .def(
          "numpy", [](const Tensor& self) -> PyArray { return ToReadOnlyArray(self); },
          "A read-only array. Elements in a file are read anew at each call.")
      .def(
          "tobytes",
          [](const Tensor& self) {
            if (self.dtype() == DType::kString) Raise(Invalid("strings have no raw form"));
            const std::string raw = Loaded(self).ToRaw();
            return nb::bytes(raw.data(), raw.size());
          },
          "The form of TensorProto.raw_data: little-endian, with 4-bit and 2-bit types packed.")
      .def(
          "__array__",
          [](const Tensor& self, nb::handle dtype, nb::handle copy) -> PyArray {
            const nb::object array = ToReadOnlyArray(self);
            return array.attr("astype")(dtype.is_none() ? nb::object(array.attr("dtype")) : dtype,
                                        "copy"_a = nb::bool_(copy));
          },
          "dtype"_a = nb::none(), "copy"_a = nb::none())
      .def("__dlpack__",
           [](const Tensor& self, const nb::kwargs& options) {
             return ToReadOnlyArray(self).attr("__dlpack__")(**options);
           })
      .def("__dlpack_device__", [](const Tensor&) { return nb::make_tuple(1, 0); })
      .def("__repr__",
           [](const Tensor& self) { return absl::StrCat("Tensor(", TypeOf(self), ")"); });
}

}  // namespace onnx_opt::python
