#include "onnx_opt/ir/io/load.h"

#include <google/protobuf/io/coded_stream.h>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "onnx/onnx_pb.h"
#include "onnx_opt/ir/io/external_data.h"
#include "onnx_opt/ir/io/skeleton.h"
#include "onnx_opt/ir/io/text.h"
#include "onnx_opt/ir/io/wire.h"

namespace onnx_opt {
namespace {

using namespace std::string_view_literals;

// What people mistake for a model, by its first bytes.
absl::Status CheckSignature(const File& file) {
  struct Signature {
    size_t offset;
    std::string_view bytes;
    std::string_view verdict;
  };
  static constexpr Signature kSignatures[] = {
      {0, "version https://git-lfs", "a Git LFS pointer, not the model; run 'git lfs pull'"},
      {0, "PK\3\4", "a zip archive, such as a PyTorch checkpoint, not an ONNX model"},
      {0, "\x80\2", "a Python pickle, such as a PyTorch checkpoint, not an ONNX model"},
      {0, "\x80\4", "a Python pickle, such as a PyTorch checkpoint, not an ONNX model"},
      {0, "\x89HDF", "an HDF5 file, such as a Keras model, not an ONNX model"},
      {0, "\x1f\x8b", "compressed with gzip; unpack it first"},
      {0, "GGUF", "a GGUF file, not an ONNX model"},
      {4, "TFL3", "a TensorFlow Lite model, not an ONNX model"},
      {4, "ORTM", "in ONNX Runtime's own format, not an ONNX model"},
      {4, "\0\0\0\0{\""sv, "a safetensors file, not an ONNX model"},
      {0, "<!", "a web page, not an ONNX model"},
      {0, "<html", "a web page, not an ONNX model"},
  };
  if (file.size() == 0) return Invalid("it is empty");
  std::string head(std::min<int64_t>(file.size(), 64), '\0');
  RETURN_IF_ERROR(file.Read(0, head));
  for (const auto& [offset, bytes, verdict] : kSignatures) {
    if (offset < head.size() && head.compare(offset, bytes.size(), bytes) == 0) {
      return Invalid("it is ", verdict);
    }
  }
  if (head[0] == '<' && absl::StrContains(head, "ir_version") && !IsTextModelPath(file.path())) {
    return Invalid("it is a text model, whose name must end in .onnxtxt");
  }
  return absl::OkStatus();
}

// Takes the skeleton's mark, if there is one, out of a tensor's message.
absl::StatusOr<std::optional<Payload>> TakeMark(onnx::TensorProto& proto, const Skeleton& skeleton,
                                                const std::shared_ptr<const File>& file) {
  auto& entries = *proto.mutable_external_data();
  const auto is_mark = [](const auto& entry) { return entry.key() == kMarkKey; };
  const auto mark = std::ranges::find_if(entries, is_mark);
  if (mark == entries.end()) return std::nullopt;
  size_t number;
  if (!absl::SimpleAtoi(mark->value(), &number) || number >= skeleton.payloads.size() ||
      std::ranges::count_if(entries, is_mark) > 1) {
    return Invalid("its data is spread over several fields");
  }
  entries.erase(mark);
  const PayloadField& field = skeleton.payloads[number];
  const auto dtype = static_cast<DType>(proto.data_type());
  if ((field.number == wire::kFloatData && dtype != DType::kFloat && dtype != DType::kComplex64) ||
      (field.number == wire::kDoubleData && dtype != DType::kDouble &&
       dtype != DType::kComplex128)) {
    return Invalid("its data is in the field of another element type than ", dtype);
  }
  return Payload{{file, field.offset, field.size},
                 field.number == wire::kRawData ? TensorRecord::Encoding::kRaw
                                                : TensorRecord::Encoding::kTypedField};
}

absl::StatusOr<Model> FromSkeleton(Skeleton skeleton, const std::shared_ptr<const File>& file,
                                   ExternalData* external) {
  google::protobuf::Arena arena({.max_block_size = 1 << 20});
  auto& proto = *google::protobuf::Arena::Create<onnx::ModelProto>(&arena);
  {
    const std::string bytes = std::move(skeleton.bytes);
    google::protobuf::io::CodedInputStream in(reinterpret_cast<const uint8_t*>(bytes.data()),
                                              static_cast<int>(bytes.size()));
    in.SetRecursionLimit(kMaxMessageDepth);
    if (!proto.ParseFromCodedStream(&in)) {
      return Invalid("it is not an ONNX model, is damaged, or nests graphs too deeply");
    }
  }
  if (!proto.has_graph()) return Invalid("it has no graph: it is truncated or not an ONNX model");
  // The imports follow the graph in a file.
  if (proto.ir_version() >= 3 && proto.opset_import().empty()) {
    return Invalid("it imports no opset: it is truncated or incomplete");
  }
  return FromProto(proto, [&](onnx::TensorProto& tensor) -> absl::StatusOr<std::optional<Payload>> {
    if (tensor.data_location() != onnx::TensorProto::EXTERNAL)
      return TakeMark(tensor, skeleton, file);
    if (!external) return std::nullopt;
    return external->Find(tensor);
  });
}

absl::StatusOr<Model> FromText(std::string_view text, ExternalData* external) {
  ASSIGN_OR_RETURN(std::string bytes, TextToBinary(text));
  return FromSkeleton({std::move(bytes)}, nullptr, external);
}

absl::StatusOr<Model> FromFile(const std::shared_ptr<const File>& file, ExternalData* external) {
  RETURN_IF_ERROR(CheckSignature(*file));
  if (IsTextModelPath(file->path())) {
    ASSIGN_OR_RETURN(const std::string text, file->ReadAll());
    return FromText(text, external);
  }
  ASSIGN_OR_RETURN(Skeleton skeleton, ReadSkeleton(*file));
  return FromSkeleton(std::move(skeleton), file, external);
}

}  // namespace

bool IsTextModelPath(std::string_view path) { return absl::EndsWithIgnoreCase(path, ".onnxtxt"); }

absl::StatusOr<Model> LoadModel(const std::string& path) {
  ASSIGN_OR_RETURN(const std::shared_ptr<const File> file, File::Open(path));
  ExternalData external(path);
  absl::StatusOr<Model> model = FromFile(file, &external);
  if (!model.ok()) return Annotate(model.status(), absl::StrCat("cannot load ", Quote(path)));
  model->source_file = file;
  model->data_files = external.files();
  return model;
}

absl::StatusOr<Model> ParseModel(std::string_view bytes) {
  ASSIGN_OR_RETURN(const std::shared_ptr<const File> file, File::InMemory("the model", bytes));
  absl::StatusOr<Model> model = FromFile(file, nullptr);
  if (!model.ok()) return Annotate(model.status(), "cannot load the model");
  return model;
}

absl::StatusOr<Model> ParseModelText(std::string_view text) { return FromText(text, nullptr); }

}  // namespace onnx_opt
