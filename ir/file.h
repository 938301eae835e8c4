#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "onnx_opt/ir/status.h"

namespace onnx_opt {

// A regular file, open for reading. It stays readable after it is renamed or replaced.
class File {
 public:
  static absl::StatusOr<std::shared_ptr<const File>> Open(const std::string& path);
  // A file that exists only in memory; `name` stands for it in messages.
  static absl::StatusOr<std::shared_ptr<const File>> InMemory(const std::string& name,
                                                              std::string_view bytes);
  // Bytes that `read` makes whenever they are asked for. It has no descriptor, and cannot be
  // mapped.
  using Reader = std::function<absl::Status(int64_t offset, std::span<char> out)>;
  static std::shared_ptr<const File> Computed(const std::string& name, int64_t size, Reader read);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  const std::string& path() const { return path_; }
  int descriptor() const { return descriptor_; }
  int64_t size() const { return size_; }

  absl::Status Read(int64_t offset, std::span<char> out) const;
  absl::StatusOr<std::string> ReadAll() const;
  // A read-only view.
  absl::StatusOr<std::shared_ptr<void>> Map(int64_t offset, int64_t size) const;

  // Whether `path` leads to this very file.
  bool IsAt(const std::string& path) const;
  // An error if someone has written to the file since it was opened.
  absl::Status CheckUnchanged() const;

 private:
  File(std::string path, int descriptor) : path_(std::move(path)), descriptor_(descriptor) {}
  static absl::StatusOr<std::shared_ptr<const File>> Adopt(const std::string& path, int descriptor);

  std::string path_;
  int descriptor_;
  Reader read_;
  int64_t size_ = 0;
  int64_t modified_ns_ = 0;
  uint64_t device_ = 0;
  uint64_t inode_ = 0;
};

}  // namespace onnx_opt
