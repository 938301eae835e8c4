// What ONNX's schemas say. The first call takes some 20 ms.
#pragma once

#include <optional>

#include "onnx_opt/ir/attribute.h"
#include "onnx_opt/ir/op_id.h"

namespace onnx {
class OpSchema;
}

namespace onnx_opt {

// Whether ONNX defines the operator, and in the same way, at both versions of its domain.
bool HasSameSchema(OpId op, int opset, int other_opset);

// One operator at one version of its domain.
class Schema {
 public:
  // Nullopt if the operator does not exist yet, or no longer.
  static std::optional<Schema> Find(OpId op, int opset);

  bool HasAttribute(const std::string& name) const;
  // Whether the attribute says no more than its absence would.
  bool IsDefault(const Attribute& attribute) const;
  // What is unknown about a type does not count against it.
  bool TakesInput(int index, const Type& type) const;
  bool GivesOutput(int index, const Type& type) const;

 private:
  explicit Schema(const onnx::OpSchema* schema) : schema_(schema) {}

  const onnx::OpSchema* schema_;
};

}  // namespace onnx_opt
