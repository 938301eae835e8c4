// Resize, and the operators on boxes.
#include "onnx_opt/tests/support/one_op.h"

namespace onnx_opt {
namespace {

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
  const OpInput x = "float[2] {1,2}";
  resize.Refuses({x, "", "float[1] {nan}"}, "a scale is nan");
  resize.Refuses({x, "", "float[1] {2}", "int64[1] {4}"}, "both scales and sizes");
  resize.Refuses({x}, "0 scales or sizes");
  resize.Refuses({"float[0] {}", "", "", "int64[1] {4}"}, "empty axis");
  OneOp{R"(Resize<coordinate_transformation_mode="tf_crop_and_resize">)"}.Refuses(
      {x, "", "float[1] {2}"}, "roi must have 2 elements");
}

TEST_CASE("region pooling checks its regions") {
  const OpInput x = "float[1,1,2,3] {1,5,2, 4,3,6}";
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
