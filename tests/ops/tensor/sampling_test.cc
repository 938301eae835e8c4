// GridSample, with the cases on which runtimes disagree; Resize; and the operators on boxes.
#include <cmath>

#include "onnx_opt/ops/convert.h"
#include "onnx_opt/tests/support/one_op.h"

namespace onnx_opt {
namespace {

constexpr char kRow[] = "float[1,1,4] {10,20,30,40}";

OneOp GridSample(std::string_view mode, std::string_view padding, int aligned = 0, int opset = 22) {
  return {absl::StrCat("GridSample<mode=\"", mode, "\", padding_mode=\"", padding,
                       "\", align_corners=", aligned, ">"),
          opset};
}

Tensor Point(float coordinate) { return Tensor::Of<float>({coordinate}, {1, 1, 1}); }

float Sample(std::string_view mode, std::string_view padding, float coordinate) {
  return *GridSample(mode, padding).Run({kRow, Point(coordinate)}).data<float>();
}

TEST_CASE("GridSample pads each tap, not the position") {
  CHECK(std::abs(Sample("cubic", "border", -1.125f) - 9.648f) < 1e-3f);
  CHECK(Sample("nearest", "reflection", -1.5f) == 20);
  CHECK(Sample("linear", "zeros", 1) == 20);
  CHECK(Sample("nearest", "zeros", 0.5f) == 30);  // 2.5 rounds to even.
  for (const char* mode : {"nearest", "linear", "cubic"}) {
    GridSample(mode, "reflection", 1).Gives({Point(7), Point(3.3f)}, {Point(7)});
  }
}

TEST_CASE("GridSample exposes NaN coordinates, and takes the limit of infinite ones") {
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
}

TEST_CASE("GridSample does not skip a tap of weight zero") {
  GridSample("linear", "border", 1).Gives({"float[1,1,2] {1,inf}", Point(-1)}, {Point(NAN)});
}

TEST_CASE("GridSample takes every element type") {
  GridSample("linear", "border").Gives({"int32[1,1,2] {0,-3}", Point(0)}, {"int32[1,1,1] {-1}"});
  GridSample("cubic", "border")
      .Gives({"uint8[1,1,4] {0,0,255,255}", "float[1,2,1] {-0.5,0.5}"}, {"uint8[1,1,2] {0,255}"});
  GridSample("nearest", "zeros")
      .Gives({R"(string[1,1,2] {"a","b"})", "float[1,2,1] {0.5,2}"}, {R"(string[1,1,2] {"b",""})"});
  GridSample("linear", "zeros")
      .Refuses({"bool[1,1,1] {1}", Point(0)}, "only in the mode 'nearest'");
  GridSample("linear", "zeros").Gives({kRow, "double[1,1,1] {0}"}, {Point(25)});
}

TEST_CASE("GridSample computes halves in float and rounds once") {
  const auto as = [](const Tensor& x, DType dtype) { return Ok(Convert(x, dtype)); };
  const Tensor x = RandomTensor(DType::kFloat16, {1, 1, 1000});
  const Tensor grid = RandomTensor(DType::kFloat16, {1, 50, 1}, 1);
  const OneOp op = GridSample("linear", "reflection");
  CHECK(SameBits(op.Run({x, grid}),
                 as(op.Run({as(x, DType::kFloat), as(grid, DType::kFloat)}), DType::kFloat16)));
}

TEST_CASE("GridSample gives the image back at its own pixels, in any rank") {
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

TEST_CASE("GridSample is strict about mode names, ranks and empty images") {
  const Operands planar = {"float[1,1,1,1] {3}", "float[1,1,1,2] {0,0}"};
  GridSample("bilinear", "zeros", 0, 16).Gives(planar, {planar[0]});
  GridSample("linear", "zeros", 0, 16).Refuses(planar, "mode is 'linear'");
  GridSample("bilinear", "zeros", 0, 20).Refuses(planar, "mode is 'bilinear'");
  GridSample("nearest", "zeros", 0, 16).Refuses({kRow, Point(0)}, "must have rank 4");
  const OneOp op = GridSample("linear", "zeros");
  op.Gives({"float[1,1,0] {}", "float[1,0,1] {}"}, {"float[1,1,0] {}"});
  op.Refuses({"float[1,1,0] {}", Point(0)}, "empty image");
}

TEST_CASE("Resize in opset 10 is asymmetric, and rounds up when it shrinks") {
  OneOp{"Resize", 10}.Gives({"float[5] {1,2,3,4,5}", "float[1] {0.6}"}, {"float[3] {1,3,5}"});
  OneOp{R"(Resize<mode="linear">)", 10}.Gives({"float[2] {0,2}", "float[1] {2}"},
                                              {"float[4] {0,1,2,2}"});
}

TEST_CASE("Resize with align_corners counts a fractional length from opset 19 on") {
  const char* call = R"(Resize<mode="linear", coordinate_transformation_mode="align_corners">)";
  const Operands inputs = {"float[5] {0,3,6,9,12}", "", "float[1] {0.5}"};
  OneOp{call, 18}.Gives(inputs, {"float[2] {0,12}"});
  OneOp{call, 19}.Gives(inputs, {"float[2] {0,8}"});
}

TEST_CASE("Resize rounds and saturates integers, and copies strings") {
  OneOp{R"(Resize<mode="cubic">)"}.Gives({"uint8[2] {0,255}", "", "float[1] {2}"},
                                         {"uint8[4] {0,58,197,255}"});
  OneOp{"Resize", 11}.Gives(
      {R"(string[2] {"a","b"})", "float[0] {}", "float[0] {}", "int64[1] {4}"},
      {R"(string[4] {"a","a","b","b"})"});
}

TEST_CASE("Resize refuses scales and sizes that mean nothing") {
  const OneOp resize{"Resize"};
  const Operand x = "float[2] {1,2}";
  resize.Refuses({x, "", "float[1] {nan}"}, "a scale is nan");
  resize.Refuses({x, "", "float[1] {2}", "int64[1] {4}"}, "both scales and sizes");
  resize.Refuses({x}, "0 scales or sizes");
  resize.Refuses({"float[0] {}", "", "", "int64[1] {4}"}, "empty axis");
  OneOp{R"(Resize<coordinate_transformation_mode="tf_crop_and_resize">)"}.Refuses(
      {x, "", "float[1] {2}"}, "roi must have 2 elements");
}

TEST_CASE("region pooling checks its regions") {
  const Operand x = "float[1,1,2,3] {1,5,2, 4,3,6}";
  const OneOp max_pool{"MaxRoiPool<pooled_shape=[1,2]>"};
  max_pool.Gives({x, "float[2,5] {0,0,0,2,1, 0,7,7,9,9}"}, {"float[2,1,1,2] {5,6,0,0}"});
  max_pool.Refuses({x, "float[1,5] {1,0,0,2,1}"}, "index 1 is out of range");
  max_pool.Refuses({x, "float[1,5] {0,0,0,nan,1}"}, "cannot pool");
  OneOp{"RoiAlign", 16}.Gives({x, "float[1,4] {0,0,1,1}", "int64[1] {0}"}, {"float[1,1,1,1] {1}"});
  OneOp{"RoiAlign", 10}.Gives({x, "float[1,4] {0,0,1,1}", "int64[1] {0}"},
                              {"float[1,1,1,1] {3.25}"});
  OneOp{"RoiAlign"}.Refuses({x, "float[1,4] {0,0,1e30,1}", "int64[1] {0}"}, "cannot sample");
  OneOp{"RoiAlign"}.Gives({x, "float[0,4] {}", "int64[0] {}"}, {"float[0,1,1,1] {}"});
}

TEST_CASE("NonMaxSuppression can select nothing") {
  const OneOp op{"NonMaxSuppression"};
  op.Gives({"float[1,0,4] {}", "float[1,2,0] {}", "int64 {5}"}, {"int64[0,3] {}"});
  op.Gives({"float[1,1,4] {0,0,1,1}", "float[1,1,1] {1}"}, {"int64[0,3] {}"});
  op.Refuses({"float[1,1,4] {0,0,1,1}", "float[1,1,2] {1,1}"}, "boxes and scores differ");
}

}  // namespace
}  // namespace onnx_opt
