#include "onnx_opt/passes/surgery/opset_changes.h"

#include <algorithm>

#include "onnx_opt/ops/convert.h"
#include "onnx_opt/ops/tensor/constants.h"
#include "onnx_opt/ops/tensor/parameters.h"
#include "onnx_opt/passes/rules/query.h"

namespace onnx_opt {
namespace {

using absl::OkStatus;
using absl::Status;
using Editor = NodeEditor;

Status Require(bool holds, std::string_view otherwise) {
  return holds ? OkStatus() : Unsupported(otherwise);
}

std::optional<std::vector<double>> NumbersOf(const Editor& e, int input) {
  const Tensor* tensor =
      e.node().input(input) ? e.known().constant(e.node().input(input)) : nullptr;
  if (!tensor || !ToDoubles(*tensor).ok()) return std::nullopt;
  return *ToDoubles(*tensor);
}

void IntsToInput(Editor& e, std::string_view name, int input) {
  const Ints* ints = e.node().Find<Ints>(name);
  if (ints) e.node().SetInput(input, e.Constant(Tensor::Vector(*ints)));
  e.node().RemoveAttribute(name);
}

Status IntsToAttribute(Editor& e, const std::string& name, int input) {
  if (!e.node().input(input)) return OkStatus();
  const std::optional<Ints> ints = e.known().ints(e.node().input(input));
  if (!ints) return Unsupported("its ", name, " must be constant");
  if (!ints->empty()) e.node().SetAttribute({name, *ints});
  e.node().SetInput(input, nullptr);
  return OkStatus();
}

Status FloatToInput(Editor& e, std::string_view name, int input, DType dtype) {
  const float* number = e.node().Find<float>(name);
  if (!number) return OkStatus();
  if (IsKnown(dtype)) {
    ASSIGN_OR_RETURN(const Tensor tensor, Convert(Tensor::Scalar(*number), dtype));
    e.node().SetInput(input, e.Constant(tensor));
  } else {
    RETURN_IF_ERROR(Require(e.target() >= 15, "the type of its input must be known"));
    e.node().SetInput(
        input, e.Before("CastLike", {e.Constant(Tensor::Scalar(*number)), e.node().input(0)}));
  }
  e.node().RemoveAttribute(name);
  return OkStatus();
}

Status FloatToAttribute(Editor& e, const std::string& name, int input) {
  if (!e.node().input(input)) return OkStatus();
  const std::vector<double> numbers = NumbersOf(e, input).value_or(std::vector<double>());
  if (numbers.size() != 1 || static_cast<float>(numbers[0]) != numbers[0]) {
    return Unsupported("its ", name, " must be a constant float");
  }
  e.node().SetAttribute({name, static_cast<float>(numbers[0])});
  e.node().SetInput(input, nullptr);
  return OkStatus();
}

Status AxesUp(Editor& e) {
  IntsToInput(e, "axes", 1);
  return OkStatus();
}

Status AxesDown(Editor& e) {
  RETURN_IF_ERROR(IntsToAttribute(e, "axes", 1));
  if (e.node().FindAttribute("axes")) {
    e.node().RemoveAttribute("noop_with_empty_axes");
  } else if (e.node().Is("ReduceSum") && e.node().GetInt("noop_with_empty_axes", 0) != 0) {
    for (const char* name : {"noop_with_empty_axes", "keepdims"}) e.node().RemoveAttribute(name);
    e.Rename("Identity");
  }
  return OkStatus();
}

// Before opset 7, the second operand is aligned with the first at `axis`.
Status BroadcastUp(Editor& e) {
  Node& node = e.node();
  const int rank = e.input_type(0).rank(), own = e.input_type(1).rank();
  const bool is_placed =
      node.Is("PRelu") ? own == 1 && rank > 2 : node.FindAttribute("axis") != nullptr;
  if (is_placed) {
    RETURN_IF_ERROR(Require(rank >= 0 && own >= 0, "the ranks of its inputs must be known"));
    const int first = AxisIn(node, 1, rank);
    RETURN_IF_ERROR(Require(first >= 0 && first <= rank, "its axis is out of range"));
    Ints axes = Iota(std::max(rank - first - own, 0));
    for (int64_t& axis : axes) axis += own;
    if (!axes.empty()) {
      node.SetInput(1, e.target() >= 13 ? e.Before("Unsqueeze", {node.input(1),
                                                                 e.Constant(Tensor::Vector(axes))})
                                        : e.Before("Unsqueeze", {node.input(1)}, {{"axes", axes}}));
    }
  }
  for (const char* name : {"axis", "broadcast"}) node.RemoveAttribute(name);
  return OkStatus();
}

Status TestModeUp(Editor& e) {
  RETURN_IF_ERROR(Require(e.node().GetInt("is_test", 0) != 0, "it must not be training"));
  e.node().RemoveAttribute("is_test");
  return OkStatus();
}

Status RequireSameShapes(Editor& e) {
  for (int i = 1; i < e.node().num_inputs(); ++i) {
    const auto& shape = e.input_type(i).shape;
    RETURN_IF_ERROR(Require(shape && shape == e.input_type(0).shape, "it must not broadcast"));
  }
  return OkStatus();
}

Status RequireOneOutput(Editor& e) {
  for (int i = 1; i < e.node().num_outputs(); ++i) {
    RETURN_IF_ERROR(
        Require(!e.node().output(i) || (e.node().Is("Dropout") && !e.node().output(i)->IsUsed()),
                "only its first output keeps its meaning"));
    e.node().OmitOutput(i);
  }
  return OkStatus();
}

Status UpsampleUp(Editor& e) {
  const auto* scales = e.node().Find<std::vector<float>>("scales");
  RETURN_IF_ERROR(Require(scales, "it must have scales"));
  if (e.node().GetString("mode", "") == "bilinear") e.node().SetAttribute({"mode", "linear"});
  e.node().SetInput(1, e.Constant(Tensor::Vector(*e.node().Find<std::vector<float>>("scales"))));
  e.node().RemoveAttribute("scales");
  return OkStatus();
}

Status UpsampleDown(Editor& e) {
  const std::optional<std::vector<double>> scales = NumbersOf(e, 1);
  RETURN_IF_ERROR(Require(scales.has_value(), "its scales must be constant"));
  e.node().SetAttribute({"scales", std::vector<float>(scales->begin(), scales->end())});
  e.node().ResizeInputs(1);
  return OkStatus();
}

// Whether all scales are constant, and on this side of 1.
bool ScalesAre(const Editor& e, int input, bool growing) {
  const Value* scales = e.node().input(input);
  const Node* source = scales ? scales->producer() : nullptr;
  const absl::StatusOr<Tensor> added =
      source && source->Is("Constant") ? ConstantValue(*source) : Invalid("");
  const std::optional<std::vector<double>> numbers =
      added.ok() && ToDoubles(*added).ok() ? *ToDoubles(*added) : NumbersOf(e, input);
  return numbers &&
         std::ranges::all_of(*numbers, [&](double s) { return growing ? s >= 1 : s <= 1; });
}

// Opset 10 takes the nearest element below where an axis grows, and above where it shrinks.
Status ResizeUp11(Editor& e) {
  Node& node = e.node();
  Value *scales = node.input(1), *no_region = e.Constant(Tensor::Vector<float>({}));
  const Attribute asymmetric("coordinate_transformation_mode", "asymmetric");
  if (node.GetString("mode", "nearest") == "nearest") {
    const bool grows = ScalesAre(e, 1, true);
    if (!grows && !ScalesAre(e, 1, false)) {
      Value* one = e.Constant(Tensor::Scalar(1.0F));
      node.SetInput(0,
                    e.Before("Resize", {node.input(0), no_region, e.Before("Max", {scales, one})},
                             {asymmetric, {"nearest_mode", "floor"}}));
      scales = e.Before("Min", {scales, one});
    }
    node.SetAttribute({"nearest_mode", grows ? "floor" : "ceil"});
  }
  node.SetAttribute(asymmetric);
  node.SetInput(1, no_region);
  node.SetInput(2, scales);
  return OkStatus();
}

Status ResizeDown11(Editor& e) {
  Node& node = e.node();
  const std::string_view mode = node.GetString("mode", "nearest");
  const std::string_view rounding = node.GetString("nearest_mode", "");
  RETURN_IF_ERROR(Require(
      node.GetString("coordinate_transformation_mode", "") == "asymmetric" && !node.input(3) &&
          (mode == "linear" || (mode == "nearest" && (rounding == "floor" || rounding == "ceil") &&
                                ScalesAre(e, 2, rounding == "floor"))),
      "it must go by scales, with asymmetric coordinates"));
  for (const char* name : {"coordinate_transformation_mode", "nearest_mode", "cubic_coeff_a"})
    node.RemoveAttribute(name);
  node.SetInput(1, node.input(2));
  node.ResizeInputs(2);
  return OkStatus();
}

Status ResizeUp13(Editor& e) {
  if (e.node().input(3)) e.node().SetInput(2, nullptr);
  return Require(e.node().GetString("coordinate_transformation_mode", "") != "tf_half_pixel_for_nn",
                 "tf_half_pixel_for_nn is gone");
}

Status ResizeDown13(Editor& e) {
  for (const int i : {1, 2}) {
    if (!e.node().input(i)) e.node().SetInput(i, e.Constant(Tensor::Vector<float>({})));
  }
  return OkStatus();
}

Status SliceUp(Editor& e) {
  for (int input = 1; const char* name : {"starts", "ends", "axes"}) IntsToInput(e, name, input++);
  return OkStatus();
}

Status SliceDown(Editor& e) {
  const Ints steps =
      e.node().input(4) ? e.known().ints(e.node().input(4)).value_or(Ints{0}) : Ints();
  RETURN_IF_ERROR(
      Require(std::ranges::count(steps, 1) == std::ssize(steps), "its steps must be 1"));
  for (int input = 1; const char* name : {"starts", "ends", "axes"}) {
    RETURN_IF_ERROR(IntsToAttribute(e, name, input++));
  }
  e.node().ResizeInputs(1);
  return OkStatus();
}

Status TopKUp(Editor& e) {
  e.node().SetInput(1, e.Constant(Tensor::Vector(Ints{e.node().GetInt("k", 1)})));
  e.node().RemoveAttribute("k");
  return OkStatus();
}

Status TopKDown(Editor& e) {
  RETURN_IF_ERROR(IntsToAttribute(e, "k", 1));
  e.node().SetAttribute({"k", e.node().GetInts("k", {0})[0]});
  return OkStatus();
}

Status ClipUp(Editor& e) {
  RETURN_IF_ERROR(FloatToInput(e, "min", 1, e.input_type(0).dtype));
  return FloatToInput(e, "max", 2, e.input_type(0).dtype);
}

Status ClipDown(Editor& e) {
  RETURN_IF_ERROR(FloatToAttribute(e, "min", 1));
  return FloatToAttribute(e, "max", 2);
}

Status PadUp(Editor& e) {
  IntsToInput(e, "pads", 1);
  return FloatToInput(e, "value", 2, e.input_type(0).dtype);
}

Status PadDown11(Editor& e) {
  if (!e.node().FindAttribute("pads")) RETURN_IF_ERROR(IntsToAttribute(e, "pads", 1));
  return FloatToAttribute(e, "value", 2);
}

Status PadDown18(Editor& e) {
  Node& node = e.node();
  if (!node.input(3)) return OkStatus();
  const std::optional<Ints> axes = e.known().ints(node.input(3));
  const int64_t rank = e.input_type(0).rank();
  RETURN_IF_ERROR(Require(axes && rank >= (axes->empty() ? 0 : 1), "its axes must be constant"));
  // Each entry of the full list is one of the given pads, or a zero behind them.
  const int64_t count = std::ssize(*axes);
  Ints places(2 * rank, 2 * count);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t axis = ((*axes)[i] % rank + rank) % rank;
    places[axis] = i;
    places[rank + axis] = count + i;
  }
  Value* given = e.Before("Concat", {node.input(1), e.Constant(Tensor::Vector(Ints{0}))},
                          {{"axis", int64_t{0}}});
  node.SetInput(1, e.Before("Gather", {given, e.Constant(Tensor::Vector(places))}));
  node.SetInput(3, nullptr);
  return OkStatus();
}

Status GemmDown(Editor& e) {
  if (e.node().input(2)) return OkStatus();
  ASSIGN_OR_RETURN(const Tensor zero, Convert(Tensor::Scalar(0.0F), e.input_type(0).dtype));
  e.node().SetInput(2, e.Constant(zero));
  e.node().RemoveAttribute("beta");
  return OkStatus();
}

Status DropoutDown(Editor& e) {
  RETURN_IF_ERROR(Require(!e.node().input(2) || e.known().ints(e.node().input(2)) == Ints{0},
                          "it must not be training"));
  e.node().ResizeInputs(1);
  e.node().RemoveAttribute("seed");
  return OkStatus();
}

Status ConstantDown(Editor& e) {
  ASSIGN_OR_RETURN(const Tensor tensor, ConstantValue(e.node()));
  e.node().RemoveAttribute(std::string(e.node().attributes()[0].name));
  e.node().SetAttribute({"value", tensor});
  return OkStatus();
}

// Before opset 13 these work on all axes from `axis` on, as if they were one.
Status SoftmaxUp(Editor& e) {
  Node& node = e.node();
  const int64_t axis = node.GetInt("axis", 1);
  node.SetAttribute({"axis", int64_t{-1}});
  if (axis == -1 || axis == e.input_type(0).rank() - 1) return OkStatus();
  Value* shape = e.Before("Shape", {node.input(0)});
  node.SetInput(0, e.Before("Flatten", {node.input(0)}, {{"axis", axis}}));
  Node& reshape = e.After("Reshape", {shape});
  if (e.target() >= 14) reshape.SetAttribute({"allowzero", int64_t{1}});
  return OkStatus();
}

Status SoftmaxDown(Editor& e) {
  Node& node = e.node();
  const int64_t given = node.GetInt("axis", -1), rank = e.input_type(0).rank();
  node.SetAttribute({"axis", int64_t{-1}});
  if (given == -1 || given == rank - 1) return OkStatus();
  const int64_t axis = given < 0 ? given + rank : given;
  RETURN_IF_ERROR(Require(axis >= 0 && axis < rank, "the rank of its input must be known"));
  Ints swap = Iota(rank);
  std::swap(swap[axis], swap.back());
  node.SetInput(0, e.Before("Transpose", {node.input(0)}, {{"perm", swap}}));
  e.After("Transpose", {}, {{"perm", swap}});
  return OkStatus();
}

Status ReshapeDown(Editor& e) {
  if (e.node().GetInt("allowzero", 0) == 0) return OkStatus();
  const Type& from = e.input_type(0);
  const Shape target = e.known().contents(e.node().input(1)).value_or(Shape(1));
  for (int axis = 0; axis < std::ssize(target); ++axis) {
    RETURN_IF_ERROR(
        Require(target[axis].is_known() &&
                    IsZeroWhenever(axis < from.rank() ? from.dim(axis) : 1, target[axis]),
                "a size of its target may be 0; --trust-dims may rule that out"));
  }
  e.node().RemoveAttribute("allowzero");
  return OkStatus();
}

Status ShapeDown(Editor& e) {
  Node& node = e.node();
  const Ints start = {node.GetInt("start", 0)}, end = {node.GetInt("end", INT64_MAX)};
  for (const char* name : {"start", "end"}) node.RemoveAttribute(name);
  if (start[0] == 0 && end[0] == INT64_MAX) return OkStatus();
  if (e.target() < 10) {
    e.After("Slice", {}, {{"starts", start}, {"ends", end}});
  } else {
    e.After("Slice", {e.Constant(Tensor::Vector(start)), e.Constant(Tensor::Vector(end))});
  }
  return OkStatus();
}

Status RoiAlignDown(Editor& e) {
  RETURN_IF_ERROR(
      Require(e.node().GetString("coordinate_transformation_mode", "") == "output_half_pixel",
              "its coordinates must be output_half_pixel"));
  e.node().RemoveAttribute("coordinate_transformation_mode");
  return OkStatus();
}

Status SplitDown18(Editor& e) {
  Node& node = e.node();
  const int64_t parts = node.GetInt("num_outputs", 0);
  node.RemoveAttribute("num_outputs");
  if (parts < 1) return OkStatus();
  RETURN_IF_ERROR(Require(parts == node.num_outputs(), "it must have num_outputs outputs"));
  const Type& type = e.input_type(0);
  const int axis = AxisIn(node, 0, type.rank());
  const Dim size = axis >= 0 && axis < type.rank() ? type.dim(axis) : Dim();
  if (ExactDiv(size, parts)) return OkStatus();
  RETURN_IF_ERROR(Require(size.is_constant(), "its parts may be unequal, by dynamic sizes"));
  Ints sizes(parts, (size.value() + parts - 1) / parts);
  sizes.back() = size.value() - sizes[0] * (parts - 1);
  if (e.target() < 13) node.SetAttribute({"split", sizes});
  if (e.target() >= 13) node.SetInput(1, e.Constant(Tensor::Vector(sizes)));
  return OkStatus();
}

Status DftUp(Editor& e) {
  e.node().SetInput(2, e.Constant(Tensor::Scalar(e.node().GetInt("axis", 1))));
  e.node().RemoveAttribute("axis");
  return OkStatus();
}

Status DftDown(Editor& e) {
  RETURN_IF_ERROR(IntsToAttribute(e, "axis", 2));
  e.node().SetAttribute({"axis", e.node().GetInts("axis", {-2})[0]});
  return OkStatus();
}

Status GridSampleUp(Editor& e) {
  const std::string mode(e.node().GetString("mode", "bilinear"));
  e.node().SetAttribute({"mode", mode.starts_with("bi") ? mode.substr(2) : mode});
  return OkStatus();
}

Status GridSampleDown(Editor& e) {
  const std::string mode(e.node().GetString("mode", "linear"));
  e.node().SetAttribute({"mode", mode == "nearest" ? mode : "bi" + mode});
  return Require(e.input_type(0).rank() == 4, "its input must have rank 4");
}

// Scale and bias went by group, and go by channel now.
Status GroupNormalizationUp(Editor& e) {
  const int64_t groups = e.node().GetInt("num_groups", 0);
  const Type& type = e.input_type(0);
  RETURN_IF_ERROR(Require(type.rank() >= 2 && type.dim(1).constant() > 0 && groups > 0,
                          "its channels must be known"));
  RETURN_IF_ERROR(Require(groups <= type.dim(1).value() && type.dim(1).value() <= 1 << 20,
                          "it has too many groups or channels"));
  Ints group_of = Iota(type.dim(1).value());
  for (int64_t& index : group_of) index = index * groups / std::ssize(group_of);
  for (const int i : {1, 2}) {
    e.node().SetInput(
        i, e.Before("Gather", {e.node().input(i), e.Constant(Tensor::Vector(group_of))}));
  }
  return OkStatus();
}

// A last axis of size 1 was broadcast, and is padded now.
Status RequireWideMask(Editor& e) {
  const Type &mask = e.input_type(3), &keys = e.input_type(1), &past = e.input_type(4);
  const Dim length = keys.rank() < 3 ? Dim() : keys.dim(-2) + (past.rank() == 4 ? past.dim(2) : 0);
  return Require(!e.node().input(3) || (mask.rank() > 0 && mask.dim(-1) == length),
                 "its mask must provably cover all keys");
}

// From opset 19 on, the corners are aligned by the fractional length that the scales give.
bool AlignsByScales(const Editor& e) {
  const std::string_view mode = e.node().GetString("coordinate_transformation_mode", "");
  const std::vector<double> scales = NumbersOf(e, 2).value_or(std::vector{0.5});
  return (mode == "align_corners" || mode == "tf_crop_and_resize") && e.node().input(2) &&
         !e.node().input(3) && std::ranges::any_of(scales, [](double scale) {
           return scale != static_cast<int64_t>(scale);
         });
}

Status ResizeUp19(Editor& e) {
  Node& node = e.node();
  if (!AlignsByScales(e)) return OkStatus();
  const auto cast = [&](Value* x, DType to) {
    return e.Before("Cast", {x}, {{"to", static_cast<int64_t>(to)}});
  };
  Value* sizes = e.Before("Shape", {node.input(0)});
  if (const Ints* axes = node.Find<Ints>("axes"))
    sizes = e.Before("Gather", {sizes, e.Constant(Tensor::Vector(*axes))});
  node.SetInput(3,
                cast(e.Before("Mul", {cast(sizes, DType::kFloat), node.input(2)}), DType::kInt64));
  node.SetInput(2, nullptr);
  return OkStatus();
}

Status Forbid(Editor& e, std::string_view attribute, std::string_view value) {
  if (e.node().GetString(attribute, "") != value) return OkStatus();
  return Unsupported("its ", attribute, " must not be ", value);
}

Status Refuse(Editor& /*e*/) { return Unsupported("it has another meaning there"); }

constexpr std::string_view kReductions =
    "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd "
    "ReduceSumSquare";

// clang-format off
constexpr OpsetChange kChanges[] = {
    {"Reshape", 5, [](Editor& e) { IntsToInput(e, "shape", 1); return OkStatus(); }, nullptr},
    {"Tile", 6, Refuse, nullptr},
    {"Add Sub Mul Div Pow And Or Xor Equal Greater Less Gemm PRelu", 7, BroadcastUp, nullptr},
    {"BatchNormalization Dropout", 7, TestModeUp, nullptr},
    {"Max Min Sum Mean", 8, nullptr, RequireSameShapes},
    {"Scan", 9, Refuse, Refuse},
    {"Upsample", 9, UpsampleUp, UpsampleDown},
    {"Upsample", 10, [](Editor& e) { e.Rename("Resize"); return OkStatus(); }, nullptr},
    {"Dropout", 10, RequireOneOutput, RequireOneOutput},
    {"Slice", 10, SliceUp, SliceDown},
    {"TopK", 10, TopKUp, TopKDown},
    {"Resize", 10, nullptr, [](Editor& e) {
       RETURN_IF_ERROR(Require(ScalesAre(e, 1, true), "its scales must be constant, and at least 1"));
       e.Rename("Upsample");
       return OkStatus(); }},
    {"Resize", 11, ResizeUp11, ResizeDown11},
    {"Clip", 11, ClipUp, ClipDown},
    {"Pad", 11, PadUp, PadDown11},
    {"Gemm", 11, nullptr, GemmDown},
    {"Scatter", 11, [](Editor& e) { e.Rename("ScatterElements"); return OkStatus(); }, nullptr},
    {"ScatterElements", 11, nullptr, [](Editor& e) { e.Rename("Scatter"); return OkStatus(); }},
    {"Constant", 12, nullptr, ConstantDown},
    {"Dropout", 12, [](Editor& e) { return FloatToInput(e, "ratio", 1, DType::kFloat); }, DropoutDown},
    {"Squeeze Unsqueeze ReduceSum", 13, AxesUp, AxesDown},
    {"Split", 13, [](Editor& e) { IntsToInput(e, "split", 1); return OkStatus(); },
                  [](Editor& e) { return IntsToAttribute(e, "split", 1); }},
    {"Softmax LogSoftmax Hardmax", 13, SoftmaxUp, SoftmaxDown},
    {"Resize", 13, ResizeUp13, ResizeDown13},
    {"QuantizeLinear DequantizeLinear", 13, nullptr, [](Editor& e) {
       e.node().RemoveAttribute("axis");
       const std::optional<Shape>& shape = e.input_type(1).shape;
       return Require(shape && Product(*shape) == 1, "it must have one scale"); }},
    {"BatchNormalization", 14, RequireOneOutput, RequireOneOutput},
    {"Reshape", 14, nullptr, ReshapeDown},
    {"Shape", 15, nullptr, ShapeDown},
    {"RoiAlign", 16, [](Editor& e) {
       e.node().SetAttribute({"coordinate_transformation_mode", "output_half_pixel"});
       return OkStatus(); }, RoiAlignDown},
    {kReductions, 18, AxesUp, AxesDown},
    {"Split", 18, [](Editor& e) {
       if (!e.node().input(1)) e.node().SetAttribute({"num_outputs", int64_t{e.node().num_outputs()}});
       return OkStatus(); }, SplitDown18},
    {"Pad", 18, nullptr, PadDown18},
    {"ScatterElements ScatterND", 18, nullptr, [](Editor& e) {
       RETURN_IF_ERROR(Forbid(e, "reduction", "min"));
       return Forbid(e, "reduction", "max"); }},
    {"Pad", 19, nullptr, [](Editor& e) { return Forbid(e, "mode", "wrap"); }},
    {"Resize", 19, ResizeUp19, [](Editor& e) {
       RETURN_IF_ERROR(Require(!AlignsByScales(e), "it must align corners by whole scales, or by sizes"));
       return Forbid(e, "coordinate_transformation_mode", "half_pixel_symmetric"); }},
    {"DFT", 20, DftUp, DftDown},
    {"GridSample", 20, GridSampleUp, GridSampleDown},
    {"GroupNormalization", 21, GroupNormalizationUp, Refuse},
    {"Attention", 24, RequireWideMask, RequireWideMask},
};
// clang-format on

}  // namespace

std::span<const OpsetChange> OpsetChanges() { return kChanges; }

}  // namespace onnx_opt
