// Matrix products and reductions.
#include <array>
#include <cmath>

#include "onnx_opt/ops/parallel.h"
#include "onnx_opt/tests/support/one_op.h"

namespace onnx_opt {
namespace {

// They cover partial tiles, panels and blocks, and the paths for few rows.
constexpr std::array<int64_t, 3> kSizes[] = {{1, 1, 1},     {1, 300, 70}, {2, 19, 530},  {5, 17, 3},
                                             {13, 67, 259}, {7, 270, 33}, {31, 4, 1030}, {3, 4, 0},
                                             {1, 4200, 9},  {1, 21, 530}, {1, 5, 0}};

Tensor NaiveProduct(const Tensor& a, const Tensor& b) {
  const int64_t m = a.dim(0), k = a.dim(1), n = b.dim(1);
  const std::vector<double> left = Doubles(a), right = Doubles(b);
  std::vector<double> product(m * n);
  for (int64_t i = 0; i < m * n; ++i) {
    for (int64_t l = 0; l < k; ++l) product[i] += left[i / n * k + l] * right[l * n + i % n];
  }
  return Tensor::Of(product, {m, n});
}

TEST_CASE("matrix products agree with a naive loop") {
  for (const auto [m, n, k] : kSizes) {
    for (const DType dtype : {DType::kFloat, DType::kDouble, DType::kInt32}) {
      CAPTURE(m, n, k, Name(dtype));
      const Tensor a = RandomTensor(dtype, {m, k}, 1), b = RandomTensor(dtype, {k, n}, 2);
      const Tensor a_t = OneOp{"Transpose"}.Run({a}), b_t = OneOp{"Transpose"}.Run({b});
      const Tensor expected = As(dtype, NaiveProduct(a, b));
      ForEachSimdTarget([&] {
        CheckClose(OneOp{"MatMul"}.Run({a, b}), expected);
        CheckClose(OneOp{"Gemm<transA = 1>"}.Run({a_t, b}), expected);
        CheckClose(OneOp{"Gemm<transB = 1>"}.Run({a, b_t}), expected);
        CheckClose(OneOp{"Gemm<transA = 1, transB = 1>"}.Run({a_t, b_t}), expected);
      });
    }
  }
}

TEST_CASE("MatMulInteger is exact at the ends of the range, with zero points per row and column") {
  const auto bytes = [](DType dtype, const Ints& dims, uint64_t seed) {
    return As(dtype,
              OneOp{"Mul"}.Run({RandomTensor(DType::kFloat, dims, seed), T("float {1000}")}));
  };
  const auto centered = [](const Tensor& x, const Tensor& zero) {
    return OneOp{"Sub"}.Run({As(DType::kInt32, x), As(DType::kInt32, zero)});
  };
  for (const auto [m, n, k] : kSizes) {
    for (const int signs : {0, 1, 2, 3}) {
      CAPTURE(m, n, k, signs);
      const DType a_type = signs % 2 == 0 ? DType::kUint8 : DType::kInt8;
      const DType b_type = signs / 2 == 0 ? DType::kUint8 : DType::kInt8;
      const Tensor a = bytes(a_type, {m, k}, 1), a_zero = bytes(a_type, {m}, 2);
      const Tensor b = bytes(b_type, {k, n}, 3), b_zero = bytes(b_type, {n}, 4);
      const Tensor expected = As(
          DType::kInt32, NaiveProduct(centered(a, a_zero.Reshaped({m, 1})), centered(b, b_zero)));
      ForEachSimdTarget(
          [&] { CheckClose(OneOp{"MatMulInteger"}.Run({a, b, a_zero, b_zero}), expected); });
    }
  }
}

TEST_CASE("a product has the same bits at any number of threads") {
  for (const int64_t rows : {1, 100}) {
    const Tensor a = RandomTensor(DType::kFloat, {rows, 1600}, 1);
    const Tensor b = RandomTensor(DType::kFloat, {1600, 450}, 2);
    SetThreadCount(1);
    const Tensor expected = OneOp{"MatMul"}.Run({a, b});
    for (const int threads : {2, 3, 16, 0}) {
      SetThreadCount(threads);
      CHECK(SameBits(OneOp{"MatMul"}.Run({a, b}), expected));
    }
  }
}

TEST_CASE("a row of a product has the same bits alone as among others") {
  const Tensor a = RandomTensor(DType::kFloat, {2, 601}, 1);
  const Tensor b = RandomTensor(DType::kFloat, {601, 75}, 2);
  const auto first_row = [](const Tensor& x) { return OneOp{"Gather"}.Run({x, "int64[1] {0}"}); };
  CHECK(SameBits(OneOp{"MatMul"}.Run({first_row(a), b}), first_row(OneOp{"MatMul"}.Run({a, b}))));
  const Tensor columns = OneOp{"Transpose"}.Run({b});
  CHECK(SameBits(OneOp{"Gemm<transB = 1>"}.Run({first_row(a), columns}),
                 first_row(OneOp{"MatMul"}.Run({a, b}))));
}

TEST_CASE("MatMul of integers is exact beyond the mantissa of a double, and wraps") {
  OneOp{"MatMul"}.Gives({"int64[2] {94906267, 1}", "int64[2] {94906267, 2}"},
                        {"int64 {9007199515875291}"}, {0, 0});
  OneOp{"MatMul"}.Gives({"int32[2] {65536, 1}", "int32[2] {65536, 2}"}, {"int32 {2}"});
}

TEST_CASE("MatMul broadcasts batches and takes vectors") {
  OneOp{"MatMul"}.Gives({"float[2,1,1,2] {1, 2, 3, 4}", "float[2,2,1] {1, 0, 0, 1}"},
                        {"float[2,2,1,1] {1, 2, 3, 4}"});
  OneOp{"MatMul"}.Gives({"float[2] {1, 2}", "float[2,2,1] {1, 0, 0, 1}"}, {"float[2,1] {1, 2}"});
  OneOp{"MatMul"}.Gives({"float[2] {1, 2}", "float[2] {3, 4}"}, {"float {11}"});
  OneOp{"MatMul"}.Refuses({"float[2] {1, 2}", "float[1] {3}"}, "inner sizes differ");
}

TEST_CASE("Einsum takes diagonals, broadcasts and chains") {
  const char* square = "int32[2,2] {1, 2, 3, 4}";
  OneOp{R"(Einsum<equation = "ii">)"}.Gives({square}, {"int32 {5}"});
  OneOp{R"(Einsum<equation = "ba">)"}.Gives({square}, {"int32[2,2] {1, 3, 2, 4}"});
  OneOp{R"(Einsum<equation = "ij,kl->">)"}.Gives({square, square}, {"int32 {100}"});
  OneOp{R"(Einsum<equation = "ij,jk,kl->li">)"}.Gives({square, square, square},
                                                      {"int32[2,2] {37, 81, 54, 118}"});
  OneOp{R"(Einsum<equation = "...i, ...i -> ...">)"}.Gives({"int32[2,1,2] {1, 0, 0, 1}", square},
                                                           {"int32[2,2] {1, 3, 2, 4}"});
  OneOp{R"(Einsum<equation = "ij,ij->i">)"}.Gives({"int32[1,1] {2}", square}, {"int32[2] {6, 14}"});
  CheckClose(OneOp{R"(Einsum<equation = "ij->i">)"}.Run({RandomTensor(DType::kFloat, {2, 0})}),
             T("float[2] {0, 0}"));
  OneOp{R"(Einsum<equation = "ijk">)"}.Refuses({square}, "does not fit");
  OneOp{R"(Einsum<equation = "ij->k">)"}.Refuses({square}, "new or repeated");
}

TEST_CASE("Det pivots") {
  OneOp{"Det"}.Gives({"float[2,3,3] {0, 1, 2, 1, 0, 3, 4, -3, 8, 1, 2, 3, 2, 4, 6, 0, 0, 1}"},
                     {"float[2] {-2, 0}"});
}

TEST_CASE("reductions work along any axes") {
  const char* cube = "int32[2,2,2] {1, 2, 3, 4, 5, 6, 7, -8}";
  OneOp{"ReduceSum<keepdims = 0>"}.Gives({cube, "int64[2] {-1, 0}"}, {"int32[2] {14, 6}"});
  OneOp{"ReduceMean<axes = [1]>", 13}.Gives({cube}, {"int32[2,1,2] {2, 3, 6, -1}"});
  OneOp{"ReduceL2"}.Gives({"int32[2] {3, 4}", "int64[1] {0}"}, {"int32[1] {5}"});
  OneOp{"ReduceL1<noop_with_empty_axes = 1>"}.Gives({"float[2] {-1, 2}"}, {"float[2] {1, 2}"});
  OneOp{"ReduceLogSumExp"}.Gives({"float[2] {1000, 1000}"}, {"float[1] {1000.6931}"});
  OneOp{"CumSum<reverse = 1, exclusive = 1>"}.Gives({cube, "int32 {0}"},
                                                    {"int32[2,2,2] {5, 6, 7, -8, 0, 0, 0, 0}"});
  OneOp{"ReduceSum"}.Refuses({cube, "int64[1] {3}"}, "out of range");
}

TEST_CASE("reductions and running sums agree with a loop, on short lanes and lanes side by side") {
  for (const auto& [outer, size, inner] : {std::array<int64_t, 3>{9, 4, 1},
                                           {3, 13, 1},
                                           {2, 5, 7},
                                           {3, 4, 8},
                                           {2, 3, 1043},
                                           {2, 1, 30}}) {
    CAPTURE(outer, size, inner);
    std::vector<double> values = Doubles(RandomTensor(DType::kFloat, {outer, size, inner}));
    values[5] = NAN;
    std::vector<double> sums(outer * inner), means = sums, after = values, onward = values;
    std::vector<double> largest(outer * inner, -INFINITY), smallest(outer * inner, INFINITY);
    for (int64_t i = std::ssize(values) - 1; i >= 0; --i) {
      const int64_t lane = i / (size * inner) * inner + i % inner;
      const double v = values[i];
      after[i] = sums[lane];
      means[lane] = (sums[lane] += v) / size;
      onward[i] = sums[lane];
      if (std::isnan(v) || v > largest[lane]) largest[lane] = v;
      if (std::isnan(v) || v < smallest[lane]) smallest[lane] = v;
    }
    for (const DType dtype : {DType::kFloat, DType::kDouble}) {
      const Tensor x = As(dtype, Tensor::Of(values, {outer, size, inner}));
      const auto reduced = [&](const auto& y) {
        return As(dtype, Tensor::Of(y, {outer, 1, inner}));
      };
      ForEachSimdTarget([&] {
        OneOp{"ReduceSum"}.Gives({x, "int64[1] {1}"}, {reduced(sums)});
        OneOp{"ReduceMean"}.Gives({x, "int64[1] {1}"}, {reduced(means)});
        OneOp{"ReduceMax"}.Gives({x, "int64[1] {1}"}, {reduced(largest)});
        OneOp{"ReduceMin"}.Gives({x, "int64[1] {1}"}, {reduced(smallest)});
      });
      OneOp{"CumSum<reverse = 1>"}.Gives({x, "int64 {1}"},
                                         {As(dtype, Tensor::Of(onward, x.dims()))});
      OneOp{"CumSum<reverse = 1, exclusive = 1>"}.Gives({x, "int64 {1}"},
                                                        {As(dtype, Tensor::Of(after, x.dims()))});
    }
  }
  const Tensor ones = Tensor::Of(std::vector<float>(2 * 3 * 4 * 9, 1), {2, 3, 4, 9});
  CHECK(Doubles(OneOp{"ReduceSum"}.Run({ones, "int64[2] {1, 2}"})) == std::vector(18, 12.0));
  CHECK(Doubles(OneOp{"ReduceSum"}.Run({ones, "int64[2] {0, 2}"})) == std::vector(27, 8.0));
}

TEST_CASE("reductions of nothing give their identity") {
  CheckClose(OneOp{"ReduceMax"}.Run({RandomTensor(DType::kInt8, {0})}), T("int8[1] {-128}"));
  CheckClose(OneOp{"ReduceMin"}.Run({RandomTensor(DType::kUint8, {0})}), T("uint8[1] {255}"));
  CheckClose(OneOp{"ReduceProd"}.Run({RandomTensor(DType::kFloat, {0})}), T("float[1] {1}"));
  OneOp{"ArgMax"}.Refuses({"float[0] {}"}, "empty");
}

TEST_CASE("long float sums keep their digits, and extremes notice NaN") {
  std::vector<float> values(1'000'003, 0.1f);
  const Tensor tenths = Tensor::Vector(values);
  values.back() = NAN;
  ForEachSimdTarget([&] {
    CheckClose(OneOp{"ReduceMean"}.Run({tenths}), T("float[1] {0.1}"), {0, 0});
    CHECK(std::isnan(Doubles(OneOp{"ReduceMax"}.Run({Tensor::Vector(values)}))[0]));
  });
}

}  // namespace
}  // namespace onnx_opt
