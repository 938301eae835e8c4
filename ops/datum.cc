#include "onnx_opt/ops/datum.h"

#include "onnx_opt/ir/value.h"

namespace onnx_opt {

Datum Datum::Sequence(DType dtype, std::vector<Datum> items) {
  Datum datum;
  datum.kind_ = Kind::kSequence;
  datum.item_dtype_ = dtype;
  datum.items_ = std::make_shared<std::vector<Datum>>(std::move(items));
  return datum;
}

Datum Datum::Map(Tensor keys, Tensor values) {
  Datum datum = Sequence(DType::kUndefined, {std::move(keys), std::move(values)});
  datum.kind_ = Kind::kMap;
  return datum;
}

Type Datum::type() const {
  switch (kind_) {
    case Kind::kTensor:
      return TypeOf(tensor_);
    case Kind::kSequence:
      return Type::Sequence(items().empty() || items()[0].is_tensor() ? Type::Tensor(item_dtype_)
                                                                      : items()[0].type());
    case Kind::kMap:
      return Type::Map(keys().dtype(), Type::Tensor(values().dtype(), Shape{}));
    case Kind::kNone:
      break;
  }
  return Type::Optional({});
}

}  // namespace onnx_opt
