// Every kernel. Each is a struct of parameters whose operator()(thread, layer) is one thread's
// work.
#pragma once

#include <variant>

#include "onnx_opt/cuda/pad_kernel.h"
#include "onnx_opt/cuda/sample_kernel.h"

namespace onnx_opt::cuda {

template <typename E>
using PadKernels = std::variant<PadKernel<E>, PadManyKernel<E, int32_t>, PadManyKernel<E, int64_t>>;

template <typename Format, typename Wide, int... kTaps>
using SampleKernels =
    std::variant<SampleKernel<Format, Wide, 2, kTaps>..., SampleKernel<Format, Wide, 3, kTaps>...>;

using Kernel =
    std::variant<PadKernels<uint8_t>, PadKernels<uint16_t>, PadKernels<uint32_t>,
                 PadKernels<uint64_t>, PadKernels<WidestElement>,
                 SampleKernels<Float16, float, 2, 4>, SampleKernels<Bfloat16, float, 2, 4>,
                 SampleKernels<Plain<float>, float, 2, 4>,
                 SampleKernels<Plain<double>, double, 2, 4>,
                 // The nearest element is only moved.
                 SampleKernels<Plain<uint8_t>, float, 1>, SampleKernels<Plain<uint16_t>, float, 1>,
                 SampleKernels<Plain<uint32_t>, float, 1>,
                 SampleKernels<Plain<uint64_t>, double, 1>, std::variant<SampleAnythingKernel>>;

// Runs a kernel for each thread in [0, threads) and layer in [0, layers). Neither range is empty.
struct Launch {
  static constexpr int kMaxLayers = 65535;

  // Calls visit(kernel) with the kernel's own type.
  template <typename Visitor>
  void Visit(Visitor visit) const {
    std::visit([&](const auto& family) { std::visit(visit, family); }, kernel);
  }

  Kernel kernel;
  int64_t threads;
  int layers = 1;
};

}  // namespace onnx_opt::cuda
