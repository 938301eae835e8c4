// Operators that translate categories, and that go between maps and tensors.
#include <algorithm>
#include <numeric>

#include "onnx_opt/ops/convert.h"
#include "onnx_opt/ops/ml/attributes.h"
#include "onnx_opt/ops/ml/families.h"
#include "onnx_opt/ops/ml/prediction.h"
#include "onnx_opt/ops/tensor/copy.h"
#include "onnx_opt/ops/tensor/lookup.h"
#include "onnx_opt/ops/tensor/parameters.h"

namespace onnx_opt {
namespace {

// y[i] = values[j] where keys[j] = x[i], or else `fallback` (zero if that is null).
absl::Status Translate(const Tensor& x, const Tensor& keys, const Tensor& values,
                       const Tensor* fallback, Tensor& y) {
  if (keys.size() != values.size()) {
    return Invalid("has ", keys.size(), " keys, but ", values.size(), " values");
  }
  if (keys.size() == 0) {
    Fill(y, fallback);
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const Tensor loaded_keys, keys.Load());
  ASSIGN_OR_RETURN(const Tensor loaded_values, values.Load());
  ASSIGN_OR_RETURN(const IndexMap places, FindAll(x, loaded_keys));
  CopyIndexed(loaded_values, {&places, 1}, y, fallback);
  return absl::OkStatus();
}

absl::StatusOr<Tensor> DefaultValue(const Node& node, DType dtype) {
  if (const Tensor* given = node.Find<Tensor>("default_tensor")) {
    if (given->dtype() != dtype || given->size() != 1) {
      return Invalid("default_tensor must be one ", dtype);
    }
    return given->Load();
  }
  if (dtype == DType::kString) {
    return Tensor::Scalar(std::string(node.GetString("default_string", "_Unused")));
  }
  return Convert(IsFloat(dtype) ? Tensor::Scalar(node.GetFloat("default_float", -0.0f))
                                : Tensor::Scalar(node.GetInt("default_int64", -1)),
                 dtype);
}

absl::Status TranslateInput(KernelContext& c, const Tensor& keys, const Tensor& values) {
  ASSIGN_OR_RETURN(const Tensor fallback, DefaultValue(c.node(), c.output(0).dtype()));
  return Translate(c.input(0), keys, values, &fallback, c.output(0));
}

Tensor Counting(int64_t count) {
  Ints numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return Tensor::Vector(numbers);
}

// Strings become integers, and integers strings.
absl::Status InferTwoWay(InferContext& c) {
  const DType from = c.input(0).dtype;
  if (from != DType::kString) RETURN_IF_ERROR(RequireDType(c, 0, DType::kInt64));
  const DType to = from == DType::kString  ? DType::kInt64
                   : from == DType::kInt64 ? DType::kString
                                           : DType::kUndefined;
  return c.SetOutput(0, to, c.input(0).shape);
}

absl::Status RunTwoWay(KernelContext& c) {
  const Node& node = c.node();
  const auto* names = node.Find<std::vector<std::string>>(
      node.op_type() == "CategoryMapper" ? "cats_strings" : "classes_strings");
  if (!names) return Invalid("has no categories");
  const Ints* given = node.Find<Ints>("cats_int64s");
  const Tensor strings = Tensor::Vector(*names);
  const Tensor numbers = given ? Tensor::Vector(*given) : Counting(strings.size());
  return c.input(0).dtype() == DType::kString ? TranslateInput(c, strings, numbers)
                                              : TranslateInput(c, numbers, strings);
}

Tensor EncoderValues(const Node& node) {
  return FirstList(node, {"values_tensor", "values_strings", "values_int64s", "values_floats"});
}

absl::Status InferLabelEncoder(InferContext& c) {
  return c.SetOutput(0, EncoderValues(c.node()).dtype(), c.input(0).shape);
}

absl::Status RunLabelEncoder(KernelContext& c) {
  return TranslateInput(
      c, FirstList(c.node(), {"keys_tensor", "keys_strings", "keys_int64s", "keys_floats"}),
      EncoderValues(c.node()));
}

Tensor Categories(const Node& node) { return FirstList(node, {"cats_strings", "cats_int64s"}); }

absl::Status InferOneHotEncoder(InferContext& c) {
  std::optional<Shape> shape = c.input(0).shape;
  if (shape) shape->emplace_back(Categories(c.node()).size());
  return c.SetOutput(0, DType::kFloat, std::move(shape));
}

absl::Status RunOneHotEncoder(KernelContext& c) {
  ASSIGN_OR_RETURN(const Tensor categories, Categories(c.node()).Load());
  const Tensor& given = c.input(0);
  ASSIGN_OR_RETURN(const Tensor x,
                   given.dtype() == DType::kString ? given : Convert(given, DType::kInt64));
  ASSIGN_OR_RETURN(const Ints places, FindAll(x, categories));
  Tensor& y = c.output(0);
  Fill(y);
  for (int64_t i = 0; i < x.size(); ++i) {
    if (places[i] >= 0) {
      y.mutable_data<float>()[i * categories.size() + places[i]] = 1;
    } else if (c.node().GetInt("zeros", 1) == 0) {
      return Invalid("element ", i, " is of no known category");
    }
  }
  return absl::OkStatus();
}

absl::Status RequireMap(const InferContext& c) {
  const Type& x = c.input(0);
  if (x.kind == Type::Kind::kMap || x.kind == Type::Kind::kUnknown) return absl::OkStatus();
  return Invalid("the input is ", x, ", not a map");
}

Tensor Vocabulary(const Node& node) {
  return FirstList(node, {"string_vocabulary", "int64_vocabulary"});
}

absl::Status InferDictVectorizer(InferContext& c) {
  RETURN_IF_ERROR(RequireMap(c));
  const DType dtype = c.input(0).element ? c.input(0).element->dtype : DType::kUndefined;
  return c.SetOutput(0, dtype, Shape{1, Vocabulary(c.node()).size()});
}

absl::Status RunDictVectorizer(KernelContext& c) {
  ASSIGN_OR_RETURN(const Tensor words, Vocabulary(c.node()).Load());
  return Translate(words, c.datum(0).keys(), c.datum(0).values(), nullptr, c.output(0));
}

absl::StatusOr<bool> IsSparseForm(const Node& node) {
  return Choice<bool>(node, "map_form", {"DENSE", "SPARSE"});
}

absl::Status InferCastMap(InferContext& c) {
  constexpr DType kTargets[] = {DType::kFloat, DType::kString, DType::kInt64};
  RETURN_IF_ERROR(RequireMap(c));
  RETURN_IF_ERROR(RequireDType(c, 0, DType::kInt64));
  ASSIGN_OR_RETURN(const int target,
                   ChoiceIndex(c.node(), "cast_to", {"TO_FLOAT", "TO_STRING", "TO_INT64"}));
  ASSIGN_OR_RETURN(const bool is_sparse, IsSparseForm(c.node()));
  const Shape shape{1, is_sparse ? c.node().GetInt("max_map", 1) : Dim()};
  RETURN_IF_ERROR(RequireSizes(shape));
  return c.SetOutput(0, kTargets[target], shape);
}

absl::Status RunCastMap(KernelContext& c) {
  const Datum& map = c.datum(0);
  const Type& type = c.output_type(0);
  ASSIGN_OR_RETURN(const bool is_sparse, IsSparseForm(c.node()));
  ASSIGN_OR_RETURN(const Tensor values, Convert(map.values(), type.dtype));
  ASSIGN_OR_RETURN(const Tensor zero, Convert(Tensor::Scalar<int64_t>(0), type.dtype));
  ASSIGN_OR_RETURN(
      Tensor y, Tensor::Allocate(type.dtype, {1, is_sparse ? type.dim(1).value() : values.size()}));
  Ints keys = map.keys().ToInts().value();
  std::ranges::sort(keys);
  RETURN_IF_ERROR(Translate(is_sparse ? Counting(y.size()) : Tensor::Vector(keys), map.keys(),
                            values, &zero, y));
  c.SetOutput(0, std::move(y));
  return absl::OkStatus();
}

absl::Status InferZipMap(InferContext& c) {
  RETURN_IF_ERROR(RequireDType(c, 0, DType::kFloat));
  RETURN_IF_ERROR(RowCount(c).status());
  ASSIGN_OR_RETURN(const Tensor labels, ClassLabelsOf(c.node()));
  if (c.input(0).shape) {
    RETURN_IF_ERROR(
        c.Unify(c.input(0).dim(-1), labels.size(), "the numbers of scores and labels").status());
  }
  return c.SetOutput(
      0, Type::Sequence(Type::Map(labels.dtype(), Type::Tensor(DType::kFloat, Shape{}))));
}

absl::Status RunZipMap(KernelContext& c) {
  const Tensor& x = c.input(0);
  ASSIGN_OR_RETURN(const Tensor labels, ClassLabelsOf(c.node()));
  std::vector<Datum> maps;
  for (int64_t at = 0; at < x.size(); at += labels.size()) {
    ASSIGN_OR_RETURN(Tensor scores, Tensor::Allocate(DType::kFloat, labels.dims()));
    CopyRun(x, at, scores, 0, labels.size());
    maps.push_back(Datum::Map(labels, std::move(scores)));
  }
  c.SetOutput(0, Datum::Sequence(DType::kUndefined, std::move(maps)));
  return absl::OkStatus();
}

// clang-format off
constexpr OpDef kOps[] = {
    {.name = "CastMap", .domain = kMl, .traits = kNonTensorInputs | kSetsOutputs,
     .infer = InferCastMap, .run = RunCastMap},
    {.name = "CategoryMapper", .domain = kMl, .infer = InferTwoWay, .run = RunTwoWay},
    {.name = "DictVectorizer", .domain = kMl, .traits = kNonTensorInputs,
     .infer = InferDictVectorizer, .run = RunDictVectorizer},
    {.name = "LabelEncoder", .domain = kMl, .infer = InferTwoWay, .run = RunTwoWay},
    {.name = "LabelEncoder", .domain = kMl, .since = 2,
     .infer = InferLabelEncoder, .run = RunLabelEncoder},
    {.name = "OneHotEncoder", .domain = kMl, .infer = InferOneHotEncoder, .run = RunOneHotEncoder},
    {.name = "ZipMap", .domain = kMl, .traits = kSetsOutputs,
     .infer = InferZipMap, .run = RunZipMap},
};
// clang-format on

}  // namespace

std::span<const OpDef> EncoderOps() { return kOps; }

}  // namespace onnx_opt
