// Kernels are written for a few wide element types. These adapters convert the others on the way in
// and out, so that results are rounded once. They skip the kernel if no output has an element.
#pragma once

#include "absl/functional/function_ref.h"
#include "onnx_opt/ops/op.h"
#include "onnx_opt/ops/shapes.h"

namespace onnx_opt {

// So much cheap work is worth handing to another thread.
inline constexpr int64_t kElementsPerTask = 1 << 15;

// The product of some dims of a tensor that exists, so that it cannot overflow.
int64_t SizeOf(std::span<const int64_t> dims);

using Kernel = absl::Status (*)(KernelContext&);

// Few operators may leave it out.
enum class FirstOutput { kRequired, kOptional };

// Runs `kernel` with each input and output in the element type that `working_type` gives for it.
absl::Status RunConverted(KernelContext& c, absl::FunctionRef<DType(DType)> working_type,
                          absl::FunctionRef<absl::Status(KernelContext&)> kernel,
                          FirstOutput first = FirstOutput::kRequired);

// Converts nothing.
template <Kernel kKernel>
absl::Status UnlessEmpty(KernelContext& c) {
  return RunConverted(c, [](DType dtype) { return dtype; }, kKernel);
}

// float for narrower floats, int64 for integers other than uint64, else the type itself.
DType Widen(DType dtype);

// The same, but int32 for the integers that it holds. For kernels so light that converting would
// take most of their time.
DType WidenToWord(DType dtype);

template <Kernel kKernel, DType (*kWiden)(DType) = Widen>
absl::Status Widened(KernelContext& c) {
  return RunConverted(c, kWiden, kKernel);
}

// All floating-point tensors become double if input 0 is double, and otherwise float.
absl::Status RunOnFloats(KernelContext& c, Kernel for_float, Kernel for_double,
                         FirstOutput first = FirstOutput::kRequired);

template <Kernel kForFloat, Kernel kForDouble>
absl::Status OnFloats(KernelContext& c) {
  return RunOnFloats(c, kForFloat, kForDouble);
}

// Calls visit(T{}) for the C++ type of a widened number.
template <typename Visitor>
absl::Status VisitNumber(DType dtype, Visitor visit) {
  switch (dtype) {
    case DType::kFloat:
      return visit(float{});
    case DType::kDouble:
      return visit(double{});
    case DType::kInt64:
      return visit(int64_t{});
    case DType::kUint64:
      return visit(uint64_t{});
    default:
      return WrongDType(dtype);
  }
}

// The same after WidenToWord().
template <typename Visitor>
absl::Status VisitWord(DType dtype, Visitor visit) {
  return dtype == DType::kInt32 ? visit(int32_t{}) : VisitNumber(dtype, visit);
}

// The type in which to add and multiply a widened number so that integers wrap around.
template <typename T>
using Wrapping =
    std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>, std::type_identity<T>>::type;

// Fails if the input is present and has other dims.
absl::Status RequireDims(const KernelContext& c, int input, const Ints& dims);

// Null for an input or output that is left out.
template <typename T>
const T* OptionalInput(const KernelContext& c, int i) {
  return c.has_input(i) ? c.input(i).data<T>() : nullptr;
}
template <typename T>
T* OptionalOutput(KernelContext& c, int i) {
  return c.has_output(i) ? c.output(i).mutable_data<T>() : nullptr;
}

}  // namespace onnx_opt
