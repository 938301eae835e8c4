// The cases of Pad on which runtimes disagree.
#include "tests/kernels/backends.h"

namespace onnx_opt {
namespace {

constexpr char kRow[] = "float[4] {1,2,3,4}";

struct PadCases {
  OneOp Pad(std::string_view mode, int opset = 21) const {
    return {absl::StrCat("Pad<mode=\"", mode, "\">"), opset, 1, device};
  }

  Device* device = EACH_DEVICE();
};

TEST_CASE_METHOD(PadCases, "Pad crops first, and pads with what is left") {
  Pad("constant").Gives({kRow, "int64[2] {-1,-2}"}, {"float[1] {2}"});
  Pad("wrap").Gives({kRow, "int64[2] {-1,2}"}, {"float[5] {2,3,4,2,3}"});
  Pad("reflect").Gives({kRow, "int64[2] {-2,2}"}, {"float[4] {3,4,3,4}"});
  Pad("constant").Gives({kRow, "int64[2] {-5,3}"}, {"float[2] {0,0}"});
  Pad("edge").Refuses({kRow, "int64[2] {-4,2}"}, "keeps no element");
  Pad("constant").Refuses({kRow, "int64[2] {-3,-2}"}, "negative size");
}

TEST_CASE_METHOD(PadCases, "Pad repeats periodically beyond the axis's length") {
  Pad("reflect").Gives({kRow, "int64[2] {4,0}"}, {"float[8] {3,4,3,2,1,2,3,4}"});
  Pad("wrap").Gives({kRow, "int64[2] {5,0}"}, {"float[9] {4,1,2,3,4,1,2,3,4}"});
  Pad("reflect").Gives({"float[1] {7}", "int64[2] {1,2}"}, {"float[4] {7,7,7,7}"});
}

TEST_CASE_METHOD(PadCases, "Pad takes scalars and empty tensors") {
  Pad("constant").Gives({"float[0] {}", "int64[2] {1,1}", "float {5}"}, {"float[2] {5,5}"});
  for (const char* mode : {"reflect", "edge", "wrap"}) {
    Pad(mode).Refuses({"float[0] {}", "int64[2] {1,1}"}, "keeps no element");
    Pad(mode).Gives({"float[0,2] {}", "int64[4] {0,1,0,1}"}, {"float[0,4] {}"});
    Pad(mode).Gives({"float {3}", "int64[0] {}"}, {"float {3}"});
  }
}

TEST_CASE_METHOD(PadCases, "Pad refuses what is undefined") {
  const OneOp pad = Pad("constant");
  pad.Refuses({kRow, "int64[4] {1,1,1,1}", "", "int64[2] {0,-1}"}, "repeated");
  pad.Refuses({kRow, "int64[2] {1,1}", "", "int64[1] {-2}"}, "out of range");
  pad.Refuses({kRow, "int64[2] {1,1}", "float[2] {1,2}"}, "must be a scalar");
  pad.Refuses({kRow, "int64[1] {1}"}, "do not match");
  pad.Refuses({kRow, "int64[2] {9223372036854775807,-9223372036854775807}"}, "too large");
  Pad("wrap", 18).Refuses({kRow, "int64[2] {1,1}"}, "mode is 'wrap'");
}

TEST_CASE_METHOD(PadCases, "Pad takes every element type and opset") {
  const OneOp pad = Pad("constant");
  pad.Gives({R"(string[1] {"a"})", "int64[2] {1,0}"}, {R"(string[2] {"","a"})"});
  pad.Gives({"bool[1] {1}", "int64[2] {0,1}"}, {"bool[2] {1,0}"});
  pad.Gives({"int16[1] {1}", "int64[2] {0,1}", "int16 {-2}"}, {"int16[2] {1,-2}"});
  OneOp{"Pad<paddings=[1,0], value=9.0>", 1, 1, device}.Gives({"double[1] {1}"},
                                                              {"double[2] {9,1}"});
  OneOp{"Pad<pads=[0,1], value=9.0>", 10, 1, device}.Gives({"float[1] {1}"}, {"float[2] {1,9}"});
}

}  // namespace
}  // namespace onnx_opt
