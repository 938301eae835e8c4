#include "onnx_opt/ops/math/cast.h"

#include "absl/strings/match.h"
#include "onnx_opt/ops/math/families.h"
#include "onnx_opt/ops/tensor/parameters.h"

namespace onnx_opt {
namespace {

absl::Status InferCast(InferContext& c) {
  ASSIGN_OR_RETURN(const DType to, DTypeAttribute(c.node(), "to"));
  if (to == DType::kUndefined) return Invalid("needs the attribute 'to'");
  return c.SetOutput(0, to, c.input(0).shape);
}

absl::Status InferCastLike(InferContext& c) {
  return c.SetOutput(0, c.input(1).dtype, c.input(0).shape);
}

absl::Status RunCast(KernelContext& c) {
  if (!c.has_output(0)) return absl::OkStatus();
  Tensor y = c.input(0);
  if (const DType to = c.output_type(0).dtype; to != y.dtype()) {
    ASSIGN_OR_RETURN(const CastOptions options, CastOptionsOf(c.node()));
    ASSIGN_OR_RETURN(y, Tensor::Allocate(to, y.dims()));
    RETURN_IF_ERROR(ConvertInto(c.input(0), y, options));
  }
  c.SetOutput(0, std::move(y));
  return absl::OkStatus();
}

constexpr OpDef kOps[] = {
    {.name = "Cast", .traits = kElementwise | kSetsOutputs, .infer = InferCast, .run = RunCast},
    {.name = "CastLike",
     .since = 15,
     .required = 2,
     .traits = kSetsOutputs,
     .infer = InferCastLike,
     .run = RunCast},
};

}  // namespace

absl::StatusOr<CastOptions> CastOptionsOf(const Node& node) {
  ASSIGN_OR_RETURN(const auto rounding,
                   Choice<CastOptions::Rounding>(node, "round_mode", {"up", "down", "nearest"}));
  return CastOptions{node.GetInt("saturate", 1) != 0, rounding};
}

absl::StatusOr<DType> DTypeAttribute(const Node& node, std::string_view name) {
  // Before opset 6, Cast spells the type out.
  if (const std::string* text = node.Find<std::string>(name)) {
    for (int number = 1; IsKnown(static_cast<DType>(number)); ++number) {
      const auto dtype = static_cast<DType>(number);
      if (absl::EqualsIgnoreCase(*text, Name(dtype))) return dtype;
    }
    return Invalid("element type ", Quote(*text), " is unknown");
  }
  const int64_t number = node.GetInt(name, 0);
  if (number < 0 || number > INT32_MAX) return Invalid("element type ", number, " is unknown");
  return static_cast<DType>(number);
}

std::span<const OpDef> CastOps() { return kOps; }

}  // namespace onnx_opt
