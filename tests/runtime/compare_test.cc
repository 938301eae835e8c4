#include <cmath>

#include "onnx_opt/tests/support/run.h"

namespace onnx_opt {
namespace {

TEST_CASE("a comparison tells where the largest errors are") {
  const Comparison result =
      Compare(T("float[2,2] {1, 2.5, 101, 0}"), T("float[2,2] {1, 2, 100, 0}"));
  CHECK(!result.ok());
  CHECK(result.ToString() ==
        "2 of 4 elements (50%) out of tolerance, first at [0,1]; max abs 1 at [1,0] "
        "(101, expected 100); max rel 0.25 at [0,1]; cosine 0.99998871");
}

TEST_CASE("default tolerances follow the element type and the tensor's magnitude") {
  const auto agree = [](std::string_view type, std::string_view actual, std::string_view expected) {
    return Compare(T(absl::StrCat(type, actual)), T(absl::StrCat(type, expected))).ok();
  };
  CHECK(agree("float[2]", "{1000.01, 0.01}", "{1000, 0}"));
  CHECK(!agree("double[2]", "{1000.01, 0}", "{1000, 0}"));
  CHECK(!agree("float[1]", "{1.05e-20}", "{1e-20}"));
  CHECK(!agree("float[3]", "{1.05, 1, -3e38}", "{1, 1, -3e38}"));
  CHECK(!agree("int64[1]", "{9007199254740993}", "{9007199254740992}"));
  CHECK(!agree("string[1]", R"({"a"})", R"({"b"})"));
  CHECK(Compare(T("float {1.5}"), T("float {1}"), {.absolute = 0.5}).ok());
}

TEST_CASE("NaN and infinity agree only with themselves") {
  const Comparison result = Compare(Tensor::Vector<float>({NAN, NAN, INFINITY, INFINITY, 1}),
                                    Tensor::Vector<float>({NAN, 1, INFINITY, -INFINITY, INFINITY}));
  CHECK(result.shared_nans == 1);
  CHECK(result.non_finite_mismatches == 3);
  CHECK(result.out_of_tolerance == 3);
}

TEST_CASE("types, shapes and lengths must agree") {
  const Tensor one = T("float[1] {1}");
  const auto sequence = [](std::vector<Datum> items) {
    return Datum::Sequence(DType::kFloat, std::move(items));
  };
  CHECK(Compare(one, T("float {1}")).mismatch == "is float[1], expected float[]");
  CHECK(!Compare(one, T("double[1] {1}")).ok());
  CHECK(!Compare(one, Datum()).ok());
  CHECK(Compare(sequence({one}), sequence({})).mismatch == "has 1 items, expected 0");
  CHECK(Compare(sequence({one, one}), sequence({one, T("float[1] {2}")})).first_failure ==
        Ints{1, 0});
}

}  // namespace
}  // namespace onnx_opt
