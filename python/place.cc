#include "onnx_opt/python/place.h"

#include <nanobind/ndarray.h>

#include <map>
#include <set>

#include "onnx_opt/python/plain_arrays.h"
#include "onnx_opt/python/tensors.h"
#include "onnx_opt/runtime/buffer_pool.h"

namespace onnx_opt::python {
namespace {

using Code = nb::dlpack::dtype_code;

// A fresh block costs more in page faults than padding it does, so results reuse dead ones.
constexpr size_t kMaxIdleBytes = size_t{1} << 30;
// DLPack's name for CUDA's default stream, and for no synchronization at all.
constexpr intptr_t kLegacyStream = 1;
constexpr intptr_t kNoStream = -1;

constexpr std::pair<DType, Code> kCodes[] = {
    {DType::kFloat, Code::Float},       {DType::kFloat16, Code::Float},
    {DType::kDouble, Code::Float},      {DType::kBfloat16, Code::Bfloat},
    {DType::kInt8, Code::Int},          {DType::kInt16, Code::Int},
    {DType::kInt32, Code::Int},         {DType::kInt64, Code::Int},
    {DType::kUint8, Code::UInt},        {DType::kUint16, Code::UInt},
    {DType::kUint32, Code::UInt},       {DType::kUint64, Code::UInt},
    {DType::kBool, Code::Bool},         {DType::kComplex64, Code::Complex},
    {DType::kComplex128, Code::Complex}};

std::optional<nb::dlpack::dtype> ToDlpack(DType dtype) {
  const auto* found = std::ranges::find(kCodes, dtype, &std::pair<DType, Code>::first);
  if (found == std::end(kCodes)) return std::nullopt;
  return nb::dlpack::dtype{uint8_t(found->second), uint8_t(8 * ElementSize(dtype)), 1};
}

// Nullopt unless the object is a contiguous and aligned array of one of DLPack's types.
template <typename... Constraints>
std::optional<DeviceTensor> TryImport(nb::handle object) {
  using Array = nb::ndarray<nb::c_contig, Constraints...>;
  const auto array = std::make_shared<Array>();
  if (object.is_none() || !nb::try_cast(object, *array, /*convert=*/false)) return std::nullopt;
  for (const auto& [dtype, code] : kCodes) {
    if (uint8_t(code) != array->dtype().code || ToDlpack(dtype) != array->dtype()) continue;
    void* data = const_cast<void*>(static_cast<const void*>(array->data()));
    if (reinterpret_cast<uintptr_t>(data) % std::min(ElementSize(dtype), 8) != 0) break;
    return DeviceTensor{
        dtype, {array->shape_ptr(), array->shape_ptr() + array->ndim()}, {array, data}};
  }
  return std::nullopt;
}

template <typename... Framework>
nb::object ToNdarray(const DeviceTensor& tensor, nb::handle owner, int device, int index) {
  const std::vector<size_t> dims(tensor.dims.begin(), tensor.dims.end());
  return nb::cast(nb::ndarray<Framework...>(tensor.data.get(), dims.size(), dims.data(), owner,
                                            nullptr, ToDlpack(tensor.dtype).value(), device,
                                            index));
}

// Nullopt for host memory.
std::optional<int> GpuOf(nb::handle object) {
  if (IsNumpyArray(object) || !nb::hasattr(object, "__dlpack_device__")) return std::nullopt;
  const nb::object where = object.attr("__dlpack_device__")();
  if (nb::cast<int>(nb::int_(nb::object(where[0]))) != nb::device::cuda::value) return std::nullopt;
  return nb::cast<int>(where[1]);
}

// When it goes, the copy stream waits for what these streams hold by then.
struct Readers {
  ~Readers() {
    for (const uintptr_t handle : streams) {
      // A failure shows in the stream's next call.
      const auto stream = cuda::OpenStream(gpu, handle);
      if (stream.ok()) (*stream)->Precede(copy_stream).IgnoreError();
    }
  }

  int gpu;
  uintptr_t copy_stream;
  std::set<uintptr_t> streams;
};

struct CudaTensor {
  // Declared first, so that it goes last.
  nb::object operands;
  DeviceTensor tensor;
  int gpu;
  uintptr_t stream_handle;
  std::shared_ptr<cuda::Stream> stream;
  // Only of a loader's tensor. Declared last, so that it goes before the memory.
  std::shared_ptr<Readers> readers;
};

}  // namespace

Place::Place(nb::handle first, std::optional<uintptr_t> stream) {
  const std::optional<int> gpu = GpuOf(first);
  if (!gpu) {
    if (stream) Raise(Invalid("a stream is given, but the tensors are not on a GPU"));
    return;
  }
  gpu_ = *gpu;
  const auto current =
      nb::cast<std::optional<uintptr_t>>(Helper<"_cuda", "current_stream">()(first, gpu_));
  stream_handle_ = std::max<uintptr_t>(stream.value_or(current.value_or(0)), kLegacyStream);
  if (!current || stream.value_or(*current) != *current) kept_ = nb::list();
  stream_ = Ok(cuda::OpenStream(gpu_, stream_handle_));
  device_ = cuda::DeviceOn(stream_);
}

// The owner makes our stream wait until the elements are ready.
nb::object Place::CapsuleOf(nb::handle object) {
  if (GpuOf(object) != gpu_) Raise(Invalid("the tensors are not all on one device"));
  if (!kept_.is_none()) kept_.attr("append")(object);
  return object.attr("__dlpack__")("stream"_a = stream_handle_);
}

DeviceTensor Place::Import(nb::handle object) {
  if (device_) {
    auto tensor = TryImport<nb::ro>(CapsuleOf(Helper<"_cuda", "contiguous">()(object)));
    if (!tensor) Raise(Invalid("a CUDA tensor must be contiguous, and hold numbers or bools"));
    return *std::move(tensor);
  }
  if (auto tensor = TryPlainArray(object)) return *std::move(tensor);
  if (GpuOf(object)) Raise(Invalid("the tensors are not all on one device"));
  if (auto tensor = TryImport<nb::ro, nb::device::cpu>(object)) return *std::move(tensor);
  const auto tensor = std::make_shared<Tensor>(Ok(BorrowTensor(object).Load()));
  return {tensor->dtype(), tensor->dims(), {tensor, tensor->mutable_data()}};
}

DeviceTensor Place::ImportWritable(nb::handle object) {
  auto tensor = device_ ? TryImport<>(CapsuleOf(object)) : TryImport<nb::device::cpu>(object);
  if (!tensor) Raise(Invalid("out must be a contiguous, writable array beside the samples"));
  return *std::move(tensor);
}

DeviceTensor Place::Allocate(DType dtype, Ints dims) const {
  if (device_) return Ok(device_->Allocate(dtype, std::move(dims)));
  if (auto tensor = TryNewArray(dtype, dims)) return *std::move(tensor);
  static const auto kPool = std::make_shared<BufferPool>(kMaxIdleBytes);
  const auto tensor = std::make_shared<Tensor>(Ok(kPool->Allocate(dtype, dims)));
  return {dtype, std::move(dims), {tensor, tensor->mutable_data()}};
}

nb::object Place::ExportWhole(const DeviceTensor& allocated) const {
  const nb::handle array = ArrayOf(allocated);
  return array ? nb::borrow(array) : Export(allocated);
}

nb::object Place::Export(const DeviceTensor& tensor) const {
  if (device_) return nb::cast(CudaTensor{kept_, tensor, gpu_, stream_handle_, stream_});
  if (!ToDlpack(tensor.dtype) || tensor.dtype == DType::kBfloat16) {
    // With an owner of its own, so that it is not taken for shared and copied.
    return ToArray(Tensor::Wrap(tensor.dtype, tensor.dims,
                                {tensor.data.get(), [kept = tensor.data](void*) {}}));
  }
  using Owner = std::shared_ptr<void>;
  const nb::capsule owner(new Owner(tensor.data),
                          [](void* dead) noexcept { delete static_cast<Owner*>(dead); });
  return ToNdarray<nb::numpy>(tensor, owner, nb::device::cpu::value, 0);
}

std::shared_ptr<cuda::Stream> CopyStream(int gpu) {
  static auto& streams = *new std::map<int, std::shared_ptr<cuda::Stream>>;
  if (!streams.contains(gpu)) streams.emplace(gpu, Ok(cuda::OpenStream(gpu)));
  return streams[gpu];
}

nb::object FromCopyStream(const DeviceTensor& tensor, int gpu) {
  const std::shared_ptr<cuda::Stream> stream = CopyStream(gpu);
  return nb::cast(CudaTensor{nb::none(), tensor, gpu, stream->handle(), stream,
                             std::make_shared<Readers>(gpu, stream->handle())});
}

void BindCudaTensor(nb::module_& module) {
  nb::class_<CudaTensor>(module, "CudaTensor", nb::is_final(),
                         "A result on a GPU. Take it without a copy, as by torch.from_dlpack().")
      .def_prop_ro("dtype",
                   [](const CudaTensor& self) -> PyDType { return ToPython(self.tensor.dtype); })
      .def_prop_ro(
          "shape", [](const CudaTensor& self)->Py<"tuple[int, ...]"> {
            return nb::tuple(nb::cast(self.tensor.dims));
          })
      .def_ro("stream", &CudaTensor::stream_handle,
              "The cudaStream_t that computes it, and frees it.")
      .def(
          "numpy",
          [](const CudaTensor& self) -> PyArray {
            return ToArray(Ok(cuda::DeviceOn(self.stream)->Download(self.tensor)));
          },
          "Waits for the elements, and copies them to the host.")
      .def(
          "__dlpack__",
          [](const CudaTensor& self, std::optional<intptr_t> stream, const nb::kwargs& /*others*/) {
            if (stream != kNoStream) Ok(self.stream->Precede(stream.value_or(kLegacyStream)));
            if (stream != kNoStream && self.readers)
              self.readers->streams.insert(stream.value_or(kLegacyStream));
            return ToNdarray<>(self.tensor, nb::find(self), nb::device::cuda::value, self.gpu);
          },
          "stream"_a = nb::none(), "others"_a)
      .def("__dlpack_device__", [](const CudaTensor& self) {
        return nb::make_tuple(int{nb::device::cuda::value}, self.gpu);
      });
}

}  // namespace onnx_opt::python
