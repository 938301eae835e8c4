#include "absl/strings/str_join.h"
#include "onnx_opt/ir/file.h"
#include "onnx_opt/runtime/compare.h"
#include "onnx_opt/runtime/io/npy.h"
#include "onnx_opt/runtime/io/value_proto.h"
#include "onnx_opt/tests/fuzz/target.h"

namespace onnx_opt {
namespace {

// Stands for the type of the model's value that the file is meant for.
DType HintFor(std::string_view bytes) { return static_cast<DType>(bytes.size() % 28); }

void RequireSame(const absl::StatusOr<Datum>& again, const Datum& datum) {
  Require(again.status());
  const Comparison comparison = Compare(*again, datum, {0, 0});
  if (!comparison.ok()) Require(Invalid(comparison.ToString()));
}

absl::StatusOr<std::string> TryNpy(std::string_view bytes) {
  ASSIGN_OR_RETURN(const Tensor tensor, ParseNpy(bytes, HintFor(bytes)));
  ASSIGN_OR_RETURN(const std::string written, SerializeNpy(tensor));
  RequireSame(ParseNpy(written, tensor.dtype()), tensor);
  return Datum(tensor).type().ToString();
}

absl::StatusOr<std::string> TryNpz(std::string_view bytes) {
  ASSIGN_OR_RETURN(const std::shared_ptr<const File> file, File::InMemory("archive", bytes));
  ASSIGN_OR_RETURN(const NamedData data, ReadNpz(absl::StrCat("/dev/fd/", file->descriptor()),
                                                 [](const auto& name) { return HintFor(name); }));
  return absl::StrJoin(data, ", ", [](std::string* out, const NamedDatum& array) {
    absl::StrAppend(out, array.datum.type());
  });
}

absl::StatusOr<std::string> TryProto(std::string_view bytes, const Type& type) {
  ASSIGN_OR_RETURN(const NamedDatum value, ParseValueProto(bytes, type));
  ASSIGN_OR_RETURN(const std::string written, SerializeValueProto(value, type));
  const absl::StatusOr<NamedDatum> again = ParseValueProto(written, type);
  Require(again.status());
  RequireSame(again->datum, value.datum);
  return value.datum.type().ToString();
}

}  // namespace

absl::StatusOr<std::string> TryTensorFile(std::string_view bytes) {
  if (bytes.starts_with("\x93")) return TryNpy(bytes);
  if (bytes.starts_with("PK")) return TryNpz(bytes);
  const Type tensor = Type::Tensor(DType::kFloat), map = Type::Map(DType::kInt64, tensor);
  for (const Type& type : {Type::Sequence(tensor), map, Type::Sequence(map), Type::Optional({})})
    TryProto(bytes, type).IgnoreError();
  return TryProto(bytes, tensor);
}

}  // namespace onnx_opt
