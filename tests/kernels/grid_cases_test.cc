// The cases of GridSample on which runtimes disagree.
#include <cmath>

#include "tests/kernels/backends.h"

namespace onnx_opt {
namespace {

constexpr char kRow[] = "float[1,1,4] {10,20,30,40}";

Tensor Point(float coordinate) { return Tensor::Of<float>({coordinate}, {1, 1, 1}); }

struct GridCases {
  OneOp GridSample(std::string_view mode, std::string_view padding, int aligned = 0,
                   int opset = 22) const {
    return {absl::StrCat("GridSample<mode=\"", mode, "\", padding_mode=\"", padding,
                         "\", align_corners=", aligned, ">"),
            opset, 1, device};
  }

  // Other kernels serve two axes, and many channels. They must all agree.
  float Sample(std::string_view mode, std::string_view padding, float coordinate) const {
    const OneOp op = GridSample(mode, padding);
    const float sample = *op.Run({kRow, Point(coordinate)}).data<float>();
    for (const int64_t channels : {1, 16}) {
      const Tensor shape = Tensor::Vector<int64_t>({1, channels, 1, 4});
      const Tensor y = op.Run(
          {OneOp{"Expand"}.Run({kRow, shape}), Tensor::Of<float>({coordinate, 0}, {1, 1, 1, 2})});
      CheckClose(y, Tensor::Of(std::vector(channels, sample), y.dims()));
    }
    return sample;
  }

  Device* device = EACH_DEVICE();
};

TEST_CASE_METHOD(GridCases, "GridSample pads each tap, not the position") {
  CHECK(std::abs(Sample("cubic", "border", -1.125f) - 9.648f) < 1e-3f);
  CHECK(Sample("nearest", "reflection", -1.5f) == 20);
  CHECK(Sample("linear", "zeros", 1) == 20);
  CHECK(Sample("nearest", "zeros", 0.5f) == 30);  // 2.5 rounds to even.
  for (const char* mode : {"nearest", "linear", "cubic"}) {
    GridSample(mode, "reflection", 1).Gives({Point(7), Point(3.3f)}, {Point(7)});
  }
}

TEST_CASE_METHOD(GridCases,
                 "GridSample exposes NaN coordinates, and takes the limit of infinite ones") {
  for (const char* padding : {"zeros", "border", "reflection"}) {
    CHECK(std::isnan(Sample("linear", padding, NAN)));
    CHECK(std::isnan(Sample("cubic", padding, NAN)));
    CHECK(Sample("nearest", padding, NAN) == (*padding == 'z' ? 0 : 10));
  }
  CHECK(Sample("linear", "zeros", INFINITY) == 0);
  CHECK(Sample("linear", "border", INFINITY) == 40);
  CHECK(std::isnan(Sample("linear", "reflection", INFINITY)));
  CHECK(Sample("linear", "border", 1e10f) == 40);
  CHECK(Sample("linear", "reflection", 1e10f) == 10);
  // Even where the other coordinate is outside.
  GridSample("linear", "zeros")
      .Gives({"float[1,1,1,1] {1}", "float[1,1,1,2] {nan,9}"}, {"float[1,1,1,1] {nan}"});
  GridSample("linear", "zeros")
      .Gives({"float[1,1,1,2] {1,2}", "float[1,1,2,2] {nan,9,9,nan}"},
             {"float[1,1,1,2] {nan,nan}"});
}

TEST_CASE_METHOD(GridCases, "GridSample does not skip a tap of weight zero") {
  GridSample("linear", "border", 1).Gives({"float[1,1,2] {1,inf}", Point(-1)}, {Point(NAN)});
}

TEST_CASE_METHOD(GridCases, "GridSample takes every element type") {
  GridSample("linear", "border").Gives({"int32[1,1,2] {0,-3}", Point(0)}, {"int32[1,1,1] {-1}"});
  GridSample("cubic", "border")
      .Gives({"uint8[1,1,4] {0,0,255,255}", "float[1,2,1] {-0.5,0.5}"}, {"uint8[1,1,2] {0,255}"});
  GridSample("nearest", "zeros")
      .Gives({R"(string[1,1,2] {"a","b"})", "float[1,2,1] {0.5,2}"}, {R"(string[1,1,2] {"b",""})"});
  GridSample("linear", "zeros")
      .Refuses({"bool[1,1,1] {1}", Point(0)}, "only in the mode 'nearest'");
  GridSample("linear", "zeros").Gives({kRow, "double[1,1,1] {0}"}, {Point(25)});
}

TEST_CASE_METHOD(GridCases, "GridSample computes halves in float and rounds once") {
  const Tensor x = RandomTensor(DType::kFloat16, {1, 1, 1000});
  const Tensor grid = RandomTensor(DType::kFloat16, {1, 50, 1}, 1);
  const OneOp op = GridSample("linear", "reflection");
  const Tensor wide = op.Run({As(DType::kFloat, x), As(DType::kFloat, grid)});
  CHECK(SameBits(op.Run({x, grid}), As(DType::kFloat16, wide)));
}

TEST_CASE_METHOD(GridCases, "GridSample gives the image back at its own pixels, in any rank") {
  for (const Ints& spatial : {Ints{5}, {40, 30}, {3, 4, 2}, {2, 3, 2, 3}}) {
    Ints image = spatial, points = spatial;
    image.insert(image.begin(), {2, 3});
    points.insert(points.begin(), 2);
    points.push_back(std::ssize(spatial));
    const Tensor x = RandomTensor(DType::kDouble, image);
    std::vector<double> grid;
    for (int64_t point = 0; point < x.size() / 3; ++point) {
      for (int64_t axis = std::ssize(spatial) - 1, rest = point; axis >= 0;
           rest /= spatial[axis--]) {
        grid.push_back((2.0 * (rest % spatial[axis]) + 1) / spatial[axis] - 1);
      }
    }
    for (const char* mode : {"nearest", "linear", "cubic"}) {
      GridSample(mode, "zeros").Gives({x, Tensor::Of(grid, points)}, {x});
    }
  }
}

TEST_CASE_METHOD(GridCases, "GridSample is strict about mode names, ranks and empty images") {
  const Operands planar = {"float[1,1,1,1] {3}", "float[1,1,1,2] {0,0}"};
  GridSample("bilinear", "zeros", 0, 16).Gives(planar, {planar[0]});
  GridSample("linear", "zeros", 0, 16).Refuses(planar, "mode is 'linear'");
  GridSample("bilinear", "zeros", 0, 20).Refuses(planar, "mode is 'bilinear'");
  GridSample("nearest", "zeros", 0, 16).Refuses({kRow, Point(0)}, "must have rank 4");
  const OneOp op = GridSample("linear", "zeros");
  op.Gives({"float[1,1,0] {}", "float[1,0,1] {}"}, {"float[1,1,0] {}"});
  op.Refuses({"float[1,1,0] {}", Point(0)}, "empty image");
}

}  // namespace
}  // namespace onnx_opt
