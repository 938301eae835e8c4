// What the rules say of symbolic sizes. Every run in the other files audits their soundness.
#include <algorithm>

#include "onnx_opt/ops/tensor/slice.h"
#include "onnx_opt/tests/support/one_op.h"

namespace onnx_opt {
namespace {

const Dim n = Dim::Symbol("n"), m = Dim::Symbol("m");

std::string Text(const Shape& shape) { return ToString(shape); }

TEST_CASE("Slice lengths take their simplest form") {
  const auto length = [](const Dim& start, const Dim& end, int64_t step, const Dim& size = n) {
    return SliceAxis{0, start, end, step}.Length(size);
  };
  CHECK(length(0, INT64_MAX, 1) == n);
  CHECK(length(0, INT64_MAX, 1, n + m) == n + m);
  CHECK(length(0, INT64_MAX, 1, n - 2) == n - 2);
  CHECK(length(-1, INT64_MIN, -1) == n);
  CHECK(length(0, 3, 1) == Min(n, 3));
  CHECK(length(-1, INT64_MAX, 1) == Min(n, 1));
  CHECK(length(1, INT64_MAX, 1) == Max(n - 1, 0));
  CHECK(length(0, -1, 1) == Max(n - 1, 0));
  CHECK(length(0, n - 1, 1) == Max(n - 1, 0));
  CHECK(length(0, INT64_MAX, 2) == CeilDiv(n, 2));
  CHECK(length(n, n + m, 1, n + m) == m);
  CHECK(length(0, m, 1, 512) == Min(m, 512));
}

// The specification's steps, on numbers.
int64_t CountSliced(int64_t start, int64_t end, int64_t step, int64_t size) {
  if (size == 0) return 0;
  const auto place = [&](int64_t bound, int64_t lowest) {
    return std::clamp(bound < 0 ? bound + size : bound, lowest, step > 0 ? size : size - 1);
  };
  int64_t count = 0;
  const int64_t stop = place(end, step > 0 ? 0 : -1);
  for (int64_t i = place(start, 0); step > 0 ? i < stop : i > stop; i += step) ++count;
  return count;
}

TEST_CASE("symbolic Slice lengths are exact at every size") {
  const Shape bounds = {0, 2, -1, -3, INT64_MAX, INT64_MIN, n, n - 1, n - 2, m, -m, n - m};
  for (const int64_t step : {1, 2, -1, -3}) {
    for (const Dim& start : bounds) {
      for (const Dim& end : bounds) {
        const Dim length = SliceAxis{0, start, end, step}.Length(n);
        int wrong = 0;
        for (int sizes = 0; sizes < 25; ++sizes) {
          const auto at = [&](const Dim& dim) {
            return dim.Substitute([&](const DimAtom& atom) -> std::optional<Dim> {
              if (atom.kind != DimAtom::Kind::kSymbol) return std::nullopt;
              return atom.name == "n" ? sizes / 5 : sizes % 5;
            });
          };
          wrong += at(length) != CountSliced(at(start).value(), at(end).value(), step, sizes / 5);
        }
        CAPTURE(start.ToString(), end.ToString(), step, length.ToString());
        CHECK(wrong == 0);
      }
    }
  }
}

TEST_CASE("Reshape keeps a symbolic entry only if 0 would mean the same") {
  const OneOp reshape{"Reshape"};
  const Type x = Shaped({n, m, 6});
  CHECK(reshape.Infers({x, Holding({n, m, 2, 3})}) == "[n,m,2,3]");
  CHECK(reshape.Infers({x, Holding({0, 0, -1, 3})}) == "[n,m,2,3]; n > 0; m > 0");
  CHECK(reshape.Infers({x, Holding({m, n, 6})}) == "[?,?,6]");
  CHECK(reshape.Infers({x, Holding({n * m, 6})}) == Text({n * m, 6}));
  CHECK(reshape.Infers({x, Holding({-1, 4})}) == Text({FloorDiv(n * m * 3, 2), 4}));
  CHECK(OneOp{"Reshape<allowzero=1>"}.Infers({x, Holding({m, n, 6})}) == "[m,n,6]");
}

TEST_CASE("Squeeze without axes needs to know which sizes are 1") {
  CHECK(OneOp{"Squeeze"}.Infers({Shaped({1, n + 2, 1})}) == "[n + 2]");
  CHECK(OneOp{"Squeeze"}.Infers({Shaped({1, n})}) == "?");
  CHECK(OneOp{"Squeeze"}.Infers({Shaped({m, n}), Holding({-1})}) == "[m]; n = 1");
}

TEST_CASE("rules compute with symbols, and state what must agree") {
  CHECK(OneOp{"Concat<axis=1>"}.Infers({Shaped({n, 2}), Shaped({m, n})}) == "[n,n + 2]; n = m");
  CHECK(OneOp{"Split", 13, 2}.Infers({Shaped({2 * n})}) == "[n] [n]");
  CHECK(OneOp{"Split", 13, 2}.Infers({Shaped({n}), Holding({m, 1})}) == "[m] [1]; n = m + 1");
  CHECK(OneOp{"Expand"}.Infers({Shaped({1, n}), Holding({m, 4, 1})}) == "[m,4,n]");
  CHECK(OneOp{"Tile"}.Infers({Shaped({1, n}), Holding({m, 2})}) == "[m,2*n]");
  CHECK(OneOp{"Pad"}.Infers({Shaped({n}), Holding({1, m})}) == Text({n + m + 1}));
  CHECK(OneOp{"Range"}.Infers({Holding({n}), Holding({n + m}), Holding({1})}) == "[m]");
  CHECK(OneOp{"Range"}.Infers({Holding({n}), Holding({0}), Holding({-2})}) ==
        Text({CeilDiv(n, 2)}));
  CHECK(OneOp{"Gather"}.Infers({Shaped({n, m}), Holding({0})}) == "[1,m]; n > 0");
  CHECK(OneOp{"Upsample<scales=[2.0, 1.5, 1.1]>", 7}.Infers({Shaped({n, m, n})}) ==
        Text({2 * n, FloorDiv(3 * m, 2), Dim()}));
}

}  // namespace
}  // namespace onnx_opt
