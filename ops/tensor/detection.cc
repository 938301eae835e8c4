// Operators on boxes.
#include <algorithm>
#include <cmath>

#include "onnx_opt/ops/convert.h"
#include "onnx_opt/ops/math/compute.h"
#include "onnx_opt/ops/parallel.h"
#include "onnx_opt/ops/shapes.h"
#include "onnx_opt/ops/tensor/copy.h"
#include "onnx_opt/ops/tensor/families.h"
#include "onnx_opt/ops/tensor/parameters.h"

namespace onnx_opt {
namespace {

struct Box {
  float top, left, bottom, right;

  static Box FromCorners(const float* p) {
    return {std::min(p[0], p[2]), std::min(p[1], p[3]), std::max(p[0], p[2]), std::max(p[1], p[3])};
  }
  static Box FromCenter(const float* p) {
    return {p[1] - p[3] / 2, p[0] - p[2] / 2, p[1] + p[3] / 2, p[0] + p[2] / 2};
  }

  float area() const { return (bottom - top) * (right - left); }

  // Whether the intersection over the union exceeds `limit`.
  bool Overlaps(const Box& other, float limit) const {
    const float width = std::min(right, other.right) - std::max(left, other.left);
    if (width <= 0) return false;
    const float height = std::min(bottom, other.bottom) - std::max(top, other.top);
    if (height <= 0) return false;
    const float shared = width * height;
    return shared / (area() + other.area() - shared) > limit;
  }
};

struct Suppression {
  bool from_center;
  int64_t max_boxes;
  float max_overlap;
  std::optional<float> min_score;

  // The indices of the boxes that are kept, best first.
  Ints Select(const float* boxes, std::span<const float> scores) const {
    // A heap, as often only the first few are looked at. Among equals the lower index is better.
    std::vector<std::pair<float, int64_t>> candidates;
    for (int64_t i = 0; i < std::ssize(scores); ++i) {
      if (min_score ? scores[i] > *min_score : !std::isnan(scores[i])) {
        candidates.emplace_back(scores[i], -i);
      }
    }
    std::ranges::make_heap(candidates);
    Ints selected;
    std::vector<Box> kept;
    for (; !candidates.empty() && std::ssize(kept) < max_boxes; candidates.pop_back()) {
      std::ranges::pop_heap(candidates);
      const int64_t index = -candidates.back().second;
      const Box box = (from_center ? Box::FromCenter : Box::FromCorners)(boxes + 4 * index);
      if (std::ranges::none_of(kept, [&](const Box& k) { return box.Overlaps(k, max_overlap); })) {
        kept.push_back(box);
        selected.push_back(index);
      }
    }
    return selected;
  }
};

absl::Status InferNonMaxSuppression(InferContext& c) {
  for (const int input : {0, 1, 3, 4}) RETURN_IF_ERROR(RequireDType(c, input, DType::kFloat));
  for (const int input : {0, 1}) RETURN_IF_ERROR(RequireRank(c, input, 3));
  for (const int input : {2, 3, 4}) RETURN_IF_ERROR(RequireOneElement(c, input));
  RETURN_IF_ERROR(RequireIntegers(c, {2}));
  const Shape boxes = c.input(0).shape.value_or(Shape(3));
  const Shape scores = c.input(1).shape.value_or(Shape(3));
  RETURN_IF_ERROR(c.Unify(boxes[0], scores[0], "batch sizes").status());
  RETURN_IF_ERROR(c.Unify(boxes[1], scores[2], "the numbers of boxes and scores").status());
  RETURN_IF_ERROR(c.Unify(boxes[2], 4, "coordinates per box").status());
  return c.SetOutput(0, DType::kInt64, Shape{Dim(), 3});
}

absl::Status RunNonMaxSuppression(KernelContext& c) {
  const auto scalar = [&](int i) {
    return c.has_input(i) ? std::optional(*c.input(i).data<float>()) : std::nullopt;
  };
  const Suppression suppression{.from_center = c.node().GetInt("center_point_box", 0) != 0,
                                .max_boxes = c.has_input(2) ? c.ints(2)->front() : 0,
                                .max_overlap = scalar(3).value_or(0),
                                .min_score = scalar(4)};
  if (!(suppression.max_overlap >= 0 && suppression.max_overlap <= 1)) {
    return Invalid("iou_threshold is ", suppression.max_overlap, ", but must lie in [0, 1]");
  }
  const Tensor &boxes = c.input(0), &scores = c.input(1);
  const int64_t classes = scores.dim(1), count = scores.dim(2);
  std::vector<Ints> selected(count == 0 ? 0 : scores.size() / count);
  ParallelFor(std::ssize(selected), GrainFor(64 * count), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      selected[i] = suppression.Select(boxes.data<float>() + i / classes * count * 4,
                                       scores.elements<float>().subspan(i * count, count));
    }
  });
  Ints rows;
  for (int64_t i = 0; i < std::ssize(selected); ++i) {
    for (const int64_t box : selected[i]) rows.insert(rows.end(), {i / classes, i % classes, box});
  }
  c.SetOutput(0, Tensor::Of(rows, {std::ssize(rows) / 3, 3}));
  return absl::OkStatus();
}

// The output [regions, channels, height, width] of both kinds of pooling.
absl::Status InferRegionPooling(InferContext& c, int64_t numbers_per_region, const Ints& pooled) {
  ASSIGN_OR_RETURN(const DType dtype, CommonDType(c, {0, 1}));
  if (dtype != DType::kUndefined && !IsFloat(dtype)) return WrongDType(dtype);
  RETURN_IF_ERROR(RequireRank(c, 0, 4));
  RETURN_IF_ERROR(RequireRank(c, 1, 2));
  if (pooled.size() != 2 || std::ranges::min(pooled) < 1) {
    return Invalid("the pooled shape is ", ToString(pooled));
  }
  Shape regions = c.input(1).shape.value_or(Shape(2));
  RETURN_IF_ERROR(c.Unify(regions[1], numbers_per_region, "numbers per region").status());
  if (c.has_input(2) && c.input(2).shape) {
    ASSIGN_OR_RETURN(regions[0], c.Unify(regions[0], c.input(2).dim(0), "the numbers of regions"));
  }
  const Dim channels = c.input(0).shape ? c.input(0).dim(1) : Dim();
  return c.SetOutput(0, dtype, Shape{regions[0], channels, pooled[0], pooled[1]});
}

// What the pooling of one region reads and writes.
template <typename T>
struct Region {
  const T* corners;  // x1, y1, x2, y2.
  const T* image;
  T* out;
  int64_t channels, height, width, bins_down, bins_across;
};

// Calls Pooling::Apply for each region. The corners end each row of input 1.
template <typename T, typename Pooling>
absl::Status PoolRegions(KernelContext& c, const Ints& images, const Pooling& pooling) {
  const Tensor &x = c.input(0), &regions = c.input(1);
  Tensor& y = c.output(0);
  for (const int64_t image : images) {
    if (image < 0 || image >= x.dim(0)) return IndexError(image, x.dim(0));
  }
  std::vector<absl::Status> results(images.size());
  const int64_t per_region = y.size() / y.dim(0);
  ParallelFor(y.dim(0), GrainFor(16 * per_region), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      results[i] = pooling.Apply(Region<T>{regions.data<T>() + (i + 1) * regions.dim(1) - 4,
                                           x.data<T>() + images[i] * (x.size() / x.dim(0)),
                                           y.mutable_data<T>() + i * per_region, x.dim(1), x.dim(2),
                                           x.dim(3), y.dim(2), y.dim(3)});
    }
  });
  for (const absl::Status& result : results) RETURN_IF_ERROR(result);
  return absl::OkStatus();
}

// Bounds the work and memory that one region can ask for.
constexpr int64_t kMaxRegionExtent = 1 << 24;

struct AlignedPooling {
  bool takes_max;
  bool half_pixel;
  int64_t sampling_ratio;
  float scale;

  template <typename T>
  struct Sample {
    int64_t low = 0, high = 0;
    T low_weight = 0, high_weight = 0;
  };

  // For each bin along one axis, its samples that lie inside the image.
  template <typename T>
  struct Bins {
    std::vector<std::vector<Sample<T>>> samples;
    int64_t per_bin;
  };

  template <typename T>
  absl::StatusOr<Bins<T>> Divide(T from, T to, int64_t bins, int64_t size) const {
    const T shift = half_pixel ? 0.5 : 0, start = from * scale - shift;
    T length = to * scale - shift - start;
    if (!half_pixel) length = std::max<T>(length, 1);
    const T bin_size = length / bins;
    const T wanted = sampling_ratio > 0 ? sampling_ratio : std::max<T>(std::ceil(bin_size), 0);
    if (!std::isfinite(length) || wanted * bins > kMaxRegionExtent) {
      return Invalid("cannot sample a region from ", from, " to ", to);
    }
    Bins<T> result{std::vector<std::vector<Sample<T>>>(bins), static_cast<int64_t>(wanted)};
    for (int64_t bin = 0; bin < bins && size > 0; ++bin) {
      for (int64_t i = 0; i < result.per_bin; ++i) {
        const T position = start + bin * bin_size + (i + T(0.5)) * bin_size / wanted;
        if (position < -1 || position > size) continue;
        const T inside = std::clamp<T>(position, 0, size - 1);
        const int64_t low = std::min<int64_t>(inside, size - 1);
        const T fraction = inside - low;
        result.samples[bin].push_back({low, std::min(low + 1, size - 1), 1 - fraction, fraction});
      }
    }
    return result;
  }

  // The maximum is that of the weighted corners, not of interpolated values, as in ONNX's tests.
  template <typename T>
  T PoolBin(const T* plane, int64_t width, std::span<const Sample<T>> rows,
            std::span<const Sample<T>> columns, int64_t samples) const {
    const bool all_inside = samples > 0 && std::ssize(rows) * std::ssize(columns) == samples;
    T result = takes_max && all_inside ? -INFINITY : 0;
    for (const Sample<T>& y : rows) {
      const T *upper = plane + y.low * width, *lower = plane + y.high * width;
      for (const Sample<T>& x : columns) {
        const T a = x.low_weight * upper[x.low], b = x.high_weight * upper[x.high];
        const T c = x.low_weight * lower[x.low], d = x.high_weight * lower[x.high];
        result =
            takes_max
                ? std::max({result, y.low_weight * std::max(a, b), y.high_weight * std::max(c, d)})
                : result + (y.low_weight * (a + b) + y.high_weight * (c + d));
      }
    }
    return takes_max ? result : result / std::max<int64_t>(samples, 1);
  }

  template <typename T>
  absl::Status Apply(Region<T> r) const {
    ASSIGN_OR_RETURN(const Bins<T> down, Divide(r.corners[1], r.corners[3], r.bins_down, r.height));
    ASSIGN_OR_RETURN(const Bins<T> across,
                     Divide(r.corners[0], r.corners[2], r.bins_across, r.width));
    for (int64_t channel = 0; channel < r.channels; ++channel, r.image += r.height * r.width) {
      for (const auto& rows : down.samples) {
        for (const auto& columns : across.samples) {
          *r.out++ = PoolBin<T>(r.image, r.width, rows, columns, down.per_bin * across.per_bin);
        }
      }
    }
    return absl::OkStatus();
  }
};

absl::Status InferRoiAlign(InferContext& c) {
  RETURN_IF_ERROR(RequireIntegers(c, {2}));
  RETURN_IF_ERROR(RequireRank(c, 2, 1));
  return InferRegionPooling(
      c, 4, {c.node().GetInt("output_height", 1), c.node().GetInt("output_width", 1)});
}

template <typename T>
absl::Status RunRoiAlign(KernelContext& c) {
  const Node& node = c.node();
  ASSIGN_OR_RETURN(const bool takes_max, Choice<bool>(node, "mode", {"avg", "max"}));
  ASSIGN_OR_RETURN(const bool unshifted, Choice<bool>(node, "coordinate_transformation_mode",
                                                      {"half_pixel", "output_half_pixel"}));
  return PoolRegions<T>(c, c.ints(2).value(),
                        AlignedPooling{.takes_max = takes_max,
                                       .half_pixel = c.opset() >= 16 && !unshifted,
                                       .sampling_ratio = node.GetInt("sampling_ratio", 0),
                                       .scale = node.GetFloat("spatial_scale", 1)});
}

struct MaxPooling {
  float scale;

  // The range [first, second) of each bin along one axis.
  absl::StatusOr<std::vector<std::pair<int64_t, int64_t>>> Divide(float from, float to,
                                                                  int64_t bins,
                                                                  int64_t size) const {
    const float start = std::round(from * scale), end = std::round(to * scale);
    if (!(std::abs(start) + std::abs(end) <= kMaxRegionExtent)) {
      return Invalid("cannot pool a region from ", from, " to ", to);
    }
    const float bin_size = std::max(end - start + 1, 1.0f) / bins;
    const auto inside = [&](float place) { return std::clamp<int64_t>(start + place, 0, size); };
    std::vector<std::pair<int64_t, int64_t>> ranges(bins);
    for (int64_t i = 0; i < bins; ++i) {
      ranges[i] = {inside(std::floor(i * bin_size)), inside(std::ceil((i + 1) * bin_size))};
    }
    return ranges;
  }

  template <typename T>
  absl::Status Apply(Region<T> r) const {
    ASSIGN_OR_RETURN(const auto down, Divide(r.corners[1], r.corners[3], r.bins_down, r.height));
    ASSIGN_OR_RETURN(const auto across, Divide(r.corners[0], r.corners[2], r.bins_across, r.width));
    for (int64_t channel = 0; channel < r.channels; ++channel, r.image += r.height * r.width) {
      for (const auto& [top, bottom] : down) {
        for (const auto& [left, right] : across) {
          T best = top < bottom && left < right ? -INFINITY : 0;
          for (int64_t y = top; y < bottom; ++y) {
            for (int64_t x = left; x < right; ++x) best = std::max(best, r.image[y * r.width + x]);
          }
          *r.out++ = best;
        }
      }
    }
    return absl::OkStatus();
  }
};

absl::Status InferMaxRoiPool(InferContext& c) {
  return InferRegionPooling(c, 5, c.node().GetInts("pooled_shape"));
}

template <typename T>
absl::Status RunMaxRoiPool(KernelContext& c) {
  ASSIGN_OR_RETURN(const Tensor first_column, Take(c.input(1), 1, {0}));
  ASSIGN_OR_RETURN(const Tensor images, Convert(first_column, DType::kInt64));
  return PoolRegions<T>(c, images.ToInts().value(),
                        MaxPooling{c.node().GetFloat("spatial_scale", 1)});
}

// clang-format off
constexpr OpDef kOps[] = {
    {.name = "MaxRoiPool", .required = 2, .infer = InferMaxRoiPool,
     .run = OnFloats<RunMaxRoiPool<float>, RunMaxRoiPool<double>>},
    {.name = "NonMaxSuppression", .since = 10, .required = 2, .max_inputs = 5,
     .traits = kSetsOutputs, .infer = InferNonMaxSuppression, .run = RunNonMaxSuppression},
    {.name = "RoiAlign", .since = 10, .required = 3, .infer = InferRoiAlign,
     .run = OnFloats<RunRoiAlign<float>, RunRoiAlign<double>>},
};
// clang-format on

}  // namespace

std::span<const OpDef> DetectionOps() { return kOps; }

}  // namespace onnx_opt
