#pragma once

#include <memory>
#include <vector>

#include "onnx_opt/ir/tensor.h"
#include "onnx_opt/ir/type.h"

namespace onnx_opt {

// What a value holds while a model runs. Copies are cheap. An optional that has an element is
// simply that element.
class Datum {
 public:
  enum class Kind { kNone, kTensor, kSequence, kMap };

  // An empty optional.
  Datum() = default;
  Datum(Tensor tensor) : kind_(Kind::kTensor), tensor_(std::move(tensor)) {}  // NOLINT: implicit.
  // `dtype` is that of the tensors, which an empty sequence could not tell.
  static Datum Sequence(DType dtype, std::vector<Datum> items);
  // From two vectors of one length.
  static Datum Map(Tensor keys, Tensor values);

  Kind kind() const { return kind_; }
  bool is_tensor() const { return kind_ == Kind::kTensor; }
  const Tensor& tensor() const { return tensor_; }
  const std::vector<Datum>& items() const { return *items_; }
  const Tensor& keys() const { return items()[0].tensor(); }
  const Tensor& values() const { return items()[1].tensor(); }

  // Leaves out the shapes of a sequence's tensors.
  Type type() const;

 private:
  Kind kind_ = Kind::kNone;
  DType item_dtype_ = DType::kUndefined;
  Tensor tensor_;
  std::shared_ptr<const std::vector<Datum>> items_;
};

}  // namespace onnx_opt
