// RNN, GRU and LSTM. They share the walk over time, and differ in the cell that makes one step.
#include <algorithm>
#include <cmath>

#include "onnx_opt/ops/math/compute.h"
#include "onnx_opt/ops/math/gemm.h"
#include "onnx_opt/ops/parallel.h"
#include "onnx_opt/ops/recurrent/activations.h"
#include "onnx_opt/ops/registry.h"
#include "onnx_opt/ops/tensor/parameters.h"

namespace onnx_opt {
namespace {

enum Input { kX, kW, kR, kBias, kLengths, kInitialHidden, kInitialCell, kPeepholes };
enum Output { kY, kFinalHidden, kFinalCell };
enum class Direction { kForward, kReverse, kBidirectional };
// The values are the numbers of gates.
enum class Cell { kRnn = 1, kGru = 3, kLstm = 4 };

// From this many steps on, it pays to transpose the recurrent weights first.
constexpr int64_t kMinStepsToTranspose = 4;

absl::StatusOr<Direction> DirectionOf(const Node& node) {
  return Choice<Direction>(node, "direction", {"forward", "reverse", "bidirectional"});
}

bool IsBatchFirst(const Node& node) { return node.GetInt("layout", 0) != 0; }

absl::Status RequireShape(InferContext& c, int input, const Shape& shape) {
  RETURN_IF_ERROR(RequireRank(c, input, static_cast<int>(shape.size())));
  if (!c.has_input(input) || !c.input(input).shape) return absl::OkStatus();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (!c.Unify(c.input(input).dim(axis), shape[axis], "").ok()) {
      return Invalid("input ", input, " is ", c.input(input), ", but must be ", ToString(shape));
    }
  }
  return absl::OkStatus();
}

template <Cell kCell>
absl::Status InferRecurrent(InferContext& c) {
  ASSIGN_OR_RETURN(const Direction direction, DirectionOf(c.node()));
  ASSIGN_OR_RETURN(const DType dtype,
                   CommonDType(c, {kX, kW, kR, kBias, kInitialHidden, kInitialCell, kPeepholes}));
  RETURN_IF_ERROR(RequireRank(c, kX, 3));
  RETURN_IF_ERROR(RequireRank(c, kR, 3));
  RETURN_IF_ERROR(RequireIntegers(c, {kLengths}));
  const bool batch_first = IsBatchFirst(c.node());
  const Shape x = c.input(kX).shape.value_or(Shape(3));
  const Dim &steps = x[batch_first], &batch = x[!batch_first];
  const Dim directions = direction == Direction::kBidirectional ? 2 : 1;
  const int64_t* stated = c.node().Find<int64_t>("hidden_size");
  const Dim hidden = stated ? *stated : c.input(kR).shape.value_or(Shape(3))[2];
  const Dim width = static_cast<int>(kCell) * hidden;
  const Shape state =
      batch_first ? Shape{batch, directions, hidden} : Shape{directions, batch, hidden};
  RETURN_IF_ERROR(RequireShape(c, kW, {directions, width, x[2]}));
  RETURN_IF_ERROR(RequireShape(c, kR, {directions, width, hidden}));
  RETURN_IF_ERROR(RequireShape(c, kBias, {directions, 2 * width}));
  RETURN_IF_ERROR(RequireShape(c, kLengths, {batch}));
  RETURN_IF_ERROR(RequireShape(c, kInitialHidden, state));
  RETURN_IF_ERROR(RequireShape(c, kInitialCell, state));
  RETURN_IF_ERROR(RequireShape(c, kPeepholes, {directions, 3 * hidden}));
  RETURN_IF_ERROR(c.SetOutput(kY, dtype,
                              batch_first ? Shape{batch, steps, directions, hidden}
                                          : Shape{steps, directions, batch, hidden}));
  RETURN_IF_ERROR(c.SetOutput(kFinalHidden, dtype, state));
  return kCell == Cell::kLstm ? c.SetOutput(kFinalCell, dtype, state) : absl::OkStatus();
}

// One direction of a node, from the first step to the last.
template <typename T>
class Pass {
 public:
  Pass(KernelContext& c, Cell cell, int64_t direction, std::span<const GateActivation> activations)
      : c_(c),
        cell_(cell),
        direction_(direction),
        activations_(activations),
        batch_first_(IsBatchFirst(c.node())),
        steps_(c.input(kX).dim(batch_first_)),
        batch_(c.input(kX).dim(!batch_first_)),
        directions_(c.input(kR).dim(0)),
        width_(c.input(kR).dim(1)),
        size_(c.input(kR).dim(2)),
        clip_(c.node().GetFloat("clip", INFINITY)),
        resets_late_(cell == Cell::kGru && c.node().GetInt("linear_before_reset", 0)),
        hidden_(InitialState(kInitialHidden)),
        memory_(InitialState(kInitialCell)),
        gates_(Zeros(batch_, width_)) {}

  void Run(const Ints& lengths, bool is_reversed) {
    const std::vector<T> projected = ProjectInputs();
    PrepareRecurrentWeights();
    T* y = OptionalOutput<T>(c_, kY);
    const int64_t longest = std::ranges::max(lengths);
    for (int64_t step = 0; step < longest; ++step) {
      // A sequence that has ended goes on with any input; nothing of that is kept.
      const auto time = [&](int64_t b) {
        return step >= lengths[b] ? 0 : is_reversed ? lengths[b] - 1 - step : step;
      };
      for (int64_t b = 0; b < batch_; ++b) {
        const int64_t row = batch_first_ ? b * steps_ + time(b) : time(b) * batch_ + b;
        std::copy_n(&projected[row * width_], width_, &gates_[b * width_]);
      }
      cell_ == Cell::kRnn ? StepRnn() : cell_ == Cell::kGru ? StepGru() : StepLstm();
      for (int64_t b = 0; b < batch_; ++b) {
        if (y && step < lengths[b]) std::ranges::copy(Row(hidden_, b), y + OffsetInY(time(b), b));
        if (step != lengths[b] - 1) continue;
        SaveState(hidden_, b, kFinalHidden);
        if (cell_ == Cell::kLstm) SaveState(memory_, b, kFinalCell);
      }
    }
  }

 private:
  static std::vector<T> Zeros(int64_t rows, int64_t columns) {
    const absl::StatusOr<int64_t> count = CheckedElementCount(Ints{rows, columns});
    if (!count.ok()) throw std::bad_alloc();
    return std::vector<T>(*count);
  }

  std::span<T> Row(std::vector<T>& state, int64_t b) { return {&state[b * size_], size_t(size_)}; }
  std::span<T> Gate(int64_t b, int gate) {
    return {&gates_[b * width_ + gate * size_], size_t(size_)};
  }
  // This direction's part of an input whose first axis is the direction.
  const T* Parameters(Input input) const {
    const T* all = OptionalInput<T>(c_, input);
    return all ? all + direction_ * (c_.input(input).size() / directions_) : nullptr;
  }
  int64_t OffsetInState(int64_t b) const {
    return (batch_first_ ? b * directions_ + direction_ : direction_ * batch_ + b) * size_;
  }
  int64_t OffsetInY(int64_t time, int64_t b) const {
    return size_ * (batch_first_ ? (b * steps_ + time) * directions_ + direction_
                                 : (time * directions_ + direction_) * batch_ + b);
  }

  std::vector<T> InitialState(Input input) const {
    std::vector<T> state = Zeros(batch_, size_);
    const T* given = OptionalInput<T>(c_, input);
    for (int64_t b = 0; b < batch_ && given; ++b) {
      std::copy_n(given + OffsetInState(b), size_, &state[b * size_]);
    }
    return state;
  }

  void SaveState(std::vector<T>& state, int64_t b, Output output) {
    if (T* out = OptionalOutput<T>(c_, output))
      std::ranges::copy(Row(state, b), out + OffsetInState(b));
  }

  // X * W^T and the biases, for all steps in one product.
  std::vector<T> ProjectInputs() const {
    const int64_t rows = steps_ * batch_, features = c_.input(kX).dim(2);
    std::vector<T> projected = Zeros(rows, width_);
    if (const T* bias = Parameters(kBias); bias && rows > 0) {
      const int64_t shared = resets_late_ ? 2 * size_ : width_;
      for (int64_t i = 0; i < width_; ++i)
        projected[i] = bias[i] + (i < shared ? bias[width_ + i] : 0);
      for (int64_t row = 1; row < rows; ++row)
        std::copy_n(projected.data(), width_, &projected[row * width_]);
    }
    Gemm(MatrixProduct<T>{.m = rows,
                          .n = width_,
                          .k = features,
                          .a = {c_.input(kX).template data<T>(), features},
                          .b = MatrixView<T>{Parameters(kW), features}.Transposed(),
                          .c = projected.data(),
                          .accumulate = true});
    return projected;
  }

  void PrepareRecurrentWeights() {
    const T* weights = Parameters(kR);
    recurrent_ = MatrixView<T>{weights, size_}.Transposed();
    if (steps_ < kMinStepsToTranspose) return;
    transposed_.resize(size_ * width_);
    constexpr int64_t kBand = 16;
    for (int64_t band = 0; band < width_; band += kBand) {
      for (int64_t k = 0; k < size_; ++k) {
        for (int64_t j = band; j < std::min(band + kBand, width_); ++j) {
          transposed_[k * width_ + j] = weights[j * size_ + k];
        }
      }
    }
    recurrent_ = {transposed_.data(), width_};
  }

  // Adds state * R^T, for `count` gates from `first` on, to rows that are `stride` apart.
  void AddRecurrence(const std::vector<T>& state, int first, int count, T* sums, int64_t stride) {
    MatrixView<T> weights = recurrent_;
    weights.data += first * size_ * weights.column_stride;
    Gemm(MatrixProduct<T>{.m = batch_,
                          .n = count * size_,
                          .k = size_,
                          .a = {state.data(), size_},
                          .b = weights,
                          .c = sums,
                          .c_row_stride = stride,
                          .accumulate = true});
  }

  void Activate(std::span<T> gate, int function) const {
    if (clip_ < INFINITY) {
      for (T& x : gate) x = std::min(std::max(x, -clip_), clip_);
    }
    activations_[function].Apply(gate);
  }

  void StepRnn() {
    AddRecurrence(hidden_, 0, 1, gates_.data(), width_);
    Activate(gates_, 0);
    hidden_ = gates_;
  }

  void StepGru() {
    enum { kUpdate, kReset, kCandidate };
    AddRecurrence(hidden_, kUpdate, 2, gates_.data(), width_);
    for (int64_t b = 0; b < batch_; ++b) {
      Activate(Gate(b, kUpdate), 0);
      Activate(Gate(b, kReset), 0);
    }
    // The term of the candidate that the reset gate scales, before or after the product with R.
    std::vector<T>& term = memory_;
    if (resets_late_) {
      const T* bias = Parameters(kBias);
      for (int64_t i = 0; i < batch_ * size_; ++i) {
        term[i] = bias ? bias[width_ + kCandidate * size_ + i % size_] : 0;
      }
      AddRecurrence(hidden_, kCandidate, 1, term.data(), size_);
    } else {
      term = hidden_;
    }
    for (int64_t b = 0; b < batch_; ++b) {
      const std::span<T> reset = Gate(b, kReset), scaled = Row(term, b);
      for (int64_t i = 0; i < size_; ++i) scaled[i] *= reset[i];
    }
    if (!resets_late_) AddRecurrence(term, kCandidate, 1, Gate(0, kCandidate).data(), width_);
    for (int64_t b = 0; b < batch_; ++b) {
      const std::span<T> z = Gate(b, kUpdate), candidate = Gate(b, kCandidate), h = Row(hidden_, b);
      for (int64_t i = 0; i < size_ && resets_late_; ++i) candidate[i] += term[b * size_ + i];
      Activate(candidate, 1);
      for (int64_t i = 0; i < size_; ++i) h[i] = (1 - z[i]) * candidate[i] + z[i] * h[i];
    }
  }

  void StepLstm() {
    enum { kInput, kOutput, kForget, kCandidate };
    const T* peepholes = Parameters(kPeepholes);
    const bool is_coupled = c_.node().GetInt("input_forget", 0);
    AddRecurrence(hidden_, 0, 4, gates_.data(), width_);
    for (int64_t b = 0; b < batch_; ++b) {
      const std::span<T> memory = Row(memory_, b), h = Row(hidden_, b);
      const auto open = [&](int gate) {
        const std::span<T> values = Gate(b, gate);
        for (int64_t i = 0; i < size_ && peepholes; ++i) {
          values[i] += peepholes[gate * size_ + i] * memory[i];
        }
        Activate(values, 0);
        return values;
      };
      const std::span<T> in = open(kInput), forget = open(kForget), candidate = Gate(b, kCandidate);
      Activate(candidate, 1);
      for (int64_t i = 0; i < size_; ++i) {
        h[i] = memory[i] = (is_coupled ? 1 - in[i] : forget[i]) * memory[i] + in[i] * candidate[i];
      }
      activations_[2].Apply(h);
      const std::span<T> out = open(kOutput);
      for (int64_t i = 0; i < size_; ++i) h[i] *= out[i];
    }
  }

  KernelContext& c_;
  const Cell cell_;
  const int64_t direction_;
  const std::span<const GateActivation> activations_;
  const bool batch_first_;
  const int64_t steps_;
  const int64_t batch_;
  const int64_t directions_;
  // Of all gates together, and of one.
  const int64_t width_;
  const int64_t size_;
  const T clip_;
  const bool resets_late_;
  std::vector<T> hidden_;
  std::vector<T> memory_;
  std::vector<T> gates_;
  std::vector<T> transposed_;
  MatrixView<T> recurrent_;
};

std::span<const std::string_view> DefaultActivations(Cell cell) {
  static constexpr std::string_view kNames[] = {"Sigmoid", "Tanh", "Tanh"};
  return cell == Cell::kRnn ? std::span(kNames).last(1)
                            : std::span(kNames).first(cell == Cell::kGru ? 2 : 3);
}

template <typename T>
absl::Status RunCells(KernelContext& c, Cell cell) {
  ASSIGN_OR_RETURN(const Direction direction, DirectionOf(c.node()));
  const int directions = static_cast<int>(c.input(kR).dim(0));
  ASSIGN_OR_RETURN(const std::vector<GateActivation> activations,
                   ReadActivations(c.node(), DefaultActivations(cell), directions));
  const bool batch_first = IsBatchFirst(c.node());
  const int64_t steps = c.input(kX).dim(batch_first);
  const Ints lengths = c.ints(kLengths).value_or(Ints(c.input(kX).dim(!batch_first), steps));
  for (const int64_t length : lengths) {
    if (length < 0 || length > steps) {
      return Invalid("a sequence length is ", length, ", but must be from 0 to ", steps);
    }
  }
  // Zeros stay past the end of a sequence, and as the final state of an empty one.
  for (int i = 0; i < c.num_outputs(); ++i) {
    if (T* out = OptionalOutput<T>(c, i)) std::fill_n(out, c.output(i).size(), 0);
  }
  const size_t each = activations.size() / directions;
  ParallelFor(directions, 1, [&](int64_t index, int64_t) {
    Pass<T>(c, cell, index, std::span(activations).subspan(index * each, each))
        .Run(lengths, direction == Direction::kReverse || index == 1);
  });
  return absl::OkStatus();
}

template <Cell kCell>
absl::Status RunRecurrent(KernelContext& c) {
  return RunOnFloats(
      c, [](KernelContext& floats) { return RunCells<float>(floats, kCell); },
      [](KernelContext& doubles) { return RunCells<double>(doubles, kCell); },
      FirstOutput::kOptional);
}

template <Cell kCell>
constexpr OpDef Recurrent(std::string_view name, Input last_input) {
  return {.name = name,
          .required = 3,
          .max_inputs = last_input + 1,
          .infer = InferRecurrent<kCell>,
          .run = RunRecurrent<kCell>};
}

constexpr OpDef kOps[] = {
    Recurrent<Cell::kGru>("GRU", kInitialHidden),
    Recurrent<Cell::kLstm>("LSTM", kPeepholes),
    Recurrent<Cell::kRnn>("RNN", kInitialHidden),
};

}  // namespace

OpFamilies RecurrentFamilies() { return {kOps}; }

}  // namespace onnx_opt
