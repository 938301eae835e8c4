// Sequences. A dim in the element type of one holds for every item in it.
#include <algorithm>

#include "onnx_opt/ops/control/families.h"
#include "onnx_opt/ops/control/pieces.h"
#include "onnx_opt/ops/control/subgraph_types.h"
#include "onnx_opt/ops/shapes.h"

namespace onnx_opt {
namespace {

// The type of the items of input 0.
absl::StatusOr<Type> ItemType(const InferContext& c) {
  const Type& type = c.input(0);
  if (type.kind == Type::Kind::kUnknown) return Type();
  if (type.kind != Type::Kind::kSequence) return Invalid("input 0 is ", type, ", not a sequence");
  return type.element ? *type.element : Type();
}

Datum WithItems(const Datum& sequence, std::vector<Datum> items) {
  return Datum::Sequence(sequence.type().element->dtype, std::move(items));
}

// A position in the sequence of input 0; `last` is both the highest one and the default.
absl::StatusOr<int64_t> ReadPosition(const KernelContext& c, int input, int64_t last) {
  const int64_t length = std::ssize(c.datum(0).items());
  const std::optional<Ints> given = c.has_input(input) ? c.ints(input) : Ints{last};
  if (!given || given->size() != 1) return Invalid("the position must be a single integer");
  const int64_t position = given->front();
  if (position < -length || position > last) {
    return Invalid("position ", position, " is out of range for a sequence of ", length);
  }
  return position < 0 ? position + length : position;
}

absl::Status InferEmpty(InferContext& c) {
  const auto dtype = static_cast<DType>(c.node().GetInt("dtype", 1));
  return c.SetOutput(0, Type::Sequence(Type::Tensor(dtype)));
}

absl::Status InferConstruct(InferContext& c) {
  Type item = c.input(0);
  for (int i = 0; i < c.num_inputs(); ++i) item = Join(item, c.input(i));
  ASSIGN_OR_RETURN(const DType dtype, CommonDType(c));
  return c.SetOutput(0, Type::Sequence(Type::Tensor(dtype, item.shape)));
}

absl::Status RunConstruct(KernelContext& c) {
  std::vector<Datum> items(c.num_inputs());
  for (int i = 0; i < c.num_inputs(); ++i) items[i] = c.datum(i);
  c.SetOutput(0, Datum::Sequence(c.output_type(0).element->dtype, std::move(items)));
  return absl::OkStatus();
}

absl::Status InferInsert(InferContext& c) {
  ASSIGN_OR_RETURN(const Type item, ItemType(c));
  const Type& added = c.input(1);
  const bool both_known = item.dtype != DType::kUndefined && added.dtype != DType::kUndefined;
  if ((both_known && item.dtype != added.dtype) ||
      (!added.is_tensor() && added.kind != Type::Kind::kUnknown)) {
    return Invalid("cannot insert ", added, " into ", c.input(0));
  }
  const DType dtype = item.dtype != DType::kUndefined ? item.dtype : added.dtype;
  return c.SetOutput(0, Type::Sequence(Type::Tensor(dtype, Join(item, added).shape)));
}

absl::Status RunInsert(KernelContext& c) {
  std::vector<Datum> items = c.datum(0).items();
  ASSIGN_OR_RETURN(const int64_t position, ReadPosition(c, 2, std::ssize(items)));
  items.insert(items.begin() + position, c.datum(1));
  c.SetOutput(0, Datum::Sequence(c.input(1).dtype(), std::move(items)));
  return absl::OkStatus();
}

absl::Status InferAt(InferContext& c) {
  ASSIGN_OR_RETURN(Type item, ItemType(c));
  return c.SetOutput(0, std::move(item));
}

absl::Status RunAt(KernelContext& c) {
  const std::vector<Datum>& items = c.datum(0).items();
  ASSIGN_OR_RETURN(const int64_t position, ReadPosition(c, 1, std::ssize(items) - 1));
  c.SetOutput(0, items[position]);
  return absl::OkStatus();
}

absl::Status InferErase(InferContext& c) {
  ASSIGN_OR_RETURN(Type item, ItemType(c));
  return c.SetOutput(0, Type::Sequence(std::move(item)));
}

absl::Status RunErase(KernelContext& c) {
  std::vector<Datum> items = c.datum(0).items();
  ASSIGN_OR_RETURN(const int64_t position, ReadPosition(c, 1, std::ssize(items) - 1));
  items.erase(items.begin() + position);
  c.SetOutput(0, WithItems(c.datum(0), std::move(items)));
  return absl::OkStatus();
}

absl::Status InferLength(InferContext& c) {
  RETURN_IF_ERROR(ItemType(c).status());
  return c.SetOutput(0, DType::kInt64, Shape{});
}

absl::Status RunLength(KernelContext& c) {
  *c.output(0).mutable_data<int64_t>() = std::ssize(c.datum(0).items());
  return absl::OkStatus();
}

bool DropsSplitAxis(const OpContext& c) {
  return !c.has_input(1) && c.node().GetInt("keepdims", 1) == 0;
}

// The size that all pieces have along the axis, if there is one.
Dim PieceLength(const InferContext& c, const Dim& length) {
  if (!c.has_input(1)) return 1;
  const std::optional<Shape> sizes = c.contents(1);
  if (!sizes || sizes->empty()) return {};
  const Dim& first = sizes->front();
  if (c.input(1).rank() == 0)
    return ProvablyLess(0, first) && ExactDiv(length, first) ? first : Dim();
  const bool are_equal = std::ranges::count(*sizes, first) == std::ssize(*sizes);
  return c.input(1).rank() == 1 && are_equal ? first : Dim();
}

absl::Status InferSplit(InferContext& c) {
  Type item = Type::Tensor(c.input(0).dtype, c.input(0).shape);
  if (item.shape) {
    ASSIGN_OR_RETURN(const int axis, NormalizeAxis(c.node().GetInt("axis", 0), item.rank()));
    (*item.shape)[axis] = PieceLength(c, item.dim(axis));
    if (DropsSplitAxis(c)) item.shape->erase(item.shape->begin() + axis);
  }
  return c.SetOutput(0, Type::Sequence(std::move(item)));
}

absl::StatusOr<Ints> PieceLengths(const KernelContext& c, int64_t length) {
  const std::optional<Ints> given = c.has_input(1) ? c.ints(1) : Ints{1};
  if (!given || (c.has_input(1) && c.input(1).rank() > 1)) {
    return Invalid("split must be an integer scalar or vector");
  }
  if (c.has_input(1) && c.input(1).rank() == 1) {
    int64_t left = length;
    for (const int64_t size : *given) left = size < 0 || size > left ? -1 : left - size;
    if (left != 0) return Invalid("split ", ToString(*given), " does not add up to ", length);
    return *given;
  }
  const int64_t size = given->front();
  if (size < 1) return Invalid("split is ", size, ", but must be positive");
  Ints sizes(length / size, size);
  if (length % size != 0) sizes.push_back(length % size);
  return sizes;
}

absl::Status RunSplit(KernelContext& c) {
  const Tensor& whole = c.input(0);
  ASSIGN_OR_RETURN(const int axis, NormalizeAxis(c.node().GetInt("axis", 0), whole.rank()));
  ASSIGN_OR_RETURN(const Ints sizes, PieceLengths(c, whole.dim(axis)));
  std::vector<Datum> items;
  int64_t begin = 0;
  for (const int64_t size : sizes) {
    ASSIGN_OR_RETURN(items.emplace_back(),
                     DropsSplitAxis(c) ? Pick(whole, axis, begin) : Cut(whole, axis, begin, size));
    begin += size;
  }
  c.SetOutput(0, Datum::Sequence(whole.dtype(), std::move(items)));
  return absl::OkStatus();
}

absl::Status InferConcat(InferContext& c) {
  ASSIGN_OR_RETURN(Type item, ItemType(c));
  const int64_t* given = c.node().Find<int64_t>("axis");
  if (!given) return Invalid("the attribute 'axis' is missing");
  if (item.shape) {
    const bool is_new = c.node().GetInt("new_axis", 0) != 0;
    ASSIGN_OR_RETURN(const int axis, NormalizeAxis(*given, item.rank() + is_new));
    if (is_new) item.shape->emplace(item.shape->begin() + axis);
    (*item.shape)[axis] = Dim();
  }
  return c.SetOutput(0, item.dtype, item.shape);
}

absl::Status RunConcat(KernelContext& c) {
  const auto join = c.node().GetInt("new_axis", 0) ? Stack : Concatenate;
  ASSIGN_OR_RETURN(Tensor whole, join(c.datum(0).items(), c.node().GetInt("axis", 0)));
  c.SetOutput(0, std::move(whole));
  return absl::OkStatus();
}

absl::Status InferMap(InferContext& c) {
  RETURN_IF_ERROR(ItemType(c).status());
  ASSIGN_OR_RETURN(const Graph* body,
                   RequireGraph(c.node(), "body", c.num_inputs(), c.num_outputs()));
  std::vector<Type> inputs;
  for (int i = 0; i < c.num_inputs(); ++i) {
    const Type& type = c.input(i);
    inputs.push_back(type.is_tensor() ? type : type.element ? *type.element : Type());
  }
  const std::vector<Type> items = InferOptionalGraph(c, *body, inputs);
  for (int i = 0; i < c.num_outputs(); ++i) {
    RETURN_IF_ERROR(c.SetOutput(i, Type::Sequence(ConstantPart(items[i]))));
  }
  return absl::OkStatus();
}

absl::Status RunMap(KernelContext& c) {
  const Graph& body = *c.node().GetGraph("body");
  const size_t length = c.datum(0).items().size();
  const auto is_sequence = [&](int i) { return c.datum(i).kind() == Datum::Kind::kSequence; };
  for (int i = 0; i < c.num_inputs(); ++i) {
    if (is_sequence(i) && c.datum(i).items().size() != length) {
      return Invalid("the sequences have ", length, " and ", c.datum(i).items().size(), " items");
    }
  }
  std::vector<std::vector<Datum>> outputs(c.num_outputs());
  for (size_t item = 0; item < length; ++item) {
    std::vector<Datum> inputs(c.num_inputs());
    for (int i = 0; i < c.num_inputs(); ++i) {
      inputs[i] = is_sequence(i) ? c.datum(i).items()[item] : c.datum(i);
    }
    ASSIGN_OR_RETURN(std::vector<Datum> results, c.RunGraph(body, std::move(inputs)));
    for (int i = 0; i < c.num_outputs(); ++i) {
      if (!results[i].is_tensor()) return Invalid("output ", i, " of the body is not a tensor");
      outputs[i].push_back(std::move(results[i]));
    }
  }
  for (int i = 0; i < c.num_outputs(); ++i) {
    const DType dtype = length > 0 ? outputs[i][0].tensor().dtype() : body.outputs()[i]->dtype();
    c.SetOutput(i, Datum::Sequence(dtype, std::move(outputs[i])));
  }
  return absl::OkStatus();
}

constexpr OpTraits kOnSequences = kNonTensorInputs | kSetsOutputs;

constexpr OpDef kOps[] = {
    {.name = "ConcatFromSequence",
     .since = 11,
     .traits = kOnSequences,
     .infer = InferConcat,
     .run = RunConcat},
    {.name = "SequenceAt",
     .since = 11,
     .required = 2,
     .traits = kOnSequences,
     .infer = InferAt,
     .run = RunAt},
    {.name = "SequenceConstruct",
     .since = 11,
     .max_inputs = OpDef::kVariadic,
     .traits = kSetsOutputs,
     .infer = InferConstruct,
     .run = RunConstruct},
    {.name = "SequenceEmpty",
     .since = 11,
     .required = 0,
     .traits = kSetsOutputs,
     .infer = InferEmpty,
     .run = RunConstruct},
    {.name = "SequenceErase",
     .since = 11,
     .max_inputs = 2,
     .traits = kOnSequences,
     .infer = InferErase,
     .run = RunErase},
    {.name = "SequenceInsert",
     .since = 11,
     .required = 2,
     .max_inputs = 3,
     .traits = kOnSequences,
     .infer = InferInsert,
     .run = RunInsert},
    {.name = "SequenceLength",
     .since = 11,
     .traits = kNonTensorInputs,
     .infer = InferLength,
     .run = RunLength},
    {.name = "SequenceMap",
     .since = 17,
     .max_inputs = OpDef::kVariadic,
     .traits = kOnSequences,
     .infer = InferMap,
     .run = RunMap},
    {.name = "SplitToSequence",
     .since = 11,
     .max_inputs = 2,
     .traits = kSetsOutputs,
     .infer = InferSplit,
     .run = RunSplit},
};

}  // namespace

std::span<const OpDef> SequenceOps() { return kOps; }

}  // namespace onnx_opt
