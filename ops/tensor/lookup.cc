#include "onnx_opt/ops/tensor/lookup.h"

#include "absl/container/flat_hash_map.h"
#include "onnx_opt/ops/shapes.h"
#include "onnx_opt/ops/tensor/working_type.h"

namespace onnx_opt {
namespace {

template <typename Key, typename T>
Ints Find(std::span<const T> wanted, std::span<const T> keys) {
  absl::flat_hash_map<Key, int64_t> places(keys.size());
  for (size_t i = 0; i < keys.size(); ++i) places[keys[i]] = i;
  Ints found;
  found.reserve(wanted.size());
  for (const T& key : wanted) {
    const auto place = places.find(key);
    found.push_back(place == places.end() ? -1 : place->second);
  }
  return found;
}

}  // namespace

absl::StatusOr<Ints> FindAll(const Tensor& x, const Tensor& keys) {
  if (x.dtype() != keys.dtype()) {
    return Invalid("cannot look up ", x.dtype(), " among keys of type ", keys.dtype());
  }
  if (x.dtype() == DType::kString) {
    return Find<std::string_view>(x.elements<std::string>(), keys.elements<std::string>());
  }
  if (!IsFloat(x.dtype()) && !IsInteger(x.dtype())) return WrongDType(x.dtype());
  ASSIGN_OR_RETURN(const std::vector<uint64_t> wanted, OrderKeys(x));
  ASSIGN_OR_RETURN(const std::vector<uint64_t> known, OrderKeys(keys));
  return Find<uint64_t, uint64_t>(wanted, known);
}

}  // namespace onnx_opt
