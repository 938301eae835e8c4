// DFT and STFT. The last axis of a signal holds a real number, or a real and an imaginary part.
#include <algorithm>

#include "onnx_opt/ops/convert.h"
#include "onnx_opt/ops/parallel.h"
#include "onnx_opt/ops/shapes.h"
#include "onnx_opt/ops/signal/families.h"
#include "onnx_opt/ops/signal/fft.h"
#include "onnx_opt/ops/tensor/copy.h"
#include "onnx_opt/ops/tensor/parameters.h"

namespace onnx_opt {
namespace {

// A signal as a flat list of samples, in double precision.
class Samples {
 public:
  static absl::StatusOr<Samples> Read(const Tensor& tensor) {
    if (!IsFloat(tensor.dtype())) return WrongDType(tensor.dtype());
    ASSIGN_OR_RETURN(Tensor wide, Convert(tensor, DType::kDouble));
    return Samples(std::move(wide));
  }
  static absl::StatusOr<Samples> AllocateLike(const Tensor& tensor) {
    ASSIGN_OR_RETURN(Tensor wide, Tensor::Allocate(DType::kDouble, tensor.dims()));
    return Samples(std::move(wide));
  }

  const Tensor& tensor() const { return tensor_; }
  Complex Get(int64_t i) const {
    const double* parts = tensor_.data<double>();
    return is_complex_ ? Complex(parts[2 * i], parts[2 * i + 1]) : parts[i];
  }
  void Set(int64_t i, Complex value) {
    double* parts = tensor_.mutable_data<double>();
    parts[is_complex_ ? 2 * i : i] = value.real();
    if (is_complex_) parts[2 * i + 1] = value.imag();
  }

 private:
  explicit Samples(Tensor tensor) : is_complex_(tensor.dim(-1) == 2), tensor_(std::move(tensor)) {}

  bool is_complex_;
  Tensor tensor_;
};

absl::Status RequireSignal(const Type& type) {
  const Dim parts = type.shape ? type.dim(-1) : Dim();
  if (ProvablyDifferent(parts, 1) && ProvablyDifferent(parts, 2)) {
    return Invalid("the last axis of ", type, " must have size 1 or 2");
  }
  return absl::OkStatus();
}

absl::Status RequirePositive(const Dim& dim, std::string_view what) {
  return ProvablyLess(dim, 1) ? Invalid(what, " is ", dim, ", but must be positive")
                              : absl::OkStatus();
}

Dim NumBins(const Dim& length, bool is_onesided) {
  return is_onesided ? FloorDiv(length, 2) + 1 : length;
}

struct DftMode {
  explicit DftMode(const Node& node)
      : is_inverse(node.GetInt("inverse", 0)), is_onesided(node.GetInt("onesided", 0)) {}

  // Whether the input is half of a symmetric spectrum, and the output a real signal.
  bool gives_real() const { return is_inverse && is_onesided; }
  Dim DefaultLength(const Dim& samples) const { return gives_real() ? 2 * (samples - 1) : samples; }

  bool is_inverse;
  bool is_onesided;
};

// Nullopt if it is an input whose value is unknown.
absl::StatusOr<std::optional<int>> DftAxis(const OpContext& c, int rank) {
  const std::optional<Ints> given =
      c.has_input(2) ? c.ints(2) : Ints{c.node().GetInt("axis", c.opset() < 20 ? 1 : -2)};
  if (!given) return std::nullopt;
  ASSIGN_OR_RETURN(const int axis, NormalizeAxis(given->front(), rank));
  if (axis == rank - 1) return Invalid("the last axis cannot be transformed");
  return axis;
}

absl::Status InferDft(InferContext& c) {
  const Type& signal = c.input(0);
  RETURN_IF_ERROR(RequireMinRank(c, 0, 2));
  RETURN_IF_ERROR(RequireSignal(signal));
  RETURN_IF_ERROR(RequireIntegers(c, {1, 2}));
  RETURN_IF_ERROR(RequireOneElement(c, 2));
  if (!signal.shape) return c.SetOutput(0, signal.dtype, std::nullopt);
  const DftMode mode(c.node());
  ASSIGN_OR_RETURN(const std::optional<int> axis, DftAxis(c, signal.rank()));
  Shape shape = axis ? *signal.shape : Shape(signal.rank());
  if (axis) {
    ASSIGN_OR_RETURN(const Dim length,
                     c.has_input(1) ? ScalarDim(c, 1) : mode.DefaultLength(shape[*axis]));
    RETURN_IF_ERROR(RequirePositive(length, "the length of the transform"));
    shape[*axis] = NumBins(length, mode.is_onesided && !mode.is_inverse);
  }
  shape.back() = mode.gives_real() ? 1 : 2;
  return c.SetOutput(0, signal.dtype, std::move(shape));
}

// The inverse transform is the forward one between two conjugations.
void Invert(const Fft& fft, bool is_half_spectrum, std::vector<Complex>& line) {
  const int64_t length = std::ssize(line);
  for (int64_t k = length / 2 + 1; k < length && is_half_spectrum; ++k) {
    line[k] = std::conj(line[length - k]);
  }
  for (Complex& value : line) value = std::conj(value);
  fft.Transform(line);
  for (Complex& value : line) value = std::conj(value) / static_cast<double>(length);
}

absl::Status RunDft(KernelContext& c) {
  Tensor& out = c.output(0);
  if (out.size() == 0) return absl::OkStatus();
  const DftMode mode(c.node());
  ASSIGN_OR_RETURN(const std::optional<int> axis, DftAxis(c, out.rank()));
  ASSIGN_OR_RETURN(const Samples signal, Samples::Read(c.input(0)));
  ASSIGN_OR_RETURN(Samples result, Samples::AllocateLike(out));
  const AroundAxis in(std::span(c.input(0).dims()).first(out.rank() - 1), *axis);
  const int64_t length = c.has_input(1) ? c.ints(1)->front() : mode.DefaultLength(in.size).value();
  const int64_t bins = out.dim(*axis);
  const Fft fft(length);
  ParallelFor(in.outer * in.inner, GrainFor(16 * length), [&](int64_t begin, int64_t end) {
    std::vector<Complex> line;
    for (int64_t i = begin; i < end; ++i) {
      const int64_t outer = i / in.inner, inner = i % in.inner;
      line.assign(length, 0);
      for (int64_t k = 0; k < std::min(length, in.size); ++k) {
        line[k] = signal.Get((outer * in.size + k) * in.inner + inner);
      }
      mode.is_inverse ? Invert(fft, mode.is_onesided, line) : fft.Transform(line);
      for (int64_t k = 0; k < bins; ++k) result.Set((outer * bins + k) * in.inner + inner, line[k]);
    }
  });
  return ConvertInto(result.tensor(), out);
}

absl::Status InferStft(InferContext& c) {
  // PyTorch exports a real signal without its last axis, and ONNX Runtime takes that.
  if (c.input(0).rank() != 2) {
    RETURN_IF_ERROR(RequireRank(c, 0, 3));
    RETURN_IF_ERROR(RequireSignal(c.input(0)));
  }
  RETURN_IF_ERROR(RequireRank(c, 2, 1));
  RETURN_IF_ERROR(RequireIntegers(c, {1, 3}));
  const Shape signal = c.input(0).shape.value_or(Shape(3));
  ASSIGN_OR_RETURN(const Dim step, ScalarDim(c, 1));
  ASSIGN_OR_RETURN(Dim length, c.has_input(3)   ? ScalarDim(c, 3)
                               : c.has_input(2) ? Dim()
                                                : signal[1]);
  if (c.has_input(2) && c.input(2).shape) {
    ASSIGN_OR_RETURN(length, c.Unify(length, c.input(2).dim(0), "frame and window lengths"));
  }
  RETURN_IF_ERROR(RequirePositive(step, "frame_step"));
  RETURN_IF_ERROR(RequirePositive(length, "frame_length"));
  if (ProvablyLess(signal[1], length)) {
    return Invalid("a frame of ", length, " samples is longer than the signal of ", signal[1]);
  }
  return c.SetOutput(0, c.input(0).dtype,
                     Shape{signal[0], FloorDiv(signal[1] - length, step) + 1,
                           NumBins(length, c.node().GetInt("onesided", 1)), 2});
}

absl::Status RunStft(KernelContext& c) {
  Tensor& out = c.output(0);
  if (out.size() == 0) return absl::OkStatus();
  const int64_t samples = c.input(0).dim(1), frames = out.dim(1), bins = out.dim(2);
  const int64_t step = c.ints(1)->front();
  ASSIGN_OR_RETURN(const std::vector<double> window,
                   c.has_input(2) ? ToDoubles(c.input(2))
                                  : std::vector<double>(c.ints(3).value_or(Ints{samples})[0], 1));
  const Tensor& x = c.input(0);
  ASSIGN_OR_RETURN(const Samples signal,
                   Samples::Read(x.rank() == 2 ? x.Reshaped({x.dim(0), samples, 1}) : x));
  ASSIGN_OR_RETURN(Samples result, Samples::AllocateLike(out));
  const int64_t length = std::ssize(window);
  const Fft fft(length);
  ParallelFor(out.dim(0) * frames, GrainFor(16 * length), [&](int64_t begin, int64_t end) {
    std::vector<Complex> line(length);
    for (int64_t frame = begin; frame < end; ++frame) {
      const int64_t first = frame / frames * samples + frame % frames * step;
      for (int64_t k = 0; k < length; ++k) line[k] = signal.Get(first + k) * window[k];
      fft.Transform(line);
      for (int64_t k = 0; k < bins; ++k) result.Set(frame * bins + k, line[k]);
    }
  });
  return ConvertInto(result.tensor(), out);
}

constexpr OpDef kOps[] = {
    {.name = "DFT", .since = 17, .max_inputs = 2, .infer = InferDft, .run = RunDft},
    {.name = "DFT", .since = 20, .max_inputs = 3, .infer = InferDft, .run = RunDft},
    {.name = "STFT",
     .since = 17,
     .required = 2,
     .max_inputs = 4,
     .infer = InferStft,
     .run = RunStft},
};

}  // namespace

std::span<const OpDef> FourierOps() { return kOps; }

}  // namespace onnx_opt
