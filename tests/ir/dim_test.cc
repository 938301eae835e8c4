// Dim's algebra, against plain integers.
#include "onnx_opt/ir/dim.h"

#include <algorithm>
#include <array>
#include <random>

#include "onnx_opt/tests/support/support.h"

namespace onnx_opt {
namespace {

using Number = std::optional<int64_t>;

// Each of the three symbols takes these sizes, in all combinations.
constexpr int64_t kSizes[] = {0, 1, 2, 3, 8};
constexpr int kPoints = 125;

int64_t SizeAt(int point, int symbol) { return kSizes[point / std::array{1, 5, 25}[symbol] % 5]; }

int64_t Floor(int64_t a, int64_t b) { return a / b - (a % b != 0 && (a < 0) != (b < 0)); }

struct Operation {
  Dim (*symbolic)(const Dim&, const Dim&);
  // Nullopt where no run would succeed.
  Number (*concrete)(int64_t, int64_t);
};

constexpr Operation kOperations[] = {
    {operator+, [](int64_t a, int64_t b) { return Number(a + b); }},
    {operator-, [](int64_t a, int64_t b) { return Number(a - b); }},
    {operator*, [](int64_t a, int64_t b) { return Number(a * b); }},
    {FloorDiv, [](int64_t a, int64_t b) { return b ? Floor(a, b) : Number(); }},
    {CeilDiv, [](int64_t a, int64_t b) { return b ? -Floor(-a, b) : Number(); }},
    {TruncDiv, [](int64_t a, int64_t b) { return b ? a / b : Number(); }},
    {FloorMod, [](int64_t a, int64_t b) { return b ? a - Floor(a, b) * b : Number(); }},
    {Min, [](int64_t a, int64_t b) { return Number(std::min(a, b)); }},
    {Max, [](int64_t a, int64_t b) { return Number(std::max(a, b)); }},
    {Broadcast,
     [](int64_t a, int64_t b) {
       return a < 0 || b < 0 ? Number() : a == 1 ? b : b == 1 || a == b ? a : Number();
     }},
};

struct Expression {
  Dim dim;
  std::array<Number, kPoints> values;
};

Expression Generate(std::mt19937& random, int depth) {
  Expression result;
  if (depth == 0 || random() % 4 == 0) {
    const int symbol = static_cast<int>(random() % 5);
    const int64_t constant = static_cast<int64_t>(random() % 9) - 2;
    result.dim = symbol < 3 ? Dim::Symbol(std::string(1, "abc"[symbol])) : constant;
    for (int i = 0; i < kPoints; ++i) result.values[i] = symbol < 3 ? SizeAt(i, symbol) : constant;
    return result;
  }
  const Expression a = Generate(random, depth - 1), b = Generate(random, depth - 1);
  const Operation& operation = kOperations[random() % std::size(kOperations)];
  result.dim = operation.symbolic(a.dim, b.dim);
  for (int i = 0; i < kPoints; ++i) {
    if (a.values[i] && b.values[i])
      result.values[i] = operation.concrete(*a.values[i], *b.values[i]);
  }
  return result;
}

Dim At(const Dim& dim, int point) {
  return dim.Substitute([&](const DimAtom& atom) -> std::optional<Dim> {
    if (atom.kind != DimAtom::Kind::kSymbol) return std::nullopt;
    return SizeAt(point, atom.name[0] - 'a');
  });
}

TEST_CASE("an expression evaluates as its integers do, within its range") {
  std::mt19937 random(1);
  int compared = 0;
  for (int round = 0; round < 3000; ++round) {
    const auto [dim, values] = Generate(random, 3);
    const Interval range = dim.range();
    for (int i = 0; i < kPoints && dim.is_known(); ++i) {
      if (!values[i]) continue;
      ++compared;
      if (At(dim, i) == *values[i] && range.min <= *values[i] && *values[i] <= range.max) continue;
      FAIL("round " << round << ": " << dim.ToString() << " should be " << *values[i] << " at "
                    << SizeAt(i, 0) << "," << SizeAt(i, 1) << "," << SizeAt(i, 2));
    }
  }
  CHECK(compared > 150'000);
}

TEST_CASE("what is proved of two expressions holds for their integers") {
  std::mt19937 random(2);
  int proofs = 0;
  for (int round = 0; round < 30'000; ++round) {
    const Expression a = Generate(random, 2), b = Generate(random, 2);
    const bool equal = a.dim == b.dim, at_most = ProvablyLessEqual(a.dim, b.dim),
               less = ProvablyLess(a.dim, b.dim), different = ProvablyDifferent(a.dim, b.dim),
               follows_zero = IsZeroWhenever(a.dim, b.dim);
    const std::optional<Dim> quotient = ExactDiv(a.dim, b.dim);
    proofs += equal + at_most + less + different;
    bool holds = !equal || a.dim.hash() == b.dim.hash();
    for (int i = 0; i < kPoints; ++i) {
      if (!a.values[i] || !b.values[i]) continue;
      const int64_t x = *a.values[i], y = *b.values[i];
      holds &= (!equal || x == y) && (!at_most || x <= y) && (!less || x < y) &&
               (!different || x != y) && (!follows_zero || y != 0 || x == 0) &&
               (!quotient || i % 7 != 0 || y == 0 || At(*quotient, i) * y == x);
    }
    if (!holds) FAIL("round " << round << ": " << a.dim.ToString() << " and " << b.dim.ToString());
  }
  CHECK(proofs > 10'000);
}

TEST_CASE("equal polynomials have one form") {
  const Dim a = Dim::Symbol("a"), b = Dim::Symbol("b");
  CHECK((a + b) * (a - b) == a * a - b * b);
  CHECK(FloorDiv(a * b * 12, b * 4) == a * 3);
  CHECK(Broadcast(a, b) == Broadcast(b, Broadcast(a, 1)));
  CHECK_FALSE(Broadcast(a, b) == Max(a, b));
  CHECK_FALSE(Dim::Fresh("a") == Dim::Fresh("a"));
}

TEST_CASE("overflow and division by zero are unknown") {
  CHECK_FALSE((Dim(INT64_MAX) + 1).is_known());
  CHECK_FALSE((Dim::Symbol("a") * INT64_MAX * 2).is_known());
  CHECK_FALSE(FloorDiv(INT64_MIN, -1).is_known());
  CHECK_FALSE(FloorDiv(Dim::Symbol("a"), 0).is_known());
  CHECK_FALSE(Dim() == Dim());
}

}  // namespace
}  // namespace onnx_opt
