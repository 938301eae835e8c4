// Convolutions and pools on random windows, against loops that follow the definitions.
#include <cmath>
#include <random>

#include "absl/strings/str_format.h"
#include "onnx_opt/ops/convert.h"
#include "onnx_opt/tests/support/one_op.h"

namespace onnx_opt {
namespace {

Ints Unravel(int64_t index, const Ints& dims) {
  Ints position(dims.size());
  for (size_t axis = dims.size(); axis-- > 0; index /= dims[axis])
    position[axis] = index % dims[axis];
  return position;
}

int64_t Count(const Ints& dims) { return Ok(CheckedElementCount(dims)); }

Ints Image(int64_t batch, int64_t channels, Ints spatial) {
  spatial.insert(spatial.begin(), {batch, channels});
  return spatial;
}

struct RandomWindow {
  explicit RandomWindow(int seed) : random(seed), rank(1 + seed % 3) {
    for (int axis = 0; axis < rank; ++axis) {
      kernel.push_back(Between(1, 3));
      strides.push_back(Between(1, 3));
      dilations.push_back(Between(1, 2));
      input.push_back(Between(5, axis == rank - 1 && rank < 3 ? 70 : 7));
    }
    for (int i = 0; i < 2 * rank; ++i) {
      pads.push_back(seed % 4 == 0 ? 0 : Between(0, kernel[i % rank] - 1));
    }
  }

  int64_t Between(int64_t low, int64_t high) { return low + random() % (high - low + 1); }

  std::string Op(std::string_view name, std::string_view more) const {
    return absl::StrFormat("%s<kernel_shape = %s, strides = %s, dilations = %s, pads = %s, %s>",
                           name, ToString(kernel), ToString(strides), ToString(dilations),
                           ToString(pads), more);
  }

  // Calls visit(position, tap, source) with the flat places of each tap that lies in `image`.
  template <typename Visitor>
  void ForEachTap(const Ints& image, const Ints& positions, Visitor visit) const {
    for (int64_t p = 0, count = Count(positions), taps = Count(kernel); p < count; ++p) {
      for (int64_t t = 0; t < taps; ++t) {
        const Ints position = Unravel(p, positions), tap = Unravel(t, kernel);
        int64_t source = 0;
        bool inside = true;
        for (int axis = 0; axis < rank; ++axis) {
          const int64_t at =
              position[axis] * strides[axis] + tap[axis] * dilations[axis] - pads[axis];
          inside = inside && at >= 0 && at < image[axis];
          source = source * image[axis] + at;
        }
        if (inside) visit(p, t, source);
      }
    }
  }

  std::mt19937 random;
  int rank;
  Ints kernel, strides, dilations, pads, input;
};

Ints Spatial(const Tensor& x) { return {x.dims().begin() + 2, x.dims().end()}; }

TEST_CASE("Conv and ConvTranspose follow their definitions") {
  for (int seed = 0; seed < 48; ++seed) {
    RandomWindow window(seed);
    const bool transposed = seed % 5 < 2;
    const int64_t groups = window.Between(1, 2);
    // Per group, on the sides of the image and of the window's positions.
    const int64_t channels = window.Between(1, 2), filters = window.Between(1, 7);
    const std::string op =
        window.Op(transposed ? "ConvTranspose" : "Conv", absl::StrCat("group = ", groups));
    CAPTURE(op, window.input, channels, filters);
    const int64_t x_channels = groups * (transposed ? filters : channels);
    const int64_t y_channels = groups * (transposed ? channels : filters);
    const Tensor x = RandomTensor(DType::kFloat, Image(2, x_channels, window.input), 1);
    const Tensor w =
        RandomTensor(DType::kFloat, Image(groups * filters, channels, window.kernel), 2);
    const Tensor b = RandomTensor(DType::kFloat, {y_channels}, 3);
    const Tensor y = OneOp{op}.Run({x, w, b});

    const Ints image = Spatial(transposed ? y : x), positions = Spatial(transposed ? x : y);
    const int64_t image_size = Count(image), count = Count(positions), taps = Count(window.kernel);
    std::vector<double> expected(y.size());
    const int64_t plane = Count(Spatial(y));
    for (int64_t i = 0; i < y.size(); ++i) expected[i] = b.data<float>()[i / plane % y_channels];
    window.ForEachTap(image, positions, [&](int64_t position, int64_t tap, int64_t source) {
      for (int64_t filter = 0; filter < 2 * groups * filters; ++filter) {
        for (int64_t channel = 0; channel < channels; ++channel) {
          const int64_t in_image = (filter / filters * channels + channel) * image_size + source;
          const int64_t in_positions = filter * count + position;
          expected[transposed ? in_image : in_positions] +=
              x.data<float>()[transposed ? in_positions : in_image] *
              w.data<float>()[(filter % w.dim(0) * channels + channel) * taps + tap];
        }
      }
    });
    const Tensor wanted = As(DType::kFloat, Tensor::Of(expected, y.dims()));
    ForEachSimdTarget([&] { CheckClose(OneOp{op}.Run({x, w, b}), wanted); });
    if (transposed) continue;
    const Tensor still = Tensor::Of(std::vector<float>(2 * taps * window.rank * count),
                                    Image(2, taps * window.rank, positions));
    CheckClose(OneOp{"Deform" + op}.Run({x, w, still, b}), wanted);
  }
}

TEST_CASE("ConvInteger equals Conv of the centered values, in any signs") {
  for (int seed = 0; seed < 24; ++seed) {
    RandomWindow window(seed);
    const int64_t groups = window.Between(1, 2), channels = window.Between(1, 5);
    const int64_t filters = groups * window.Between(1, 7);
    const auto bytes = [&](bool is_signed, const Ints& dims) {
      Ints values(Count(dims));
      for (int64_t& value : values) value = window.Between(0, 255);
      return As(is_signed ? DType::kInt8 : DType::kUint8, Tensor::Of(values, dims));
    };
    const auto centered = [](const Tensor& x, const Tensor& zero) {
      Ints dims(x.rank(), 1);
      dims[0] = zero.size();
      return OneOp{"Sub"}.Run({As(DType::kDouble, x), As(DType::kDouble, zero).Reshaped(dims)});
    };
    const Tensor x = bytes(seed & 1, Image(2, groups * channels, window.input));
    const Tensor w = bytes(seed & 2, Image(filters, channels, window.kernel));
    const Tensor x_zero = bytes(seed & 1, {}), w_zero = bytes(seed & 2, {filters});
    const std::string group = absl::StrCat("group = ", groups);
    CAPTURE(window.Op("", group), x.dims(), w.dims());
    const Tensor expected =
        OneOp{window.Op("Conv", group)}.Run({centered(x, x_zero), centered(w, w_zero)});
    ForEachSimdTarget([&] {
      OneOp{window.Op("ConvInteger", group)}.Gives({x, w, x_zero, w_zero},
                                                   {As(DType::kInt32, expected)});
    });
  }
}

TEST_CASE("Col2Im adds each tap into its place") {
  for (int seed = 0; seed < 48; ++seed) {
    const RandomWindow window(seed);
    const Tensor image = RandomTensor(DType::kFloat, Image(2, 3, window.input));
    const Ints positions = Spatial(OneOp{window.Op("MaxPool", "ceil_mode = 0")}.Run({image}));
    const int64_t taps = Count(window.kernel), count = Count(positions), size = Count(window.input);
    const Tensor x = RandomTensor(DType::kInt64, {2, 3 * taps, count});
    Ints expected(image.size());
    window.ForEachTap(window.input, positions, [&](int64_t position, int64_t tap, int64_t place) {
      for (int64_t plane = 0; plane < 6; ++plane) {
        expected[plane * size + place] +=
            x.data<int64_t>()[(plane * taps + tap) * count + position];
      }
    });
    const DType dtype = seed % 2 ? DType::kInt64 : DType::kFloat;
    OneOp{absl::StrFormat("Col2Im<strides = %s, dilations = %s, pads = %s>",
                          ToString(window.strides), ToString(window.dilations),
                          ToString(window.pads))}
        .Gives({*Convert(x, dtype), Tensor::Vector(window.input), Tensor::Vector(window.kernel)},
               {*Convert(Tensor::Of(expected, image.dims()), dtype)});
  }
}

TEST_CASE("pools follow their definitions") {
  for (int seed = 0; seed < 36; ++seed) {
    const RandomWindow window(seed);
    const std::string rounding = absl::StrCat("ceil_mode = ", seed % 2);
    CAPTURE(window.Op("Pool", rounding), window.input);
    const Tensor x = RandomTensor(DType::kDouble, Image(1, 1, window.input));
    const Tensor y = OneOp{window.Op("MaxPool", rounding)}.Run({x});
    std::vector<double> maxima(y.size(), -INFINITY), means(y.size()), counts(y.size());
    window.ForEachTap(window.input, Spatial(y), [&](int64_t position, int64_t, int64_t source) {
      const double value = x.data<double>()[source];
      maxima[position] = std::max(maxima[position], value);
      means[position] += (value - means[position]) / ++counts[position];
    });
    CheckClose(y, Tensor::Of(maxima, y.dims()));
    CheckClose(OneOp{window.Op("AveragePool", rounding)}.Run({x}), Tensor::Of(means, y.dims()));
  }
}

TEST_CASE("windows cope with empty inputs and refuse absurd parameters") {
  const char* row = "float[1,1,3] {1, 2, 3}";
  OneOp{"Conv"}.Gives({"float[1,0,2] {}", "float[1,0,1] {}", "float[1] {7}"},
                      {"float[1,1,2] {7, 7}"});
  OneOp{"Conv<pads = [1, 1]>"}.Gives({"float[1,1,0] {}", "float[1,1,1] {1}"},
                                     {"float[1,1,2] {0, 0}"});
  OneOp{"Conv"}.Gives({"float[0,1,3] {}", row}, {"float[0,1,1] {}"});
  OneOp{"Conv<strides = [0]>"}.Refuses({row, row}, "strides");
  OneOp{"Conv<group = 0>"}.Refuses({row, row}, "group");
  OneOp{"Conv"}.Refuses({row, "float[1,3,1] {1, 2, 3}"}, "channels");
  OneOp{"Conv<dilations = [1000000000], pads = [1000000000, 1000000000]>"}.Refuses({row, row},
                                                                                   "too large");
  OneOp{"MaxPool<kernel_shape = [9]>"}.Refuses({row}, "larger than");
  OneOp{"MaxUnpool<kernel_shape = [1]>"}.Refuses({row, "int64[1,1,3] {0, 1, 3}"}, "out of range");
}

TEST_CASE("ConvInteger is exact beyond the mantissa of a float") {
  const Tensor x = Tensor::Of(std::vector<uint8_t>(1001, 255), {1, 1001, 1});
  CheckClose(OneOp{"ConvInteger"}.Run({x, x}), T("int32[1,1,1] {65090025}"));
}

}  // namespace
}  // namespace onnx_opt
