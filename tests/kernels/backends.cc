#include "tests/kernels/backends.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "onnx_opt/cuda/device.h"
#include "onnx_opt/cuda/kernels.h"

namespace onnx_opt {
namespace {

class HostStream final : public cuda::Stream {
 public:
  explicit HostStream(Traffic* traffic) : traffic_(traffic ? *traffic : ignored_) {}

  // Of the exact size, so that a sanitizer sees any overrun, and not zero, which could pass.
  absl::StatusOr<std::shared_ptr<void>> Allocate(int64_t bytes) override {
    return std::shared_ptr<void>(std::memset(std::malloc(bytes), 0xAB, bytes), std::free);
  }
  absl::Status CopyToDevice(void* to, std::span<const cuda::Bytes> pieces) override {
    ++traffic_.uploads;
    for (const cuda::Bytes piece : pieces)
      to = std::ranges::copy(piece, static_cast<std::byte*>(to)).out;
    return absl::OkStatus();
  }
  absl::Status CopyToHost(void* to, const void* from, int64_t bytes) override {
    ++traffic_.downloads;
    std::memcpy(to, from, bytes);
    return absl::OkStatus();
  }
  // Backwards, so that a thread that writes past its share spoils the result.
  absl::Status Enqueue(const cuda::Launch& launch) override {
    ++traffic_.launches;
    if (launch.threads < 1 || launch.layers < 1 || launch.layers > cuda::Launch::kMaxLayers) {
      return Invalid("CUDA would refuse this launch");
    }
    launch.Visit([&](const auto& kernel) {
      for (int layer = launch.layers - 1; layer >= 0; --layer) {
        for (int64_t thread = launch.threads - 1; thread >= 0; --thread) kernel(thread, layer);
      }
    });
    return absl::OkStatus();
  }
  absl::Status Synchronize() override { return absl::OkStatus(); }
  absl::Status Precede(uintptr_t /*other*/) override { return absl::OkStatus(); }
  uintptr_t handle() const override { return 0; }

 private:
  Traffic ignored_;
  Traffic& traffic_;
};

}  // namespace

std::unique_ptr<Device> EmulatedDevice(Traffic* traffic) {
  return cuda::DeviceOn(std::make_shared<HostStream>(traffic));
}

Device* DeviceOf(Backend backend) {
  if (backend == Backend::kCpu) return nullptr;
  static const std::unique_ptr<Device> emulated = EmulatedDevice();
  if (backend == Backend::kEmulated) return emulated.get();
  static const auto stream = cuda::OpenStream();
  if (absl::IsUnavailable(stream.status()) && !std::getenv("ONNX_OPT_REQUIRE_GPU")) {
    SKIP(stream.status().message());
  }
  static const std::unique_ptr<Device> gpu = cuda::DeviceOn(Ok(stream));
  return gpu.get();
}

void ForEachVariant(const Device* device, const std::function<void()>& test) {
  device ? test() : ForEachSimdTarget(test);
}

Ints Unravel(int64_t index, const Ints& dims) {
  Ints position(dims.size());
  for (size_t axis = dims.size(); axis-- > 0; index /= dims[axis])
    position[axis] = index % dims[axis];
  return position;
}

}  // namespace onnx_opt
