#include "onnx_opt/ir/attribute.h"

#include <algorithm>
#include <bit>

namespace onnx_opt {
namespace {

bool Same(std::monostate /*a*/, std::monostate /*b*/) { return false; }
bool Same(float a, float b) { return std::bit_cast<uint32_t>(a) == std::bit_cast<uint32_t>(b); }
bool Same(int64_t a, int64_t b) { return a == b; }
bool Same(const std::string& a, const std::string& b) { return a == b; }
bool Same(const Tensor& a, const Tensor& b) { return SameBits(a, b); }
bool Same(const Type& a, const Type& b) { return Identical(a, b); }
bool Same(const std::shared_ptr<Graph>& /*a*/, const std::shared_ptr<Graph>& /*b*/) {
  return false;
}

bool Same(const SparseTensor& a, const SparseTensor& b) {
  return a.dims == b.dims && a.values && b.values && Same(*a.values, *b.values) && a.indices &&
         b.indices && Same(*a.indices, *b.indices);
}

template <typename T>
bool Same(const std::vector<T>& a, const std::vector<T>& b) {
  return std::ranges::equal(a, b, [](const T& x, const T& y) { return Same(x, y); });
}

}  // namespace

// Out of line, since the variant's special members are slow to compile.
Attribute::Attribute(std::string name, Payload payload)
    : name(std::move(name)), payload(std::move(payload)) {}
Attribute::Attribute(const Attribute&) = default;
Attribute::Attribute(Attribute&&) noexcept = default;
Attribute& Attribute::operator=(const Attribute&) = default;
Attribute& Attribute::operator=(Attribute&&) noexcept = default;
Attribute::~Attribute() = default;

std::span<const std::shared_ptr<Graph>> Attribute::graphs() const {
  if (const auto* graph = get<std::shared_ptr<Graph>>()) return {graph, *graph ? 1U : 0U};
  if (const auto* graphs = get<std::vector<std::shared_ptr<Graph>>>()) return *graphs;
  return {};
}

bool SameAttribute(const Attribute& a, const Attribute& b) {
  if (a.name != b.name || a.reference != b.reference) return false;
  return std::visit(
      [&]<typename T>(const T& value) { return b.get<T>() && Same(value, *b.get<T>()); },
      a.payload);
}

}  // namespace onnx_opt
