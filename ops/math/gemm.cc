// A block of B is packed into panels that are a few vectors wide. Each panel then meets a few rows
// of A, read in place, in a tile of C that stays in registers.
#include "onnx_opt/ops/math/gemm.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <utility>
#include <vector>

#include "onnx_opt/ops/math/simd_targets.h"
#include "onnx_opt/ops/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/math/gemm.cc"
#include "hwy/aligned_allocator.h"
#include "hwy/cache_control.h"
#include "hwy/foreach_target.h"
#include "onnx_opt/ops/math/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnx_opt::HWY_NAMESPACE {
namespace {

// A tile takes three quarters of the registers.
constexpr int kTileRows = 6;
constexpr int kTileVectors = HWY_REGISTERS >= 32 ? 4 : 2;

// A packed block of this many rows and bytes per row stays in the second-level cache.
constexpr int64_t kBlockDepth = 256;
constexpr int64_t kBlockBytes = 1024;
constexpr int64_t kRowsAhead = 6;

std::byte* PackingBuffer() {
  thread_local const auto buffer = hwy::AllocateAligned<std::byte>(kBlockDepth * kBlockBytes);
  return buffer.get();
}

// `Sum` is the type of a lane. With bytes for `T`, a lane holds four of them along the depth.
template <typename T, typename Sum>
class Multiplier {
 public:
  Multiplier(const MatrixProduct<T, Sum>& product, uint8_t b_flip) : p_(product), b_flip_(b_flip) {}

  void Run() const {
    if (p_.m == 0 || p_.n == 0) return;
    // Every element is summed in the same order however C is cut, so the cut can suit the threads.
    const int64_t threads = 1.0 * p_.m * p_.n * p_.k < 2 * kProductWorkPerTask ? 1 : ThreadCount();
    const int64_t panels = hwy::DivCeil(p_.n, kPanelWidth);
    if constexpr (kGroup == 1) {
      // One row of A uses each element of B once, so B is read in place. The sums are a tile's.
      if (p_.m == 1) {
        const int64_t width = std::min(hwy::DivCeil(panels, threads) * kPanelWidth, kMaxRowWidth);
        return ParallelFor(p_.n, width, [&](int64_t begin, int64_t end) {
          p_.b.column_stride == 1 ? RunRow({begin, end}) : RunRowByColumns({begin, end});
        });
      }
    }
    const int64_t blocks = hwy::DivCeil(panels, kBlockWidth / kPanelWidth);
    const int64_t column_parts = std::min<int64_t>(panels, hwy::RoundUpTo(blocks, threads));
    const int64_t tiles = hwy::DivCeil(p_.m, kTileRows);
    const int64_t row_parts =
        std::min(tiles, column_parts >= 4 * threads || panels % threads == 0 ? 1 : threads);
    const int64_t parts = column_parts * row_parts;
    ParallelFor(parts, threads == 1 ? parts : 1, [&](int64_t begin, int64_t end) {
      for (int64_t part = begin; part < end; ++part) {
        RunPart(Cut(p_.m, kTileRows, row_parts, part % row_parts),
                Cut(p_.n, kPanelWidth, column_parts, part / row_parts));
      }
    });
  }

 private:
  using V = Vector<Sum>;
  static constexpr hn::ScalableTag<Sum> kTag = {};
  static constexpr int64_t kGroup = std::is_same_v<T, Sum> ? 1 : sizeof(Sum);
  static constexpr int64_t kPanelWidth = kTileVectors * kLanes<Sum>;
  static constexpr int64_t kBlockWidth = kBlockBytes / sizeof(Sum);
  // So many sums stay in the first-level cache.
  static constexpr int64_t kMaxRowWidth = (16 << 10) / sizeof(Sum);

  struct Range {
    int64_t begin;
    int64_t end;
    int64_t size() const { return end - begin; }
  };

  struct Tile {
    const T* a;
    const Sum* panel;
    Sum* c;
    const Sum* bias;
    int64_t steps;
    int64_t columns;
    bool accumulate;
  };

  // One of `parts` nearly equal pieces of [0, size), cut at multiples of `unit`.
  static Range Cut(int64_t size, int64_t unit, int64_t parts, int64_t part) {
    const int64_t units = hwy::DivCeil(size, unit);
    return {units * part / parts * unit, std::min(size, units * (part + 1) / parts * unit)};
  }

  static HWY_INLINE V MultiplyAdd(const T* a, V b, V sum) {
    if constexpr (kGroup == 1) {
      return hn::MulAdd(Splat(*a), b, sum);
    } else {
      Sum group;
      std::memcpy(&group, a, sizeof(group));
      return hn::SumOfMulQuadAccumulate(kTag, hn::BitCast(hn::ScalableTag<uint8_t>(), Splat(group)),
                                        hn::BitCast(hn::ScalableTag<int8_t>(), b), sum);
    }
  }

  template <int kRows, int kVectors>
  static HWY_FLATTEN void RunTile(const MatrixProduct<T, Sum>& p, const Tile& tile) {
    V sums[kRows][kVectors];
    HWY_UNROLL(6)
    for (int r = 0; r < kRows; ++r) {
      HWY_UNROLL(4)
      for (int v = 0; v < kVectors; ++v) sums[r][v] = Splat(tile.bias ? tile.bias[r] : Sum{0});
    }
    const int64_t a_row = p.a.row_stride;
    const int64_t a_step = p.a.column_stride * kGroup;
    const T* a = tile.a;
    const Sum* end = tile.panel + tile.steps * kPanelWidth;
    for (const Sum* b = tile.panel; b != end; b += kPanelWidth, a += a_step) {
      HWY_UNROLL(6)
      for (int r = 0; r < kRows; ++r) {
        HWY_UNROLL(4)
        for (int v = 0; v < kVectors; ++v) {
          sums[r][v] = MultiplyAdd(a + r * a_row, hn::Load(kTag, b + v * kLanes<Sum>), sums[r][v]);
        }
      }
    }
    const int64_t last_count = tile.columns - (kVectors - 1) * kLanes<Sum>;
    const bool accumulate = tile.accumulate;
    const int64_t c_row = p.c_row_stride;
    Sum* c = tile.c;
    HWY_UNROLL(6)
    for (int r = 0; r < kRows; ++r, c += c_row) {
      HWY_UNROLL(4)
      for (int v = 0; v < kVectors; ++v) {
        const int64_t count = v == kVectors - 1 ? last_count : kLanes<Sum>;
        Sum* to = c + v * kLanes<Sum>;
        StoreSome(accumulate ? sums[r][v] + LoadSome(to, count) : sums[r][v], to, count);
      }
    }
  }

  template <int... kIndex>
  static constexpr auto TileFunctions(std::integer_sequence<int, kIndex...> /*unused*/) {
    return std::array{RunTile<kIndex / kTileVectors + 1, kIndex % kTileVectors + 1>...};
  }

  // One vector of a panel: `count` columns from `column`, of the rows from `row` that share a lane.
  HWY_INLINE V LoadLanes(int64_t row, int64_t column, int64_t count) const {
    if constexpr (kGroup == 1) {
      return LoadSome(p_.b.row(row) + column, count);
    } else {
      constexpr hn::Rebind<uint8_t, decltype(kTag)> kBytes;
      V lanes = hn::Zero(kTag);
      HWY_UNROLL(4)
      for (int i = 0; i < kGroup; ++i) {
        if (row + i >= p_.k) break;
        const auto bytes = LoadSome(kBytes, p_.b.row(row + i) + column, count);
        lanes |= hn::ShiftLeftSame(hn::PromoteTo(kTag, bytes ^ hn::Set(kBytes, b_flip_)), 8 * i);
      }
      return lanes;
    }
  }

  // `count` rows from `row`, of the first of `columns`, where B is stored column by column.
  HWY_INLINE void LoadSquare(int64_t row, int64_t count, Range columns,
                             V (&square)[kLanes<Sum>]) const {
    HWY_UNROLL(16)
    for (int i = 0; i < kLanes<Sum>; ++i) {
      const int64_t column = std::min(columns.begin + i, columns.end - 1);
      const T* from = p_.b.data + column * p_.b.column_stride + row;
      hwy::Prefetch(from + kLanes<Sum> * p_.b.column_stride);
      square[i] = LoadSome(from, count);
    }
    TransposeSquare(square);
  }

  HWY_FLATTEN void Pack(Range depth, Range columns, Sum* panels) const {
    const int64_t steps = hwy::DivCeil(depth.size(), kGroup);
    const auto place = [&](int64_t step, int64_t j) {
      return panels + (j / kPanelWidth * steps + step) * kPanelWidth + j % kPanelWidth;
    };
    if (p_.b.column_stride == 1) {
      for (int64_t step = 0; step < steps; ++step) {
        // Weights come from memory, in rows that are too short for the CPU to foresee.
        const T* ahead = p_.b.row(std::min(depth.begin + step + kRowsAhead, p_.k - 1));
        ForEachVector<Sum>(columns.size(), [&](int64_t j, int64_t count) HWY_ATTR {
          if (kGroup == 1) hwy::Prefetch(ahead + columns.begin + j);
          const V lanes = LoadLanes(depth.begin + step * kGroup, columns.begin + j, count);
          hn::Store(lanes, kTag, place(step, j));
        });
      }
      return;
    }
    // Otherwise the columns are consecutive.
    if constexpr (kGroup == 1) {
      for (int64_t j = 0; j < columns.size(); j += kLanes<Sum>) {
        ForEachVector<Sum>(steps, [&](int64_t step, int64_t count) HWY_ATTR {
          V square[kLanes<Sum>];
          LoadSquare(depth.begin + step, count, {columns.begin + j, columns.end}, square);
          Sum* to = place(step, j);
          HWY_UNROLL(16)
          for (int i = 0; i < kLanes<Sum>; ++i) {
            if (i < count) hn::Store(square[i], kTag, to + i * kPanelWidth);
          }
        });
      }
    }
  }

  int64_t DepthBlocks() const {
    return std::max<int64_t>(hwy::DivCeil(p_.k, kBlockDepth * kGroup), 1);
  }

  // Adds so many rows of B from `row` on, each times its element of A's only row, to the sums.
  template <int kRows>
  HWY_INLINE void AddRows(int64_t row, Range columns, Sum* sums) const {
    V factors[kRows];
    const T* rows[kRows];
    HWY_UNROLL(8)
    for (int r = 0; r < kRows; ++r) {
      factors[r] = Splat(p_.a.row(0)[(row + r) * p_.a.column_stride]);
      rows[r] = p_.b.row(row + r) + columns.begin;
    }
    ForEachVector<Sum>(columns.size(), [&](int64_t j, int64_t count) HWY_ATTR {
      V sum = hn::Load(kTag, sums + j);
      HWY_UNROLL(8)
      for (int r = 0; r < kRows; ++r)
        sum = hn::MulAdd(factors[r], LoadSome(rows[r] + j, count), sum);
      hn::Store(sum, kTag, sums + j);
    });
  }

  Sum InitialSum(int64_t block) const { return block == 0 && p_.row_bias ? *p_.row_bias : 0; }

  HWY_INLINE void StoreSum(V sum, int64_t block, int64_t column, int64_t count) const {
    Sum* to = p_.c + column;
    StoreSome(block > 0 || p_.accumulate ? sum + LoadSome(to, count) : sum, to, count);
  }

  HWY_FLATTEN void RunRow(Range columns) const {
    constexpr int kRows = 8;
    Sum* sums = reinterpret_cast<Sum*>(PackingBuffer());
    for (int64_t block = 0, blocks = DepthBlocks(); block < blocks; ++block) {
      const Range depth = Cut(p_.k, 1, blocks, block);
      std::fill_n(sums, hwy::RoundUpTo(columns.size(), kLanes<Sum>), InitialSum(block));
      int64_t row = depth.begin;
      for (; row + kRows <= depth.end; row += kRows) AddRows<kRows>(row, columns, sums);
      for (; row < depth.end; ++row) AddRows<1>(row, columns, sums);
      ForEachVector<Sum>(columns.size(), [&](int64_t j, int64_t count) HWY_ATTR {
        StoreSum(hn::Load(kTag, sums + j), block, columns.begin + j, count);
      });
    }
  }

  HWY_FLATTEN void RunRowByColumns(Range columns) const {
    const T* a = p_.a.row(0);
    for (; columns.size() > 0; columns.begin += kLanes<Sum>) {
      for (int64_t block = 0, blocks = DepthBlocks(); block < blocks; ++block) {
        const Range depth = Cut(p_.k, 1, blocks, block);
        V sum = Splat(InitialSum(block));
        ForEachVector<Sum>(depth.size(), [&](int64_t step, int64_t count) HWY_ATTR {
          const int64_t row = depth.begin + step;
          V square[kLanes<Sum>];
          LoadSquare(row, count, columns, square);
          HWY_UNROLL(16)
          for (int i = 0; i < kLanes<Sum>; ++i) {
            if (i < count) sum = MultiplyAdd(a + (row + i) * p_.a.column_stride, square[i], sum);
          }
        });
        StoreSum(sum, block, columns.begin, columns.size());
      }
    }
  }

  void RunPart(Range rows, Range columns) const {
    static constexpr auto kTileFunctions =
        TileFunctions(std::make_integer_sequence<int, kTileRows * kTileVectors>());
    Sum* panels = reinterpret_cast<Sum*>(PackingBuffer());
    for (int64_t block = 0, blocks = DepthBlocks(); block < blocks; ++block) {
      const Range depth = Cut(p_.k, kGroup, blocks, block);
      const int64_t steps = hwy::DivCeil(depth.size(), kGroup);
      Pack(depth, columns, panels);
      for (int64_t i = rows.begin; i < rows.end; i += kTileRows) {
        const int64_t height = std::min<int64_t>(rows.end - i, kTileRows);
        for (int64_t j = 0; j < columns.size(); j += kPanelWidth) {
          const Tile tile = {.a = p_.a.row(i) + depth.begin * p_.a.column_stride,
                             .panel = panels + j * steps,
                             .c = p_.c + i * p_.c_row_stride + columns.begin + j,
                             .bias = block == 0 && p_.row_bias ? p_.row_bias + i : nullptr,
                             .steps = steps,
                             .columns = std::min(columns.size() - j, kPanelWidth),
                             .accumulate = block > 0 || p_.accumulate};
          kTileFunctions[(height - 1) * kTileVectors + (tile.columns - 1) / kLanes<Sum>](p_, tile);
        }
      }
    }
  }

  const MatrixProduct<T, Sum> p_;
  const uint8_t b_flip_;
};

void MultiplyFloats(const MatrixProduct<float>& p) { Multiplier<float, float>(p, 0).Run(); }
void MultiplyDoubles(const MatrixProduct<double>& p) { Multiplier<double, double>(p, 0).Run(); }

constexpr uint8_t kSignBit = 0x80;

// Returns the sum of the results.
uint32_t CopyFlipped(const uint8_t* from, uint8_t flip, uint8_t* to, int64_t size) {
  Vector<uint64_t> sums = Splat<uint64_t>(0);
  ForEachVector<uint8_t>(size, [&](int64_t i, int64_t count) HWY_ATTR {
    const auto valid = hn::FirstN(hn::ScalableTag<uint8_t>(), count);
    const auto bytes = hn::IfThenElseZero(valid, LoadSome(from + i, count) ^ Splat(flip));
    StoreSome(bytes, to + i, count);
    sums += hn::SumsOf8(bytes);
  });
  return hn::ReduceSum(hn::ScalableTag<uint64_t>(), sums);
}

// The CPU multiplies unsigned by signed bytes, so signs are moved into the zero points, and then
//   sum((a - za) * (b - zb)) = sum(a * b) - za * sum(b) - zb * sum(a - za).
// An extra row of ones in A yields sum(b).
void MultiplyBytes(int64_t m, int64_t n, int64_t k, QuantizedMatrix a, QuantizedMatrix b,
                   int32_t* c) {
  const uint8_t a_flip = a.is_signed ? kSignBit : 0;
  const uint8_t b_flip = b.is_signed ? 0 : kSignBit;
  const int64_t stride = hwy::RoundUpTo(k, sizeof(int32_t));
  std::vector<uint8_t> left((m + 1) * stride, 1);
  std::vector<int32_t> row_sums(m);
  for (int64_t i = 0; i < m; ++i) {
    row_sums[i] = CopyFlipped(a.bytes + i * k, a_flip, left.data() + i * stride, k) -
                  k * (a.zero_points[i] + a_flip);
  }
  const auto sums = std::make_unique_for_overwrite<int32_t[]>((m + 1) * n);
  Multiplier<uint8_t, int32_t>(
      {m + 1, n, k, {left.data(), stride}, {b.bytes, n, 1, b.row_offsets}, sums.get()}, b_flip)
      .Run();
  for (int64_t i = 0; i < m; ++i) {
    const auto za = Splat<int32_t>(a.zero_points[i] + a_flip);
    const auto row_sum = Splat(row_sums[i]);
    const int32_t* row = sums.get() + i * n;
    const int32_t* column_sums = sums.get() + m * n;
    ForEachVector<int32_t>(n, [&](int64_t j, int64_t count) HWY_ATTR {
      const auto zb = LoadSome(b.zero_points + j, count) - Splat<int32_t>(b_flip);
      StoreSome(LoadSome(row + j, count) - za * LoadSome(column_sums + j, count) - zb * row_sum,
                c + i * n + j, count);
    });
  }
}

}  // namespace
}  // namespace onnx_opt::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnx_opt {

HWY_EXPORT(MultiplyFloats);
HWY_EXPORT(MultiplyDoubles);
HWY_EXPORT(MultiplyBytes);

void Gemm(const MatrixProduct<float>& product) { HWY_DYNAMIC_DISPATCH(MultiplyFloats)(product); }
void Gemm(const MatrixProduct<double>& product) { HWY_DYNAMIC_DISPATCH(MultiplyDoubles)(product); }
void Gemm(int64_t m, int64_t n, int64_t k, QuantizedMatrix a, QuantizedMatrix b, int32_t* c) {
  HWY_DYNAMIC_DISPATCH(MultiplyBytes)(m, n, k, a, b, c);
}

void ForEachProduct(int64_t count, double work, absl::FunctionRef<void(int64_t)> task) {
  const bool shares_evenly = count % ThreadCount() == 0 || count >= 4 * ThreadCount();
  const int64_t grain = shares_evenly ? 1 + kProductWorkPerTask / (work + 1) : count;
  ParallelFor(count, grain, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) task(i);
  });
}

}  // namespace onnx_opt
#endif
