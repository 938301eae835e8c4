// Operators that prepare numeric features.
#include <algorithm>
#include <cmath>

#include "onnx_opt/ops/convert.h"
#include "onnx_opt/ops/math/compute.h"
#include "onnx_opt/ops/ml/attributes.h"
#include "onnx_opt/ops/ml/families.h"
#include "onnx_opt/ops/ml/prediction.h"
#include "onnx_opt/ops/shapes.h"
#include "onnx_opt/ops/tensor/copy.h"
#include "onnx_opt/ops/tensor/parameters.h"
#include "onnx_opt/ops/tensor/working_type.h"

namespace onnx_opt {
namespace {

int64_t FeatureCount(const Tensor& x) { return x.rank() == 0 ? 1 : x.dim(-1); }

absl::Status RequirePerFeature(const Tensor& x, int64_t count, std::string_view what) {
  if (count == 1 || (count > 0 && count == FeatureCount(x))) return absl::OkStatus();
  return Invalid(what, " has ", count, " elements for ", FeatureCount(x), " features");
}

// Has `change` rewrite each row of features, as doubles, on its way to output 0.
absl::Status ChangeRows(KernelContext& c, absl::FunctionRef<void(std::span<double>)> change) {
  const Tensor& x = c.input(0);
  if (x.dtype() == DType::kString) return WrongDType(x.dtype());
  return ComputeAs(DType::kDouble, c.output(0), [&](Tensor& y) {
    RETURN_IF_ERROR(ConvertInto(x, y));
    const size_t width = FeatureCount(x);
    for (int64_t at = 0; at < y.size(); at += width) change({y.mutable_data<double>() + at, width});
    return absl::OkStatus();
  });
}

absl::Status InferFloatLikeInput(InferContext& c) {
  return c.SetOutput(0, DType::kFloat, c.input(0).shape);
}

absl::Status RunBinarizer(KernelContext& c) {
  const float threshold = c.node().GetFloat("threshold", 0);
  return ChangeRows(c, [&](std::span<double> row) {
    for (double& value : row) value = value > threshold;
  });
}

absl::Status RunScaler(KernelContext& c) {
  ASSIGN_OR_RETURN(std::vector<double> offsets, NumbersOf(c.node(), "offset"));
  ASSIGN_OR_RETURN(std::vector<double> scales, NumbersOf(c.node(), "scale"));
  if (offsets.empty()) offsets = {0};
  if (scales.empty()) scales = {1};
  RETURN_IF_ERROR(RequirePerFeature(c.input(0), offsets.size(), "offset"));
  RETURN_IF_ERROR(RequirePerFeature(c.input(0), scales.size(), "scale"));
  if (c.input(0).size() == 0) return absl::OkStatus();
  offsets.resize(FeatureCount(c.input(0)), double{offsets[0]});
  scales.resize(offsets.size(), double{scales[0]});
  return ChangeRows(c, [&](std::span<double> row) {
    for (size_t i = 0; i < row.size(); ++i) row[i] = (row[i] - offsets[i]) * scales[i];
  });
}

absl::Status RunNormalizer(KernelContext& c) {
  enum class Norm { kMax, kL1, kL2 };
  ASSIGN_OR_RETURN(const Norm kind, Choice<Norm>(c.node(), "norm", {"MAX", "L1", "L2"}));
  return ChangeRows(c, [&](std::span<double> row) {
    double sum = 0;
    for (const double value : row) sum += kind == Norm::kL2 ? value * value : std::abs(value);
    const double norm = kind == Norm::kMax  ? std::ranges::max(row)
                        : kind == Norm::kL2 ? std::sqrt(sum)
                                            : sum;
    if (norm == 0) return;
    for (double& value : row) value /= norm;
  });
}

absl::Status RunImputer(KernelContext& c) {
  const Node& node = c.node();
  const Tensor& x = c.input(0);
  const bool is_float = IsFloat(x.dtype());
  const Tensor marker = is_float ? Tensor::Scalar(node.GetFloat("replaced_value_float", 0))
                                 : Tensor::Scalar(node.GetInt("replaced_value_int64", 0));
  const std::string_view name = is_float ? "imputed_value_floats" : "imputed_value_int64s";
  ASSIGN_OR_RETURN(const Tensor given, FirstList(node, {name}).Load());
  RETURN_IF_ERROR(RequirePerFeature(x, given.size(), name));
  return RunConverted(c, Widen, [&](KernelContext& wide) {
    return VisitNumber(wide.input(0).dtype(), [&]<typename T>(T) -> absl::Status {
      ASSIGN_OR_RETURN(const Tensor imputed, Convert(given, kDTypeOf<T>));
      // The marker is rounded as the missing elements were.
      ASSIGN_OR_RETURN(const Tensor rounded, Convert(marker, x.dtype()));
      ASSIGN_OR_RETURN(const Tensor missing, Convert(rounded, kDTypeOf<T>));
      const T* from = wide.input(0).data<T>();
      T* to = wide.output(0).mutable_data<T>();
      const T sign = *missing.data<T>();
      for (int64_t i = 0; i < x.size(); ++i) {
        const bool is_missing = std::isnan(sign) ? std::isnan(from[i]) : from[i] == sign;
        to[i] = is_missing ? imputed.data<T>()[i % imputed.size()] : from[i];
      }
      return absl::OkStatus();
    });
  });
}

absl::Status InferArrayFeatureExtractor(InferContext& c) {
  RETURN_IF_ERROR(RequireMinRank(c, 0, 1));
  RETURN_IF_ERROR(RequireIntegers(c, {1}));
  std::optional<Shape> shape = c.input(0).shape;
  if (shape) {
    shape->back() = c.input(1).shape ? Product(*c.input(1).shape) : Dim();
    // Runtimes give a vector's features as one row.
    if (shape->size() == 1) shape->insert(shape->begin(), 1);
  }
  return c.SetOutput(0, c.input(0).dtype, std::move(shape));
}

absl::Status RunArrayFeatureExtractor(KernelContext& c) {
  const Tensor& x = c.input(0);
  ASSIGN_OR_RETURN(Ints indices, WrappedIndices(c.input(1), x.dim(-1)));
  Take(x, x.rank() - 1, std::move(indices), c.output(0));
  return absl::OkStatus();
}

absl::Status InferFeatureVectorizer(InferContext& c) {
  const Shape widths = ToShape(ListOf<int64_t>(c.node(), "inputdimensions"));
  if (std::ssize(widths) != c.num_inputs())
    return Invalid("needs one of inputdimensions per input");
  RETURN_IF_ERROR(RequireSizes(widths));
  Dim rows, total = 0;
  for (int i = 0; i < c.num_inputs(); ++i) {
    ASSIGN_OR_RETURN(const Dim own, c.input(i).rank() > 2 ? c.input(i).dim(0) : RowCount(c, i));
    ASSIGN_OR_RETURN(rows, c.Unify(rows, own, "the inputs' numbers of rows"));
    total += widths[i];
  }
  if (!total.is_known()) return Invalid("inputdimensions are too large");
  return c.SetOutput(0, DType::kFloat, Shape{rows, total});
}

// Each input is cut or padded with zeros to its stated width.
absl::Status RunFeatureVectorizer(KernelContext& c) {
  Tensor& y = c.output(0);
  if (y.size() == 0) return absl::OkStatus();
  Fill(y);
  const Ints widths = c.node().GetInts("inputdimensions");
  Layout target{y.strides()};
  for (int i = 0; i < c.num_inputs(); target.offset += widths[i++]) {
    ASSIGN_OR_RETURN(const Tensor x, Convert(c.input(i), DType::kFloat));
    const int64_t own = x.size() / y.dim(0);
    CopyStrided(Ints{y.dim(0), std::min(own, widths[i])}, x, {{own, 1}}, y, target);
  }
  return absl::OkStatus();
}

// clang-format off
constexpr OpDef kOps[] = {
    {.name = "ArrayFeatureExtractor", .domain = kMl, .required = 2, .traits = kMovesData,
     .infer = InferArrayFeatureExtractor, .run = RunArrayFeatureExtractor},
    {.name = "Binarizer", .domain = kMl, .infer = InferLikeInput, .run = RunBinarizer},
    {.name = "FeatureVectorizer", .domain = kMl, .max_inputs = OpDef::kVariadic,
     .infer = InferFeatureVectorizer, .run = RunFeatureVectorizer},
    {.name = "Imputer", .domain = kMl, .infer = InferLikeInput, .run = RunImputer},
    {.name = "Normalizer", .domain = kMl, .infer = InferFloatLikeInput, .run = RunNormalizer},
    {.name = "Scaler", .domain = kMl, .infer = InferFloatLikeInput, .run = RunScaler},
};
// clang-format on

}  // namespace

std::span<const OpDef> FeatureOps() { return kOps; }

}  // namespace onnx_opt
