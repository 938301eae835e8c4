// GridSample against a naive loop in double, which shares no code with the kernels.
#include <cmath>
#include <random>

#include "onnx_opt/ops/parallel.h"
#include "onnx_opt/ops/tensor/grid_sample.h"
#include "tests/kernels/backends.h"

namespace onnx_opt {
namespace {

struct Tap {
  int64_t index;
  double weight;
};

// -1 for a zero.
int64_t NaivePadding(int64_t k, int64_t n, const GridOptions& options) {
  if (options.padding == GridPadding::kZeros) return k >= 0 && k < n ? k : -1;
  if (options.padding == GridPadding::kBorder || n == 1) return std::clamp<int64_t>(k, 0, n - 1);
  const int64_t gap = options.align_corners ? 0 : 1;
  while (k < 0 || k >= n) k = k < 0 ? -k - gap : 2 * (n - 1) + gap - k;
  return k;
}

std::vector<Tap> NaiveTaps(double g, int64_t n, const GridOptions& options) {
  double u = options.align_corners ? (g + 1) / 2 * (n - 1) : ((g + 1) * n - 1) / 2;
  if (options.padding != GridPadding::kReflection) u = std::clamp(u, -4.0, n + 3.0);
  if (options.mode == GridMode::kNearest) return {{NaivePadding(std::lrint(u), n, options), 1}};
  std::vector<Tap> taps;
  const int64_t below = std::floor(u), reach = options.mode == GridMode::kCubic ? 2 : 1;
  for (int64_t k = below + 1 - reach; k <= below + reach; ++k) {
    const double d = std::abs(u - k);
    const double cubic =
        d <= 1 ? 1.25 * d * d * d - 2.25 * d * d + 1 : -0.75 * (d - 1) * (d - 2) * (d - 2);
    taps.push_back({NaivePadding(k, n, options), reach == 1 ? 1 - d : cubic});
  }
  return taps;
}

Tensor NaiveSample(const Tensor& x, const Tensor& grid, const GridOptions& options) {
  const std::vector<double> pixels = Doubles(x), coordinates = Doubles(grid);
  const int64_t rank = grid.dim(-1), points = grid.size() / grid.dim(0) / rank;
  const int64_t channels = x.dim(1), plane = x.size() / x.dim(0) / channels;
  std::vector<double> y(x.dim(0) * channels * points);
  for (int64_t point = 0; point < x.dim(0) * points; ++point) {
    std::vector<Tap> taps = {{0, 1}};
    for (int64_t axis = 0; axis < rank; ++axis) {
      const int64_t n = x.dim(2 + axis);
      const auto along = NaiveTaps(coordinates[point * rank + rank - 1 - axis], n, options);
      for (const Tap& outer : std::exchange(taps, {})) {
        for (const Tap& tap : along) {
          if (tap.index >= 0)
            taps.push_back({outer.index * n + tap.index, outer.weight * tap.weight});
        }
      }
    }
    for (int64_t i = point / points * channels, end = i + channels; i < end; ++i) {
      double& sum = y[i * points + point % points];
      for (const Tap& tap : taps) sum += pixels[i * plane + tap.index] * tap.weight;
    }
  }
  Ints dims(grid.dims().begin(), grid.dims().end() - 1);
  dims.insert(dims.begin() + 1, channels);
  return Tensor::Of(y, dims);
}

Tensor Sample(Device* device, const Tensor& x, const Tensor& grid, const GridOptions& options) {
  if (device) {
    return Ok(device->Download(
        Ok(device->GridSample(Ok(device->Upload(x)), Ok(device->Upload(grid)), options))));
  }
  const Ints dims =
      Ok(CheckGridSample(x.dtype(), x.dims(), grid.dtype(), grid.dims(), options.mode));
  Tensor y = Ok(Tensor::Allocate(x.dtype(), dims));
  Ok(GridSampleInto(x, grid, options, y));
  return y;
}

// Multiples of 1/32, which every type holds and which hit ties exactly; a few lie far outside.
Tensor RandomGrid(DType dtype, const Ints& image, int64_t points, std::mt19937& random) {
  const int64_t rank = std::ssize(image) - 2;
  Ints dims(rank + 2, 1);
  dims[0] = image[0];
  dims[rank] = points;
  dims.back() = rank;
  std::vector<double> coordinates(image[0] * points * rank);
  for (double& g : coordinates) {
    const int reach = random() % 8 == 0 ? 250 : 38;
    g = (static_cast<int>(random() % (2 * reach + 1)) - reach) / 32.0;
  }
  return As(dtype, Tensor::Of(coordinates, dims));
}

void ForEachOption(const std::function<void(const GridOptions&)>& test) {
  for (int i = 0; i < 18; ++i) {
    const GridOptions options = {GridMode(i % 3), GridPadding(i / 3 % 3), i >= 9};
    CAPTURE(options.mode, options.padding, options.align_corners);
    test(options);
  }
}

void CheckAgainstNaive(Device* device, const Tensor& x, const Tensor& grid,
                       const GridOptions& options) {
  CAPTURE(Name(x.dtype()), Name(grid.dtype()), x.dims(), grid.dims());
  const DType dtype = x.dtype();
  Tensor expected = NaiveSample(x, grid, options);
  for (double& value : std::span(expected.mutable_data<double>(), expected.size())) {
    if (IsInteger(dtype)) value = std::trunc(IsUnsigned(dtype) ? std::max(value, 0.0) : value);
  }
  const double error = dtype == DType::kDouble     ? 1e-12
                       : dtype == DType::kFloat    ? 1e-5
                       : dtype == DType::kFloat16  ? 1e-3
                       : dtype == DType::kBfloat16 ? 8e-3
                                                   : 0;
  // Beyond two axes, cubic weights are too long for a double, and a sum may fall just short.
  const bool may_slip = IsInteger(dtype) && options.mode == GridMode::kCubic && x.rank() > 4;
  ForEachVariant(device, [&] {
    const Tensor y = Sample(device, x, grid, options);
    CHECK(y.dtype() == dtype);
    CheckClose(As(DType::kDouble, y), expected, {error, may_slip ? 1 : error});
  });
}

TEST_CASE("GridSample agrees with a naive loop in every mode, padding, alignment, rank and type") {
  Device* device = EACH_DEVICE();
  using enum DType;
  constexpr DType kGrids[] = {kFloat, kDouble, kFloat16, kBfloat16, kFloat};
  std::mt19937 random(1);
  ForEachOption([&](const GridOptions& options) {
    for (const Ints& image : {Ints{2, 2, 7}, {2, 3, 5, 6}, {1, 2, 3, 4, 5}, {1, 1, 2, 3, 2, 4}}) {
      for (const DType dtype : {kFloat, kDouble, kFloat16, kBfloat16, kInt8, kInt16, kInt32, kInt64,
                                kUint8, kUint16, kUint32, kUint64}) {
        const DType grid_type = IsFloat(dtype) && random() % 2 ? dtype : kGrids[random() % 5];
        CheckAgainstNaive(device, RandomTensor(dtype, image, random()),
                          RandomGrid(grid_type, image, image.size() > 4 ? 5 : 19, random), options);
      }
    }
  });
}

TEST_CASE("GridSample agrees with a naive loop in each layout, on odd and tiny shapes") {
  Device* device = EACH_DEVICE();
  const std::pair<Ints, int64_t> shapes[] = {
      {{1, 1, 1, 1}, 1},    {{2, 3, 9, 1}, 17},           {{2, 1, 1, 3}, 33},
      {{1, 1, 2, 2}, 40},   {{2, 1, 11, 13}, 531},        {{2, 19, 15, 17}, 270},
      {{1, 33, 30, 20}, 3}, {{1, 9, 3, 4, 5}, 37},        {{1, 1, 5, 4, 6}, 70},
      {{1, 17, 9}, 50},     {{1, 2, 2, 2, 2, 2, 2, 2}, 2}};
  std::mt19937 random(2);
  ForEachOption([&](const GridOptions& options) {
    for (const auto& [image, points] : shapes) {
      const DType dtype = random() % 4 == 0 ? DType::kDouble : DType::kFloat;
      CheckAgainstNaive(device, RandomTensor(dtype, image, random()),
                        RandomGrid(dtype, image, points, random), options);
    }
  });
}

TEST_CASE(
    "GridSample agrees with a naive loop where a block of few points spans planes or images") {
  Device* device = EACH_DEVICE();
  using enum DType;
  std::mt19937 random(6);
  ForEachOption([&](const GridOptions& options) {
    for (const DType dtype : {kFloat, kFloat, kDouble, kInt16}) {
      Ints image = {1 + int64_t(random() % 9), 1 + int64_t(random() % (random() % 2 ? 4 : 45))};
      for (int axis = random() % 3; axis < 3; ++axis) image.push_back(4 + random() % 5);
      const int64_t points = 1 + random() % (random() % 2 || image.size() > 4 ? 7 : 90);
      CheckAgainstNaive(device, RandomTensor(dtype, image, random()),
                        RandomGrid(kFloat, image, points, random), options);
    }
  });
}

TEST_CASE("an infinite pixel spoils just the points that tap it") {
  Device* device = EACH_DEVICE();
  std::mt19937 random(3);
  ForEachOption([&](const GridOptions& options) {
    for (const Ints& image : {Ints{1, 1, 6, 5}, {1, 16, 6, 5}}) {
      Tensor x = RandomTensor(DType::kFloat, image);
      for (const int64_t at : {0, 18}) x.mutable_data<float>()[at] = INFINITY;
      CheckAgainstNaive(device, x, RandomGrid(DType::kFloat, image, 100, random), options);
    }
  });
}

TEST_CASE("GridSample tells apart the elements of an axis that is too long for floats") {
  Device* device = EACH_DEVICE();
  Tensor x = Ok(Tensor::Allocate(DType::kUint8, {1, 1, 1, (1 << 24) + 2}));
  std::fill_n(x.mutable_data<uint8_t>(), x.size(), 0);
  x.mutable_data<uint8_t>()[x.size() - 1] = 7;
  CheckClose(
      Sample(device, x, T("float[1,1,1,2] {2,0}"), {GridMode::kNearest, GridPadding::kBorder}),
      T("uint8[1,1,1,1] {7}"));
}

TEST_CASE("GridSample has the same bits at any number of threads") {
  std::mt19937 random(4);
  const std::pair<Ints, int64_t> shapes[] = {{{1, 3, 70, 90}, 9000},
                                             {{1, 40, 70, 90}, 9000},
                                             {{2, 501, 20, 30}, 50},
                                             {{3000, 2, 4, 4}, 5}};
  for (const auto& [image, points] : shapes) {
    const Tensor x = RandomTensor(DType::kFloat, image);
    const Tensor grid = RandomGrid(DType::kFloat, image, points, random);
    SetThreadCount(1);
    const Tensor expected = Sample(nullptr, x, grid, {});
    CheckClose(expected, As(DType::kFloat, NaiveSample(x, grid, {})));
    for (const int threads : {2, 3, 7, 0}) {
      SetThreadCount(threads);
      CHECK(SameBits(Sample(nullptr, x, grid, {}), expected));
    }
  }
}

TEST_CASE("a GPU thread serves many channels when there are many points") {
  Device* device = DeviceOf(GENERATE(Backend::kEmulated, Backend::kGpu));
  std::mt19937 random(5);
  const Tensor x = RandomTensor(DType::kFloat, {2, 23, 4, 5});
  const Tensor grid = RandomGrid(DType::kFloat, x.dims(), 60000, random);
  const GridOptions options = {GridMode::kNearest};
  CHECK(SameBits(Sample(device, x, grid, options), Sample(nullptr, x, grid, options)));
}

}  // namespace
}  // namespace onnx_opt
