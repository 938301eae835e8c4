#include "onnx_opt/ops/tensor/copy.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "onnx_opt/ops/parallel.h"

namespace onnx_opt {
namespace {

// Below this many elements a plain loop beats a call of memcpy.
constexpr int64_t kShortRun = 8;
// A transposed tile, and the cache lines that it is read from, fit into the first-level cache.
constexpr int64_t kTileSide = 32;
constexpr int64_t kTileElements = 4096;

struct StridedAxis {
  int64_t size = 1;
  int64_t from = 0;  // Stride in the source.
  int64_t to = 0;    // Stride in the target.
};

// The same walk in as few axes as possible, but at least two.
std::vector<StridedAxis> MergeAxes(std::span<const int64_t> dims, const Layout& source,
                                   const Layout& target) {
  std::vector<StridedAxis> axes;
  axes.reserve(dims.size() + 2);
  for (size_t i = 0; i < dims.size(); ++i) {
    StridedAxis axis{dims[i], source.strides[i], target.strides[i]};
    if (axis.size == 1) continue;
    if (!axes.empty() && axes.back().from == axis.from * axis.size &&
        axes.back().to == axis.to * axis.size) {
      axis.size *= axes.back().size;
      axes.pop_back();
    }
    axes.push_back(axis);
  }
  while (axes.size() < 2) axes.insert(axes.begin(), StridedAxis{});
  return axes;
}

// Transposes a square whose rows have 16 bytes, which every CPU can shuffle.
template <typename T, size_t... kLane>
void TransposeSquare(const T* from, int64_t from_stride, T* to, int64_t to_stride,
                     std::index_sequence<kLane...> /*unused*/) {
  using Lanes [[gnu::vector_size(16)]] = T;
  constexpr size_t kSide = sizeof...(kLane), kHalf = kSide / 2;
  Lanes rows[kSide];
  (std::memcpy(&rows[kLane], from + kLane * from_stride, sizeof(Lanes)), ...);
  const auto mix = [&](size_t i) {
    const Lanes a = rows[i / 2], b = rows[i / 2 + kHalf];
    return i % 2 == 0 ? __builtin_shufflevector(a, b, (kLane / 2 + kLane % 2 * kSide)...)
                      : __builtin_shufflevector(a, b, (kHalf + kLane / 2 + kLane % 2 * kSide)...);
  };
  for (size_t round = 1; round < kSide; round *= 2) {
    const Lanes mixed[] = {mix(kLane)...};
    ((rows[kLane] = mixed[kLane]), ...);
  }
  (std::memcpy(to + kLane * to_stride, &rows[kLane], sizeof(Lanes)), ...);
}

template <typename T>
void CopyEach(const T* from, T* to, StridedAxis rows, StridedAxis columns) {
  if (columns.size < kShortRun && columns.size < rows.size) std::swap(rows, columns);
  for (int64_t i = 0; i < rows.size; ++i) {
    const T* in = from + i * rows.from;
    T* out = to + i * rows.to;
    for (int64_t j = 0; j < columns.size; ++j) out[j * columns.to] = in[j * columns.from];
  }
}

template <typename T>
void CopyTile(const T* from, T* to, StridedAxis rows, StridedAxis columns) {
  if (columns.to == 1 && columns.size >= kShortRun && (columns.from == 0 || columns.from == 1)) {
    for (int64_t i = 0; i < rows.size; ++i) {
      if (columns.from == 1) {
        std::copy_n(from + i * rows.from, columns.size, to + i * rows.to);
      } else {
        std::fill_n(to + i * rows.to, columns.size, from[i * rows.from]);
      }
    }
    return;
  }
  if constexpr (std::is_integral_v<T>) {
    if (rows.from == 1 && columns.to == 1) {
      constexpr int64_t kSide = 16 / sizeof(T);
      const int64_t height = rows.size / kSide * kSide, width = columns.size / kSide * kSide;
      for (int64_t i = 0; i < height; i += kSide) {
        for (int64_t j = 0; j < width; j += kSide) {
          TransposeSquare(from + i + j * columns.from, columns.from, to + i * rows.to + j, rows.to,
                          std::make_index_sequence<kSide>());
        }
      }
      CopyEach(from + width * columns.from, to + width, {height, 1, rows.to},
               {columns.size - width, columns.from, 1});
      CopyEach(from + height, to + height * rows.to, {rows.size - height, 1, rows.to}, columns);
      return;
    }
  }
  CopyEach(from, to, rows, columns);
}

// The last two axes are cut into tiles, which are the units of work.
template <typename T>
void CopyAxes(const T* from, T* to, std::vector<StridedAxis> axes) {
  const StridedAxis columns = axes.back();
  axes.pop_back();
  // Reading along one side of a tile and writing along the other uses whole cache lines of both.
  const auto contiguous = std::ranges::find(axes, 1, &StridedAxis::from);
  const bool transposes = columns.from > 1 && contiguous != axes.end();
  if (transposes) std::rotate(contiguous, contiguous + 1, axes.end());
  const StridedAxis rows = axes.back();
  axes.pop_back();

  const int64_t area = transposes ? kTileElements : kCopyGrain;
  const int64_t width =
      std::min(columns.size, transposes ? std::max(kTileSide, area / rows.size) : area);
  const int64_t height = std::min(rows.size, area / width);
  const int64_t across = (columns.size + width - 1) / width;
  const int64_t down = (rows.size + height - 1) / height;
  int64_t tiles = across * down;
  for (const StridedAxis& axis : axes) tiles *= axis.size;

  ParallelFor(tiles, GrainFor(width * height), [&](int64_t begin, int64_t end) {
    for (int64_t tile = begin; tile < end; ++tile) {
      const int64_t j = tile % across * width, i = tile / across % down * height;
      int64_t source = i * rows.from + j * columns.from, target = i * rows.to + j * columns.to;
      int64_t rest = tile / across / down;
      for (auto axis = axes.rbegin(); axis != axes.rend(); rest /= axis->size, ++axis) {
        source += rest % axis->size * axis->from;
        target += rest % axis->size * axis->to;
      }
      CopyTile(from + source, to + target, {std::min(height, rows.size - i), rows.from, rows.to},
               {std::min(width, columns.size - j), columns.from, columns.to});
    }
  });
}

struct IndexedAxis {
  int64_t size;
  int64_t stride;
  const Ints* indices;  // Null for 0, 1, 2, ...
};

// Consecutive elements of the source, or copies of the fill element if `source` is kOutside.
struct Run {
  int64_t source;
  int64_t length;
};

// An indexed copy as rows that are all made in the same way.
struct RowPlan {
  std::vector<IndexedAxis> outer;
  int64_t length = 0;
  std::vector<Run> runs;
  Ints offsets;          // One per element, in place of runs that would be short.
  bool doubles = false;  // In place of the offsets 0, 0, 1, 1, ...

  void Append(Run run) {
    length += run.length;
    const bool continues =
        !runs.empty() &&
        run.source ==
            (runs.back().source == kOutside ? kOutside : runs.back().source + runs.back().length);
    if (continues) {
      runs.back().length += run.length;
    } else {
      runs.push_back(run);
    }
  }

  int64_t SourceOfRow(int64_t row) const {
    int64_t source = 0;
    for (int i = static_cast<int>(outer.size()) - 1; i >= 0; --i) {
      const IndexedAxis& axis = outer[i];
      int64_t index = row;
      if (i > 0) {
        index = row % axis.size;
        row /= axis.size;
      }
      if (axis.indices) index = (*axis.indices)[index];
      if (index == kOutside) return kOutside;
      source += index * axis.stride;
    }
    return source;
  }
};

RowPlan PlanRows(const Tensor& from, std::span<const IndexMap> maps) {
  RowPlan plan;
  std::vector<IndexedAxis>& axes = plan.outer;
  const Ints strides = from.strides();
  for (int i = 0; i < from.rank(); ++i) {
    if (maps[i]) {
      axes.push_back({std::ssize(*maps[i]), strides[i], &*maps[i]});
    } else if (!axes.empty() && !axes.back().indices) {
      axes.back() = {axes.back().size * from.dim(i), strides[i], nullptr};
    } else {
      axes.push_back({from.dim(i), strides[i], nullptr});
    }
  }
  int64_t block = 1;
  if (!axes.empty() && !axes.back().indices) {
    block = axes.back().size;
    axes.pop_back();
  }
  if (axes.empty() || block >= kShortRun) {
    plan.Append({0, block});
    return plan;
  }
  for (const int64_t index : *axes.back().indices) {
    plan.Append({index == kOutside ? kOutside : index * block, block});
  }
  axes.pop_back();
  if (plan.length < kShortRun * std::ssize(plan.runs)) {
    for (const Run& run : std::exchange(plan.runs, {})) {
      for (int64_t i = 0; i < run.length; ++i) {
        plan.offsets.push_back(run.source == kOutside ? kOutside : run.source + i);
      }
    }
    plan.doubles = plan.length % 2 == 0;
    for (int64_t i = 0; i < plan.length; ++i) plan.doubles &= plan.offsets[i] == i / 2;
  }
  return plan;
}

template <typename T>
void CopyRow(const RowPlan& plan, const T* from,
             std::conditional_t<std::is_integral_v<T>, T, const T&> fill, T* to) {
  if (plan.doubles) {
    for (int64_t i = 0, count = plan.length / 2; i < count; ++i)
      to[2 * i] = to[2 * i + 1] = from[i];
    return;
  }
  for (const int64_t offset : plan.offsets) *to++ = offset == kOutside ? fill : from[offset];
  for (const Run& run : plan.runs) {
    to = run.source == kOutside ? std::fill_n(to, run.length, fill)
                                : std::copy_n(from + run.source, run.length, to);
  }
}

template <typename T>
T ElementOrZero(const Tensor* element) {
  return element ? *element->data<T>() : T{};
}

}  // namespace

Layout DenseLayout(std::span<const int64_t> dims) {
  Layout layout{Ints(dims.size(), 1)};
  for (size_t i = dims.size(); i > 1; --i) {
    layout.strides[i - 2] = layout.strides[i - 1] * dims[i - 1];
  }
  return layout;
}

void CopyStrided(std::span<const int64_t> dims, const Tensor& from, const Layout& source,
                 Tensor& to, const Layout& target) {
  if (std::ranges::count(dims, 0) > 0) return;
  DispatchWidth(from.dtype(), [&]<typename T>() {
    CopyAxes(from.data<T>() + source.offset, to.mutable_data<T>() + target.offset,
             MergeAxes(dims, source, target));
  });
}

void CopyRun(const Tensor& from, int64_t source, Tensor& to, int64_t target, int64_t count) {
  DispatchWidth(from.dtype(), [&]<typename T>() {
    std::copy_n(from.data<T>() + source, count, to.mutable_data<T>() + target);
  });
}

void CopyAll(const Tensor& from, Tensor& to) {
  ParallelFor(from.size(), kCopyGrain,
              [&](int64_t begin, int64_t end) { CopyRun(from, begin, to, begin, end - begin); });
}

absl::StatusOr<Tensor> DeepCopy(const Tensor& from) {
  ASSIGN_OR_RETURN(Tensor copy, Tensor::Allocate(from.dtype(), from.dims()));
  CopyRun(from, 0, copy, 0, copy.size());
  return copy;
}

void Fill(Tensor& to, const Tensor* element) {
  DispatchWidth(to.dtype(), [&]<typename T>() {
    const T value = ElementOrZero<T>(element);
    ParallelFor(to.size(), kCopyGrain, [&](int64_t begin, int64_t end) {
      T* first = to.mutable_data<T>() + begin;
      // The C library has the CPU's widest stores.
      if constexpr (std::is_integral_v<T>) {
        if (value == 0) return void(std::memset(first, 0, (end - begin) * sizeof(T)));
      }
      std::fill_n(first, end - begin, value);
    });
  });
}

void CopyIndexed(const Tensor& from, std::span<const IndexMap> maps, Tensor& to,
                 const Tensor* fill) {
  if (to.size() == 0) return;
  const RowPlan plan = PlanRows(from, maps);
  DispatchWidth(from.dtype(), [&]<typename T>() {
    const T element = ElementOrZero<T>(fill);
    ParallelFor(to.size() / plan.length, GrainFor(plan.length), [&](int64_t begin, int64_t end) {
      for (int64_t row = begin, source = kOutside; row < end; ++row) {
        T* out = to.mutable_data<T>() + row * plan.length;
        const int64_t previous = std::exchange(source, plan.SourceOfRow(row));
        if (source == kOutside) {
          std::fill_n(out, plan.length, element);
        } else if (source == previous) {
          std::copy_n(out - plan.length, plan.length, out);
        } else {
          CopyRow(plan, from.data<T>() + source, element, out);
        }
      }
    });
  });
}

void Take(const Tensor& from, int axis, Ints indices, Tensor& to) {
  std::vector<IndexMap> maps(from.rank());
  maps[axis] = std::move(indices);
  CopyIndexed(from, maps, to);
}

absl::StatusOr<Tensor> Take(const Tensor& from, int axis, Ints indices) {
  Ints dims = from.dims();
  dims[axis] = std::ssize(indices);
  ASSIGN_OR_RETURN(Tensor to, Tensor::Allocate(from.dtype(), std::move(dims)));
  Take(from, axis, std::move(indices), to);
  return to;
}

AroundAxis::AroundAxis(std::span<const int64_t> dims, int axis) : size(dims[axis]) {
  for (const int64_t dim : dims.first(axis)) outer *= dim;
  for (const int64_t dim : dims.subspan(axis + 1)) inner *= dim;
}

}  // namespace onnx_opt
