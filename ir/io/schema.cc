#include "onnx_opt/ir/io/schema.h"

#include "onnx/defs/schema.h"
#include "onnx_opt/ir/model.h"

namespace onnx_opt {

bool HasSameSchema(OpId op, int opset, int other_opset) {
  if (std::max(opset, other_opset) > kLatestOpset) return false;
  const std::string domain(CanonicalDomain(op.domain()));
  const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(op.type(), opset, domain);
  return schema && schema == onnx::OpSchemaRegistry::Schema(op.type(), other_opset, domain);
}

}  // namespace onnx_opt
