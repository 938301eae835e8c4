#include "onnx_opt/ir/io/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <filesystem>
#include <random>

#include "onnx_opt/ir/file.h"

namespace onnx_opt {
namespace {

// Whole, aligned blocks let the kernel use large pages, which gains more than the copy into a
// buffer that stays in the processor's cache costs.
constexpr int64_t kBufferSize = 1 << 19;
// The disk starts on each such piece while the next one is copied.
constexpr int64_t kWritebackSize = 16 << 20;

std::atomic<const char*> unfinished[64];

void SwapUnfinished(const char* from, const char* to) {
  for (auto& slot : unfinished) {
    const char* expected = from;
    if (slot.compare_exchange_strong(expected, to)) return;
  }
}

std::filesystem::path FolderOf(const std::string& path) {
  const std::filesystem::path folder = std::filesystem::path(path).parent_path();
  return folder.empty() ? "." : folder;
}

}  // namespace

absl::StatusOr<std::unique_ptr<OutputFile>> OutputFile::Create(const std::string& path) {
  struct stat old;
  const bool replaces = stat(path.c_str(), &old) == 0;
  if (replaces && !S_ISREG(old.st_mode)) {
    return Invalid("cannot write ", Quote(path), ": it is ",
                   S_ISDIR(old.st_mode) ? "a folder" : "not a regular file");
  }
  std::unique_ptr<OutputFile> file(new OutputFile);
  file->path_ = path;
  file->durable_ = replaces;
  file->buffer_ = std::make_unique_for_overwrite<char[]>(kBufferSize);
  std::random_device random;
  file->hidden_path_ =
      FolderOf(path) / absl::StrCat(".onnx-opt-", absl::Hex(random()), absl::Hex(random()), ".tmp");
  SwapUnfinished(nullptr, file->hidden_path_.c_str());
  // A private file stays private when it is replaced.
  file->descriptor_ = open(file->hidden_path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                           replaces ? old.st_mode & 0777 : 0666);
  if (file->descriptor_ < 0) return SystemError("write", path);
  return file;
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) close(descriptor_);
  unlink(hidden_path_.c_str());
  SwapUnfinished(hidden_path_.c_str(), nullptr);
}

void OutputFile::RemoveUnfinished() {
  for (const auto& slot : unfinished) {
    if (const char* path = slot.load()) unlink(path);
  }
}

absl::Status OutputFile::RestrictLike(const OutputFile& other) {
  struct stat own, others;
  if (fstat(descriptor_, &own) != 0 || fstat(other.descriptor_, &others) != 0 ||
      ((own.st_mode & ~others.st_mode) != 0 &&
       fchmod(descriptor_, own.st_mode & others.st_mode & 0777) != 0)) {
    return SystemError("write", path_);
  }
  return absl::OkStatus();
}

absl::Status OutputFile::Reserve(int64_t size) {
  // Not every file system can, and the writes will tell of any other trouble.
  const bool fails = size > 0 && fallocate(descriptor_, FALLOC_FL_KEEP_SIZE, 0, size) != 0;
  return fails && errno == ENOSPC ? SystemError("write", path_) : absl::OkStatus();
}

absl::Status OutputFile::Flush() {
  for (std::string_view bytes(buffer_.get(), std::exchange(buffered_, 0)); !bytes.empty();) {
    const ssize_t count = TEMP_FAILURE_RETRY(write(descriptor_, bytes.data(), bytes.size()));
    if (count < 0) return SystemError("write", path_);
    bytes.remove_prefix(count);
    written_ += count;
  }
  if (durable_ && written_ - sent_to_disk_ >= kWritebackSize) {
    sync_file_range(descriptor_, sent_to_disk_, written_ - sent_to_disk_, SYNC_FILE_RANGE_WRITE);
    sent_to_disk_ = written_;
  }
  return absl::OkStatus();
}

absl::Status OutputFile::Append(int64_t size, Filler fill) {
  for (int64_t done = 0; done < size;) {
    const int64_t count = std::min(size - done, kBufferSize - buffered_);
    RETURN_IF_ERROR(fill(done, {&buffer_[buffered_], static_cast<size_t>(count)}));
    done += count;
    buffered_ += count;
    if (buffered_ == kBufferSize) RETURN_IF_ERROR(Flush());
  }
  return absl::OkStatus();
}

absl::Status OutputFile::Write(std::string_view bytes) {
  return Append(std::ssize(bytes), [&](int64_t offset, std::span<char> out) {
    bytes.copy(out.data(), out.size(), offset);
    return absl::OkStatus();
  });
}

absl::Status OutputFile::Copy(const FileRange& range) {
  return Append(range.size, [&](int64_t offset, std::span<char> out) {
    return range.file->Read(range.offset + offset, out);
  });
}

absl::Status OutputFile::Finish() {
  if (descriptor_ < 0) return absl::OkStatus();
  RETURN_IF_ERROR(Flush());
  if (durable_ && fdatasync(descriptor_) != 0) return SystemError("write", path_);
  if (close(std::exchange(descriptor_, -1)) != 0) return SystemError("write", path_);
  return absl::OkStatus();
}

absl::Status OutputFile::Commit() {
  RETURN_IF_ERROR(Finish());
  if (rename(hidden_path_.c_str(), path_.c_str()) != 0) return SystemError("write", path_);
  return absl::OkStatus();
}

absl::Status WriteFile(const std::string& path, std::string_view bytes) {
  ASSIGN_OR_RETURN(const std::unique_ptr<OutputFile> file, OutputFile::Create(path));
  RETURN_IF_ERROR(file->Write(bytes));
  return file->Commit();
}

}  // namespace onnx_opt
