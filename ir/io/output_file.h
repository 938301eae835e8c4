#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "onnx_opt/ir/tensor.h"

namespace onnx_opt {

// A file that appears under its name whole or not at all. Until Commit() it is a hidden file beside
// its target, which the destructor removes.
class OutputFile {
 public:
  // If `path` is a symbolic link, the link is replaced and its target is left alone.
  static absl::StatusOr<std::unique_ptr<OutputFile>> Create(const std::string& path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  int64_t size() const { return written_ + buffered_; }
  // Sets room aside for at least so many bytes, which makes writing faster.
  absl::Status Reserve(int64_t size);
  absl::Status Write(std::string_view bytes);
  absl::Status Copy(const FileRange& range);

  // Takes away the permissions that the other unfinished file lacks.
  absl::Status RestrictLike(const OutputFile& other);
  // Has the bytes go to the disk as they are written. It is implied where a file is replaced.
  void MakeDurable() { durable_ = true; }
  // After this only the rename can fail. Commit() calls it if the caller has not.
  absl::Status Finish();
  absl::Status Commit();

  // Deletes the hidden files of all instances. It is safe in a signal handler.
  static void RemoveUnfinished();

 private:
  // Gives the bytes from an offset on.
  using Filler = absl::FunctionRef<absl::Status(int64_t, std::span<char>)>;

  OutputFile() = default;
  absl::Status Append(int64_t size, Filler fill);
  absl::Status Flush();

  std::string path_;
  std::string hidden_path_;
  std::unique_ptr<char[]> buffer_;
  int64_t buffered_ = 0;
  int descriptor_ = -1;
  int64_t written_ = 0;
  int64_t sent_to_disk_ = 0;
  bool durable_ = false;
};

// Writes a whole file in that way.
absl::Status WriteFile(const std::string& path, std::string_view bytes);

}  // namespace onnx_opt
