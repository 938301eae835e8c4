// Optionals. While a model runs, one that has an element is simply that element.
#include "onnx_opt/ops/control/families.h"

namespace onnx_opt {
namespace {

bool HasElement(const KernelContext& c) {
  return c.has_input(0) && c.datum(0).kind() != Datum::Kind::kNone;
}

Type WithoutContents(Type type) {
  type.contents = nullptr;
  type.record = nullptr;
  return type;
}

absl::Status InferOptional(InferContext& c) {
  const Type* element = c.has_input(0) ? &c.input(0) : c.node().Find<Type>("type");
  if (!element) return Invalid("needs an input or the attribute 'type'");
  return c.SetOutput(0, Type::Optional(WithoutContents(*element)));
}

absl::Status RunOptional(KernelContext& c) {
  c.SetOutput(0, c.has_input(0) ? c.datum(0) : Datum());
  return absl::OkStatus();
}

absl::Status InferHasElement(InferContext& c) { return c.SetOutput(0, DType::kBool, Shape{}); }

absl::Status RunHasElement(KernelContext& c) {
  *c.output(0).mutable_data<bool>() = HasElement(c);
  return absl::OkStatus();
}

absl::Status InferGetElement(InferContext& c) {
  const Type& type = c.input(0);
  if (type.kind != Type::Kind::kOptional) return c.SetOutput(0, WithoutContents(type));
  return c.SetOutput(0, type.element ? *type.element : Type());
}

absl::Status RunGetElement(KernelContext& c) {
  if (!HasElement(c)) return Invalid("the optional is empty");
  return RunOptional(c);
}

constexpr OpDef kOps[] = {
    {.name = "Optional",
     .since = 15,
     .required = 0,
     .max_inputs = 1,
     .traits = kNonTensorInputs | kSetsOutputs,
     .infer = InferOptional,
     .run = RunOptional},
    {.name = "OptionalGetElement",
     .since = 15,
     .traits = kNonTensorInputs | kSetsOutputs,
     .infer = InferGetElement,
     .run = RunGetElement},
    {.name = "OptionalHasElement",
     .since = 15,
     .required = 0,
     .max_inputs = 1,
     .traits = kNonTensorInputs,
     .infer = InferHasElement,
     .run = RunHasElement},
};

}  // namespace

std::span<const OpDef> OptionalOps() { return kOps; }

}  // namespace onnx_opt
