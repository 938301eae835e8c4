// Pad against a naive loop, which shares no code with the kernels.
#include <cstring>
#include <random>

#include "onnx_opt/cuda/portable.h"
#include "tests/kernels/backends.h"

namespace onnx_opt {
namespace {

// For each place of the result, the index to read; -1 for the fill.
Ints NaiveSources(int64_t size, int64_t begin, int64_t end, PadMode mode) {
  const int64_t low = std::max<int64_t>(-begin, 0), high = size + std::min<int64_t>(end, 0);
  Ints sources;
  for (int64_t i = 0; i < size + begin + end; ++i) {
    int64_t k = i - begin;
    while (mode != PadMode::kConstant && (k < low || k >= high)) {
      if (mode == PadMode::kEdge || high - low == 1) {
        k = k < low ? low : high - 1;
      } else if (mode == PadMode::kWrap) {
        k += k < low ? high - low : low - high;
      } else {
        k = 2 * (k < low ? low : high - 1) - k;
      }
    }
    sources.push_back(k >= low && k < high ? k : -1);
  }
  return sources;
}

// Bytes of an allocation that a kernel must leave alone.
constexpr int64_t kGuard = 80;
constexpr char kUntouched = 0x5A;

// The result is placed `shift` elements past an aligned address, between guards.
void CheckAgainstNaive(Device* device, DType dtype, const Ints& dims, const Ints& pads,
                       PadMode mode, std::mt19937& random) {
  CAPTURE(Name(dtype), dims, pads, mode);
  const PadPlan plan = Ok(PadPlan::Make(dims, pads, mode));
  const int64_t width = ElementSize(dtype), offset = kGuard + random() % 16 * width;
  Tensor x = Ok(Tensor::Allocate(dtype, dims));
  std::generate_n(x.mutable_data<char>(), x.bytes_in_memory(), std::ref(random));
  const char fill[] = "0123456789abcdef";

  std::string expected(offset, kUntouched);
  const std::function<void(size_t, int64_t)> append = [&](size_t axis, int64_t source) {
    if (axis == dims.size()) {
      expected.append(source < 0 ? fill : x.data<char>() + source * width, width);
      return;
    }
    for (const int64_t k : NaiveSources(dims[axis], pads[axis], pads[dims.size() + axis], mode)) {
      append(axis + 1, k < 0 || source < 0 ? -1 : source * dims[axis] + k);
    }
  };
  append(0, 0);
  expected.append(kGuard, kUntouched);

  alignas(16) char aligned_fill[16];
  std::memcpy(aligned_fill, fill, sizeof aligned_fill);
  ForEachVariant(device, [&] {
    Tensor y = Ok(Tensor::Allocate(DType::kUint8, {std::ssize(expected)}));
    std::memset(y.mutable_data(), kUntouched, y.size());
    if (device) {
      const DeviceTensor from = Ok(device->Upload(x)), to = Ok(device->Upload(y));
      const PadJob job = {&plan, from.data.get(), static_cast<char*>(to.data.get()) + offset,
                          aligned_fill};
      Ok(device->Pad(dtype, {&job, 1}));
      y = Ok(device->Download(to));
    } else {
      const PadJob job = {&plan, x.data(), y.mutable_data() + offset, aligned_fill};
      RunPadJobs(dtype, {&job, 1});
    }
    CHECK(std::memcmp(y.data(), expected.data(), expected.size()) == 0);
  });
}

constexpr DType kWidths[] = {DType::kUint8, DType::kFloat16, DType::kFloat, DType::kInt64,
                             DType::kComplex128};

TEST_CASE("Pad agrees with a naive loop in every mode, rank and element width") {
  Device* device = EACH_DEVICE();
  std::mt19937 random(1);
  const auto between = [&](int64_t low, int64_t high) -> int64_t {
    return low + random() % (high - low + 1);
  };
  for (int trial = 0; trial < 600; ++trial) {
    const int rank = trial / 20 % 5;
    const PadMode mode = PadMode(trial % 4);
    const int64_t least = mode == PadMode::kConstant && between(0, 5) == 0 ? 0 : 1;
    Ints dims(rank), pads(2 * rank);
    for (int axis = 0; axis < rank; ++axis) {
      const int64_t size = dims[axis] = between(least, axis == rank - 1 && between(0, 1) ? 80 : 4);
      if (between(0, 2) == 0) continue;
      const int64_t most = rank < 3 ? 9 : 2;
      pads[axis] = between(0, 2) == 0 ? between(least - size, 0) : between(0, most);
      const int64_t left = size + std::min<int64_t>(pads[axis], 0);
      pads[rank + axis] = between(0, 2) == 0 ? between(least - left, 0) : between(0, most);
    }
    CheckAgainstNaive(device, kWidths[trial % 5], dims, pads, mode, random);
  }
}

TEST_CASE(
    "Pad agrees with a naive loop across tasks, on many small planes, and with many padded axes") {
  Device* device = EACH_DEVICE();
  const PadMode mode = PadMode(GENERATE(0, 1, 2, 3));
  std::mt19937 random(2);
  CheckAgainstNaive(device, DType::kInt64, {2, 40000}, {1, 3, 0, 2}, mode, random);
  CheckAgainstNaive(device, DType::kInt64, {150, 14, 14}, {0, 1, 1, 0, 1, 1}, mode, random);
  CheckAgainstNaive(device, DType::kInt64, {12000, 3}, {5, 0, 5, 0}, mode, random);
  for (const DType dtype : kWidths) {
    CheckAgainstNaive(device, dtype, {65, 7, 5}, {1, 3, -1, 0, -2, 6}, mode, random);
    CheckAgainstNaive(device, dtype, {70, 2, 2, 3}, {0, 1, 1, 0, 0, 0, 2, 0}, mode, random);
    CheckAgainstNaive(device, dtype, {64, 6, 30}, {0, 1, 1, 0, 1, 0}, mode, random);
  }
  Ints pads(20);
  std::fill_n(pads.begin(), 10, 1);
  CheckAgainstNaive(device, DType::kFloat, Ints(10, 1), pads, mode, random);
}

TEST_CASE("Pad agrees with a naive loop on many rows of about a vector or a few") {
  Device* device = EACH_DEVICE();
  std::mt19937 random(3);
  for (int trial = 0; trial < 160; ++trial) {
    const DType dtype = kWidths[trial / 4 % 4];
    // Sizes and pads lie around the lengths of the vectors of each instruction set.
    const int64_t lanes = (16 << random() % 3) / ElementSize(dtype);
    const auto near = [&](int64_t size) { return size - 1 + int64_t(random() % 3); };
    const auto pad = [&] { return random() % 4 == 0 ? -1 : near(random() % 3 == 0 ? lanes : 1); };
    const int64_t width = near(lanes * (1 + random() % 4)) + 2, group = trial % 5 == 0 ? 3 : 1;
    CheckAgainstNaive(device, dtype, {66, width, group}, {1, pad(), 0, 2, pad(), 0},
                      PadMode(trial % 4), random);
  }
}

TEST_CASE("a GPU's division by multiplying is exact") {
  for (const int32_t divisor :
       {1, 2, 3, 7, 14, 16, 641, 65537, 1 << 30, (1 << 30) + 1, INT32_MAX}) {
    const int32_t multiple = INT32_MAX / divisor * divisor;
    for (const int32_t n : {0, divisor - 1, divisor, multiple - 1, multiple, INT32_MAX}) {
      CHECK(cuda::Divisor<int32_t>(divisor).Divide(n) == n / divisor);
    }
  }
}

}  // namespace
}  // namespace onnx_opt
