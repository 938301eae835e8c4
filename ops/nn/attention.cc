// Attention and RotaryEmbedding. LinearAttention runs through its function body.
#include <algorithm>
#include <cmath>

#include "onnx_opt/ops/convert.h"
#include "onnx_opt/ops/math/broadcast.h"
#include "onnx_opt/ops/math/compute.h"
#include "onnx_opt/ops/math/gemm.h"
#include "onnx_opt/ops/nn/families.h"
#include "onnx_opt/ops/nn/softmax.h"
#include "onnx_opt/ops/parallel.h"
#include "onnx_opt/ops/tensor/copy.h"
#include "onnx_opt/ops/tensor/parameters.h"

namespace onnx_opt {
namespace {

enum Input { kQuery, kKey, kValue, kMask, kPastKey, kPastValue, kValidLengths };
enum Output { kY, kPresentKey, kPresentValue, kScores };
enum Axis { kBatch, kHead, kToken, kFeature };

// The values of qk_matmul_output_mode.
enum Stage { kProduct, kCapped, kMasked, kProbabilities };

// The size of each of the heads that the attribute counts in `hidden`.
absl::StatusOr<Dim> HeadSize(const Node& node, std::string_view attribute, const Dim& hidden) {
  const int64_t heads = node.GetInt(attribute, 0);
  if (heads < 1) return Invalid("needs a positive ", attribute);
  if (hidden.is_constant() && hidden.value() % heads != 0) {
    return Invalid(hidden, " features do not make ", heads, " heads");
  }
  return FloorDiv(hidden, heads);
}

// [batch, heads, tokens, features], also of an input that is [batch, tokens, heads * features].
absl::StatusOr<Shape> HeadsShape(const Node& node, Input input, const Type& type) {
  if (!type.shape || type.rank() == 4) return type.shape.value_or(Shape(4));
  if (type.rank() != 3 || input > kValue) return Invalid("input ", input, " cannot be ", type);
  const std::string_view attribute = input == kQuery ? "q_num_heads" : "kv_num_heads";
  ASSIGN_OR_RETURN(const Dim features, HeadSize(node, attribute, type.dim(2)));
  return Shape{type.dim(0), node.GetInt(attribute, 0), type.dim(1), features};
}

// The shape of the keys or values, those of the past included.
absl::StatusOr<Shape> PresentShape(InferContext& c, Input input, Input past_input) {
  ASSIGN_OR_RETURN(Shape shape, HeadsShape(c.node(), input, c.input(input)));
  if (!c.has_input(past_input)) return shape;
  ASSIGN_OR_RETURN(const Shape past, HeadsShape(c.node(), past_input, c.input(past_input)));
  for (const Axis axis : {kBatch, kHead, kFeature}) {
    ASSIGN_OR_RETURN(shape[axis], c.Unify(shape[axis], past[axis], "sizes of present and past"));
  }
  shape[kToken] += past[kToken];
  return shape;
}

absl::Status InferAttention(InferContext& c) {
  ASSIGN_OR_RETURN(const DType dtype, CommonDType(c, {kQuery, kKey, kPastKey}));
  ASSIGN_OR_RETURN(const DType value_dtype, CommonDType(c, {kValue, kPastValue}));
  ASSIGN_OR_RETURN(const Shape q, HeadsShape(c.node(), kQuery, c.input(kQuery)));
  ASSIGN_OR_RETURN(const Shape k, PresentShape(c, kKey, kPastKey));
  ASSIGN_OR_RETURN(const Shape v, PresentShape(c, kValue, kPastValue));
  for (const Axis axis : {kBatch, kFeature}) {
    RETURN_IF_ERROR(c.Unify(q[axis], k[axis], "sizes of queries and keys").status());
  }
  for (const Axis axis : {kBatch, kHead, kToken}) {
    RETURN_IF_ERROR(c.Unify(k[axis], v[axis], "sizes of keys and values").status());
  }
  RETURN_IF_ERROR(c.SetOutput(kPresentKey, dtype, k));
  RETURN_IF_ERROR(c.SetOutput(kPresentValue, value_dtype, v));
  RETURN_IF_ERROR(c.SetOutput(kScores, dtype, Shape{q[kBatch], q[kHead], q[kToken], k[kToken]}));
  std::optional<Shape> y;
  if (c.input(kQuery).rank() == 3) y = {q[kBatch], q[kToken], q[kHead] * v[kFeature]};
  if (c.input(kQuery).rank() == 4) y = {q[kBatch], q[kHead], q[kToken], v[kFeature]};
  return c.SetOutput(kY, dtype, std::move(y));
}

// A tensor seen as [batch, heads, tokens, features].
struct Heads {
  Heads(Tensor given, int64_t heads) : tensor(std::move(given)), dims(tensor.dims()) {
    if (tensor.rank() == 4) {
      layout = DenseLayout(dims);
    } else {
      dims = {dims[0], heads, dims[1], dims[2] / heads};
      layout.strides = {tensor.dim(1) * tensor.dim(2), dims[kFeature], tensor.dim(2), 1};
    }
  }

  int64_t Offset(int64_t batch, int64_t head, int64_t token) const {
    return batch * layout.strides[kBatch] + head * layout.strides[kHead] + token * stride();
  }
  int64_t stride() const { return layout.strides[kToken]; }
  template <typename T>
  MatrixView<T> Matrix(int64_t batch, int64_t head, int64_t token = 0) const {
    return {tensor.data<T>() + Offset(batch, head, token), stride()};
  }

  Tensor tensor;
  Ints dims;
  Layout layout;
};

// The keys or values after those of the past.
absl::StatusOr<Heads> Present(KernelContext& c, Input input, Input past_input, Output output) {
  const Heads given(c.input(input), c.node().GetInt("kv_num_heads", 0));
  if (!c.has_input(past_input) && !c.has_output(output)) return given;
  const Tensor* past = c.constant(past_input);
  const int64_t past_tokens = past ? past->dim(kToken) : 0;
  Ints dims = given.dims;
  dims[kToken] += past_tokens;
  ASSIGN_OR_RETURN(Tensor all, c.has_output(output) ? c.output(output)
                                                    : Tensor::Allocate(given.tensor.dtype(), dims));
  Layout target = DenseLayout(dims);
  if (past) CopyStrided(past->dims(), *past, DenseLayout(past->dims()), all, target);
  target.offset = past_tokens * dims[kFeature];
  CopyStrided(given.dims, given.tensor, given.layout, all, target);
  return Heads(all, 0);
}

// What is added to the scores, and which keys a query sees at all.
template <typename T>
class Mask {
 public:
  // `dims` are those of the scores.
  static absl::StatusOr<Mask> Of(const KernelContext& c, Ints dims) {
    Mask mask;
    mask.keys_ = mask.width_ = dims.back();
    mask.is_causal_ = c.node().GetInt("is_causal", 0) != 0;
    if (c.has_input(kPastKey)) mask.past_ = c.input(kPastKey).dim(kToken);
    mask.lengths_ = c.has_input(kValidLengths) ? c.ints(kValidLengths).value_or(Ints())
                                               : Ints(dims[kBatch], mask.keys_);
    if (mask.lengths_.size() != dims[kBatch]) return Invalid("needs one length for each sample");
    if (!c.has_input(kMask)) return mask;

    ASSIGN_OR_RETURN(mask.bias_, Convert(c.input(kMask), kDTypeOf<T>));
    if (c.input(kMask).dtype() == DType::kBool) {
      for (T& bias : std::span(mask.bias_.template mutable_data<T>(), mask.bias_.size())) {
        bias = bias != 0 ? 0 : -INFINITY;
      }
    }
    Ints given = mask.bias_.dims();
    if (given.empty()) given = {1};
    mask.width_ = given.back();
    mask.step_ = mask.width_ == 1 && (c.opset() < 24 || mask.bias_.rank() == 0) ? 0 : 1;
    // A mask that is too short hides the remaining keys.
    if (mask.step_ == 1) dims.back() = mask.keys_ = std::min(mask.keys_, mask.width_);
    RETURN_IF_ERROR(RequireBroadcast(given, dims));
    given.back() = dims.back() = 1;
    mask.rows_ = BroadcastOffsets(dims, given);
    return mask;
  }

  // `row` counts the queries of all samples and heads.
  void Apply(std::span<T> scores, int64_t batch, int64_t token, int64_t row) const {
    const int64_t limit = is_causal_ ? std::min(keys_, past_ + token + 1) : keys_;
    const int64_t seen = std::clamp<int64_t>(lengths_[batch], 0, limit);
    if (!rows_.empty()) {
      const T* bias = bias_.data<T>() + rows_[row] * width_;
      SimdRows<T>().add(scores.data(), 1, bias, step_, scores.data(), seen);
    }
    std::fill(scores.begin() + seen, scores.end(), -INFINITY);
  }

 private:
  int64_t keys_ = 0;
  bool is_causal_ = false;
  int64_t past_ = 0;
  Ints lengths_;
  Tensor bias_;
  Ints rows_;
  int64_t width_ = 0;
  int64_t step_ = 1;
};

template <typename T>
absl::Status RunAttention(KernelContext& c) {
  // The scores of so many queries stay in the cache between the two products.
  constexpr int64_t kBlockSize = 96;
  if (!IsFloat(c.input(kValue).dtype())) return WrongDType(c.input(kValue).dtype());
  const Heads q(c.input(kQuery), c.node().GetInt("q_num_heads", 0));
  const int64_t heads = q.dims[kHead];
  const int64_t queries = q.dims[kToken];
  Heads y(c.output(kY), heads);
  ASSIGN_OR_RETURN(const Heads k, Present(c, kKey, kPastKey, kPresentKey));
  ASSIGN_OR_RETURN(const Heads v, Present(c, kValue, kPastValue, kPresentValue));
  if (k.dims[kHead] == 0 || heads % k.dims[kHead] != 0) {
    return Invalid(heads, " query heads cannot share ", k.dims[kHead], " key heads");
  }
  const int64_t keys = k.dims[kToken];
  const Ints score_dims = {q.dims[kBatch], heads, queries, keys};
  RETURN_IF_ERROR(CheckedElementCount(score_dims).status());
  ASSIGN_OR_RETURN(const Mask<T> mask, Mask<T>::Of(c, score_dims));
  const float* given_scale = c.node().Find<float>("scale");
  const T scale = given_scale ? *given_scale : 1 / std::sqrt(q.dims[kFeature]);
  const T cap = c.node().GetFloat("softcap", 0);
  const int64_t reported_stage = c.node().GetInt("qk_matmul_output_mode", kProduct);
  if (reported_stage < kProduct || reported_stage > kProbabilities) {
    return Invalid("qk_matmul_output_mode ", reported_stage, " is unknown");
  }
  T* reported = OptionalOutput<T>(c, kScores);

  const int64_t blocks = (queries + kBlockSize - 1) / kBlockSize;
  const double work = 2.0 * std::min(queries, kBlockSize) * keys * q.dims[kFeature];
  ForEachProduct(q.dims[kBatch] * heads * blocks, work, [&](int64_t task) {
    const int64_t batch = task / blocks / heads;
    const int64_t head = task / blocks % heads;
    const int64_t shared_head = head / (heads / k.dims[kHead]);
    const int64_t first = task % blocks * kBlockSize;
    const int64_t count = std::min(kBlockSize, queries - first);
    std::vector<T> block(count * keys);
    Gemm(MatrixProduct<T>{count, keys, q.dims[kFeature], q.Matrix<T>(batch, head, first),
                          k.Matrix<T>(batch, shared_head).Transposed(), block.data()});
    for (int64_t i = 0; i < count; ++i) {
      const std::span<T> scores(block.data() + i * keys, keys);
      const int64_t row = task / blocks * queries + first + i;
      const auto report = [&](Stage stage) {
        if (reported && stage == reported_stage) std::ranges::copy(scores, reported + row * keys);
      };
      SimdRows<T>().multiply(scores.data(), 1, &scale, 0, scores.data(), keys);
      report(kProduct);
      if (cap > 0) {
        for (T& score : scores) score = cap * std::tanh(score / cap);
      }
      report(kCapped);
      mask.Apply(scores, batch, first + i, row);
      report(kMasked);
      SoftmaxRow(scores.data(), scores.data(), keys);
      report(kProbabilities);
    }
    Gemm(MatrixProduct<T>{count,
                          v.dims[kFeature],
                          keys,
                          {block.data(), keys},
                          v.Matrix<T>(batch, shared_head),
                          y.tensor.mutable_data<T>() + y.Offset(batch, head, first),
                          y.stride()});
  });
  return absl::OkStatus();
}

enum RotaryInput { kCosines = 1, kSines, kPositions };

// For each token of each sample, where the cosines or sines of its `pairs` angles start.
absl::StatusOr<Ints> AngleOffsets(const KernelContext& c, RotaryInput input, const Ints& tokens,
                                  int64_t pairs) {
  const Tensor& table = c.input(input);
  const Tensor* positions = c.constant(kPositions);
  const int rank = positions ? 2 : 3;
  if (!IsFloat(table.dtype())) return WrongDType(table.dtype());
  if (table.rank() != rank || table.dim(-1) < pairs) {
    return Invalid("input ", input, " is ", c.datum(input).type(), ", but must have ", rank,
                   " axes, with ", pairs, " angles along the last");
  }
  if (positions && (positions->rank() != 2 || !IsInteger(positions->dtype()))) {
    return Invalid("position_ids must be a matrix of integers");
  }
  const Ints given = positions ? positions->dims() : Ints{table.dim(0), table.dim(1)};
  RETURN_IF_ERROR(RequireBroadcast(given, tokens));
  ASSIGN_OR_RETURN(const Ints rows, positions ? WrappedIndices(*positions, table.dim(0)) : Ints());
  Ints offsets = BroadcastOffsets(tokens, given);
  for (int64_t& offset : offsets) offset = (positions ? rows[offset] : offset) * table.dim(-1);
  return offsets;
}

// Pair i is the features kStep * i and kStep * i + gap.
template <typename T, int kStep>
void Rotate(const T* x, const T* cosines, const T* sines, int64_t pairs, T* __restrict y) {
  const int64_t gap = kStep == 1 ? pairs : 1;
  for (int64_t i = 0; i < pairs; ++i) {
    const T real = x[kStep * i], imaginary = x[kStep * i + gap];
    y[kStep * i] = cosines[i] * real - sines[i] * imaginary;
    y[kStep * i + gap] = sines[i] * real + cosines[i] * imaginary;
  }
}

template <typename T>
absl::Status RunRotary(KernelContext& c) {
  const Tensor& input = c.input(0);
  if (input.rank() == 3) {
    RETURN_IF_ERROR(HeadSize(c.node(), "num_heads", input.dim(2)).status());
  } else if (input.rank() != 4) {
    return Invalid("input 0 is ", c.datum(0).type(), ", but must have 3 or 4 axes");
  }
  const Heads x(input, c.node().GetInt("num_heads", 0));
  const int64_t heads = x.dims[kHead], tokens = x.dims[kToken], features = x.dims[kFeature];
  const int64_t stated = c.node().GetInt("rotary_embedding_dim", 0);
  const int64_t rotated = stated == 0 ? features : stated, pairs = rotated / 2;
  if (rotated < 0 || rotated > features || rotated % 2 != 0) {
    return Invalid("cannot rotate ", rotated, " of ", features, " features in pairs");
  }
  ASSIGN_OR_RETURN(const Ints cosines, AngleOffsets(c, kCosines, {input.dim(0), tokens}, pairs));
  ASSIGN_OR_RETURN(const Ints sines, AngleOffsets(c, kSines, {input.dim(0), tokens}, pairs));
  const auto rotate = c.node().GetInt("interleaved", 0) != 0 ? Rotate<T, 2> : Rotate<T, 1>;
  const T *from = input.data<T>(), *cosine = c.input(kCosines).data<T>(),
          *sine = c.input(kSines).data<T>();
  T* to = c.output(0).mutable_data<T>();
  // So many consecutive rows of features belong to one token.
  const int64_t sharing = input.rank() == 3 ? heads : 1;
  ParallelFor(input.size() / features, GrainFor(features), [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const int64_t token = row / (heads * tokens) * tokens + row / sharing % tokens,
                    at = row * features;
      rotate(from + at, cosine + cosines[token], sine + sines[token], pairs, to + at);
      std::copy(from + at + rotated, from + at + features, to + at + rotated);
    }
  });
  return absl::OkStatus();
}

absl::Status InferLinearAttention(InferContext& c) {
  constexpr int kPastState = 3;
  ASSIGN_OR_RETURN(const DType dtype, CommonDType(c, {kQuery, kKey, kValue}));
  for (const Input input : {kQuery, kKey, kValue}) RETURN_IF_ERROR(RequireRank(c, input, 3));
  ASSIGN_OR_RETURN(const Shape q, HeadsShape(c.node(), kQuery, c.input(kQuery)));
  ASSIGN_OR_RETURN(const Shape v, HeadsShape(c.node(), kValue, c.input(kValue)));
  RETURN_IF_ERROR(c.SetOutput(1, c.has_input(kPastState) ? c.input(kPastState).dtype : dtype,
                              Shape{q[kBatch], v[kHead], q[kFeature], v[kFeature]}));
  return c.SetOutput(0, dtype, Shape{q[kBatch], q[kToken], q[kHead] * v[kFeature]});
}

constexpr Kernel kRunAttention = OnFloats<RunAttention<float>, RunAttention<double>>;

constexpr OpDef kOps[] = {
    {"Attention", "", 23, 3, 6, kNoTraits, InferAttention, kRunAttention},
    {"Attention", "", 24, 3, 7, kNoTraits, InferAttention, kRunAttention},
    {"RotaryEmbedding", "", 23, 3, 4, kNoTraits, InferLikeInput,
     OnFloats<RunRotary<float>, RunRotary<double>>},
    {"LinearAttention", "", 27, 3, 6, kNoTraits, InferLinearAttention},
};

}  // namespace

std::span<const OpDef> AttentionOps() { return kOps; }

}  // namespace onnx_opt
