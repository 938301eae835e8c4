// Softmax, normalizations, quantization and attention, where the backend data does not reach.
#include <cmath>

#include "onnx_opt/tests/support/one_op.h"

namespace onnx_opt {
namespace {

TEST_CASE("Softmax and Hardmax flatten from their axis before opset 13") {
  const char* x = "float[1,2,2] {0, 0, 0, 0}";
  OneOp{"Softmax", 11}.Gives({x}, {"float[1,2,2] {0.25, 0.25, 0.25, 0.25}"});
  OneOp{"Softmax<axis = 1>", 13}.Gives({x}, {"float[1,2,2] {0.5, 0.5, 0.5, 0.5}"});
  OneOp{"Hardmax", 11}.Gives({x}, {"float[1,2,2] {1, 0, 0, 0}"});
  OneOp{"Hardmax<axis = 1>", 13}.Gives({x}, {"float[1,2,2] {1, 1, 0, 0}"});
}

TEST_CASE("Softmax takes huge and masked scores") {
  const Tensor x = Tensor::Of<float>({1e30, 1e30, -INFINITY, 0, NAN, 0}, {2, 3});
  const Tensor y = Tensor::Of<float>({0.5, 0.5, 0, NAN, NAN, NAN}, {2, 3});
  ForEachSimdTarget([&] { CheckClose(OneOp{"Softmax"}.Run({x}), y); });
}

TEST_CASE("LayerNormalization keeps its digits far from zero") {
  OneOp{"LayerNormalization<epsilon = 0.0>"}.Gives(
      {"float[2] {1000000, 1000002}", "float[2] {1, 2}", "float {10}"}, {"float[2] {9, 12}"});
  OneOp{"LayerNormalization"}.Refuses({"float[2] {1, 2}", "float[3] {1, 2, 3}"},
                                      "does not broadcast");
}

TEST_CASE("half types are rounded once") {
  const Tensor x = As(DType::kFloat16, RandomTensor(DType::kFloat, {3, 50}));
  const Tensor wide = As(DType::kFloat, x);
  CHECK(SameBits(OneOp{"RMSNormalization"}.Run({x, x}),
                 As(DType::kFloat16, OneOp{"RMSNormalization"}.Run({wide, wide}))));
}

TEST_CASE("normalizations read their parameters as their opset says") {
  const char* x = "float[1,2,2] {1, 1, 3, 3}";
  OneOp{"GroupNormalization<num_groups = 1, epsilon = 0.0>", 18}.Gives(
      {x, "float[1] {2}", "float[1] {1}"}, {"float[1,2,2] {-1, -1, 3, 3}"});
  OneOp{"GroupNormalization<num_groups = 1>", 21}.Refuses({x, "float[1] {2}", "float[1] {1}"},
                                                          "must have 2 elements");
  const char* ones = "float[2,2] {1, 1, 1, 1}";
  OneOp{"BatchNormalization<spatial = 0, epsilon = 0.0>", 7}.Gives(
      {x, "float[2,2] {1, 2, 3, 4}", ones, ones, ones}, {"float[1,2,2] {1, 1, 7, 9}"});
}

TEST_CASE("BatchNormalization takes rows of features") {
  OneOp{"BatchNormalization<epsilon = 0.0>"}.Gives(
      {"float[2,2] {1, 2, 3, 8}", "float[2] {2, 1}", "float[2] {10, 20}", "float[2] {1, 2}",
       "float[2] {4, 9}"},
      {"float[2,2] {10, 20, 12, 22}"});
}

TEST_CASE("RotaryEmbedding shares angles among samples, and refuses what does not fit") {
  const char* x = "float[2,1,1,3] {1, 2, 3, 4, 5, 6}";
  const char* turned = "float[2,1,1,3] {-2, 1, 3, -5, 4, 6}";
  const char *cosines = "float[2,1] {1, 0}", *sines = "float[2,1] {0, 1}";
  const OneOp op{"RotaryEmbedding<rotary_embedding_dim = 2>"};
  op.Gives({x, "float[1,1,1] {0}", "float[1,1,1] {1}"}, {turned});
  op.Gives({x, cosines, sines, "int64[1,1] {-1}"}, {turned});
  op.Refuses({x, cosines, sines, "int64[1,1] {2}"}, "out of range");
  op.Refuses({x, cosines, sines, "int64[3,1] {0, 0, 0}"}, "does not broadcast");
  op.Refuses({x, cosines, sines}, "must have 3 axes");
  OneOp{"RotaryEmbedding"}.Refuses({x, cosines, sines, "int64[1,1] {0}"}, "cannot rotate 3 of 3");
}

TEST_CASE("QuantizeLinear rounds ties to even and saturates") {
  const Tensor x = Tensor::Vector<float>({1, 3, -1, 1e30, -INFINITY});
  ForEachSimdTarget([&] {
    CHECK(OneOp{"QuantizeLinear"}.Run({x, T("float {2}"), T("int8 {1}")}).ToInts() ==
          Ints{1, 3, 1, 127, -128});
  });
  CHECK(OneOp{"QuantizeLinear"}.Run({x, T("float {2}"), T("uint16 {1}")}).ToInts() ==
        Ints{1, 3, 1, 65535, 0});
}

TEST_CASE("DequantizeLinear takes a partial last block, and checks the scale's shape") {
  const char* x = "int8[3] {1, 2, 3}";
  OneOp{"DequantizeLinear<axis = 0, block_size = 2>"}.Gives({x, "float[2] {1, 10}"},
                                                            {"float[3] {1, 2, 30}"});
  OneOp{"DequantizeLinear<axis = 0>"}.Refuses({x, "float[2] {1, 10}"}, "must have the shape [3]");
}

TEST_CASE("QLinearConv scales each filter") {
  OneOp{"QLinearConv"}.Gives(
      {"uint8[1,1,2] {3, 5}", "float {1}", "uint8 {1}", "int8[2,1,1] {1, 3}", "float[2] {1, 2}",
       "int8[2] {0, 1}", "float {2}", "uint8 {100}", "int32[2] {2, -20}"},
      {"uint8[1,2,2] {102, 103, 84, 88}"});
}

TEST_CASE("Attention over several blocks of queries equals its definition") {
  const Model fused = Parse(R"(
    g (float[2,2,200,8] q, float[2,1,200,8] k, float[2,1,200,5] v, float[2,1,1,200] mask) => (y) {
      y = Attention<is_causal = 1, scale = 1.0>(q, k, v, mask)
    })",
                            23);
  const Model spelled_out = Parse(R"(
    g (float[2,2,200,8] q, float[2,1,200,8] k, float[2,1,200,5] v, float[2,1,1,200] mask) => (y)
      <int64[2] square = {200, 200}, int64 one = {1}> {
      never = ConstantOfShape<value = float[1] {-1e30}>(square)
      future = Trilu(never, one)
      keys = Transpose<perm = [0, 1, 3, 2]>(k)
      scores = MatMul(q, keys)
      masked = Sum(scores, mask, future)
      weights = Softmax(masked)
      y = MatMul(weights, v)
    })",
                                  23);
  CheckSameOutputs(fused, spelled_out, RandomInputs(fused));
}

}  // namespace
}  // namespace onnx_opt
