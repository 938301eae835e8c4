// Feature preparation, encoders and maps.
#include "onnx_opt/tests/support/one_op.h"

namespace onnx_opt {
namespace {

OneOp Ml(std::string_view call, int opset = 3) {
  return {absl::StrCat("ai.onnx.ml.", call), opset};
}

TEST_CASE("Scaler and Normalizer give floats") {
  Ml("Scaler<offset=[1.0,2.0], scale=[0.5]>").Gives({"int32[2] {3,3}"}, {"float[2] {1,0.5}"});
  Ml("Scaler<offset=[1.0,2.0], scale=[0.5]>").Refuses({"float[3] {1,2,3}"}, "for 3 features");
  const OpInput x = "double[2,2] {3,-4, 0,0}";
  Ml(R"(Normalizer<norm="L2">)").Gives({x}, {"float[2,2] {0.6,-0.8, 0,0}"});
  Ml(R"(Normalizer<norm="L1">)").Gives({x}, {"float[2,2] {0.428571,-0.571429, 0,0}"});
  Ml("Normalizer").Gives({x}, {"float[2,2] {1,-1.333333, 0,0}"});
}

TEST_CASE("Imputer finds NaN, and keeps large integers exact") {
  Ml("Imputer<imputed_value_floats=[7.0,8.0], replaced_value_float=nan>")
      .Gives({"float[2,2] {nan,1, 2,nan}"}, {"float[2,2] {7,1, 2,8}"});
  Ml("Imputer<imputed_value_int64s=[5]>")
      .Gives({"int64[2] {0,9007199254740993}"}, {"int64[2] {5,9007199254740993}"});
}

TEST_CASE("features are extracted and joined") {
  Ml("ArrayFeatureExtractor").Gives({"float[3] {1,2,3}", "int64[2] {2,0}"}, {"float[1,2] {3,1}"});
  Ml("ArrayFeatureExtractor").Refuses({"float[3] {1,2,3}", "int64[1] {3}"}, "out of range");
  Ml("FeatureVectorizer<inputdimensions=[1,2]>")
      .Gives({"int64[2,2] {1,2,3,4}", "int64[2,1] {5,6}"}, {"float[2,3] {1,5,0, 3,6,0}"});
}

TEST_CASE("categories translate both ways") {
  const OneOp mapper = Ml(R"(CategoryMapper<cats_strings=["a","b"], cats_int64s=[4,9]>)");
  mapper.Gives({R"(string[2] {"b","c"})"}, {"int64[2] {9,-1}"});
  mapper.Gives({"int64[2] {4,5}"}, {R"(string[2] {"a","_Unused"})"});
  Ml(R"(LabelEncoder<classes_strings=["a","b"]>)", 1).Gives({R"(string {"b"})"}, {"int64 {1}"});
}

TEST_CASE("LabelEncoder matches NaN, and takes the last of equal keys") {
  const OneOp op = Ml("LabelEncoder<keys_floats=[1.0,nan,1.0], values_int64s=[1,2,3]>", 4);
  op.Gives({"float[3] {nan,1,2}"}, {"int64[3] {2,3,-1}"});
  op.Refuses({"int64[1] {1}"}, "cannot look up int64");
}

TEST_CASE("OneHotEncoder can insist on known categories") {
  Ml("OneHotEncoder<cats_int64s=[5,2]>").Gives({"float[2] {2.5,3}"}, {"float[2,2] {0,1, 0,0}"});
  Ml("OneHotEncoder<cats_int64s=[5,2], zeros=0>").Refuses({"int64[1] {3}"}, "no known category");
}

TEST_CASE("maps become tensors") {
  const Datum map = Datum::Map(T("int64[2] {3,1}"), T("float[2] {30,10}"));
  Ml("DictVectorizer<int64_vocabulary=[3,2,1]>").Gives({map}, {"float[1,3] {30,0,10}"});
  Ml("CastMap").Gives({map}, {"float[1,2] {10,30}"});
  Ml(R"(CastMap<cast_to="TO_INT64", map_form="SPARSE", max_map=3>)")
      .Gives({map}, {"int64[1,3] {0,10,0}"});
  Ml("CastMap").Refuses({"int64[1] {1}"}, "not a map");
}

TEST_CASE("ZipMap gives one map for each row") {
  const OneOp op = Ml(R"(ZipMap<classlabels_strings=["a","b"]>)");
  const Datum maps = op.RunAll({"float[2,2] {1,2,3,4}"})[0];
  REQUIRE(maps.items().size() == 2);
  CheckClose(maps.items()[1].keys(), T(R"(string[2] {"a","b"})"));
  CheckClose(maps.items()[1].values(), T("float[2] {3,4}"));
  op.Refuses({"float[1,3] {1,2,3}"}, "scores and labels differ");
}

}  // namespace
}  // namespace onnx_opt
