// Rewrites that add nodes, so that more runtimes take the model.
#include <algorithm>
#include <limits>

#include "onnx_opt/passes/rules/emit.h"
#include "onnx_opt/passes/rules/families.h"
#include "onnx_opt/passes/rules/query.h"

namespace onnx_opt {
namespace {

// GridSample as Gather and arithmetic. Positions have the grid's shape: the last axis runs over the
// image's axes, innermost first.
class GridSampler {
 public:
  GridSampler(const Node& node, Patch& patch, DType real)
      : patch_(patch),
        real_(real),
        axes_(node.input(0)->rank() - 2),
        is_aligned_(node.GetInt("align_corners", 0) != 0),
        padding_(node.GetString("padding_mode", "zeros")) {}

  const Value* Sample(const Value* image, const Value* grid, bool is_nearest) {
    Ints channels_last = Iota(axes_ + 2);
    std::rotate(channels_last.begin() + 1, channels_last.begin() + 2, channels_last.end());
    rows_ = Op("Flatten", {EmitTranspose(patch_, image, channels_last)}, axes_ + 1);
    const Value* first_rows = Measure(Op("Shape", {image}));
    const Value* position = Position(EmitCast(patch_, grid, real_));
    if (is_nearest) {
      // What lies outside is as good as no place at all.
      if (padding_ == "zeros") position = Op("Where", {is_void_, Real(-1), position});
      AddTap(Op("Round", {position}), nullptr);
    } else {
      const Value* below = Op("Floor", {position});
      const Value* nan = Real(std::numeric_limits<double>::quiet_NaN());
      const Value* fraction = Op("Where", {is_void_, nan, Op("Sub", {position, below})});
      AddTap(below, Op("Sub", {Real(1), fraction}));
      AddTap(Op("Add", {below, Real(1)}), fraction);
    }
    return EmitTranspose(patch_, Blend(axes_ - 1, first_rows, nullptr), Inverse(channels_last));
  }

 private:
  // One neighbour, along each axis.
  struct Tap {
    Values offsets, weights, are_inside;
  };

  const Value* Op(OpId op, const Values& inputs) { return patch_.Add(op, inputs); }
  const Value* Op(OpId op, const Values& inputs, int64_t axis) {
    return patch_.Add(op, inputs, {{"axis", axis}});
  }
  const Value* Real(double number) { return patch_.Scalar(real_, number); }
  const Value* Int(int64_t number) { return patch_.Constant(Tensor::Scalar(number)); }

  // Returns the first row of each image.
  const Value* Measure(const Value* shape) {
    Ints innermost_first;
    Values strides = {patch_.IntList({1})};
    for (int axis = axes_ + 1; axis >= 2; --axis) {
      innermost_first.push_back(axis);
      strides.push_back(Op("Mul", {strides.back(), Op("Gather", {shape, patch_.IntList({axis})})}));
    }
    sizes_ = Op("Gather", {shape, patch_.IntList(innermost_first)});
    strides_ = Op("Concat", {strides.begin(), strides.end() - 1}, 0);
    const Value* twice = Op("Mul", {sizes_, Int(2)});
    period_ = Op("Max", {is_aligned_ ? Op("Sub", {twice, Int(2)}) : twice, Int(1)});
    const Value* images = Op("Range", {Int(0), Op("Gather", {shape, Int(0)}), Int(1)});
    Ints trailing = Iota(axes_ + 1);
    trailing.erase(trailing.begin());
    return EmitUnsqueeze(patch_, Op("Mul", {images, strides.back()}), trailing);
  }

  // In units of elements, and near enough to the image to be made an integer.
  const Value* Position(const Value* grid) {
    const bool reflects = padding_ == "reflection";
    is_void_ = Op("IsNaN", {grid});
    // An infinity times a length of zero would be NaN.
    if (!reflects) grid = Op("Clip", {grid, Real(-1e18), Real(1e18)});
    const Value *length = EmitCast(patch_, sizes_, real_), *shifted = Op("Add", {grid, Real(1)});
    const Value* position =
        is_aligned_ ? Op("Mul", {Op("Div", {shifted, Real(2)}), Op("Sub", {length, Real(1)})})
                    : Op("Div", {Op("Sub", {Op("Mul", {shifted, length}), Real(1)}), Real(2)});
    if (reflects) {
      position =
          patch_.Add("Mod", {position, EmitCast(patch_, period_, real_)}, {{"fmod", int64_t{1}}});
      is_void_ = Op("IsNaN", {position});
    } else {
      position = Op("Min", {Op("Max", {position, Real(-4)}), Op("Add", {length, Real(3)})});
    }
    return Op("Where", {is_void_, Real(0), position});
  }

  void AddTap(const Value* place, const Value* weights) {
    const Value *index = EmitCast(patch_, place, DType::kInt64), *padded = nullptr;
    if (padding_ == "reflection") {
      const Value* phase = Op("Mod", {index, period_});
      const Value* end = is_aligned_ ? period_ : Op("Sub", {period_, Int(1)});
      padded = Op("Min", {phase, Op("Sub", {end, phase})});
    } else {
      padded = Op("Min", {Op("Max", {index, Int(0)}), Op("Sub", {sizes_, Int(1)})});
    }
    const Value* offsets = Op("Mul", {padded, strides_});
    const Value* is_inside = padding_ == "zeros" ? Op("Equal", {padded, index}) : nullptr;
    Tap& tap = taps_.emplace_back();
    for (int axis = 0; axis < axes_; ++axis) {
      const auto column = [&](const Value* all) {
        return all ? Op("Gather", {all, patch_.IntList({axis})}, -1) : nullptr;
      };
      tap.offsets.push_back(Op("Gather", {offsets, Int(axis)}, -1));
      tap.weights.push_back(column(weights));
      tap.are_inside.push_back(column(is_inside));
    }
  }

  // Sums over the taps of this axis and those inside it.
  const Value* Blend(int axis, const Value* row, const Value* is_inside) {
    if (axis < 0) {
      const Value* pixels = EmitCast(patch_, Op("Gather", {rows_, row}), real_);
      // Not by a weight of zero, which an infinite pixel would survive.
      return is_inside ? Op("Where", {is_inside, pixels, Real(0)}) : pixels;
    }
    const Value* sum = nullptr;
    for (const Tap& tap : taps_) {
      const Value* term =
          Blend(axis - 1, Op("Add", {row, tap.offsets[axis]}),
                is_inside ? Op("And", {is_inside, tap.are_inside[axis]}) : tap.are_inside[axis]);
      if (tap.weights[axis]) term = Op("Mul", {term, tap.weights[axis]});
      sum = sum ? Op("Add", {sum, term}) : term;
    }
    return sum;
  }

  Patch& patch_;
  const DType real_;
  const int axes_;
  const bool is_aligned_;
  const std::string_view padding_;
  const Value *rows_ = nullptr, *sizes_ = nullptr, *strides_ = nullptr, *period_ = nullptr;
  // Where a coordinate means no place.
  const Value* is_void_ = nullptr;
  std::vector<Tap> taps_;
};

Rewrite LowerGridSample(const Match& m, Patch& patch) {
  const Value *x = m["x"], *grid = m["grid"];
  const std::string_view mode = m.root().GetString("mode", "linear");
  if (mode.ends_with("cubic") || x->rank() < 3 || x->rank() > 5) {
    return Skip("it is cubic, or not of one to three axes");
  }
  if (!IsCommonFloat(x->dtype()) || !IsCommonFloat(grid->dtype()) ||
      (x->dtype() == DType::kDouble) != (grid->dtype() == DType::kDouble)) {
    return Skip("the image and the grid are not floats of one precision");
  }
  GridSampler sampler(m.root(), patch, x->dtype() == DType::kDouble ? x->dtype() : DType::kFloat);
  return EmitCast(patch, sampler.Sample(x, grid, mode == "nearest"), x->dtype());
}

// PyTorch leaves the axis out. ONNX Runtime does not mind, but ONNX's checker does.
Rewrite CompleteSignal(const Match& m, Patch& patch) {
  if (m["signal"]->rank() != 2) return Skip("the signal has its last axis");
  return patch.Copy(m.root(), InputsWith(m.root(), 0, EmitUnsqueeze(patch, m["signal"], {2})));
}

constexpr Rule kRules[] = {
    {.name = "complete-signal",
     .summary = "A real signal gets the last axis that STFT requires",
     .pattern = "STFT(signal)",
     .rewrite = CompleteSignal},
    {.name = "lower-grid-sample",
     .summary = "Linear and nearest GridSample of images with pixels become Gather and arithmetic",
     .pattern = "GridSample(x, grid)",
     .is_opt_in = true,
     .rewrite = LowerGridSample},
};

}  // namespace

std::span<const Rule> LoweringRules() { return kRules; }

}  // namespace onnx_opt
