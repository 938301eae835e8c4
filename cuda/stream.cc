#include "onnx_opt/cuda/stream.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <map>
#include <mutex>

#include "absl/functional/function_ref.h"
#include "onnx_opt/cuda/launch.h"

#define CHECK_CUDA(call) RETURN_IF_ERROR(ToStatus(call, #call))

namespace onnx_opt::cuda {
namespace {

constexpr int64_t kStageBytes = 4 << 20;
constexpr int kNumStages = 8;

absl::Status ToStatus(cudaError_t error, std::string_view call) {
  if (error == cudaSuccess) return absl::OkStatus();
  const std::string message =
      absl::StrCat("CUDA: ", call.substr(0, call.find('(')), ": ", cudaGetErrorString(error));
  return error == cudaErrorMemoryAllocation ? absl::ResourceExhaustedError(message)
                                            : absl::InternalError(message);
}

// Leaves the thread's current GPU as the caller had it.
absl::Status OnGpu(int gpu, absl::FunctionRef<absl::Status()> work) {
  int previous;
  CHECK_CUDA(cudaGetDevice(&previous));
  CHECK_CUDA(cudaSetDevice(gpu));
  absl::Status status = work();
  if (previous != gpu) status.Update(ToStatus(cudaSetDevice(previous), "cudaSetDevice"));
  return status;
}

// Pinned memory through which copies pass. It is free again once its event has happened.
struct Stage {
  void* data = nullptr;
  cudaEvent_t done = nullptr;
};

// What the streams of one GPU share. It lasts as long as the process, as CUDA's own state does.
struct Pools {
  // The stages take turns, so the host fills one while the GPU drains others. Needs `mutex`.
  absl::StatusOr<Stage*> NextStage() {
    Stage& stage = stages[turn++ % kNumStages];
    if (!stage.data) CHECK_CUDA(cudaMallocHost(&stage.data, kStageBytes));
    if (!stage.done) CHECK_CUDA(cudaEventCreateWithFlags(&stage.done, cudaEventDisableTiming));
    CHECK_CUDA(cudaEventSynchronize(stage.done));
    return &stage;
  }

  cudaMemPool_t memory = nullptr;
  std::mutex mutex;
  std::array<Stage, kNumStages> stages;
  uint64_t turn = 0;
  // From a destructor, which could not return it. The next call does.
  std::atomic<cudaError_t> release_error = cudaSuccess;
};

absl::StatusOr<Pools*> PoolsOf(int gpu) {
  static std::mutex mutex;
  static auto& all = *new std::map<int, Pools>;
  const std::scoped_lock lock(mutex);
  Pools& pools = all[gpu];
  if (pools.memory) return &pools;
  cudaMemPoolProps properties = {};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  properties.location.id = gpu;
  CHECK_CUDA(cudaMemPoolCreate(&pools.memory, &properties));
  // By default a pool gives all its memory back whenever a stream is synchronized.
  uint64_t kept = UINT64_MAX;
  CHECK_CUDA(cudaMemPoolSetAttribute(pools.memory, cudaMemPoolAttrReleaseThreshold, &kept));
  return &pools;
}

class CudaStream final : public Stream, public std::enable_shared_from_this<CudaStream> {
 public:
  CudaStream(int gpu, Pools& pools, cudaStream_t stream, bool is_owned)
      : gpu_(gpu), pools_(pools), stream_(stream), is_owned_(is_owned) {}
  ~CudaStream() override {
    if (is_owned_) Release([&] { return cudaStreamDestroy(stream_); });
  }

  absl::StatusOr<std::shared_ptr<void>> Allocate(int64_t bytes) override {
    void* data = nullptr;
    RETURN_IF_ERROR(Call([&]() -> absl::Status {
      CHECK_CUDA(
          cudaMallocFromPoolAsync(&data, std::max<int64_t>(bytes, 1), pools_.memory, stream_));
      return absl::OkStatus();
    }));
    return std::shared_ptr<void>(data, [self = shared_from_this()](void* dead) {
      self->Release([&] { return cudaFreeAsync(dead, self->stream_); });
    });
  }

  // Small pieces share a stage, and so take one transfer.
  absl::Status CopyToDevice(void* to, std::span<const Bytes> pieces) override {
    int64_t bytes = 0;
    for (const Bytes piece : pieces) bytes += std::ssize(piece);
    return Call([&]() -> absl::Status {
      const std::scoped_lock lock(pools_.mutex);
      auto next = pieces.begin();
      Bytes rest;
      for (int64_t at = 0; at < bytes; at += kStageBytes) {
        const int64_t count = std::min(kStageBytes, bytes - at);
        ASSIGN_OR_RETURN(Stage* const stage, pools_.NextStage());
        for (std::span room(static_cast<std::byte*>(stage->data), count); !room.empty();) {
          if (rest.empty()) rest = *next++;
          const size_t taken = std::min(rest.size(), room.size());
          std::ranges::copy(rest.first(taken), room.begin());
          rest = rest.subspan(taken);
          room = room.subspan(taken);
        }
        CHECK_CUDA(cudaMemcpyAsync(static_cast<char*>(to) + at, stage->data, count,
                                   cudaMemcpyHostToDevice, stream_));
        CHECK_CUDA(cudaEventRecord(stage->done, stream_));
      }
      return absl::OkStatus();
    });
  }

  // Each piece leaves its stage while the next one arrives.
  absl::Status CopyToHost(void* to, const void* from, int64_t bytes) override {
    RETURN_IF_ERROR(Synchronize());
    return Call([&]() -> absl::Status {
      const std::scoped_lock lock(pools_.mutex);
      const auto count_at = [&](int64_t at) { return std::min(kStageBytes, bytes - at); };
      Stage* arriving = nullptr;
      for (int64_t at = 0; at < bytes || arriving; at += kStageBytes) {
        const Stage* leaving = std::exchange(arriving, nullptr);
        if (at < bytes) {
          ASSIGN_OR_RETURN(arriving, pools_.NextStage());
          CHECK_CUDA(cudaMemcpyAsync(arriving->data, static_cast<const char*>(from) + at,
                                     count_at(at), cudaMemcpyDeviceToHost, stream_));
          CHECK_CUDA(cudaEventRecord(arriving->done, stream_));
        }
        if (!leaving) continue;
        CHECK_CUDA(cudaEventSynchronize(leaving->done));
        std::memcpy(static_cast<char*>(to) + at - kStageBytes, leaving->data,
                    count_at(at - kStageBytes));
      }
      return absl::OkStatus();
    });
  }

  absl::Status Enqueue(const Launch& launch) override {
    return Call([&] { return ToStatus(cuda::Enqueue(launch, stream_), "cudaLaunchKernel"); });
  }

  absl::Status Synchronize() override {
    return Call([&] { return ToStatus(cudaStreamSynchronize(stream_), "cudaStreamSynchronize"); });
  }

  absl::Status Precede(uintptr_t other) override {
    if (AsStream(other) == stream_) return absl::OkStatus();
    return Call([&]() -> absl::Status {
      cudaEvent_t event;
      CHECK_CUDA(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
      absl::Status status = ToStatus(cudaEventRecord(event, stream_), "cudaEventRecord");
      if (status.ok()) {
        status = ToStatus(cudaStreamWaitEvent(AsStream(other), event), "cudaStreamWaitEvent");
      }
      status.Update(ToStatus(cudaEventDestroy(event), "cudaEventDestroy"));
      return status;
    });
  }

  uintptr_t handle() const override { return reinterpret_cast<uintptr_t>(stream_); }

  static cudaStream_t AsStream(uintptr_t handle) {
    return reinterpret_cast<cudaStream_t>(handle);  // NOLINT: DLPack passes streams as integers.
  }

 private:
  absl::Status Call(absl::FunctionRef<absl::Status()> work) const {
    RETURN_IF_ERROR(ToStatus(pools_.release_error.exchange(cudaSuccess), "releasing memory"));
    return OnGpu(gpu_, work);
  }

  void Release(absl::FunctionRef<cudaError_t()> release) const {
    cudaError_t error = cudaErrorInvalidDevice;
    OnGpu(gpu_, [&] {
      error = release();
      return absl::OkStatus();
    }).IgnoreError();
    if (error != cudaSuccess) pools_.release_error = error;
  }

  const int gpu_;
  Pools& pools_;
  cudaStream_t stream_;
  const bool is_owned_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<Stream>> OpenStream(int gpu, std::optional<uintptr_t> existing) {
  int count = 0;
  const cudaError_t error = cudaGetDeviceCount(&count);
  if (error == cudaErrorInsufficientDriver) {
    return absl::UnavailableError(absl::StrCat("cannot use a GPU: no NVIDIA driver for CUDA ",
                                               CUDART_VERSION / 1000, " is installed"));
  }
  if (error != cudaSuccess) {
    return absl::UnavailableError(absl::StrCat("cannot use a GPU: ", cudaGetErrorString(error)));
  }
  if (gpu < 0 || gpu >= count) return Invalid("there is no GPU ", gpu, ", but only ", count);
  std::shared_ptr<Stream> result;
  RETURN_IF_ERROR(OnGpu(gpu, [&]() -> absl::Status {
    ASSIGN_OR_RETURN(Pools* const pools, PoolsOf(gpu));
    cudaStream_t stream = CudaStream::AsStream(existing.value_or(0));
    if (!existing) CHECK_CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    result = std::make_shared<CudaStream>(gpu, *pools, stream, !existing);
    return absl::OkStatus();
  }));
  return result;
}

}  // namespace onnx_opt::cuda
