#include "onnx_opt/ir/io/schema.h"

#include <algorithm>

#include "onnx/defs/schema.h"
#include "onnx_opt/ir/model.h"

namespace onnx_opt {
namespace {

const onnx::OpSchema* Lookup(OpId op, int opset) {
  if (opset > kLatestOpset) return nullptr;
  return onnx::OpSchemaRegistry::Schema(op.type(), opset,
                                        std::string(CanonicalDomain(op.domain())));
}

// How a schema's name for the type begins, as far as the type is known.
std::string Spelling(const Type& type) {
  const std::string inner = type.element ? Spelling(*type.element) : "";
  if (type.kind == Type::Kind::kSequence) return "seq(" + inner;
  if (type.kind == Type::Kind::kOptional) return "optional(" + inner;
  if (!type.is_tensor()) return "";
  return IsKnown(type.dtype) ? absl::StrCat("tensor(", type.dtype, ")") : "tensor(";
}

bool Allows(const std::vector<onnx::OpSchema::FormalParameter>& parameters, size_t index,
            const Type& type) {
  const bool is_open =
      !parameters.empty() && parameters.back().GetOption() == onnx::OpSchema::Variadic;
  if (index >= parameters.size() && !is_open) return false;
  const std::string start = Spelling(type);
  return std::ranges::any_of(parameters[std::min(index, parameters.size() - 1)].GetTypes(),
                             [&](const std::string* name) { return name->starts_with(start); });
}

}  // namespace

bool HasSameSchema(OpId op, int opset, int other_opset) {
  const onnx::OpSchema* schema = Lookup(op, opset);
  return schema && schema == Lookup(op, other_opset);
}

std::optional<Schema> Schema::Find(OpId op, int opset) {
  const onnx::OpSchema* schema = Lookup(op, opset);
  return schema && !schema->Deprecated() ? std::optional(Schema(schema)) : std::nullopt;
}

bool Schema::HasAttribute(const std::string& name) const {
  return schema_->attributes().contains(name);
}

bool Schema::IsDefault(const Attribute& attribute) const {
  if (!HasAttribute(attribute.name)) return false;
  const onnx::AttributeProto& fallback = schema_->attributes().at(attribute.name).default_value;
  if (const auto* number = attribute.get<int64_t>())
    return fallback.has_i() && fallback.i() == *number;
  if (const auto* number = attribute.get<float>())
    return fallback.has_f() && fallback.f() == *number;
  const auto* text = attribute.get<std::string>();
  return text && fallback.has_s() && fallback.s() == *text;
}

bool Schema::TakesInput(int index, const Type& type) const {
  return Allows(schema_->inputs(), index, type);
}

bool Schema::GivesOutput(int index, const Type& type) const {
  return Allows(schema_->outputs(), index, type);
}

}  // namespace onnx_opt
