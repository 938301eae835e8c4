// Making, rearranging, gathering and scattering tensors.
#include <algorithm>
#include <numeric>
#include <random>

#include "onnx_opt/ops/convert.h"
#include "onnx_opt/ops/tensor/constants.h"
#include "onnx_opt/ops/tensor/copy.h"
#include "onnx_opt/ops/tensor/layout.h"
#include "onnx_opt/tests/support/one_op.h"

namespace onnx_opt {
namespace {

constexpr DType kOneOfEachWidth[] = {DType::kUint8, DType::kInt16, DType::kFloat, DType::kInt64,
                                     DType::kString};

// Element i is source_of(the coordinates of i), in the given type.
template <typename SourceOf>
Tensor Tabulate(DType dtype, const Ints& dims, SourceOf source_of) {
  Ints elements(Ok(CheckedElementCount(dims))), place(dims.size());
  for (int64_t& element : elements) {
    element = source_of(place);
    for (int axis = std::ssize(dims) - 1; axis >= 0 && ++place[axis] == dims[axis]; --axis) {
      place[axis] = 0;
    }
  }
  return Ok(Convert(Tensor::Of(elements, dims), dtype));
}

int64_t Offset(const Ints& place, const Ints& strides) {
  return std::inner_product(place.begin(), place.end(), strides.begin(), int64_t{0});
}

// 1, 2, 3, ...
Tensor Numbered(DType dtype, const Ints& dims) {
  return Tabulate(dtype, dims, [count = 0](const Ints&) mutable { return ++count; });
}

TEST_CASE("tiled transposes agree with a loop over the elements") {
  int turn = 0;
  for (const Ints& dims : {Ints{3, 131, 70}, {2, 5, 1, 9}, {1, 3, 2100}, {4, 0, 2}}) {
    Ints order(dims.size());
    std::iota(order.begin(), order.end(), 0);
    do {
      for (const DType dtype : {DType::kFloat, kOneOfEachWidth[turn++ % 5]}) {
        const Tensor x = Numbered(dtype, dims);
        const Ints strides = Permute(x.strides(), order);
        Tensor y = Ok(Tensor::Allocate(dtype, Permute(dims, order)));
        TransposeInto(x, order, y);
        CHECK(SameBits(y, Tabulate(dtype, y.dims(),
                                   [&](const Ints& place) { return 1 + Offset(place, strides); })));
      }
    } while (std::ranges::next_permutation(order).found);
  }
}

TEST_CASE("indexed copies agree with a loop over the elements") {
  std::mt19937 random(1);
  for (int trial = 0; trial < 100; ++trial) {
    Ints from(random() % 4), to;
    std::vector<IndexMap> maps(from.size());
    for (size_t axis = 0; axis < from.size(); ++axis) {
      from[axis] = 1 + random() % 20;
      if (random() % 3 > 0) {
        // Mostly runs, with some jumps and fills.
        for (int64_t next = 0; int64_t& index : maps[axis].emplace(random() % 25)) {
          if (random() % 12 == 0) next = random();
          index = next++ % (from[axis] + 1) - 1;
        }
      }
      to.push_back(maps[axis] ? std::ssize(*maps[axis]) : from[axis]);
    }
    const DType dtype = kOneOfEachWidth[trial % 5];
    const Tensor x = Numbered(dtype, from), fill = Ok(Convert(T("int64 {-7}"), dtype));
    const Ints strides = x.strides();
    Tensor y = Ok(Tensor::Allocate(dtype, to));
    CopyIndexed(x, maps, y, &fill);
    const auto expected = [&](Ints place) -> int64_t {
      for (size_t axis = 0; axis < place.size(); ++axis) {
        if (maps[axis]) place[axis] = (*maps[axis])[place[axis]];
      }
      return std::ranges::count(place, kOutside) ? -7 : 1 + Offset(place, strides);
    };
    CHECK(SameBits(y, Tabulate(dtype, to, expected)));
  }
}

TEST_CASE("copies larger than one piece of work are whole") {
  const int64_t size = 2 * kCopyGrain + 5;
  const Tensor x = Numbered(DType::kFloat, {size});
  OneOp{"Concat<axis=0>"}.Gives(
      {x, x},
      {Tabulate(DType::kFloat, {2 * size}, [&](const Ints& at) { return at[0] % size + 1; })});
}

TEST_CASE("Constant takes every form of attribute") {
  OneOp{"Constant<value_int=3>"}.Gives({}, {"int64 {3}"});
  OneOp{"Constant<value_float=1.5>"}.Gives({}, {"float {1.5}"});
  OneOp{"Constant<value_ints=[1,2]>"}.Gives({}, {"int64[2] {1,2}"});
  OneOp{"Constant<value_floats=[1.0]>"}.Gives({}, {"float[1] {1}"});
  OneOp{R"(Constant<value_string="a">)"}.Gives({}, {R"(string {"a"})"});
  OneOp{R"(Constant<value_strings=["a","b"]>)"}.Gives({}, {R"(string[2] {"a","b"})"});

  const auto dense = [](const char* indices) {
    return Ok(Densified({T("float[2] {5,6}"), T(indices), {2, 2}})).Load();
  };
  CheckClose(Ok(dense("int64[2] {1,2}")), T("float[2,2] {0,5,6,0}"));
  CheckClose(Ok(dense("int64[2,2] {0,0, 1,1}")), T("float[2,2] {5,0,0,6}"));
  CheckError(dense("int64[2] {1,4}").status(), "index 4 is out of range");
}

TEST_CASE("Range neither overflows nor runs away") {
  const OneOp range{"Range"};
  range.Gives({Tensor::Scalar(INT64_MIN), Tensor::Scalar(INT64_MAX), Tensor::Scalar(INT64_MAX)},
              {Tensor::Vector<int64_t>({INT64_MIN, -1, INT64_MAX - 1})});
  range.Gives({"int16 {5}", "int16 {1}", "int16 {1}"}, {"int16[0] {}"});
  range.Refuses({"int64 {0}", "int64 {1}", "int64 {0}"}, "delta is 0");
  range.Refuses({"float {0}", "float {inf}", "float {1}"}, "inf elements");
}

TEST_CASE("Slice clamps extreme bounds and steps") {
  const auto one = [](int64_t value) { return Tensor::Vector<int64_t>({value}); };
  const OpInput x = "int8[2,2] {1,2,3,4}";
  OneOp{"Slice"}.Gives({x, one(INT64_MAX), one(INT64_MIN), "", one(INT64_MIN)},
                       {"int8[1,2] {3,4}"});
  OneOp{"Slice"}.Gives({x, one(INT64_MIN), one(INT64_MAX), one(-1), one(INT64_MAX)},
                       {"int8[2,1] {1,3}"});
  OneOp{"Slice<starts=[1], ends=[9], axes=[1]>", 9}.Gives({x}, {"int8[2,1] {2,4}"});
  OneOp{"Slice"}.Refuses({x, one(0), one(1), one(0), one(0)}, "a step is 0");
}

TEST_CASE("Split takes sizes in each opset's way") {
  const OpInput x = "float[3] {1,2,3}";
  OneOp{"Split<split=[0,3]>", 11, 2}.Gives({x}, {"float[0] {}", x});
  OneOp{"Split<num_outputs=2>", 18, 2}.Gives({x}, {"float[2] {1,2}", "float[1] {3}"});
  OneOp{"Split", 13, 2}.Refuses({x}, "cannot split 3 elements into 2 parts");
  OneOp{"Split", 13, 2}.Refuses({x, "int64[2] {1,1}"}, "sum of its parts");
  OneOp{"Split", 13, 2}.Refuses({x, "int64[2] {4,-1}"}, "negative");
}

TEST_CASE("shapes that do not fit are errors") {
  const OpInput x = "float[2,2] {1,2,3,4}";
  OneOp{"Reshape"}.Refuses({x, "int64[2] {-1,3}"}, "cannot reshape");
  OneOp{"Reshape"}.Refuses({x, "int64[2] {-1,-1}"}, "cannot reshape");
  OneOp{"Reshape"}.Refuses({"float[0,2] {}", "int64[2] {0,-1}"}, "cannot reshape");
  OneOp{"Squeeze"}.Refuses({x, "int64[1] {0}"}, "cannot squeeze");
  OneOp{"Transpose<perm=[0,0]>"}.Refuses({x}, "repeated");
  OneOp{"Expand"}.Refuses({x, "int64[1] {3}"}, "do not broadcast");
  OneOp{"Concat<axis=0>"}.Refuses({x, "float[1,1] {1}"}, "differ");
  OneOp{"Tile"}.Refuses({x, "int64[2] {1,9223372036854775807}"}, "too large");
  OneOp{"DepthToSpace<blocksize=2>"}.Refuses({"float[1,1,1,1] {1}"}, "not a multiple");
  OneOp{"BitCast<to=7>", 26}.Refuses({x}, "cannot reinterpret");
}

TEST_CASE("indices out of range are errors") {
  const OpInput x = "float[2,2] {1,2,3,4}", update = "float[1,1] {9}";
  OneOp{"Gather"}.Refuses({x, "int32 {2}"}, "index 2 is out of range");
  OneOp{"Gather"}.Refuses({"float[2,0] {}", "int64 {-3}"}, "index -3 is out of range");
  OneOp{"GatherElements"}.Refuses({x, "int64[1,3] {0,0,0}"}, "reach beyond");
  OneOp{"GatherND"}.Refuses({x, "int64[2] {1,2}"}, "index 2 is out of range");
  OneOp{"ScatterElements"}.Refuses({x, "int64[1,1] {-3}", update}, "index -3 is out of range");
  OneOp{"ScatterND"}.Refuses({x, "int64[1,1] {0}", update}, "differ");
  OneOp{"Compress<axis=0>"}.Refuses({x, "bool[3] {0,0,1}"}, "index 2 is out of range");
  OneOp{"ReverseSequence"}.Refuses({x, "int64[2] {1,3}"}, "sequence length 3");
  OneOp{"TopK", 21, 2}.Refuses({x, "int64[1] {3}"}, "k is 3");
  OneOp{"TensorScatter<axis=1>", 24}.Refuses({x, x, "int64[2] {0,1}"}, "do not fit");
}

TEST_CASE("scatter reductions work in each type's own arithmetic") {
  const OneOp add{R"(ScatterElements<reduction="add">)"};
  const OpInput twice = "int64[2] {0,0}";
  add.Gives({"int8[1] {100}", twice, "int8[2] {100,1}"}, {"int8[1] {-55}"});
  add.Gives({"bool[2] {0,0}", twice, "bool[2] {1,1}"}, {"bool[2] {1,0}"});
  OneOp{R"(ScatterElements<reduction="max">)"}.Gives({"float[1] {1}", twice, "float[2] {nan,2}"},
                                                     {"float[1] {nan}"});
  // Rounding after each addition would stay at 2048.
  const auto half = [](const char* text) { return Ok(Convert(T(text), DType::kFloat16)); };
  CHECK(SameBits(add.Run({half("float[1] {2048}"), twice, half("float[2] {1,1}")}),
                 half("float[1] {2050}")));
}

TEST_CASE("sorting puts NaN last, equates zeros and keeps ties in order") {
  const OpInput x = "float[5] {0, nan, -0.0, -inf, nan}";
  OneOp{"TopK", 21, 2}.Gives({x, "int64[1] {3}"}, {"float[3] {nan,nan,0}", "int64[3] {1,4,0}"});
  OneOp{"Unique", 21, 4}.Gives({x}, {"float[3] {-inf,0,nan}", "int64[3] {3,0,1}",
                                     "int64[5] {1,2,1,0,2}", "int64[3] {1,2,2}"});
  OneOp{"TopK<k=1>", 9, 2}.Gives({"uint64[2] {1,18446744073709551615}"},
                                 {"uint64[1] {18446744073709551615}", "int64[1] {1}"});
  OneOp{"Unique"}.Gives({R"(string[3] {"b","a","b"})"}, {R"(string[2] {"a","b"})"});
}

TEST_CASE("TopK agrees with a stable sort, for few and for many") {
  for (const DType dtype : {DType::kFloat, DType::kInt32, DType::kUint64}) {
    const Tensor x = RandomTensor(dtype, {200, 2});
    const std::vector<double> values = Doubles(x);
    for (const auto& [k, largest] : {std::pair<int64_t, int>{1, 1}, {9, 0}, {9, 1}, {150, 1}}) {
      Ints expected(2 * k), order(200);
      for (const int column : {0, 1}) {
        std::iota(order.begin(), order.end(), 0);
        const auto key = [&](int64_t i) { return values[2 * i + column] * (1 - 2 * largest); };
        std::ranges::stable_sort(order, {}, key);
        for (int64_t i = 0; i < k; ++i) expected[2 * i + column] = order[i];
      }
      const OneOp top = {absl::StrCat("TopK<axis = 0, largest = ", largest, ">"), 24, 2};
      CHECK(top.RunAll({x, Tensor::Vector(Ints{k})})[1].tensor().ToInts() == expected);
    }
  }
}

TEST_CASE("indices that repeat each element and row give a larger image") {
  for (const DType dtype : kOneOfEachWidth) {
    for (const int64_t factor : {2, 3}) {
      const Tensor x = Tabulate(dtype, {3, 37}, [](const Ints& at) { return at[0] * 37 + at[1]; });
      const auto source = [&](const Ints& at) { return at[0] / factor * 37 + at[1] / factor; };
      OneOp{"Resize"}.Gives({x, "", Tensor::Vector<float>({1.0f * factor, 1.0f * factor})},
                            {Tabulate(dtype, {3 * factor, 37 * factor}, source)});
    }
  }
}

TEST_CASE("NonZero goes by value, not by bits") {
  OneOp{"NonZero"}.Gives({"float[3] {-0.0, nan, 2}"}, {"int64[1,2] {1,2}"});
  OneOp{"NonZero"}.Gives({R"(string[2] {"", "0"})"}, {"int64[1,1] {1}"});
}

TEST_CASE("string operators handle UTF-8, limits and bad patterns") {
  OneOp{R"(StringNormalizer<case_change_action="UPPER", stopwords=["été"]>)"}.Gives(
      {R"(string[2] {"ÉTÉ", "жара"})"}, {R"(string[1] {"ЖАРА"})"});
  OneOp{"StringSplit<maxsplit=1>", 21, 2}.Gives(
      {R"(string[2] {" a  b c", ""})"}, {R"(string[2,2] {"a","b c","",""})", "int64[2] {2,0}"});
  OneOp{R"(RegexFullMatch<pattern="[a">)"}.Refuses({R"(string {"a"})"}, "bad pattern");
}

TEST_CASE("TfIdfVectorizer's weights follow the pool, not the output") {
  OneOp{R"(TfIdfVectorizer<mode="TFIDF", min_gram_length=1, max_gram_length=1, max_skip_count=0,
           ngram_counts=[0], pool_strings=["a","b"], ngram_indexes=[1,0], weights=[0.5,3.0]>)"}
      .Gives({R"(string[4] {"a","b","c","b"})"}, {"float[2] {6,0.5}"});
}

}  // namespace
}  // namespace onnx_opt
