#include "tests/passes/random_step.h"

#include <numeric>

#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"

namespace onnx_opt {
namespace {

using absl::StrCat;
using absl::Substitute;
using std::string;

class StepMaker {
 public:
  StepMaker(Dice& dice, int opset, const Sample& x, const std::vector<Sample>& pool)
      : dice_(dice), opset_(opset), sample_(x), pool_(pool), x_(x.name), t_(x.runs[0]) {}

  string Make() {
    using Maker = string (StepMaker::*)();
    if (t_.dtype() == DType::kBool && dice_.OneIn(2)) return Logic();
    if (!IsFloat(t_.dtype()) && t_.rank() <= 1 && t_.size() <= 4 && dice_.OneIn(2)) return Sizes();
    return (
        this->*dice_.Pick<Maker>({&StepMaker::Unary, &StepMaker::Binary, &StepMaker::Binary,
                                  &StepMaker::Transpose, &StepMaker::Transpose, &StepMaker::Reshape,
                                  &StepMaker::Reshape, &StepMaker::Units, &StepMaker::Expand,
                                  &StepMaker::Slice, &StepMaker::Gather, &StepMaker::Concat,
                                  &StepMaker::Pad, &StepMaker::Reduce, &StepMaker::Layer,
                                  &StepMaker::Convert, &StepMaker::Measure}))();
  }

 private:
  int64_t Axis() { return dice_.Below(t_.rank()); }
  int64_t Either(int64_t axis) { return opset_ >= 11 && dice_.OneIn(3) ? axis - t_.rank() : axis; }
  int64_t SizeOr1(int64_t axis) const { return axis >= 0 && axis < t_.rank() ? t_.dim(axis) : 1; }
  bool IsDynamic(int64_t axis) const {
    return axis < std::min(t_.rank(), sample_.runs[1].rank()) &&
           t_.dim(axis) != sample_.runs[1].dim(axis);
  }

  Ints Axes(int64_t rank, int64_t count) {
    Ints axes(rank);
    std::iota(axes.begin(), axes.end(), 0);
    axes = dice_.Shuffled(axes);
    axes.resize(std::min(rank, count));
    return axes;
  }

  // An operator whose list became an input at some opset.
  string WithList(std::string_view op, int since, const Ints& axes, std::string_view more = "") {
    return opset_ >= since ? Substitute("$0<$1>($2, $3)", op, more, x_, ToString(axes))
                           : Substitute("$0<$1$2axes=$3>($4)", op, more, more.empty() ? "" : ",",
                                        ToString(axes), x_);
  }

  // A vector that holds the size of an axis.
  string Size(int64_t axis) {
    if (!IsDynamic(axis) && !dice_.OneIn(4)) return StrCat("[", SizeOr1(axis), "]");
    if (opset_ >= 15 && dice_.OneIn(2)) {
      return Substitute("Shape<start=$0, end=$1>($2)", axis, axis + 1, x_);
    }
    return Substitute("Gather(Shape($0), [$1])", x_, axis);
  }

  static string Join(const std::vector<string>& parts) {
    return StrCat("Concat<axis=0>(", absl::StrJoin(parts, ", "), ")");
  }

  string Constant() {
    Ints dims(dice_.OneIn(2) ? 0 : dice_.Between(1, t_.rank() + 1));
    for (int64_t i = 0, axis = t_.rank() - std::ssize(dims); i < std::ssize(dims); ++i, ++axis) {
      dims[i] = axis < 0 || IsDynamic(axis) || dice_.OneIn(2) ? 1 : t_.dim(axis);
    }
    return StrCat(t_.dtype(), ToString(dims),
                  dice_.Pick({"", "", "", "{0}", "{1}", "{-1}", "{2}"}));
  }

  // Another value of this type, by preference one that fits.
  string Other() {
    const Sample* found = &sample_;
    for (int attempt = 0; attempt < 6; ++attempt) {
      const Sample& other = dice_.Pick(pool_);
      if (other.runs[0].dtype() != t_.dtype()) continue;
      found = &other;
      if (other.runs[0].dims() == t_.dims() && other.name != x_) break;
    }
    return found->name;
  }

  string Unary() {
    if (!IsFloat(t_.dtype())) return StrCat(dice_.Pick({"Neg", "Abs", "Identity"}), "(", x_, ")");
    if (opset_ >= 11 && dice_.OneIn(5)) {
      return Substitute("Clip($0, $1{$2}, $1{$3})", x_, Name(t_.dtype()), dice_.Between(-2, 1),
                        dice_.Between(0, 2));
    }
    if (dice_.OneIn(6)) return Substitute("Softmax<axis=$0>($1)", Either(Axis()), x_);
    return StrCat(dice_.Pick({"Relu", "Neg", "Abs", "Tanh", "Sigmoid", "Dropout"}), "(", x_, ")");
  }

  string Binary() {
    if (dice_.OneIn(6))
      return Substitute("Div($0, $1{$2})", x_, Name(t_.dtype()), dice_.Pick({2, -3}));
    string a = x_, b = dice_.OneIn(2) ? Constant() : Other();
    if (dice_.OneIn(3)) std::swap(a, b);
    const bool has_bounds = opset_ >= 12 || IsFloat(t_.dtype());
    const char* op = has_bounds && dice_.OneIn(5) ? dice_.Pick({"Min", "Max"})
                                                  : dice_.Pick({"Add", "Sub", "Mul"});
    return Substitute("$0($1, $2)", op, a, b);
  }

  string Logic() {
    switch (dice_.Below(4)) {
      case 0:
        return StrCat("Not(", x_, ")");
      case 1:
        return Substitute("$0($1, $2)", dice_.Pick({"And", "Or", "Xor"}), x_,
                          dice_.Pick<string>({Other(), "true", "false"}));
      default:
        return Substitute("Where($0, $1, $2)", x_,
                          dice_.Pick<string>({dice_.Pick(pool_).name, "1.0"}),
                          dice_.Pick<string>({dice_.Pick(pool_).name, "0.0", "float[1,1]"}));
    }
  }

  string Convert() {
    // Only integers are compared or truncated: a float at a threshold may round either way.
    if (IsFloat(t_.dtype()))
      return Substitute("Cast<to=$0>($1)", dice_.Pick({"float", "double"}), x_);
    if (dice_.OneIn(2)) {
      return Substitute("Cast<to=$0>($1)", dice_.Pick({"float", "int64", "int32", "bool"}), x_);
    }
    const char* op = opset_ >= 12 && dice_.OneIn(3) ? dice_.Pick({"LessOrEqual", "GreaterOrEqual"})
                                                    : dice_.Pick({"Less", "Greater", "Equal"});
    return Substitute("$0($1, $2)", op, x_, dice_.OneIn(2) ? Constant() : Other());
  }

  string Measure() {
    if (dice_.OneIn(3)) return StrCat(dice_.Pick({"Shape", "Shape", "Size"}), "(", x_, ")");
    return Substitute(dice_.OneIn(2) ? "Gather(Shape($0), $1)" : "Gather(Shape($0), [$1])", x_,
                      Axis());
  }

  // Uses a small integer tensor as sizes, bounds or indices.
  string Sizes() {
    const string other = dice_.Pick(pool_).name;
    const string vector = t_.rank() == 0 ? WithList("Unsqueeze", 13, {0}) : x_;
    switch (dice_.Below(8)) {
      case 0:
        return Substitute("Range($0, $1, $2)", dice_.Pick({0, 0, 1}), x_,
                          dice_.Pick({1, 1, 2, -1}));
      case 1:
        return Substitute("ConstantOfShape<value=$0[1]{$1}>($2)", dice_.Pick({"float", "int64"}),
                          dice_.Below(3), vector);
      case 2:
        return Substitute("Expand($0, $1)", other, vector);
      case 3:
        return Substitute("Reshape($0, $1)", other, Join(dice_.Shuffled<string>({vector, "[-1]"})));
      case 4:
        return Substitute(dice_.OneIn(2) ? "Slice($0, [0], $1, [$2])" : "Slice($0, $1, [99], [$2])",
                          other, vector, dice_.Between(-1, 1));
      case 5:
        return Substitute("Gather<axis=$0>($1, $2)", dice_.Below(2), other, x_);
      default:
        return Substitute("$0($1, $2)", dice_.Pick({"Sub", "Add", "Mul", "Div", "Mod"}), x_,
                          dice_.OneIn(2) ? Other() : StrCat(dice_.Between(-2, 4)));
    }
  }

  string Transpose() {
    if (t_.rank() == 0 || dice_.OneIn(8)) return StrCat("Transpose(", x_, ")");
    return Substitute("Transpose<perm=$0>($1)", ToString(Axes(t_.rank(), t_.rank())), x_);
  }

  string Reshape() {
    std::vector<string> parts;
    for (int64_t axis = 0; axis < t_.rank(); ++axis) {
      const int64_t size = t_.dim(axis);
      if (axis + 1 < t_.rank() && dice_.OneIn(3)) {
        parts.push_back(Substitute("Mul($0, $1)", Size(axis), Size(axis + 1)));
        ++axis;
      } else if (!IsDynamic(axis) && size % 2 == 0 && dice_.OneIn(2)) {
        parts.insert(parts.end(), {"[2]", StrCat("[", size / 2, "]")});
      } else {
        parts.push_back(std::ssize(parts) == axis && dice_.OneIn(3) ? "[0]" : Size(axis));
      }
    }
    if (dice_.OneIn(6)) parts = dice_.Shuffled(parts);
    if (parts.empty() || dice_.OneIn(5))
      parts.insert(parts.begin() + dice_.Below(std::ssize(parts)), "[1]");
    if (dice_.OneIn(2)) parts[dice_.Below(std::ssize(parts))] = "[-1]";
    return Substitute("Reshape<$0>($1, $2)", opset_ >= 14 && dice_.OneIn(4) ? "allowzero=1" : "",
                      x_, Join(parts));
  }

  string Units() {
    if (dice_.OneIn(4)) return Substitute("Flatten<axis=$0>($1)", dice_.Below(t_.rank() + 1), x_);
    const auto one = std::ranges::find(t_.dims(), 1);
    if (one != t_.dims().end() && dice_.OneIn(2)) {
      if (dice_.OneIn(5)) return StrCat("Squeeze(", x_, ")");
      return WithList("Squeeze", 13, {Either(one - t_.dims().begin())});
    }
    const int64_t count = dice_.Between(1, 2);
    return WithList("Unsqueeze", 13, Axes(t_.rank() + count, count));
  }

  string Expand() {
    if (dice_.OneIn(3)) return Substitute("Expand($0, Shape($1))", x_, dice_.Pick(pool_).name);
    const bool tiles = dice_.OneIn(3);
    std::vector<string> parts;
    if (t_.rank() == 0 || (!tiles && dice_.OneIn(3)))
      parts.emplace_back(dice_.Pick({"[1]", "[2]"}));
    for (int64_t axis = 0; axis < t_.rank(); ++axis) {
      parts.push_back(dice_.OneIn(2) ? "[1]" : tiles || t_.dim(axis) == 1 ? "[2]" : Size(axis));
    }
    return Substitute("$0($1, $2)", tiles ? "Tile" : "Expand", x_, Join(parts));
  }

  string Slice() {
    const int64_t axis = Axis(), size = SizeOr1(axis);
    const auto bound = [&] {
      return StrCat("[", dice_.Pick<int64_t>({0, 1, 2, -1, -2, size / 2, size, INT64_MAX, -99}),
                    "]");
    };
    const string start = dice_.OneIn(2) ? "[0]" : bound();
    if (opset_ < 10)
      return Substitute("Slice<starts=$0, ends=$1, axes=[$2]>($3)", start, bound(), axis, x_);
    return Substitute("Slice($0, $1, $2, [$3], [$4])", x_, start,
                      dice_.OneIn(4) ? Size(axis) : bound(), Either(axis),
                      dice_.Pick({1, 1, 1, 1, 2, -1}));
  }

  string Gather() {
    const int64_t axis = Axis(), size = IsDynamic(axis) ? 2 : SizeOr1(axis);
    Ints indices = Axes(size, dice_.OneIn(2) ? size : 2);
    if (dice_.OneIn(2)) std::ranges::sort(indices);
    string text = dice_.OneIn(3) ? StrCat(dice_.Between(-size, size - 1)) : ToString(indices);
    if (opset_ >= 11 && dice_.OneIn(6))
      text = Substitute("Range(0, Gather(Shape($0), $1), 1)", x_, axis);
    return Substitute("Gather<axis=$0>($1, $2)", Either(axis), x_, text);
  }

  string Concat() {
    return Substitute("Concat<axis=$0>($1, $2$3)", Either(Axis()), x_, Other(),
                      dice_.OneIn(3) ? ", " + Other() : "");
  }

  string Pad() {
    Ints pads(2 * t_.rank());
    for (int64_t i = 0; i < std::ssize(pads); ++i) {
      if (t_.rank() < 3 || i % t_.rank() >= 2) pads[i] = dice_.Pick({0, 0, 0, 1, 1, 2, -1});
    }
    const char* mode = dice_.Pick({"constant", "constant", "constant", "edge", "reflect"});
    if (opset_ < 11) return Substitute("Pad<mode=\"$0\", pads=$1>($2)", mode, ToString(pads), x_);
    return Substitute("Pad<mode=\"$0\">($1, $2, $3{$4})", mode, x_, ToString(pads),
                      Name(t_.dtype()), dice_.Pick({0, 0, 0, 1}));
  }

  string Reduce() {
    const std::string_view op = dice_.Pick({"ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin"});
    return WithList(op, op == "ReduceSum" ? 13 : 18, Axes(t_.rank(), dice_.Between(1, 2)),
                    dice_.Pick({"keepdims=0", "keepdims=1"}));
  }

  string Layer() {
    if (t_.dtype() != DType::kFloat || t_.rank() == 0) return Binary();
    if (t_.rank() < 3 || IsDynamic(1) || dice_.OneIn(3)) {
      if (dice_.OneIn(4)) return Substitute("MatMul($0, $1)", x_, Other());
      const int64_t columns = dice_.Pick<int64_t>({1, 3, t_.dim(-1)});
      return Substitute("MatMul($0, float[$1,$2])", x_, t_.dim(-1), columns);
    }
    if (dice_.OneIn(3)) {
      return Substitute("BatchNormalization($0, $1, $1, $1, $1)", x_,
                        StrCat("float[", t_.dim(1), "]"));
    }
    const Ints window(t_.rank() - 2, dice_.Between(1, 2));
    const string options = Substitute("kernel_shape=$0, strides=$1, pads=$2", ToString(window),
                                      ToString(Ints(window.size(), dice_.Pick({1, 1, 2}))),
                                      ToString(Ints(2 * window.size(), dice_.Below(window[0]))));
    if (dice_.OneIn(3))
      return Substitute("$0<$1>($2)", dice_.Pick({"MaxPool", "AveragePool"}), options, x_);
    return Substitute("$0<$1>($2, float[$3,$3,$4]$5)",
                      dice_.Pick({"Conv", "Conv", "ConvTranspose"}), options, x_, t_.dim(1),
                      absl::StrJoin(window, ","),
                      dice_.OneIn(2) ? "" : StrCat(", float[", t_.dim(1), "]"));
  }

  Dice& dice_;
  const int opset_;
  const Sample& sample_;
  const std::vector<Sample>& pool_;
  const string& x_;
  const Tensor& t_;
};

}  // namespace

string RandomStep(Dice& dice, int opset, const Sample& x, const std::vector<Sample>& pool) {
  return StepMaker(dice, opset, x, pool).Make();
}

}  // namespace onnx_opt
