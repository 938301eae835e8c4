// Tests of a single operator.
#pragma once

#include <functional>
#include <string>

#include "onnx_opt/tests/support/run.h"

namespace onnx_opt {

// A value, or a tensor in the text form that T() reads. "" leaves an input out.
struct OpInput {
  OpInput(Datum value) : datum(std::move(value)) {}                       // NOLINT: implicit.
  OpInput(Tensor tensor) : datum(std::move(tensor)) {}                    // NOLINT: implicit.
  OpInput(const char* text) : datum(*text ? Datum(T(text)) : Datum()) {}  // NOLINT: implicit.

  Datum datum;
};
using Operands = std::vector<OpInput>;

// A node without its inputs, such as {"Pad<mode=\"edge\">", 18}. The opset is that of its domain.
struct OneOp {
  std::string call;
  int opset = 24;
  int outputs = 1;
  Device* device = nullptr;

  // Without a device, these also audit the shape rule.
  std::vector<Datum> RunAll(const Operands& inputs) const;
  Tensor Run(const Operands& inputs) const { return RunAll(inputs)[0].tensor(); }
  void Gives(const Operands& inputs, const Operands& expected,
             const Tolerance& tolerance = {}) const;

  void Refuses(const Operands& inputs, std::string_view part_of_message) const;

  // The shapes that the shape rule gives, such as "[n,3] [n,?]", then what it assumes.
  std::string Infers(const std::vector<Type>& inputs) const;
};

// Convert(), and the elements as doubles.
Tensor As(DType dtype, const Tensor& tensor);
std::vector<double> Doubles(const Tensor& tensor);

// Runs `test` with each instruction set that the kernels are built for and this CPU has.
void ForEachSimdTarget(const std::function<void()>& test);

// A float tensor of this shape.
Type Shaped(Shape shape);
// An int64 vector with these elements.
Type Holding(Shape contents);

}  // namespace onnx_opt
