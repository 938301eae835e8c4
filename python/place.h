// Where the operands of one call of a kernel lie: in host memory, or on a GPU.
#pragma once

#include "onnx_opt/cuda/device.h"
#include "onnx_opt/python/support.h"

namespace onnx_opt::python {

// Host memory too is held as a DeviceTensor here, so that the bindings need not tell them apart.
class Place {
 public:
  // That of the first operand. `stream` is a cudaStream_t; by default, the operand's current one.
  Place(nb::handle first, std::optional<uintptr_t> stream);

  // Null for the CPU.
  Device* device() const { return device_.get(); }

  // These share the memory. Only the first copies what is not contiguous.
  DeviceTensor Import(nb::handle object);
  DeviceTensor ImportWritable(nb::handle object);
  // From a pool.
  DeviceTensor Allocate(DType dtype, Ints dims) const;
  // A NumPy array or a CudaTensor, of elements that `tensor` keeps alive.
  nb::object Export(const DeviceTensor& tensor) const;
  // The same for an unchanged result of Allocate().
  nb::object ExportWhole(const DeviceTensor& allocated) const;

 private:
  nb::object CapsuleOf(nb::handle object);

  int gpu_ = 0;
  uintptr_t stream_handle_ = 0;
  std::shared_ptr<cuda::Stream> stream_;
  std::unique_ptr<Device> device_;
  // The operands, if their owner might reuse their memory while our stream still reads it.
  nb::object kept_ = nb::none();
};

// The stream on which loaders prepare batches for a GPU. It lasts as long as the process.
std::shared_ptr<cuda::Stream> CopyStream(int gpu);
// A CudaTensor, whose memory is not reused before the streams that took it have done their work.
nb::object FromCopyStream(const DeviceTensor& tensor, int gpu);

void BindCudaTensor(nb::module_& module);

}  // namespace onnx_opt::python
