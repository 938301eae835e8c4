// Each thread makes 16 aligned bytes of the result and stores them at once. Those may span several
// rows, so narrow rows and narrow elements leave no thread idle and no store partial.
#pragma once

#include "onnx_opt/cuda/portable.h"

namespace onnx_opt::cuda {

inline constexpr int kChunkBytes = 16;

struct WidestElement {
  uint64_t low, high;
};

template <typename Index>
struct DividedAxis {
  PadAxis<Index> pad;
  Divisor<Index> padded;
};

// A PadJob for elements of type E.
template <typename E, typename Index>
struct PadTask {
  static constexpr int kCount = kChunkBytes / sizeof(E);

  // `chunk` counts the task's threads.
  ONNX_OPT_HOST_DEVICE void Run(const DividedAxis<Index>* axes, PadMode mode, Index chunk) const {
    const DividedAxis<Index> last = axes[rank - 1];
    const Index length = last.padded.value;
    const Index first = chunk * kCount - lead, start = first < 0 ? 0 : first;
    Index row = last.padded.Divide(start), column = start - row * length;
    Index source = SourceOfRow(axes, mode, row);
    const bool is_whole = first >= 0 && first + kCount <= size;

    Chunk values;
    const Index place = column - (last.pad.begin > 0 ? last.pad.begin : 0);
    if (is_whole && source >= 0 && place >= 0 && place + kCount <= last.pad.kept()) {
      const E* run = from + source + last.pad.Source(column, mode);
      ONNX_OPT_UNROLL
      for (int i = 0; i < kCount; ++i) values.elements[i] = run[i];
    } else {
      // Found ahead of the loop, in which the threads of a warp reach it at different times.
      Index next = column + kCount > length ? SourceOfRow(axes, mode, ++row) : -1;
      ONNX_OPT_UNROLL
      for (int i = 0; i < kCount; ++i) {
        if (first + i < 0 || first + i >= size) continue;
        if (column == length) {
          column = 0;
          source = next;
          if (length < kCount) next = SourceOfRow(axes, mode, ++row);
        }
        const Index index = last.pad.Source(column++, mode);
        values.elements[i] = source < 0 || index < 0 ? fill : from[source + index];
      }
    }

    if (is_whole) {
      *reinterpret_cast<Chunk*>(to + first) = values;
      return;
    }
    ONNX_OPT_UNROLL
    for (int i = 0; i < kCount; ++i) {
      if (first + i >= 0 && first + i < size) to[first + i] = values.elements[i];
    }
  }

  const E* from;
  E* to;
  E fill;
  Index size;
  // How many elements `to` lies past an aligned address.
  Index lead;
  int rank;

 private:
  struct alignas(kCount > 1 ? kChunkBytes : alignof(E)) Chunk {
    E elements[kCount];
  };

  // Where in the input it starts; -1 if it is all fill, or past the end.
  ONNX_OPT_HOST_DEVICE Index SourceOfRow(const DividedAxis<Index>* axes, PadMode mode,
                                         Index row) const {
    Index source = 0, stride = axes[rank - 1].pad.size;
    for (int i = rank - 2; i >= 0; --i) {
      const DividedAxis<Index>& axis = axes[i];
      const Index rest = axis.padded.Divide(row);
      const Index index = axis.pad.Source(row - rest * axis.padded.value, mode);
      if (index < 0) return -1;
      source += index * stride;
      stride *= axis.pad.size;
      row = rest;
    }
    return row == 0 ? source : -1;
  }
};

// One tensor of few axes, all described in the launch's parameters.
template <typename E>
struct PadKernel {
  static constexpr int kMaxRank = 8;

  ONNX_OPT_HOST_DEVICE void operator()(int64_t thread, int /*layer*/) const {
    task.Run(axes, mode, static_cast<int32_t>(thread));
  }

  PadTask<E, int32_t> task;
  DividedAxis<int32_t> axes[kMaxRank];
  PadMode mode;
};

// Any number of tensors of any rank, described in device memory.
template <typename E, typename Index>
struct PadManyKernel {
  struct Entry {
    int64_t first_thread;
    int64_t first_axis;
    PadTask<E, Index> task;
  };

  ONNX_OPT_HOST_DEVICE void operator()(int64_t thread, int /*layer*/) const {
    // Samples are mostly of one size, so the search starts with a guess.
    int64_t low = 0, high = count;
    const int64_t guess = ClampedIndex<int64_t>(thread * entries_per_thread, count);
    if (entries[guess].first_thread > thread) {
      high = guess;
    } else {
      low = guess;
      if (guess + 1 < count && entries[guess + 1].first_thread > thread) high = guess + 1;
    }
    while (high - low > 1) {
      const int64_t middle = (low + high) / 2;
      (entries[middle].first_thread <= thread ? low : high) = middle;
    }
    const Entry entry = entries[low];
    entry.task.Run(axes + entry.first_axis, mode, static_cast<Index>(thread - entry.first_thread));
  }

  const Entry* entries;
  const DividedAxis<Index>* axes;
  int64_t count;
  float entries_per_thread;
  PadMode mode;
};

}  // namespace onnx_opt::cuda
