#include "onnx_opt/ir/io/save.h"

#include <unistd.h>

#include <algorithm>
#include <climits>
#include <csignal>
#include <filesystem>
#include <map>

#include "absl/cleanup/cleanup.h"
#include "onnx/onnx_pb.h"
#include "onnx_opt/ir/io/load.h"
#include "onnx_opt/ir/io/output_file.h"
#include "onnx_opt/ir/io/proto.h"
#include "onnx_opt/ir/io/skeleton.h"
#include "onnx_opt/ir/io/text.h"
#include "onnx_opt/ir/io/wire.h"

namespace onnx_opt {
namespace {

namespace fs = std::filesystem;

// Protobuf's limit.
constexpr int64_t kMaxModelBytes = INT_MAX - 16;

// The field in which a tensor's raw bytes can stand, or 0 if its own field encodes them otherwise.
int PayloadFieldOf(const Tensor& tensor) {
  if (!tensor.record() || tensor.record()->encoding != TensorRecord::Encoding::kTypedField) {
    return wire::kRawData;
  }
  switch (tensor.dtype()) {
    case DType::kFloat:
    case DType::kComplex64:
      return wire::kFloatData;
    case DType::kDouble:
    case DType::kComplex128:
      return wire::kDoubleData;
    default:
      return 0;
  }
}

void AddEntry(onnx::TensorProto& proto, std::string_view key, std::string_view value) {
  auto& entry = *proto.add_external_data();
  entry.set_key(key);
  entry.set_value(value);
}

bool IsInputData(const Model& model, const std::string& path) {
  return std::ranges::any_of(model.data_files, [&](const auto& file) { return file->IsAt(path); });
}

bool IsInputModel(const Model& model, const std::string& path) {
  return model.source_file && model.source_file->IsAt(path);
}

absl::Status CheckInputsUnchanged(const Model& model) {
  for (const auto& file : model.data_files) RETURN_IF_ERROR(file->CheckUnchanged());
  return model.source_file ? model.source_file->CheckUnchanged() : absl::OkStatus();
}

// PATH.data, unless replacing that could harm the input; then a name that nothing has yet.
std::string ChooseDataPath(const Model& model, const std::string& path) {
  std::string data_path = path + ".data";
  if (!IsInputModel(model, path) && !IsInputData(model, data_path) &&
      !IsInputModel(model, data_path)) {
    return data_path;
  }
  std::error_code error;
  for (int n = 1; fs::exists(fs::symlink_status(data_path, error)); ++n) {
    data_path = absl::StrCat(path, ".", n, ".data");
  }
  return data_path;
}

absl::Status WithRawBytes(const Tensor& tensor,
                          absl::FunctionRef<absl::Status(std::string_view)> use) {
  ASSIGN_OR_RETURN(const Tensor loaded, tensor.Load());
  if (BitWidth(loaded.dtype()) < 8) return use(loaded.ToRaw());
  return use({loaded.data<char>(), static_cast<size_t>(loaded.bytes_in_file())});
}

class Saver {
 public:
  Saver(const Model& model, const SaveOptions& options) : model_(model), options_(options) {}

  // Makes the message, without its large tensors.
  absl::Status Prepare(bool wants_external) {
    external_ = wants_external;
    RETURN_IF_ERROR(ToProto(model_, proto_, [&](const Tensor& tensor, onnx::TensorProto& message) {
      const bool is_large = tensor.dtype() != DType::kString &&
                            tensor.bytes_in_file() >= kLargeTensorBytes &&
                            (external_ || PayloadFieldOf(tensor) != 0);
      if (is_large) large_.push_back({tensor, &message});
      return is_large;
    }));
    const auto skeleton_size = static_cast<int64_t>(proto_.ByteSizeLong());
    total_ = skeleton_size;
    for (const Large& large : large_) total_ += large.tensor.bytes_in_file();
    // A payload lengthens the headers of the messages around it, and a reference takes room too.
    const int64_t headroom = 512 * std::ssize(large_);
    if (skeleton_size + headroom > kMaxModelBytes) {
      return Invalid("the model exceeds 2 GiB even without its large tensors");
    }
    external_ = !large_.empty() && (external_ || total_ + headroom > kMaxModelBytes);
    return absl::OkStatus();
  }

  int64_t total() const { return total_; }

  absl::StatusOr<SavedFiles> Save(const std::string& path) {
    ASSIGN_OR_RETURN(const std::unique_ptr<OutputFile> file, OutputFile::Create(path));
    if (external_) return SaveExternal(path, *file);
    RETURN_IF_ERROR(WriteInline(*file));
    RETURN_IF_ERROR(CheckInputsUnchanged(model_));
    RETURN_IF_ERROR(file->Commit());
    return SavedFiles{file->size()};
  }

  absl::Status Serialize(Allocator allocate) {
    if (external_) return Invalid("a model over 2 GiB needs a binary file with external data");
    const std::vector<Piece> pieces = InlinePieces();
    int64_t size = 0;
    for (const Large& large : large_) size += large.tensor.bytes_in_file();
    for (const Piece& piece : pieces) size += std::ssize(piece.bytes);
    ASSIGN_OR_RETURN(char* end, allocate(size));
    for (const Piece& piece : pieces) {
      end += piece.bytes.copy(end, piece.bytes.size());
      if (piece.payload < 0) continue;
      const Tensor& tensor = large_[piece.payload].tensor;
      const std::span<char> out(end, tensor.bytes_in_file());
      const FileRange* range = tensor.file_range();
      RETURN_IF_ERROR(range ? range->file->Read(range->offset, out)
                            : WithRawBytes(tensor, [&](std::string_view bytes) {
                                bytes.copy(out.data(), out.size());
                                return absl::OkStatus();
                              }));
      end += out.size();
    }
    return CheckInputsUnchanged(model_);
  }

 private:
  struct Large {
    Tensor tensor;
    onnx::TensorProto* message;
  };

  absl::Status WritePayload(const Tensor& tensor, OutputFile& file) {
    if (const FileRange* range = tensor.file_range()) {
      RETURN_IF_ERROR(file.Copy(*range));
    } else {
      RETURN_IF_ERROR(WithRawBytes(tensor, std::bind_front(&OutputFile::Write, &file)));
    }
    if (options_.progress) options_.progress(std::min(file.size(), total_), total_);
    return absl::OkStatus();
  }

  std::vector<Piece> InlinePieces() {
    Skeleton skeleton;
    for (const auto& [tensor, message] : large_) {
      AddEntry(*message, kMarkKey, std::to_string(skeleton.payloads.size()));
      skeleton.payloads.push_back({PayloadFieldOf(tensor), tensor.bytes_in_file()});
    }
    skeleton.bytes = proto_.SerializeAsString();
    if (!large_.empty()) return LayOut(skeleton);
    std::vector<Piece> whole(1);
    whole[0].bytes = std::move(skeleton.bytes);
    return whole;
  }

  absl::Status WriteInline(OutputFile& file) {
    RETURN_IF_ERROR(file.Reserve(total_));
    for (const Piece& piece : InlinePieces()) {
      RETURN_IF_ERROR(file.Write(piece.bytes));
      if (piece.payload >= 0) RETURN_IF_ERROR(WritePayload(large_[piece.payload].tensor, file));
    }
    return absl::OkStatus();
  }

  absl::Status WriteData(OutputFile& data, const std::string& location) {
    // Tied weights that share their bytes in the input do so in the output.
    std::map<std::tuple<const File*, int64_t, int64_t>, int64_t> copied;
    std::vector<std::pair<int64_t, const Tensor*>> placed;
    int64_t end = 0;
    for (const auto& [tensor, message] : large_) {
      const int64_t size = tensor.bytes_in_file();
      // Runtimes map large tensors, for which they want whole pages.
      int64_t offset = end + (-end & (size >= (1 << 20) ? 4095 : 63));
      if (const FileRange* range = tensor.file_range()) {
        offset = copied.try_emplace({range->file.get(), range->offset, size}, offset).first->second;
      }
      if (offset >= end) {
        placed.emplace_back(offset, &tensor);
        end = offset + size;
      }
      message->clear_external_data();
      message->set_data_location(onnx::TensorProto::EXTERNAL);
      AddEntry(*message, "location", location);
      AddEntry(*message, "offset", std::to_string(offset));
      AddEntry(*message, "length", std::to_string(size));
    }
    RETURN_IF_ERROR(data.Reserve(end));
    for (const auto& [offset, tensor] : placed) {
      RETURN_IF_ERROR(data.Write(std::string(offset - data.size(), '\0')));
      RETURN_IF_ERROR(WritePayload(*tensor, data));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<SavedFiles> SaveExternal(const std::string& path, OutputFile& file) {
    const std::string data_path = ChooseDataPath(model_, path);
    ASSIGN_OR_RETURN(const std::unique_ptr<OutputFile> data, OutputFile::Create(data_path));
    RETURN_IF_ERROR(data->RestrictLike(file));
    // After a power cut, a model beside a hole in its weights would load and misbehave.
    data->MakeDurable();
    file.MakeDurable();
    RETURN_IF_ERROR(WriteData(*data, fs::path(data_path).filename()));
    RETURN_IF_ERROR(file.Write(proto_.SerializeAsString()));
    RETURN_IF_ERROR(data->Finish());
    RETURN_IF_ERROR(file.Finish());
    RETURN_IF_ERROR(CheckInputsUnchanged(model_));
    // Ctrl-C waits until both files are in place.
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    const absl::Cleanup unblock = [&] { pthread_sigmask(SIG_SETMASK, &before, nullptr); };
    // An older output that may name this data file goes first, so that it never meets the new data.
    if (data_path == path + ".data" && !IsInputModel(model_, path) && unlink(path.c_str()) != 0 &&
        errno != ENOENT) {
      return SystemError("replace", path);
    }
    RETURN_IF_ERROR(data->Commit());
    if (const absl::Status status = file.Commit(); !status.ok()) {
      unlink(data_path.c_str());
      return status;
    }
    return SavedFiles{file.size() + data->size(), data_path};
  }

  const Model& model_;
  const SaveOptions& options_;
  google::protobuf::Arena arena_{{.max_block_size = 1 << 20}};
  onnx::ModelProto& proto_ = *google::protobuf::Arena::Create<onnx::ModelProto>(&arena_);
  std::vector<Large> large_;
  int64_t total_ = 0;
  bool external_ = false;
};

}  // namespace

absl::StatusOr<SavedFiles> SaveModel(const Model& model, const std::string& path,
                                     const SaveOptions& options) {
  if (IsInputData(model, path)) {
    return Invalid("cannot write ", Quote(path), ": it holds the input's external data");
  }
  if (IsTextModelPath(path)) {
    if (options.external_data) return Invalid("a text model cannot be saved with external data");
    ASSIGN_OR_RETURN(const std::string text, ToLosslessText(model));
    RETURN_IF_ERROR(CheckInputsUnchanged(model));
    RETURN_IF_ERROR(WriteFile(path, text));
    return SavedFiles{std::ssize(text)};
  }
  Saver saver(model, options);
  RETURN_IF_ERROR(saver.Prepare(options.external_data || !model.data_files.empty()));
  return saver.Save(path);
}

absl::StatusOr<int64_t> SavedSize(const Model& model) {
  const SaveOptions options;
  Saver saver(model, options);
  RETURN_IF_ERROR(saver.Prepare(!model.data_files.empty()));
  return saver.total();
}

absl::Status SerializeModel(const Model& model, Allocator allocate) {
  const SaveOptions options;
  Saver saver(model, options);
  RETURN_IF_ERROR(saver.Prepare(/*wants_external=*/false));
  return saver.Serialize(allocate);
}

absl::StatusOr<std::string> SerializeModel(const Model& model) {
  std::string bytes;
  RETURN_IF_ERROR(SerializeModel(model, [&](int64_t size) {
    bytes.resize(size);
    return bytes.data();
  }));
  return bytes;
}

}  // namespace onnx_opt
