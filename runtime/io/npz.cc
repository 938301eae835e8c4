#include <zip.h>

#include <deque>
#include <memory>

#include "absl/strings/strip.h"
#include "onnx_opt/ir/file.h"
#include "onnx_opt/ir/io/output_file.h"
#include "onnx_opt/runtime/io/npy.h"

namespace onnx_opt {
namespace {

// 1980-01-01, the earliest that the format can hold.
constexpr zip_uint16_t kDosDate = 0x21;

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;
using Source = std::unique_ptr<zip_source_t, decltype(&zip_source_free)>;
using Member = std::unique_ptr<zip_file_t, decltype(&zip_fclose)>;

absl::StatusOr<Tensor> ReadMember(zip_t* archive, const zip_stat_t& stat, DType hint) {
  const Member member(zip_fopen_index(archive, stat.index, 0), zip_fclose);
  if (!member) return Invalid(zip_strerror(archive));
  const auto size = static_cast<int64_t>(stat.size);
  ASSIGN_OR_RETURN(Tensor bytes, Tensor::Allocate(DType::kUint8, {size}));
  // The checksum is tested by the read that finds the end.
  char beyond;
  if (zip_fread(member.get(), bytes.mutable_data(), size) != size ||
      zip_fread(member.get(), &beyond, 1) != 0) {
    return Invalid("the archive is damaged: ", zip_file_strerror(member.get()));
  }
  return ParseNpy({bytes.data<char>(), stat.size}, hint);
}

absl::Status AddMember(zip_t* archive, const std::string& name, const std::string& bytes) {
  zip_source_t* source = zip_source_buffer(archive, bytes.data(), bytes.size(), 0);
  const zip_int64_t index =
      zip_file_add(archive, (name + ".npy").c_str(), source, ZIP_FL_ENC_GUESS);
  if (index < 0) {
    zip_source_free(source);
    return Invalid(zip_strerror(archive));
  }
  zip_set_file_compression(archive, index, ZIP_CM_STORE, 0);
  zip_file_set_dostime(archive, index, 0, kDosDate, 0);
  return absl::OkStatus();
}

absl::StatusOr<std::string> SerializeNpz(const NamedData& data) {
  const Source buffer(zip_source_buffer_create(nullptr, 0, 0, nullptr), zip_source_free);
  Archive archive(zip_open_from_source(buffer.get(), ZIP_TRUNCATE, nullptr), zip_discard);
  if (!archive) return absl::InternalError("cannot start an archive");
  zip_source_keep(buffer.get());
  // The archive reads these when it is closed.
  std::deque<std::string> members;
  for (const auto& [name, datum] : data) {
    if (FindDatum(data, name) != &datum) continue;
    if (!datum.is_tensor()) {
      return Invalid(Quote(name), " is ", datum.type(), ", which fits only a folder of .pb files");
    }
    ASSIGN_OR_RETURN(members.emplace_back(), SerializeNpy(datum.tensor()));
    RETURN_IF_ERROR(Annotate(AddMember(archive.get(), name, members.back()), Quote(name)));
  }
  zip_set_archive_flag(archive.get(), ZIP_AFL_CREATE_OR_KEEP_FILE_FOR_EMPTY_ARCHIVE, 1);
  if (zip_close(archive.get()) != 0) return Invalid(zip_strerror(archive.get()));
  std::ignore = archive.release();

  zip_stat_t stat;
  if (zip_source_stat(buffer.get(), &stat) == 0 && zip_source_open(buffer.get()) == 0) {
    std::string bytes(stat.size, '\0');
    if (zip_source_read(buffer.get(), bytes.data(), bytes.size()) == std::ssize(bytes))
      return bytes;
  }
  return absl::InternalError("cannot finish the archive");
}

// The archive is null if it could not be opened.
absl::StatusOr<NamedData> ReadMembers(const Archive& archive, const DTypeHints& hints) {
  if (!archive) return Invalid("it is not an .npz file, or is cut short");
  NamedData data;
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
    zip_stat_t stat;
    if (zip_stat_index(archive.get(), i, 0, &stat) != 0)
      return Invalid(zip_strerror(archive.get()));
    std::string name(absl::StripSuffix(stat.name, ".npy"));
    auto tensor = ReadMember(archive.get(), stat, hints ? hints(name) : DType::kUndefined);
    if (!tensor.ok()) return Annotate(tensor.status(), Quote(name));
    data.push_back({std::move(name), *std::move(tensor)});
  }
  return data;
}

}  // namespace

absl::StatusOr<NamedData> ReadNpz(const std::string& path, const DTypeHints& hints) {
  RETURN_IF_ERROR(File::Open(path).status());
  absl::StatusOr<NamedData> data =
      ReadMembers({zip_open(path.c_str(), ZIP_RDONLY, nullptr), zip_discard}, hints);
  return data.ok() ? data : Annotate(data.status(), Quote(path));
}

absl::StatusOr<NamedData> ParseNpz(std::string_view bytes, const DTypeHints& hints) {
  Source buffer(zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr), zip_source_free);
  // libzip would take no bytes for an empty archive.
  const Archive archive(
      bytes.empty() ? nullptr : zip_open_from_source(buffer.get(), ZIP_RDONLY, nullptr),
      zip_discard);
  if (archive) std::ignore = buffer.release();
  return ReadMembers(archive, hints);
}

absl::Status WriteNpz(const std::string& path, const NamedData& data) {
  const absl::StatusOr<std::string> bytes = SerializeNpz(data);
  if (!bytes.ok()) return Annotate(bytes.status(), absl::StrCat("cannot write ", Quote(path)));
  return WriteFile(path, *bytes);
}

}  // namespace onnx_opt
