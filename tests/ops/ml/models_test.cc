// Linear models, support vector machines and trees.
#include "onnx_opt/tests/support/one_op.h"

namespace onnx_opt {
namespace {

constexpr char kRows[] = "float[2,2] {1,2, -1,0.5}";

template <typename... Parts>
OneOp Regressor(const Parts&... call) {
  return {absl::StrCat("ai.onnx.ml.", call...), 3};
}

template <typename... Parts>
OneOp Classifier(const Parts&... call) {
  return {Regressor(call...).call, 3, 2};
}

TEST_CASE("LinearRegressor takes rows or one vector") {
  const OneOp op =
      Regressor("LinearRegressor<targets=2, coefficients=[1.0,2.0,3.0,4.0], intercepts=[0.5,0.0]>");
  op.Gives({kRows}, {"float[2,2] {5.5,11, 0.5,-1}"});
  op.Gives({"int64[2] {1,0}"}, {"float[1,2] {1.5,3}"});
  op.Gives({"double[0,2] {}"}, {"float[0,2] {}"});
  op.Refuses({"float[1,3] {1,2,3}"}, "coefficients has 4 elements, but needs 2 x 3");
}

TEST_CASE("post transforms") {
  const auto after = [](const char* transform) {
    return Regressor(R"(LinearRegressor<targets=3, coefficients=[0.0,0.5,0.975], post_transform=")",
                     transform, "\">");
  };
  const OpInput one = "float[1] {1}";
  after("SOFTMAX").Gives({one}, {"float[1,3] {0.188683,0.311086,0.500231}"});
  after("SOFTMAX_ZERO").Gives({one}, {"float[1,3] {0,0.383433,0.616567}"});
  after("LOGISTIC").Gives({one}, {"float[1,3] {0.5,0.622459,0.726115}"});
  after("PROBIT").Gives({one}, {"float[1,3] {-inf,0,1.959964}"});
}

TEST_CASE("LinearClassifier has a plane for each class, or one for two") {
  Classifier(R"(LinearClassifier<coefficients=[1.0,0.0,0.0,0.25], classlabels_strings=["a","b"]>)")
      .Gives({kRows}, {R"(string[2] {"a","b"})", "float[2,2] {1,0.5, -1,0.125}"});
  Classifier("LinearClassifier<coefficients=[1.0,0.0], intercepts=[0.5], classlabels_ints=[3,7]>")
      .Gives({kRows}, {"int64[2] {7,3}", "float[2,2] {-1.5,1.5, 0.5,-0.5}"});
}

TEST_CASE("SVMRegressor applies its kernel") {
  const char* machine = R"(SVMRegressor<n_supports=1, support_vectors=[1.0,1.0], coefficients=[2.0],
      rho=[-3.0], kernel_type="POLY", kernel_params=[0.5,1.0,2.0])";
  Regressor(machine, ">").Gives({kRows}, {"float[2,1] {9.5,-1.875}"});
  Regressor(machine, ", one_class=1>").Gives({kRows}, {"float[2,1] {1,-1}"});
}

// The expected values are ONNX Runtime's.
TEST_CASE("SVMClassifier votes by pairs, and couples their probabilities") {
  const char* machine = R"(SVMClassifier<classlabels_ints=[4,5,6], vectors_per_class=[1,1,1],
      kernel_type="RBF", kernel_params=[0.5,0.0,3.0], support_vectors=[1.0,1.0,-1.0,0.0,0.0,3.0],
      coefficients=[1.0,-1.0,-1.0,1.0,1.0,-1.0], rho=[0.1,0.0,-0.1])";
  Classifier(machine, ">")
      .Gives({kRows},
             {"int64[2] {4,5}",
              "float[2,3] {0.688215,0.2386512,-0.4495638, -0.6630639,0.0927839,0.7558478}"});
  Classifier(machine, ", prob_a=[-2.0,-3.0,-1.0], prob_b=[0.1,0.0,0.2]>")
      .Gives({kRows},
             {"int64[2] {4,5}",
              "float[2,3] {0.5666004,0.1530701,0.2803295, 0.1875684,0.5603176,0.2521141}"});
  Classifier(machine, ", prob_a=[1.0]>").Refuses({kRows}, "prob_a has 1 elements");
}

// Two trees: x0 <= 0 ? leaf : leaf, and a lone leaf.
std::string Stumps(std::string_view prefix, std::string_view ids, std::string_view weights,
                   std::string_view if_true = "1") {
  return absl::StrCat(
      R"(nodes_treeids=[0,0,0,5], nodes_nodeids=[0,1,2,0], nodes_featureids=[0,0,0,0],
         nodes_modes=["BRANCH_LEQ","LEAF","LEAF","LEAF"], nodes_values=[0.0,0.0,0.0,0.0],
         nodes_missing_value_tracks_true=[1,0,0,0], nodes_falsenodeids=[2,0,0,0],
         nodes_truenodeids=[)",
      if_true, ",0,0,0], ", prefix, "_treeids=[0,0,5], ", prefix, "_nodeids=[1,2,0], ", prefix,
      "_ids=", ids, ", ", prefix, "_weights=", weights);
}

TEST_CASE("TreeEnsembleRegressor aggregates, and routes missing values") {
  const auto with = [](const char* aggregate) {
    return Regressor("TreeEnsembleRegressor<n_targets=1, base_values=[10.0], aggregate_function=\"",
                     aggregate, "\", ", Stumps("target", "[0,0,0]", "[1.0,4.0,2.0]"), ">");
  };
  const OpInput x = "double[3,1] {0, 1e-300, nan}";
  with("SUM").Gives({x}, {"float[3,1] {13,16,13}"});
  with("AVERAGE").Gives({x}, {"float[3,1] {11.5,13,11.5}"});
  with("MIN").Gives({x}, {"float[3,1] {11,12,11}"});
  with("MAX").Gives({x}, {"float[3,1] {12,14,12}"});
}

TEST_CASE("TreeEnsembleClassifier derives two classes from one score") {
  const auto with = [](const char* ids, const char* weights) {
    return Classifier("TreeEnsembleClassifier<classlabels_int64s=[3,7], ",
                      Stumps("class", ids, weights), ">");
  };
  with("[0,0,0]", "[0.0,0.5,0.25]")
      .Gives({kRows}, {"int64[2] {7,3}", "float[2,2] {0.25,0.75, 0.75,0.25}"});
  with("[0,0,0]", "[-1.0,0.0,0.25]")
      .Gives({kRows}, {"int64[2] {7,3}", "float[2,2] {-0.25,0.25, 0.75,-0.75}"});
  with("[0,1,0]", "[1.0,2.0,0.5]").Gives({kRows}, {"int64[2] {7,3}", "float[2,2] {0.5,2, 1.5,0}"});
}

TEST_CASE("malformed trees are errors") {
  const auto with = [](const char* ids, const char* if_true) {
    return Regressor("TreeEnsembleRegressor<", Stumps("target", ids, "[1.0,4.0,2.0]", if_true),
                     ">");
  };
  with("[0,0,0]", "0").Refuses({kRows}, "cycle");
  with("[0,0,0]", "9").Refuses({kRows}, "leads to no node");
  with("[0,1,0]", "1").Refuses({kRows}, "no target 1");
  with("[0,0]", "1").Refuses({kRows}, "target_ids has 2 elements");
  with("[0,0,0]", "1").Refuses({"float[1,0] {}"}, "index 0 is out of range");
}

}  // namespace
}  // namespace onnx_opt
