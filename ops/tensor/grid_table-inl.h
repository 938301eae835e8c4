// The taps of a block of points, computed a vector at a time. It has no include guard: grid_simd.cc
// includes it once for each instruction set.

inline constexpr int kMaxRank = 5;
inline constexpr int64_t kMaxTapsPerPoint = 64;
// A table fits into the first-level cache.
inline constexpr int64_t kMaxEntries = 512;
inline constexpr int64_t kMaxTaps = 2048;

struct Problem {
  Problem(const Tensor& x, const Tensor& grid, const GridOptions& options, Tensor& y)
      : x(x), grid(grid), options(options), y(y) {
    for (int axis = 0; axis < rank; ++axis) {
      plane *= x.dim(axis + 2);
      points *= y.dim(axis + 2);
      taps = std::min(taps * TapCount(options.mode), kMaxTaps);
    }
    block_size = std::min(taps == 1 ? kMaxEntries : kMaxEntries / 2, kMaxTaps / taps);
  }

  const Tensor& x;
  const Tensor& grid;
  const GridOptions& options;
  Tensor& y;
  int rank = x.rank() - 2;
  int64_t channels = x.dim(1);
  int64_t width = ElementSize(x.dtype());
  int64_t plane = 1;
  int64_t points = 1;
  int64_t taps = 1;
  int64_t block_size = 0;
};

// Consecutive elements of the result: some points of one plane, or all points of several. Planes
// are counted through all images.
struct Block {
  int64_t plane;
  int64_t first_point;
  int64_t size;
};

template <typename E>
HWY_INLINE Vector<E> Get(const E* from) {
  return hn::Load(hn::ScalableTag<E>(), from);
}
template <typename E>
HWY_INLINE void Put(Vector<E> v, E* to) {
  hn::Store(v, hn::ScalableTag<E>(), to);
}

// With kRuns, the taps along the last axis are kept apart: however they are padded, they lie within
// a run of kTaps elements, which one load can fetch.
enum class TapForm { kSingle, kRuns };

// It has a row for each combination of taps, with an entry for each element of the block. Offsets
// count from the block's first plane.
template <typename T, int kTaps>
class TapTable {
 public:
  using I = hwy::MakeSigned<T>;

  explicit TapTable(const Problem& problem) : pitch(problem.block_size), p_(problem) {}

  void Fill(Block block, TapForm form) {
    size = block.size;
    const T* grid = GridOf(block);
    const bool has_bases = block.size > p_.points;
    if constexpr (std::is_same_v<T, float>) {
      if (p_.rank == 2 && form == TapForm::kRuns) return Compute<2>(grid, has_bases, form);
    }
    Compute<0>(grid, has_bases, form);
  }

  const int64_t pitch;
  int64_t size = 0;
  int64_t rows = 0;
  HWY_ALIGN I offsets[kMaxTaps];  // Negative for a tap that reads a zero.
  HWY_ALIGN T weights[kMaxTaps];
  // Only for TapForm::kRuns.
  HWY_ALIGN I run_starts[kMaxTaps / kTaps];
  HWY_ALIGN I places[kTaps][kMaxEntries];  // Of the taps in their run; negative if outside.
  HWY_ALIGN T run_weights[kTaps][kMaxEntries];

 private:
  using V = Vector<T>;
  using Indices = Vector<I>;
  static constexpr hn::ScalableTag<T> kTag = {};
  static constexpr int64_t kStep = kLanes<T>;

  static HWY_INLINE Indices ToIndices(V whole) {
    return hn::ConvertInRangeTo(hn::ScalableTag<I>(), whole);
  }

  // Positions have the precision of the grid, even where doubles are blended. They then take the
  // place of the coordinates.
  bool GivesPositions() const {
    return sizeof(T) > sizeof(float) && p_.grid.dtype() != kDTypeOf<T>;
  }

  // The coordinates of the block's entries, in whole vectors. Those of one plane are read in place.
  HWY_NOINLINE const T* GridOf(Block block) {
    const int64_t rank = p_.rank, padded = hwy::RoundUpTo(block.size, kStep);
    const int64_t count = std::min(block.size, p_.points), length = count * rank;
    int64_t first = (block.plane / p_.channels * p_.points + block.first_point) * rank;
    if (count == block.size && !GivesPositions() && first + padded * rank <= p_.grid.size()) {
      return p_.grid.data<T>() + first;
    }
    // Both buffers have room for whole vectors to spill over the end of a plane.
    for (int64_t at = 0, base = 0, channel = block.plane % p_.channels; at < block.size;
         at += count, base += p_.plane) {
      T* to = coordinates_ + at * rank;
      if (GivesPositions()) {
        LocateInFloats(p_.grid.data<float>() + first, count, to);
      } else {
        const T* from = p_.grid.data<T>() + first;
        for (int64_t i = 0; i < length; i += kStep)
          hn::StoreU(LoadSome(from + i, length - i), kTag, to + i);
      }
      for (int64_t i = 0; i < count; i += kStep) {
        hn::StoreU(Splat<I>(base), hn::ScalableTag<I>(), bases_ + at + i);
      }
      if (++channel < p_.channels) continue;
      channel = 0;
      first += length;
    }
    std::fill(coordinates_ + block.size * rank, coordinates_ + padded * rank, 0);
    return coordinates_;
  }

  HWY_NOINLINE void LocateInFloats(const float* grid, int64_t count, T* positions) const {
    for (int k = 0; k < p_.rank; ++k) {
      const scalar::GridAxis<float> along(p_.x.dim(-1 - k), p_.options);
      for (int64_t i = k; i < count * p_.rank; i += p_.rank) positions[i] = along.Position(grid[i]);
    }
  }

  // A vector of points, by axis. The grid's coordinates run from the innermost axis outwards.
  static HWY_INLINE void LoadPoints(const T* grid, int rank, V* axes) {
    if (rank == 2) return hn::LoadInterleaved2(kTag, grid, axes[1], axes[0]);
    if (rank == 3) return hn::LoadInterleaved3(kTag, grid, axes[2], axes[1], axes[0]);
    for (int axis = 0; axis < rank; ++axis) {
      HWY_ALIGN T lanes[kStep];
      for (int j = 0; j < kStep; ++j) lanes[j] = grid[(j + 1) * rank - 1 - axis];
      axes[axis] = Get(lanes);
    }
  }

  // With a kRank other than 0, everything but the table stays in registers.
  template <int kRank>
  HWY_FLATTEN HWY_NOINLINE void Compute(const T* grid, bool has_bases, TapForm form) {
    const int rank = kRank > 0 ? kRank : p_.rank;
    const bool makes_runs = kRank > 0 || form == TapForm::kRuns, gives_positions = GivesPositions();
    const int combined = makes_runs && kTaps > 1 ? rank - 1 : rank;
    GridAxis<V> axes[kRank > 0 ? kRank : kMaxRank];
    Indices strides[kMaxRank];
    int64_t stride = 1;
    HWY_UNROLL(2)
    for (int axis = rank - 1; axis >= 0; stride *= p_.x.dim(2 + axis--)) {
      axes[axis] = GridAxis<V>(p_.x.dim(2 + axis), p_.options);
      strides[axis] = Splat<I>(stride);
    }
    const V last_run = Splat<T>(p_.x.dim(-1) - kTaps);
    const int64_t end = size, step = pitch;
    int count = 1;
    for (int64_t i = 0; i < end; i += kStep, grid += kStep * rank) {
      for (int j = 0; j < rank; ++j) hwy::Prefetch(grid + step * rank + j * kStep);
      V points[kMaxRank];
      LoadPoints(grid, rank, points);
      const auto taps_along = [&](int axis) HWY_ATTR {
        const V position = gives_positions ? points[axis] : axes[axis].Position(points[axis]);
        return axes[axis].template Taps<kTaps>(position);
      };
      constexpr int kMaxRows = kRank > 0 || kTaps == 1 ? kTaps : kMaxTapsPerPoint;
      Indices sums[kMaxRows];
      V products[kMaxRows];
      sums[0] = has_bases ? Get(bases_ + i) : Splat<I>(0);
      products[0] = Splat<T>(1);
      if (i + kStep > end) {
        sums[0] = hn::IfThenElse(hn::FirstN(hn::ScalableTag<I>(), end - i), sums[0], Splat<I>(-1));
      }
      count = 1;
      HWY_UNROLL(2)
      for (int axis = 0; axis < combined; ++axis, count *= kTaps) {
        Split(taps_along(axis), strides[axis], count, sums, products);
      }
      Indices run = Splat<I>(0);
      if (makes_runs && kTaps > 1) run = PlaceRun(taps_along(rank - 1), last_run, products[0], i);
      HWY_UNROLL(4)
      for (int row = 0; row < count; ++row) {
        const int64_t at = row * step + i;
        Put(sums[row], offsets + at);
        if (kTaps > 1) Put(products[row], weights + at);
        if (makes_runs)
          Put(hn::IfThenZeroElse(hn::IsNegative(sums[row]), sums[row] + run), run_starts + at);
      }
    }
    rows = count;
  }

  // Each of so many rows splits into kTaps rows, in place and so from the back.
  static HWY_INLINE void Split(const GridTaps<V, kTaps>& taps, Indices stride, int count,
                               Indices* sums, V* products) {
    Indices steps[kTaps];
    HWY_UNROLL(4)
    for (int k = 0; k < kTaps; ++k) steps[k] = ToIndices(taps.indices[k]) * stride;
    for (int row = count - 1; row >= 0; --row) {
      const Indices offset = sums[row];
      const V weight = products[row];
      HWY_UNROLL(4)
      for (int k = 0; k < kTaps; ++k) {
        sums[row * kTaps + k] = (offset + steps[k]) | hn::BroadcastSignBit(offset | steps[k]);
        products[row * kTaps + k] = weight * taps.weights[k];
      }
    }
  }

  // Returns where along the last axis the runs of the entries from `i` on start.
  HWY_INLINE Indices PlaceRun(const GridTaps<V, kTaps>& taps, V first, V outer_weight, int64_t i) {
    HWY_UNROLL(4)
    for (const V index : taps.indices) {
      first = hn::IfThenElse(index < hn::Zero(kTag), first, hn::Min(first, index));
    }
    // A NaN on an outer axis must show even where all these taps are outside.
    const V nan_or_zero = outer_weight * hn::Zero(kTag);
    HWY_UNROLL(4)
    for (int k = 0; k < kTaps; ++k) {
      Put(ToIndices(taps.indices[k] - first), places[k] + i);
      Put(taps.weights[k] + nan_or_zero, run_weights[k] + i);
    }
    return ToIndices(first);
  }

  const Problem& p_;
  HWY_ALIGN T coordinates_[kMaxEntries * kMaxRank + kStep];
  HWY_ALIGN I bases_[kMaxEntries + kStep];  // Where each entry's plane starts.
};
