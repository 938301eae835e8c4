// Pad on the CPU. The result is written once, in order: row by row or, where rows are shorter than
// a few vectors, by a pattern of shuffles that is worked out for one plane and repeated for all.
#include <algorithm>
#include <cstring>
#include <optional>

#include "onnx_opt/ops/math/simd_targets.h"
#include "onnx_opt/ops/parallel.h"
#include "onnx_opt/ops/tensor/copy.h"
#include "onnx_opt/ops/tensor/pad_plan.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/tensor/pad_rows.cc"
#include "hwy/cache_control.h"
#include "hwy/foreach_target.h"
#include "onnx_opt/ops/math/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace onnx_opt::HWY_NAMESPACE {
namespace {

using Axis = PadAxis<int64_t>;

constexpr int64_t kBytesPerTask = 1 << 18;
// A pattern must stay in the first-level cache, and be used often enough to repay its making.
constexpr int64_t kMaxPatternRowBytes = 256;
constexpr int64_t kMaxPatternBytes = 4 << 10;
constexpr int64_t kMinPatternUses = 64;
constexpr bool kHasShuffles = HWY_TARGET != HWY_SSE2;

// Makes each vector of a result from a few vectors of the input.
template <typename T>
class Pattern {
 public:
  // For each element of the result, which of the input's `source_size` it is; -1 for the fill.
  Pattern(Ints sources, int64_t source_size)
      : size_(std::ssize(sources)), window_(std::min(kLanes<T>, source_size)) {
    sources.resize(hwy::RoundUpTo(size_, kLanes<T>), -1);
    for (int64_t first = 0; first < size_; first += kLanes<T>) {
      const std::span<int64_t> wanted(&sources[first], kLanes<T>);
      const auto as_unsigned = [](int64_t source) { return static_cast<uint64_t>(source); };
      for (int64_t lowest; (lowest = std::ranges::min(wanted, {}, as_unsigned)) >= 0;) {
        const int64_t start = starts_.emplace_back(std::min(lowest, source_size - window_));
        Shuffle& shuffle = shuffles_.emplace_back();
        for (int i = 0; i < kLanes<T>; ++i) {
          const bool is_near = wanted[i] >= 0 && wanted[i] < start + window_;
          shuffle.lanes[i] = is_near ? std::exchange(wanted[i], -1) - start : -1;
        }
      }
      ends_.push_back(std::ssize(starts_));
    }
  }

  HWY_INLINE void Apply(const T* from, T fill, T* to) const {
    constexpr hn::ScalableTag<T> kTag;
    const int32_t *starts = starts_.data(), *end = ends_.data();
    const Shuffle* shuffles = shuffles_.data();
    const int64_t window = window_;
    int32_t piece = 0;
    ForEachVector<T>(size_, [&](int64_t i, int64_t count) HWY_ATTR {
      Vector<T> result = Splat(fill);
      for (const int32_t last = *end++; piece < last; ++piece) {
        const auto lanes = hn::Load(hn::ScalableTag<Lane>(), shuffles[piece].lanes);
        const auto indices = hn::IndicesFromVec(kTag, lanes & Splat<Lane>(kLanes<T> - 1));
        const auto moved = hn::TableLookupLanes(LoadSome(from + starts[piece], window), indices);
        result = hn::IfThenElse(hn::RebindMask(kTag, hn::IsNegative(lanes)), result, moved);
      }
      StoreSome(result, to + i, count);
    });
  }

 private:
  using Lane = hwy::MakeSigned<T>;
  struct Shuffle {
    HWY_ALIGN Lane lanes[kLanes<T>];  // Negative for a lane that is left as it is.
  };

  int64_t size_;
  int64_t window_;
  std::vector<int32_t> starts_;
  std::vector<Shuffle> shuffles_;
  // For each vector of the result, where its pieces end in the two lists above.
  std::vector<int32_t> ends_;
};

// Pads a row with as few stores as copy it: the first and the last vector of the result are
// shuffled from the first and the last of the kept elements.
template <typename T>
class RowShuffle {
 public:
  // Nullopt unless the pads are that narrow. source_of(i) is the kept element for column i of the
  // result, or -1 for the fill.
  static std::optional<RowShuffle> Make(int64_t left, int64_t kept, int64_t length,
                                        absl::FunctionRef<int64_t(int64_t)> source_of) {
    if (kept < kStep || left > kStep || length - left - kept > kStep) return std::nullopt;
    RowShuffle row(left, kept, length);
    for (int i = 0; i < 2 * kStep; ++i) {
      const int64_t source = source_of(i < kStep ? i : length - 2 * kStep + i);
      if (source >= kStep && source < kept - kStep) return std::nullopt;
      row.lanes_[i] = source < kStep ? source : source - kept + 2 * kStep;
    }
    return row;
  }

  HWY_INLINE void Apply(const T* from, Vector<T> fill, T* to) const {
    constexpr hn::ScalableTag<T> kTag;
    const Vector<T> first = hn::LoadU(kTag, from), last = hn::LoadU(kTag, from + kept_ - kStep);
    const auto shuffled = [&](const Lane* wanted) HWY_ATTR {
      const auto lanes = hn::LoadU(hn::ScalableTag<Lane>(), wanted);
      const auto indices = hn::IndicesFromVec(kTag, lanes & Splat<Lane>(2 * kStep - 1));
      return hn::IfThenElse(hn::RebindMask(kTag, hn::IsNegative(lanes)), fill,
                            hn::TwoTablesLookupLanes(kTag, first, last, indices));
    };
    hn::StoreU(shuffled(lanes_), kTag, to);
    for (int64_t i = kStep; i < length_ - kStep; i += kStep) {
      const int64_t source = std::min(i - left_, kept_ - kStep);
      hn::StoreU(hn::LoadU(kTag, from + source), kTag, to + left_ + source);
    }
    hn::StoreU(shuffled(lanes_ + kStep), kTag, to + length_ - kStep);
  }

 private:
  using Lane = hwy::MakeSigned<T>;
  static constexpr int64_t kStep = kLanes<T>;

  RowShuffle(int64_t left, int64_t kept, int64_t length)
      : left_(left), kept_(kept), length_(length) {}

  int64_t left_, kept_, length_;
  Lane lanes_[2 * kStep] = {};
};

template <typename T>
class Padder {
 public:
  explicit Padder(const PadJob& job)
      : mode_(job.plan->mode),
        outer_(job.plan->axes),
        from_(static_cast<const T*>(job.from)),
        to_(static_cast<T*>(job.to)),
        size_(job.plan->size),
        fill_(job.fill ? *static_cast<const T*>(job.fill) : T{}) {
    for (const Axis& axis : outer_) source_size_ *= axis.size;
    // A short last axis, such as the colours of a pixel, would make too short a row.
    const Axis& last = outer_.back();
    if (outer_.size() > 1 && !last.is_padded() && last.size < kStep) group_ = TakeAxis().size;
    columns_ = TakeAxis();
    if (!outer_.empty()) rows_ = TakeAxis();
    length_ = columns_.padded() * group_;
    left_ = std::max<int64_t>(columns_.begin, 0) * group_;
    kept_ = columns_.kept() * group_;
    cropped_ = std::max<int64_t>(-columns_.begin, 0) * group_;
  }

  void Run() {
    constexpr int64_t kGrain = kBytesPerTask / sizeof(T);
    if (!kIsNumber || length_ > kGrain || kept_ == 0) {
      return ParallelFor(size_, kGrain,
                         [&](int64_t begin, int64_t end) HWY_ATTR { PadExactly(begin, end); });
    }
    for (int64_t i = 0; mode_ != PadMode::kConstant && i < length_ - kept_; ++i) {
      edges_.push_back(SourceOfColumn(i < left_ ? i : i + kept_));
    }
    if constexpr (kIsNumber) {
      const int64_t plane = rows_.padded() * length_;
      if (kHasShuffles && length_ * sizeof(T) <= kMaxPatternRowBytes &&
          plane * sizeof(T) <= kMaxPatternBytes && size_ >= kMinPatternUses * plane &&
          rows_.size * columns_.size * group_ <= INT32_MAX) {
        return PadPlanes(plane);
      }
      std::optional<RowShuffle<T>> shuffle;
      if (kHasShuffles && size_ >= kMinPatternUses * length_) {
        shuffle = RowShuffle<T>::Make(left_, kept_, length_, [&](int64_t i) { return KeptFor(i); });
      }
      ParallelFor(size_ / length_, kGrain / length_, [&](int64_t begin, int64_t end) HWY_ATTR {
        shuffle ? ShuffleRows(*shuffle, begin, end) : PadRows(begin, end);
      });
    }
  }

 private:
  static constexpr bool kIsNumber = std::is_integral_v<T>;
  static constexpr int64_t kStep = std::max<int64_t>(kLanes<uint8_t> / sizeof(T), 1);

  Axis TakeAxis() {
    const Axis axis = outer_.back();
    outer_ = outer_.first(outer_.size() - 1);
    return axis;
  }

  int64_t SourceOfColumn(int64_t column) const {
    return columns_.Source(column / group_, mode_) * group_ + column % group_;
  }

  // Which of a row's kept elements a column of the result holds; -1 for the fill.
  int64_t KeptFor(int64_t column) const {
    if (column >= left_ && column < left_ + kept_) return column - left_;
    return edges_.empty() ? -1 : edges_[column < left_ ? column : column - kept_] - cropped_;
  }

  // These two give where in the input it starts, or -1 if it is all fill.
  HWY_INLINE int64_t SourceOfPlane(int64_t plane) const {
    int64_t source = 0, stride = rows_.size * columns_.size * group_;
    for (size_t i = outer_.size(); i-- > 0; stride *= outer_[i].size) {
      const int64_t size = outer_[i].padded();
      const int64_t index = outer_[i].Source(i == 0 ? plane : plane % size, mode_);
      if (index < 0) return -1;
      source += index * stride;
      if (i > 0) plane /= size;
    }
    return source;
  }
  int64_t SourceOfRow(int64_t plane_source, int64_t row) const {
    const int64_t index = rows_.Source(row, mode_);
    return plane_source < 0 || index < 0 ? -1 : plane_source + index * columns_.size * group_;
  }

  // Any elements [begin, end) of the result, touching no others.
  HWY_NOINLINE void PadExactly(int64_t begin, int64_t end) const {
    for (int64_t row = begin / length_; row * length_ < end; ++row) {
      const int64_t first = std::max<int64_t>(begin - row * length_, 0);
      const int64_t last = std::min(end - row * length_, length_);
      const int64_t source = SourceOfRow(SourceOfPlane(row / rows_.padded()), row % rows_.padded());
      T* out = to_ + row * length_;
      const auto pad = [&](int64_t from, int64_t to) HWY_ATTR {
        if (source < 0 || mode_ == PadMode::kConstant) return Fill(out + from, to - from);
        for (int64_t i = from; i < to; ++i) out[i] = from_[source + SourceOfColumn(i)];
      };
      const int64_t low = source < 0 ? last : std::clamp(left_, first, last);
      const int64_t high = std::clamp(left_ + kept_, low, last);
      pad(first, low);
      if (low < high) std::copy_n(from_ + source + cropped_ + low - left_, high - low, out + low);
      pad(high, last);
    }
  }

  void Fill(T* to, int64_t count) const {
    if constexpr (kIsNumber) {
      const Vector<T> fill = Splat(fill_);
      ForEachVector<T>(count, [&](int64_t i, int64_t n) HWY_ATTR { StoreSome(fill, to + i, n); });
    } else {
      std::fill_n(to, count, fill_);
    }
  }

  void PadPlanes(int64_t plane) const {
    Ints sources(plane);
    for (int64_t row = 0, *to = sources.data(); row < rows_.padded(); ++row) {
      const int64_t source = SourceOfRow(0, row);
      for (int64_t i = 0; i < length_; ++i) {
        const int64_t column = KeptFor(i);
        *to++ = source < 0 || column < 0 ? -1 : source + cropped_ + column;
      }
    }
    const Pattern<T> pattern(std::move(sources), rows_.size * columns_.size * group_);
    ParallelFor(size_ / plane, kBytesPerTask / sizeof(T) / plane,
                [&](int64_t begin, int64_t end) HWY_ATTR {
                  for (int64_t i = begin; i < end; ++i) {
                    const int64_t source = SourceOfPlane(i);
                    source < 0 ? Fill(to_ + i * plane, plane)
                               : pattern.Apply(from_ + source, fill_, to_ + i * plane);
                  }
                });
  }

  // Calls visit(source, out) for rows [begin, end) of the result.
  template <typename Visitor>
  HWY_INLINE void ForEachRow(int64_t begin, int64_t end, Visitor visit) const {
    const int64_t height = rows_.padded();
    T* out = to_ + begin * length_;
    for (int64_t plane = begin / height; plane * height < end; ++plane) {
      const int64_t plane_source = SourceOfPlane(plane);
      const int64_t last = std::min(height, end - plane * height);
      for (int64_t row = std::max<int64_t>(begin - plane * height, 0); row < last;
           ++row, out += length_) {
        visit(SourceOfRow(plane_source, row), out);
      }
    }
  }

  HWY_FLATTEN void ShuffleRows(const RowShuffle<T>& given, int64_t begin, int64_t end) const {
    // No store can alias a local, so the fields of these stay in registers.
    const Padder p = *this;
    const RowShuffle<T> shuffle = given;
    const Vector<T> fill = Splat(p.fill_);
    p.ForEachRow(begin, end, [&](int64_t source, T* out) HWY_ATTR {
      source < 0 ? p.Fill(out, p.length_) : shuffle.Apply(p.from_ + source + p.cropped_, fill, out);
    });
  }

  // Moves whole vectors. What spills over the end of one piece is overwritten by the next, so only
  // the rows near the end of the input or of this range need care.
  HWY_FLATTEN void PadRows(int64_t begin, int64_t end) const {
    constexpr hn::ScalableTag<T> kTag;
    const Padder p = *this;
    const int64_t* edges = edges_.data();
    const Vector<T> fill = Splat(p.fill_);
    const auto spread = [&](T* to, int64_t count) HWY_ATTR {
      for (int64_t i = 0; i < count; i += kStep) hn::StoreU(fill, kTag, to + i);
    };
    const int64_t right = p.length_ - p.left_ - p.kept_;
    const int64_t last_safe_source = p.source_size_ - p.cropped_ - hwy::RoundUpTo(p.kept_, kStep);
    const int64_t safe_end = std::max(begin, end - hwy::DivCeil(kStep, p.length_));
    p.ForEachRow(begin, safe_end, [&](int64_t source, T* out) HWY_ATTR {
      if (source < 0) return spread(out, p.length_);
      if (HWY_UNLIKELY(source > last_safe_source)) {
        return PadExactly(out - p.to_, out - p.to_ + p.length_);
      }
      const T* in = p.from_ + source;
      T* middle = out + p.left_;
      if (p.mode_ == PadMode::kConstant) {
        spread(out, p.left_);
      } else {
        for (int64_t i = 0; i < p.left_; ++i) out[i] = in[edges[i]];
      }
      for (int64_t i = 0; i < p.kept_; i += kStep) {
        hn::StoreU(hn::LoadU(kTag, in + p.cropped_ + i), kTag, middle + i);
      }
      if (p.mode_ == PadMode::kConstant) {
        spread(middle + p.kept_, right);
      } else {
        for (int64_t i = 0; i < right; ++i) middle[p.kept_ + i] = in[edges[p.left_ + i]];
      }
    });
    PadExactly(safe_end * length_, end * length_);
  }

  PadMode mode_;
  // The axes are [outer..., rows, columns, group].
  std::span<const Axis> outer_;
  Axis rows_ = {1, 0, 0};
  Axis columns_;
  int64_t group_ = 1;
  const T* from_;
  T* to_;
  int64_t size_;
  int64_t source_size_ = 1;
  T fill_;
  // In elements: a row of the result is left_, kept_ and the rest of length_.
  int64_t length_, left_, kept_, cropped_;
  // Where in a row of the input the elements before and after the kept ones come from.
  absl::InlinedVector<int64_t, 16> edges_;
};

void PadOne(DType dtype, const PadJob& job) {
  DispatchWidth(dtype, [&]<typename T>() HWY_ATTR { Padder<T>(job).Run(); });
}

}  // namespace
}  // namespace onnx_opt::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnx_opt {

HWY_EXPORT(PadOne);

void RunPadJobs(DType dtype, std::span<const PadJob> jobs) {
  const int64_t count = std::ssize(jobs);
  int64_t total = 0;
  for (const PadJob& job : jobs) total += job.plan->size;
  if (total == 0) return;
  // The threads share the jobs or, if those are few, each job.
  const int64_t grain = count >= 4 * ThreadCount() ? GrainFor(total / count) : count;
  ParallelFor(count, grain, [&](int64_t begin, int64_t end) {
    for (const PadJob& job : jobs.subspan(begin, end - begin)) {
      if (job.plan->size > 0) HWY_DYNAMIC_DISPATCH(PadOne)(dtype, job);
    }
  });
}

}  // namespace onnx_opt
#endif
