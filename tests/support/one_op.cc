#include "onnx_opt/tests/support/one_op.h"

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_join.h"
#include "onnx_opt/ops/convert.h"
#include "onnx_opt/ops/math/simd_targets.h"
#include "onnx_opt/ops/registry.h"

// After the choice of targets.
#include "hwy/targets.h"

namespace onnx_opt {
namespace {

Model ModelOf(const OneOp& op, const std::vector<bool>& present) {
  std::vector<std::string> declared, inputs, outputs;
  for (size_t i = 0; i < present.size(); ++i) {
    inputs.push_back(present[i] ? absl::StrCat("x", i) : "");
    if (present[i]) declared.push_back(inputs.back());
  }
  outputs.reserve(op.outputs);
  for (int i = 0; i < op.outputs; ++i) outputs.push_back(absl::StrCat("y", i));
  const std::string results = absl::StrJoin(outputs, ", ");
  return Parse(absl::StrCat(
      "<ir_version: 10, opset_import: [\"", op.call.starts_with("ai.onnx.ml") ? "ai.onnx.ml" : "",
      "\" : ", op.opset, "]> g (", absl::StrJoin(declared, ", "), ") => (", results, ") { ",
      results, " = ", op.call, "(", absl::StrJoin(inputs, ", "), ") }"));
}

std::pair<Model, std::vector<Datum>> Prepare(const OneOp& op, const Operands& inputs) {
  std::vector<bool> present;
  std::vector<Datum> data;
  for (const OpInput& input : inputs) {
    present.push_back(input.datum.kind() != Datum::Kind::kNone);
    if (present.back()) data.push_back(input.datum);
  }
  return {ModelOf(op, present), std::move(data)};
}

class Recorder final : public InferContext {
 public:
  Recorder(const Node& node, int opset, const std::vector<Type>& inputs)
      : InferContext(node, opset), inputs_(inputs), constants_(inputs.size()) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      const auto ints = inputs[i].contents ? ToInts(*inputs[i].contents) : std::nullopt;
      if (ints) constants_[i] = Tensor::Vector(*ints);
    }
  }

  const Tensor* constant(int i) const override {
    return has_input(i) && constants_[i] ? &*constants_[i] : nullptr;
  }
  const Type& input(int i) const override { return inputs_[i]; }
  absl::Status SetOutput(int i, Type type) override {
    if (has_output(i)) shapes_.push_back(type.shape ? ToString(*type.shape) : "?");
    return absl::OkStatus();
  }
  void AssumePositive(const Dim& dim) override {
    if (!dim.is_constant()) absl::StrAppend(&assumptions_, "; ", dim, " > 0");
  }

  std::string Text() const { return absl::StrJoin(shapes_, " ") + assumptions_; }

 private:
  void AssumeEqual(const Dim& a, const Dim& b) override {
    absl::StrAppend(&assumptions_, "; ", a, " = ", b);
  }

  const std::vector<Type>& inputs_;
  std::vector<std::optional<Tensor>> constants_;
  std::vector<std::string> shapes_;
  std::string assumptions_;
};

}  // namespace

std::vector<Datum> OneOp::RunAll(const Operands& inputs) const {
  INFO(call);
  const auto [model, data] = Prepare(*this, inputs);
  if (!device) return onnx_opt::Run(model, data);
  std::vector<Datum> results;
  for (const NamedDatum& output : Ok(TryRun(model, data, {.device = device})))
    results.push_back(output.datum);
  return results;
}

void OneOp::Gives(const Operands& inputs, const Operands& expected,
                  const Tolerance& tolerance) const {
  const std::vector<Datum> actual = RunAll(inputs);
  REQUIRE(actual.size() == expected.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    INFO(call << ", output " << i);
    CheckClose(actual[i], expected[i].datum, tolerance);
  }
}

void OneOp::Refuses(const Operands& inputs, std::string_view part_of_message) const {
  INFO(call);
  const auto [model, data] = Prepare(*this, inputs);
  CheckError(TryRun(model, data, {.device = device}).status(), part_of_message);
}

std::string OneOp::Infers(const std::vector<Type>& inputs) const {
  const Model model = ModelOf(*this, std::vector<bool>(inputs.size(), true));
  const Node& node = *model.graph().first();
  const OpDef* def = FindOp(node.op(), opset);
  REQUIRE(def != nullptr);
  Recorder recorder(node, opset, inputs);
  Ok(ApplyShapeRule(*def, recorder));
  return recorder.Text();
}

Tensor As(DType dtype, const Tensor& tensor) { return Ok(Convert(tensor, dtype)); }

std::vector<double> Doubles(const Tensor& tensor) {
  const Tensor wide = As(DType::kDouble, tensor);
  return {wide.data<double>(), wide.data<double>() + wide.size()};
}

void ForEachSimdTarget(const std::function<void()>& test) {
  const absl::Cleanup restore = [] { hwy::SetSupportedTargetsForTest(0); };
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    CAPTURE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    test();
  }
}

Type Shaped(Shape shape) { return Type::Tensor(DType::kFloat, std::move(shape)); }

Type Holding(Shape contents) {
  Type type = Type::Tensor(DType::kInt64, Shape{Dim(std::ssize(contents))});
  type.contents = std::make_shared<Shape>(std::move(contents));
  return type;
}

}  // namespace onnx_opt
