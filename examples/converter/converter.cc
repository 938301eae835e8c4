// Converts a list of layers to ONNX, for an engine that has a Silu operator of its own:
//
//   converter network.txt network.onnx
//
// The list starts with `input WIDTH`. Then come `relu`, `swish`, `dropout`, `softmax`, or
// `dense WIDTH` with a row of weights for each input and a last row of biases.
#include <cmath>
#include <fstream>
#include <iostream>

#include "onnx_opt/ir/clone.h"
#include "onnx_opt/ir/io/save.h"
#include "onnx_opt/ir/print.h"
#include "onnx_opt/ops/registry.h"
#include "onnx_opt/passes/builder.h"
#include "onnx_opt/passes/optimize.h"
#include "onnx_opt/passes/rule.h"
#include "onnx_opt/runtime/check/check.h"

namespace {

using namespace onnx_opt;

absl::Status InferSilu(InferContext& c) {
  if (c.input(0).dtype != DType::kFloat) return Invalid("takes only floats");
  return c.SetOutput(0, DType::kFloat, c.input(0).shape);
}

absl::Status RunSilu(KernelContext& c) {
  float* y = c.output(0).mutable_data<float>();
  for (const float x : c.input(0).elements<float>()) *y++ = x / (1 + std::exp(-x));
  return absl::OkStatus();
}

Rewrite FuseSilu(const Match& match, Patch& patch) {
  if (match["x"]->dtype() != DType::kFloat) return Skip("needs floats");
  return patch.Add({"Silu", "com.example"}, {match["x"]});
}

// The engine's profiler shows nodes by name.
absl::StatusOr<bool> NameNodes(Model& model) {
  bool changed = false;
  for (Node* node : model.graph()) {
    if (!node->name().empty()) continue;
    node->set_name(absl::StrCat(node->op_type(), "/", node->output()->name()));
    changed = true;
  }
  return changed;
}

absl::StatusOr<Tensor> ReadNumbers(std::istream& in, const Ints& dims) {
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(DType::kFloat, dims));
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (!(in >> tensor.mutable_data<float>()[i])) return Invalid("a layer has too few numbers");
  }
  return tensor;
}

absl::StatusOr<Value*> AddLayer(GraphBuilder& b, Value* x, const std::string& layer,
                                std::istream& in) {
  if (layer == "relu") return b.Add("Relu", {x});
  if (layer == "swish") return b.Add("Mul", {x, b.Add("Sigmoid", {x})});
  if (layer == "dropout") return b.Add("Dropout", {x});
  if (layer == "softmax") return b.Add("Softmax", {x}, {{"axis", -1}});
  int64_t width;
  if (layer != "dense" || !(in >> width)) return Invalid("cannot read the layer ", Quote(layer));
  // The builder has inferred how wide the layer before is.
  ASSIGN_OR_RETURN(const Tensor weights, ReadNumbers(in, {x->type().dim(1).value(), width}));
  ASSIGN_OR_RETURN(const Tensor biases, ReadNumbers(in, {width}));
  return b.Add("Add", {b.Add("MatMul", {x, b.Constant(weights)}), b.Constant(biases)});
}

absl::StatusOr<Model> Build(std::istream& in) {
  std::string word;
  int64_t width;
  if (!(in >> word >> width) || word != "input") return Invalid("expected 'input WIDTH'");
  Model model = NewModel(/*opset=*/21);
  model.opsets.push_back({"com.example", 1});
  GraphBuilder b(model);
  Value* x = b.Input("x", DType::kFloat, {Dim::Symbol("batch"), width});
  while (in >> word) {
    ASSIGN_OR_RETURN(x, AddLayer(b, x, word, in));
    RETURN_IF_ERROR(b.status());
  }
  b.Output("y", x);
  return model;
}

absl::Status ConvertFile(const std::string& from, const std::string& to) {
  RETURN_IF_ERROR(RegisterOp({.name = "Silu",
                              .domain = "com.example",
                              .traits = kElementwise,
                              .infer = InferSilu,
                              .run = RunSilu}));
  std::ifstream in(from);
  if (!in) return SystemError("open", from);
  ASSIGN_OR_RETURN(const Model plain, Build(in));

  Model model = Clone(plain);
  OptimizeOptions options;
  options.custom_rules = {{"fuse-silu", "Mul(x, Sigmoid(x))", FuseSilu, /*changes_rounding=*/true}};
  options.custom_passes = {{"name-nodes", NameNodes}};
  RETURN_IF_ERROR(Optimize(model, options).status());

  ASSIGN_OR_RETURN(const CheckReport report, CheckModels(plain, model));
  if (!report.ok()) return Invalid(report.ToString());
  std::cout << ToText(model.graph(), {.max_elements = 0, .value_info = false});
  return SaveModel(model, to).status();
}

}  // namespace

int main(int argc, char** argv) {
  const absl::Status status =
      argc == 3 ? ConvertFile(argv[1], argv[2]) : Invalid("usage: converter IN.txt OUT.onnx");
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 2;
}
