// Chooses a kernel and fills in its parameters.
#include "onnx_opt/cuda/device.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "onnx_opt/cuda/kernels.h"
#include "onnx_opt/ops/math/compute.h"
#include "onnx_opt/ops/tensor/grid_sample.h"

namespace onnx_opt::cuda {
namespace {

// Enough to fill a large GPU twice. With fewer points, more threads share a point's channels.
constexpr int64_t kWantedThreads = 1 << 19;
constexpr int64_t kMaxLayerChannels = 16;

int64_t DivideUp(int64_t a, int64_t b) { return (a + b - 1) / b; }

bool FitsInt32(const PadJob& job) {
  int64_t source_size = 1;
  for (const PadAxis<int64_t>& axis : job.plan->axes) {
    if (axis.size > INT32_MAX / 4) return false;
    source_size *= axis.size;
  }
  return std::max(source_size, job.plan->size) <= INT32_MAX - 2 * kChunkBytes;
}

template <typename Index>
DividedAxis<Index> Divided(const PadAxis<int64_t>& axis) {
  return {{Index(axis.size), Index(axis.begin), Index(axis.end)}, Divisor<Index>(axis.padded())};
}

template <typename E, typename Index>
PadTask<E, Index> TaskOf(const PadJob& job) {
  PadTask<E, Index> task = {
      .from = static_cast<const E*>(job.from),
      .to = static_cast<E*>(job.to),
      .size = Index(job.plan->size),
      .lead = Index(reinterpret_cast<uintptr_t>(job.to) % kChunkBytes / sizeof(E)),
      .rank = static_cast<int>(job.plan->axes.size())};
  if (job.fill) std::memcpy(&task.fill, job.fill, sizeof(E));
  return task;
}

template <typename Task>
int64_t ThreadsOf(const Task& task) {
  return task.size == 0 ? 0 : DivideUp(task.size + task.lead, Task::kCount);
}

template <typename E, typename Index>
absl::Status PadMany(Stream& stream, std::span<const PadJob> jobs) {
  using Entry = typename PadManyKernel<E, Index>::Entry;
  std::vector<Entry> entries;
  std::vector<DividedAxis<Index>> axes;
  int64_t threads = 0;
  for (const PadJob& job : jobs) {
    if (job.plan->size == 0) continue;
    entries.push_back({threads, std::ssize(axes), TaskOf<E, Index>(job)});
    threads += ThreadsOf(entries.back().task);
    for (const PadAxis<int64_t>& axis : job.plan->axes) axes.push_back(Divided<Index>(axis));
  }
  // Both tables go in one copy.
  const size_t axes_offset = entries.size() * sizeof(Entry);
  std::vector<std::byte> tables(axes_offset + axes.size() * sizeof(axes[0]));
  std::ranges::copy(std::as_bytes(std::span(entries)), tables.data());
  std::ranges::copy(std::as_bytes(std::span(axes)), tables.data() + axes_offset);
  ASSIGN_OR_RETURN(const std::shared_ptr<void> memory, stream.Allocate(tables.size()));
  RETURN_IF_ERROR(stream.CopyToDevice(memory.get(), std::array{Bytes(tables)}));
  const PadManyKernel<E, Index> kernel = {
      .entries = static_cast<const Entry*>(memory.get()),
      .axes = reinterpret_cast<DividedAxis<Index>*>(static_cast<char*>(memory.get()) + axes_offset),
      .count = std::ssize(entries),
      .entries_per_thread = static_cast<float>(entries.size()) / threads,
      .mode = jobs[0].plan->mode};
  return stream.Enqueue({PadKernels<E>(kernel), threads});
}

template <typename E>
absl::Status PadElements(Stream& stream, std::span<const PadJob> jobs) {
  if (!std::ranges::all_of(jobs, FitsInt32)) return PadMany<E, int64_t>(stream, jobs);
  const PadPlan& plan = *jobs[0].plan;
  if (jobs.size() > 1 || plan.axes.size() > PadKernel<E>::kMaxRank) {
    return PadMany<E, int32_t>(stream, jobs);
  }
  PadKernel<E> kernel = {.task = TaskOf<E, int32_t>(jobs[0]), .mode = plan.mode};
  std::ranges::transform(plan.axes, kernel.axes, Divided<int32_t>);
  return stream.Enqueue({PadKernels<E>(kernel), ThreadsOf(kernel.task)});
}

// The launch for one GridSample whose result is not empty.
class SampleLaunch {
 public:
  SampleLaunch(const SampleOperands& operands, const DeviceTensor& x)
      : p_(operands), dtype_(x.dtype), images_(x.dims[0]), sizes_(std::span(x.dims).subspan(2)) {}

  Launch Choose() const {
    const bool is_tuned = (sizes_.size() == 2 || sizes_.size() == 3) && p_.plane <= INT32_MAX / 4 &&
                          std::ranges::max(sizes_) <= kMaxFloatAxis &&
                          images_ * p_.points <= INT32_MAX && p_.channels <= INT32_MAX &&
                          (p_.grid_type != DType::kDouble || ElementSize(dtype_) == 8);
    if (!is_tuned) return Anything();
    if (p_.options.mode == GridMode::kNearest) {
      if (ElementSize(dtype_) == 1) return Tuned<Plain<uint8_t>, float, 1>();
      if (ElementSize(dtype_) == 2) return Tuned<Plain<uint16_t>, float, 1>();
      if (dtype_ == DType::kComplex64 || dtype_ == DType::kComplex128) return Anything();
      return ElementSize(dtype_) == 4 ? Tuned<Plain<uint32_t>, float, 1>()
                                      : Tuned<Plain<uint64_t>, double, 1>();
    }
    if (dtype_ == DType::kFloat16) return Tuned<Float16, float, 2, 4>();
    if (dtype_ == DType::kBfloat16) return Tuned<Bfloat16, float, 2, 4>();
    if (dtype_ == DType::kFloat) return Tuned<Plain<float>, float, 2, 4>();
    return dtype_ == DType::kDouble ? Tuned<Plain<double>, double, 2, 4>() : Anything();
  }

 private:
  Launch Anything() const {
    SampleAnythingKernel kernel = {p_, dtype_, ElementSize(dtype_),
                                   static_cast<int>(sizes_.size())};
    std::ranges::copy(sizes_, kernel.sizes);
    return {std::variant<SampleAnythingKernel>(kernel), images_ * p_.channels * p_.points};
  }

  template <typename Format, typename Wide, int... kTaps>
  Launch Tuned() const {
    const int64_t threads = images_ * p_.points;
    const int64_t layer_channels =
        std::max(std::clamp<int64_t>(threads * p_.channels / kWantedThreads, 1, kMaxLayerChannels),
                 DivideUp(p_.channels, Launch::kMaxLayers));
    SampleKernels<Format, Wide, kTaps...> chosen;
    const auto consider =
        [&]<int kRank, int kCount>(SampleKernel<Format, Wide, kRank, kCount> kernel) {
          if (kRank != sizes_.size() || kCount != TapCount(p_.options.mode)) return;
          for (int axis = 0; axis < kRank; ++axis) {
            kernel.axes[axis] = {sizes_[axis], p_.options};
            kernel.sizes[axis] = sizes_[axis];
          }
          kernel.points = Divisor<int32_t>(p_.points);
          kernel.layer_channels = layer_channels;
          chosen = kernel;
        };
    (consider(SampleKernel<Format, Wide, 2, kTaps>{p_}), ...);
    (consider(SampleKernel<Format, Wide, 3, kTaps>{p_}), ...);
    return {chosen, threads, static_cast<int>(DivideUp(p_.channels, layer_channels))};
  }

  const SampleOperands p_;
  const DType dtype_;
  const int64_t images_;
  const std::span<const int64_t> sizes_;
};

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(std::shared_ptr<Stream> stream) : stream_(std::move(stream)) {}

  absl::StatusOr<DeviceTensor> Allocate(DType dtype, Ints dims) override {
    if (BitWidth(dtype) == 0) return Unsupported("a GPU cannot hold elements of type ", dtype);
    ASSIGN_OR_RETURN(const int64_t count, CheckedElementCount(dims));
    ASSIGN_OR_RETURN(std::shared_ptr<void> data, stream_->Allocate(count * ElementSize(dtype)));
    return DeviceTensor{dtype, std::move(dims), std::move(data)};
  }

  absl::StatusOr<DeviceTensor> Upload(const Tensor& loaded) override {
    ASSIGN_OR_RETURN(DeviceTensor copy, UploadJoined({&loaded, 1}));
    copy.dims = loaded.dims();
    return copy;
  }

  absl::StatusOr<DeviceTensor> UploadJoined(std::span<const Tensor> parts) override {
    std::vector<Bytes> pieces;
    int64_t size = 0;
    for (const Tensor& part : parts) {
      pieces.emplace_back(part.data(), part.bytes_in_memory());
      size += part.size();
    }
    ASSIGN_OR_RETURN(DeviceTensor joined, Allocate(parts[0].dtype(), {size}));
    RETURN_IF_ERROR(stream_->CopyToDevice(joined.data.get(), pieces));
    return joined;
  }

  absl::StatusOr<Tensor> Download(const DeviceTensor& tensor) override {
    ASSIGN_OR_RETURN(Tensor copy, Tensor::Allocate(tensor.dtype, tensor.dims));
    RETURN_IF_ERROR(
        stream_->CopyToHost(copy.mutable_data(), tensor.data.get(), copy.bytes_in_memory()));
    return copy;
  }

  absl::Status Synchronize() override { return stream_->Synchronize(); }

  absl::Status Pad(DType dtype, std::span<const PadJob> jobs) override {
    if (std::ranges::all_of(jobs, [](const PadJob& job) { return job.plan->size == 0; })) {
      return absl::OkStatus();
    }
    switch (BitWidth(dtype) == 0 ? 0 : ElementSize(dtype)) {
      case 1:
        return PadElements<uint8_t>(*stream_, jobs);
      case 2:
        return PadElements<uint16_t>(*stream_, jobs);
      case 4:
        return PadElements<uint32_t>(*stream_, jobs);
      case 8:
        return PadElements<uint64_t>(*stream_, jobs);
      case 16:
        return PadElements<WidestElement>(*stream_, jobs);
      default:
        return Unsupported("a GPU cannot pad elements of type ", dtype);
    }
  }

  bool CanSample(DType x, DType grid, GridMode mode) const override {
    const auto is_real = [](DType dtype) { return IsFloat(dtype) && BitWidth(dtype) >= 16; };
    if (!is_real(grid) || BitWidth(x) == 0) return false;
    return mode == GridMode::kNearest || is_real(x) || (IsInteger(x) && BitWidth(x) >= 8);
  }

  absl::StatusOr<DeviceTensor> GridSample(const DeviceTensor& x, const DeviceTensor& grid,
                                          const GridOptions& options) override {
    ASSIGN_OR_RETURN(Ints dims,
                     CheckGridSample(x.dtype, x.dims, grid.dtype, grid.dims, options.mode));
    const int64_t rank = grid.dims.back();
    if (!CanSample(x.dtype, grid.dtype, options.mode) || rank > SampleAnythingKernel::kMaxRank) {
      return Unsupported("a GPU cannot sample ", x.dtype, ToString(x.dims), " at ", grid.dtype,
                         " coordinates in this mode");
    }
    ASSIGN_OR_RETURN(DeviceTensor y, Allocate(x.dtype, std::move(dims)));
    if (SizeOf(y.dims) == 0) return y;
    const SampleOperands operands = {.x = x.data.get(),
                                     .grid = grid.data.get(),
                                     .y = y.data.get(),
                                     .grid_type = grid.dtype,
                                     .options = options,
                                     .channels = x.dims[1],
                                     .plane = SizeOf(std::span(x.dims).subspan(2)),
                                     .points = SizeOf(std::span(y.dims).subspan(2))};
    RETURN_IF_ERROR(stream_->Enqueue(SampleLaunch(operands, x).Choose()));
    return y;
  }

 private:
  const std::shared_ptr<Stream> stream_;
};

}  // namespace

std::unique_ptr<Device> DeviceOn(std::shared_ptr<Stream> stream) {
  return std::make_unique<CudaDevice>(std::move(stream));
}

}  // namespace onnx_opt::cuda
