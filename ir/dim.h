#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace onnx_opt {

class Dim;
struct DimAtom;

// Inclusive bounds. The extremes of int64_t stand for no bound.
struct Interval {
  static constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();
  static constexpr int64_t kHighest = std::numeric_limits<int64_t>::max();
  int64_t min = kLowest;
  int64_t max = kHighest;
};

// coefficient * factors[0] * factors[1] * ...
struct DimTerm {
  int64_t coefficient;
  std::vector<std::shared_ptr<const DimAtom>> factors;
};

// An integer that may depend on the model's inputs: the size of an axis, or an element of a small
// tensor. It is a normalized polynomial over atoms, or unknown. Arithmetic on an unknown is
// unknown, and so is a result that overflows or grows too complex. Constants cost no allocation.
class Dim {
 public:
  // No axis is longer than this, so INT64_MAX as the end of a slice is provably past the end.
  static constexpr int64_t kMaxSize = int64_t{1} << 54;

  // Unknown.
  Dim() = default;
  Dim(int64_t value) : known_(true), constant_(value) {}  // NOLINT: integers are dims.

  // A size that equals every other symbol of this name.
  static Dim Symbol(std::string name);
  // An integer that equals only its own copies; `name` is just for display.
  static Dim Fresh(std::string name = "", Interval range = {0, kMaxSize});

  bool is_known() const { return known_; }
  bool is_constant() const { return known_ && !terms_; }
  // The value of a constant; of any other known dim, its constant term.
  int64_t value() const { return constant_; }
  std::optional<int64_t> constant() const {
    return is_constant() ? std::optional(constant_) : std::nullopt;
  }
  // The terms other than the constant one.
  std::span<const DimTerm> terms() const {
    return terms_ ? std::span<const DimTerm>(*terms_) : std::span<const DimTerm>();
  }
  // Null unless this dim is exactly one atom.
  const DimAtom* atom() const;

  Interval range() const;
  uint64_t hash() const;
  // "3", "past + seq", or "?".
  std::string ToString() const;

  // Replaces each atom for which `replace` gives a dim, also inside other atoms, and simplifies.
  Dim Substitute(const std::function<std::optional<Dim>(const DimAtom&)>& replace) const;

  // Provably equal. An unknown dim equals nothing, so `!=` does not prove a difference.
  friend bool operator==(const Dim& a, const Dim& b) {
    return a.known_ && b.known_ && a.constant_ == b.constant_ &&
           (a.terms_ == b.terms_ || SameTerms(a, b));
  }

 private:
  friend class Polynomial;
  static bool SameTerms(const Dim& a, const Dim& b);

  bool known_ = false;
  int64_t constant_ = 0;
  std::shared_ptr<const std::vector<DimTerm>> terms_;
};

// What a polynomial cannot express.
struct DimAtom {
  enum class Kind { kSymbol, kFloorDiv, kMin, kMax, kBroadcast };
  Kind kind = Kind::kSymbol;
  std::string name;
  uint64_t id = 0;  // Tells fresh symbols apart.
  std::vector<Dim> operands;
  Interval range;
  uint64_t hash = 0;
  int weight = 1;  // Atoms in the whole expression.
};

// The dim that is just this atom.
Dim AsDim(const DimAtom& atom);

Dim operator+(const Dim& a, const Dim& b);
Dim operator-(const Dim& a, const Dim& b);
Dim operator-(const Dim& a);
Dim operator*(const Dim& a, const Dim& b);
inline Dim& operator+=(Dim& a, const Dim& b) { return a = a + b; }
inline Dim& operator*=(Dim& a, const Dim& b) { return a = a * b; }

// Division assumes that the divisor is not zero; by the constant 0 it is unknown.
Dim FloorDiv(const Dim& a, const Dim& b);
Dim CeilDiv(const Dim& a, const Dim& b);
// Rounds towards zero, as ONNX's integer Div does. Unknown unless the signs are known.
Dim TruncDiv(const Dim& a, const Dim& b);
// a / b, if b provably divides a.
std::optional<Dim> ExactDiv(const Dim& a, const Dim& b);
// Has the sign of b.
Dim FloorMod(const Dim& a, const Dim& b);
Dim Min(const Dim& a, const Dim& b);
Dim Max(const Dim& a, const Dim& b);
// The size that two broadcast-compatible sizes give. It is not their maximum: 0 and 1 give 0.
Dim Broadcast(const Dim& a, const Dim& b);

// Each is true only with proof.
bool ProvablyLessEqual(const Dim& a, const Dim& b);
bool ProvablyLess(const Dim& a, const Dim& b);
bool ProvablyDifferent(const Dim& a, const Dim& b);
// Whether `cause` cannot be 0 without `dim` being 0 too.
bool IsZeroWhenever(const Dim& dim, const Dim& cause);

template <typename Sink>
void AbslStringify(Sink& sink, const Dim& dim) {
  sink.Append(dim.ToString());
}

}  // namespace onnx_opt
