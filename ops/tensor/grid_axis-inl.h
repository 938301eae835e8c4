// GridSample's arithmetic along one axis, written once for numbers and for SIMD vectors of them.
// It has no include guard: grid_taps.h includes it for numbers, on the CPU and in CUDA kernels, and
// grid_simd.cc once for each instruction set, inside a namespace that has Constant<N>(),
// Remainder() and Highway's Floor(), Round(), Min(), Max(), IsNaN() and IfThenElse().
//
// It must be compiled without fused multiply-add, which would move positions that lie near a tie.

// Keys' cubic convolution kernel, at a distance in [0, 1] and at one in [1, 2].
template <typename N>
ONNX_OPT_HOST_DEVICE N NearCubicWeight(N distance, double a) {
  return (Constant<N>(a + 2) * distance - Constant<N>(a + 3)) * distance * distance +
         Constant<N>(1);
}
template <typename N>
ONNX_OPT_HOST_DEVICE N FarCubicWeight(N distance, double a) {
  const N beyond = distance - Constant<N>(2);
  return Constant<N>(a) * (distance - Constant<N>(1)) * beyond * beyond;
}

// The elements that one position blends: 1 for GridMode::kNearest, 2 for kLinear, 4 for kCubic.
template <typename N, int kCount>
struct GridTaps {
  N indices[kCount];  // Whole numbers; -1 for a tap that reads a zero.
  N weights[kCount];
};

// Indices are exact in floats up to a size of kMaxFloatAxis.
template <typename N>
class GridAxis {
 public:
  GridAxis() = default;
  // The size is at least 1.
  ONNX_OPT_HOST_DEVICE GridAxis(int64_t size, const GridOptions& options)
      : length_(Constant<N>(size)),
        period_(Constant<N>(ReflectionPeriod(size, options.align_corners))),
        padding_(options.padding),
        is_aligned_(options.align_corners),
        is_point_(size == 1 && options.align_corners) {}

  // A grid coordinate in units of elements, brought near to the axis without changing what is
  // sampled. NaN if it means no place.
  ONNX_OPT_HOST_DEVICE N Position(N coordinate) const {
    const N one = Constant<N>(1), half = Constant<N>(0.5);
    const N position = is_aligned_ ? (coordinate + one) * half * (length_ - one)
                                   : ((coordinate + one) * length_ - one) * half;
    if (padding_ == GridPadding::kReflection) return Remainder(position, period_);
    // An infinite coordinate times a length of zero has the limit zero.
    if (is_point_) return IfThenElse(IsNaN(coordinate), coordinate, Constant<N>(0));
    const N low = Constant<N>(-4), high = length_ + Constant<N>(3);
    return IfThenElse(position < low, low, IfThenElse(position > high, high, position));
  }

  // The weights are NaN if the position is, and the indices are then still in range.
  template <int kCount>
  ONNX_OPT_HOST_DEVICE GridTaps<N, kCount> Taps(N position) const {
    const N one = Constant<N>(1);
    const N nowhere = Constant<N>(padding_ == GridPadding::kZeros ? -1 : 0);
    const N place = IfThenElse(IsNaN(position), nowhere, position);
    if constexpr (kCount == 1) {
      return {{Padded(Round(place))}, {one}};
    } else {
      const N below = Floor(place), above = below + one;
      const N t = position - below;
      if constexpr (kCount == 2) {
        return {{Padded(below), Padded(above)}, {one - t, t}};
      } else {
        return {{Padded(below - one), Padded(below), Padded(above), Padded(above + one)},
                {FarCubicWeight(t + one, kGridCubicA), NearCubicWeight(t, kGridCubicA),
                 NearCubicWeight(one - t, kGridCubicA),
                 FarCubicWeight(Constant<N>(2) - t, kGridCubicA)}};
      }
    }
  }

 private:
  // The element that a tap stands for, or -1.
  ONNX_OPT_HOST_DEVICE N Padded(N index) const {
    const N zero = Constant<N>(0), none = Constant<N>(-1), last = length_ + none;
    if (padding_ == GridPadding::kZeros) return IfThenElse(index > last, none, Max(index, none));
    if (padding_ == GridPadding::kBorder) return Min(Max(index, zero), last);
    // A position is less than a period from zero, so its taps need no division.
    const N mirror = is_aligned_ ? zero : none;
    index = Max(index, mirror - index);
    index = IfThenElse(index < period_, index, index - period_);
    return Min(Min(index, period_ + mirror - index), last);
  }

  N length_;
  N period_;
  GridPadding padding_;
  bool is_aligned_;
  bool is_point_;
};
