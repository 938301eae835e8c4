#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "onnx_opt/ir/io/proto.h"

namespace onnx_opt {

// Opens the data files that a model names. With links resolved they must lie under the model's
// folder, or under the folder of the file that the model's path links to; otherwise a model could
// have any of a user's files copied into the output.
class ExternalData {
 public:
  explicit ExternalData(std::filesystem::path model_path) : model_path_(std::move(model_path)) {}

  // Takes the reference out of an external tensor's message.
  absl::StatusOr<Payload> Find(onnx::TensorProto& proto);

  std::vector<std::shared_ptr<const File>> files() const;

 private:
  absl::StatusOr<std::shared_ptr<const File>> Open(const std::string& location) const;

  std::filesystem::path model_path_;
  std::map<std::string, std::shared_ptr<const File>> files_;
};

}  // namespace onnx_opt
