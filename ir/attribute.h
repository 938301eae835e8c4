#pragma once

#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "onnx_opt/ir/tensor.h"
#include "onnx_opt/ir/type.h"

namespace onnx_opt {

class Graph;

// A named parameter of a node. A graph belongs to the first node that is given its attribute;
// Cloner makes a copy for another.
class Attribute {
 public:
  // In the order of AttributeProto.AttributeType.
  using Payload =
      std::variant<std::monostate, float, int64_t, std::string, Tensor, std::shared_ptr<Graph>,
                   std::vector<float>, Ints, std::vector<std::string>, std::vector<Tensor>,
                   std::vector<std::shared_ptr<Graph>>, SparseTensor, std::vector<SparseTensor>,
                   Type, std::vector<Type>>;

  Attribute(std::string name, Payload payload);
  Attribute(const Attribute&);
  Attribute(Attribute&&) noexcept;
  Attribute& operator=(const Attribute&);
  Attribute& operator=(Attribute&&) noexcept;
  ~Attribute();

  // Null if the attribute is of another type.
  template <typename T>
  const T* get() const {
    return std::get_if<T>(&payload);
  }
  // The graphs of a GRAPH or GRAPHS attribute.
  std::span<const std::shared_ptr<Graph>> graphs() const;

  std::string name;
  Payload payload;
  // In a function's body: the attribute of the call that this one stands for. The payload then
  // gives only the type.
  std::string reference;
  std::string doc_string;
  std::string residue;  // See Annotations.
};

// Whether name and value are equal, bit for bit. Attributes that hold graphs never are.
bool SameAttribute(const Attribute& a, const Attribute& b);

}  // namespace onnx_opt
