#include <bit>
#include <cfloat>
#include <cmath>
#include <numeric>
#include <random>

#include "onnx_opt/ops/convert.h"
#include "onnx_opt/tests/support/one_op.h"

namespace onnx_opt {
namespace {

// Floats of all magnitudes, many small ones, and the special values.
Tensor AssortedFloats() {
  std::vector<float> values = {0,    -0.0f,    1,         -1,       0.5,     1.5,  2.5,
                               -2.5, INFINITY, -INFINITY, NAN,      88.7,    89,   -87,
                               -100, -200,     FLT_MAX,   -FLT_MAX, FLT_MIN, 1e-40};
  std::mt19937 random(1);
  std::normal_distribution<float> normal(0, 4);
  while (values.size() < 6001) {
    values.push_back(normal(random));
    values.push_back(std::bit_cast<float>(static_cast<uint32_t>(random())));
  }
  return Tensor::Vector(values);
}

TEST_CASE("vectorized functions agree with libm in double") {
  const Tensor x = AssortedFloats();
  const auto check = [&](const std::string& op, double absolute) {
    CAPTURE(op);
    const Tensor expected = As(DType::kFloat, OneOp{op}.Run({As(DType::kDouble, x)}));
    ForEachSimdTarget(
        [&] { CheckClose(OneOp{op}.Run({x}), expected, {5 * FLT_EPSILON, absolute}); });
  };
  for (const char* op :
       {"Abs", "Neg", "Floor", "Ceil", "Round", "Reciprocal", "Sqrt", "Exp", "Log", "Erf", "Tanh",
        "Sigmoid", "Relu", "LeakyRelu", "Elu", "Selu", "Softplus", "Mish", "Swish<alpha = 2.0>"}) {
    check(op, 100 * FLT_MIN);
  }
  for (const char* op :
       {"Sign", "Softsign", "ThresholdedRelu", "Celu<alpha = 2.0>", "Asin", "Acos", "Atan"}) {
    check(op, 100 * FLT_MIN);
  }
  // Near their zeros these are exact only relative to the input.
  for (const char* op :
       {"Sin", "Cos", "HardSigmoid", "HardSwish", "Gelu", R"(Gelu<approximate = "tanh">)"}) {
    check(op, 2 * FLT_EPSILON);
  }
}

TEST_CASE("half types convert alike from float and from double") {
  std::vector<uint16_t> codes(1 << 16);
  std::iota(codes.begin(), codes.end(), 0);
  for (const DType dtype : {DType::kFloat16, DType::kBfloat16}) {
    const Tensor all = Ok(Tensor::FromRaw(dtype, {1 << 16}, Tensor::Vector(codes).ToRaw()));
    const Tensor exact = As(DType::kDouble, all);
    // Each value, and the ties between neighbours.
    std::vector<float> samples;
    for (int i = 1; i < exact.size(); ++i) {
      samples.push_back(exact.data<double>()[i]);
      samples.push_back(std::midpoint(exact.data<double>()[i - 1], exact.data<double>()[i]));
    }
    ForEachSimdTarget([&] {
      CheckClose(As(DType::kFloat, all), As(DType::kFloat, exact), {0, 0});
      for (const Tensor& x : {Tensor::Vector(samples), AssortedFloats()}) {
        CheckClose(As(dtype, x), As(dtype, As(DType::kDouble, x)), {0, 0});
      }
    });
  }
}

TEST_CASE("a double is rounded to float16 only once") {
  const Tensor above_tie = Tensor::Scalar(1 + 0x1p-11 + 0x1p-40);
  CHECK(Doubles(As(DType::kFloat16, above_tie))[0] == 1 + 0x1p-10);
}

TEST_CASE("Cast is defined out of range") {
  const Tensor x = Tensor::Vector<float>({NAN, 1e30, -INFINITY, -1.9, 300});
  CHECK(As(DType::kInt32, x).ToInts() == Ints{0, INT32_MAX, INT32_MIN, -1, 300});
  CHECK(As(DType::kInt64, x).ToInts() == Ints{0, INT64_MAX, INT64_MIN, -1, 300});
  CHECK(As(DType::kUint8, x).ToInts() == Ints{0, 255, 0, 255, 44});
  CHECK(As(DType::kBool, x).ToInts() == Ints{1, 1, 1, 1, 1});
  OneOp{"Cast<to = 3>"}.Gives({"int16[2] {200, -129}"}, {"int8[2] {-56, 127}"});
}

TEST_CASE("a Cast of floats gives the same with and without a far one among them") {
  using enum DType;
  const std::vector<double> values = {0, -0.9, 1.5, -129.5, 255.9, 70000, -2147483520, 2147483520};
  for (const DType from : {kFloat, kDouble}) {
    for (const DType to : {kInt8, kUint8, kInt16, kUint16, kInt32, kUint32, kInt64, kUint64}) {
      std::vector<double> more = values;
      more.push_back(0x1p31);
      Ints careful = *As(to, As(from, Tensor::Vector(more))).ToInts();
      CHECK(careful.back() == (to == kInt32 ? INT32_MAX : BitWidth(to) < 32 ? 0 : 1L << 31));
      careful.pop_back();
      CHECK(As(to, As(from, Tensor::Vector(values))).ToInts() == careful);
    }
  }
  CHECK(As(kInt64, T("uint32 {4294967295}")).ToInts() == Ints{4294967295});
  CHECK(As(kUint64, T("int8 {-1}")).ToInts() == Ints{-1});
}

TEST_CASE("Cast reads and writes strings") {
  OneOp{"Cast<to = 7>"}.Gives({R"(string[2] {"9007199254740993", "100.5"})"},
                              {"int64[2] {9007199254740993, 100}"});
  CheckClose(As(DType::kString, Tensor::Vector<float>({0.1, -INFINITY, NAN, 3})),
             T(R"(string[4] {"0.1", "-INF", "NaN", "3"})"));
  CHECK(Doubles(As(DType::kFloat, T(R"(string {"+inf"})")))[0] == INFINITY);
  OneOp{"Cast<to = 1>"}.Refuses({R"(string {"one"})"}, "'one' is not a number");
}

TEST_CASE("broadcasting agrees with index arithmetic") {
  std::mt19937 random(2);
  for (int trial = 0; trial < 30; ++trial) {
    // Some are long enough to be cut into tasks.
    const Ints dims = {3, 2, trial % 10 == 0 ? 701 : 5, 19};
    const auto operand = [&](uint64_t seed) {
      Ints own = dims;
      for (int64_t& size : own) size = random() % 3 == 0 ? 1 : size;
      return RandomTensor(trial % 2 == 0 ? DType::kFloat : DType::kInt32, own, seed);
    };
    const Tensor a = operand(1), b = operand(2);
    const Tensor y = OneOp{"Sub"}.Run({a, b});
    const auto offset = [&](const Tensor& x, int64_t index) {
      int64_t result = 0;
      for (int64_t axis = 3, stride = 1; axis >= 0; index /= y.dim(axis), stride *= x.dim(axis--)) {
        result += index % x.dim(axis) * (x.dim(axis) > 1 ? stride : 0);
      }
      return result;
    };
    const std::vector<double> left = Doubles(a), right = Doubles(b);
    std::vector<double> expected(y.size());
    for (int64_t i = 0; i < y.size(); ++i) expected[i] = left[offset(a, i)] - right[offset(b, i)];
    CheckClose(y, As(y.dtype(), Tensor::Of(expected, y.dims())), {0, 0});
  }
}

TEST_CASE("broadcasting covers scalars, empty tensors and the old axis attribute") {
  OneOp{"Sum"}.Gives({"float {1}", "float[2] {1, 2}", "float[2,1] {10, 20}"},
                     {"float[2,2] {12, 13, 22, 23}"});
  CHECK(OneOp{"Add"}.Run({RandomTensor(DType::kFloat, {0, 1}), T("float[2] {1, 2}")}).dims() ==
        Ints{0, 2});
  OneOp{"Add<broadcast = 1, axis = 0>", 6}.Gives({"float[2,2] {0, 0, 0, 0}", "float[2] {1, 2}"},
                                                 {"float[2,2] {1, 1, 2, 2}"});
  OneOp{"Where"}.Gives({"bool[2] {1, 0}", R"(string {"a"})", R"(string[1] {"b"})"},
                       {R"(string[2] {"a", "b"})"});
  OneOp{"PRelu"}.Refuses({"float[1] {1}", "float[2] {1, 2}"}, "does not broadcast");
}

TEST_CASE("integer arithmetic wraps, truncates and never traps") {
  const Tensor lowest = Tensor::Scalar<int64_t>(INT64_MIN);
  CHECK(OneOp{"Div"}.Run({lowest, T("int64 {-1}")}).ToInts() == Ints{INT64_MIN});
  CHECK(OneOp{"Mod"}.Run({lowest, T("int64 {-1}")}).ToInts() == Ints{0});
  CHECK(OneOp{"Abs"}.Run({lowest}).ToInts() == Ints{INT64_MIN});
  OneOp{"Div"}.Gives({"int32[2] {-7, 7}", "int32 {2}"}, {"int32[2] {-3, 3}"});
  OneOp{"Mul"}.Gives({"uint8 {200}", "uint8 {2}"}, {"uint8 {144}"});
  OneOp{"Pow"}.Gives({"int64[3] {3, 2, -1}", "int64[3] {39, -1, -3}"},
                     {"int64[3] {4052555153018976267, 0, -1}"});
  OneOp{R"(BitShift<direction = "LEFT">)"}.Gives({"uint8[2] {129, 1}", "uint8[2] {1, 200}"},
                                                 {"uint8[2] {2, 0}"});
  OneOp{"Greater"}.Gives({"uint64 {18446744073709551615}", "uint64 {1}"}, {"bool {1}"});
  OneOp{"Div"}.Refuses({"int32 {1}", "int32 {0}"}, "division by zero");
  OneOp{"Mod"}.Refuses({"uint8 {1}", "uint8 {0}"}, "division by zero");
  OneOp{"Sqrt"}.Refuses({"int32 {4}"}, "does not take");
}

TEST_CASE("integers of up to 32 bits compute as 64-bit ones do, cut to their width") {
  using enum DType;
  std::mt19937 random(3);
  for (const DType dtype : {kInt8, kUint8, kInt16, kUint16, kInt32, kUint32}) {
    const auto operand = [&](const Ints& dims) {
      constexpr int64_t kEnds[] = {INT32_MIN + 1, INT32_MAX, -1, 1, 127, 32767};
      Ints values(Ok(CheckedElementCount(dims)));
      for (int64_t& v : values) v = random() % 3 == 0 ? kEnds[random() % 6] : random() | 1;
      return As(dtype, Tensor::Of(values, dims));
    };
    const auto check = [&](const char* op, const std::vector<Tensor>& inputs) {
      CAPTURE(op, Name(dtype));
      Operands narrow, wide;
      for (const Tensor& x : inputs) {
        narrow.emplace_back(x);
        wide.emplace_back(As(kInt64, x));
      }
      const Tensor y = OneOp{op}.Run(narrow);
      CHECK(SameBits(y, As(y.dtype(), OneOp{op}.Run(wide))));
    };
    const Tensor a = operand({3, 37}), b = operand({3, 37}), column = operand({3, 1});
    for (const char* op : {"Add", "Sub", "Mul", "Div", "Mod", "Min", "Max", "Equal", "Less",
                           "GreaterOrEqual", "BitwiseXor"}) {
      check(op, {a, b});
      check(op, {a, column});
      check(op, {column, b});
    }
    check("PRelu", {a, column});
    for (const char* op : {"Abs", "Neg", "Sign", "Relu", "BitwiseNot", "ReduceMax", "ReduceMin"}) {
      check(op, {a});
    }
  }
  const char* lowest = "int32 {-2147483648}";
  OneOp{"Div"}.Gives({lowest, "int32 {-1}"}, {lowest});
  OneOp{"Mod"}.Gives({lowest, "int32 {-1}"}, {"int32 {0}"});
  OneOp{"Abs"}.Gives({lowest}, {lowest});
}

TEST_CASE("comparisons are false on NaN, and Pow takes any type of exponent") {
  const Tensor x = Tensor::Vector<float>({NAN, 1, 2, 3});
  OneOp{"Greater"}.Gives({x, "float {2}"}, {"bool[4] {0, 0, 0, 1}"});
  OneOp{"GreaterOrEqual"}.Gives({"float {2}", x}, {"bool[4] {0, 1, 1, 0}"});
  OneOp{"Pow"}.Gives({"float[2] {-2, 3}", "int64[1,1] {3}"}, {"float[1,2] {-8, 27}"});
  ForEachSimdTarget([&] {
    OneOp{"PRelu"}.Gives({"float[3] {-2, 0, 3}", Tensor::Vector<float>({0.5, NAN, INFINITY})},
                         {"float[3] {-1, 0, 3}"});
  });
}

TEST_CASE("Min, Max and Clip propagate NaN") {
  const Tensor a = Tensor::Vector<float>({NAN, 1}), b = Tensor::Vector<float>({1, NAN});
  ForEachSimdTarget([&] {
    CheckClose(OneOp{"Min"}.Run({a, b}), Tensor::Vector<float>({NAN, NAN}));
    CheckClose(OneOp{"Max"}.Run({a, b}), Tensor::Vector<float>({NAN, NAN}));
    CheckClose(OneOp{"Clip"}.Run({a, T("float {2}")}), Tensor::Vector<float>({NAN, 2}));
  });
}

}  // namespace
}  // namespace onnx_opt
