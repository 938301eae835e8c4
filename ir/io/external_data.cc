#include "onnx_opt/ir/io/external_data.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "onnx/onnx_pb.h"
#include "onnx_opt/ir/file.h"

namespace onnx_opt {
namespace {

namespace fs = std::filesystem;

bool IsUnder(const fs::path& path, const fs::path& folder) {
  return !folder.empty() && std::ranges::mismatch(folder, path).in1 == folder.end();
}

}  // namespace

absl::StatusOr<std::shared_ptr<const File>> ExternalData::Open(const std::string& location) const {
  if (location.empty() || absl::StrContains(location, '\0')) {
    return Invalid("its external data has no valid location");
  }
  std::error_code error;
  const fs::path folders[] = {fs::canonical(fs::absolute(model_path_, error).parent_path(), error),
                              fs::canonical(model_path_, error).parent_path()};
  for (const fs::path& folder : folders) {
    const fs::path path = fs::canonical(folder / location, error);
    if (error) continue;
    if (IsUnder(path, folders[0]) || IsUnder(path, folders[1])) return File::Open(path);
    return absl::PermissionDeniedError(
        absl::StrCat("its external data ", Quote(location), " lies outside the model's folder"));
  }
  return absl::NotFoundError(absl::StrCat("cannot open its external data ",
                                          Quote((model_path_.parent_path() / location).string()),
                                          ": ", error.message()));
}

absl::StatusOr<Payload> ExternalData::Find(onnx::TensorProto& proto) {
  std::string location;
  FileRange range{.size = -1};
  for (const auto& entry : proto.external_data()) {
    if (entry.key() == "location") location = entry.value();
    if (entry.key() != "offset" && entry.key() != "length") continue;
    int64_t& number = entry.key() == "offset" ? range.offset : range.size;
    if (!absl::SimpleAtoi(entry.value(), &number) || number < 0) {
      return Invalid("its external data has the ", entry.key(), " ", Quote(entry.value()));
    }
  }
  std::shared_ptr<const File>& file = files_[location];
  if (!file) {
    ASSIGN_OR_RETURN(file, Open(location));
  }
  range.file = file;
  proto.clear_external_data();
  proto.clear_data_location();
  return Payload{range, TensorRecord::Encoding::kExternal};
}

std::vector<std::shared_ptr<const File>> ExternalData::files() const {
  std::vector<std::shared_ptr<const File>> files;
  files.reserve(files_.size());
  for (const auto& [location, file] : files_) files.push_back(file);
  return files;
}

}  // namespace onnx_opt
