#include "onnx_opt/ir/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

namespace onnx_opt {
namespace {

int64_t ModifiedNs(const struct stat& info) {
  return info.st_mtim.tv_sec * 1'000'000'000 + info.st_mtim.tv_nsec;
}

absl::Status Changed(std::string_view path) {
  return absl::DataLossError(absl::StrCat(Quote(path), " changed while it was being read"));
}

}  // namespace

absl::StatusOr<std::shared_ptr<const File>> File::Open(const std::string& path) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  return Adopt(path, open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

absl::StatusOr<std::shared_ptr<const File>> File::InMemory(const std::string& name,
                                                           std::string_view bytes) {
  const int descriptor = memfd_create("onnx-opt", MFD_CLOEXEC);
  for (size_t done = 0; descriptor >= 0 && done < bytes.size();) {
    const ssize_t count = pwrite(descriptor, &bytes[done], bytes.size() - done, done);
    if (count < 0) {
      const File closes(name, descriptor);
      return SystemError("hold", name);
    }
    done += count;
  }
  return Adopt(name, descriptor);
}

std::shared_ptr<const File> File::Computed(const std::string& name, int64_t size, Reader read) {
  const std::shared_ptr<File> file(new File(name, -1));
  file->size_ = size;
  file->read_ = std::move(read);
  return file;
}

absl::StatusOr<std::shared_ptr<const File>> File::Adopt(const std::string& path, int descriptor) {
  if (descriptor < 0) return SystemError("open", path);
  const std::shared_ptr<File> file(new File(path, descriptor));
  struct stat info;
  if (fstat(descriptor, &info) != 0) return SystemError("read", path);
  if (S_ISDIR(info.st_mode)) return Invalid(Quote(path), " is a folder, not a file");
  if (!S_ISREG(info.st_mode)) return Invalid(Quote(path), " is not a regular file");
  file->size_ = info.st_size;
  file->modified_ns_ = ModifiedNs(info);
  file->device_ = info.st_dev;
  file->inode_ = info.st_ino;
  return file;
}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

absl::Status File::Read(int64_t offset, std::span<char> out) const {
  if (read_) return read_(offset, out);
  while (!out.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(pread(descriptor_, out.data(), out.size(), offset));
    if (count < 0) return SystemError("read", path_);
    if (count == 0) return Changed(path_);
    offset += count;
    out = out.subspan(count);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> File::ReadAll() const {
  std::string bytes(size_, '\0');
  RETURN_IF_ERROR(Read(0, bytes));
  return bytes;
}

absl::StatusOr<std::shared_ptr<void>> File::Map(int64_t offset, int64_t size) const {
  RETURN_IF_ERROR(CheckUnchanged());
  const int64_t lead = offset % sysconf(_SC_PAGESIZE);
  const size_t length = size + lead;
  void* start = mmap(nullptr, length, PROT_READ, MAP_PRIVATE, descriptor_, offset - lead);
  if (start == MAP_FAILED) return SystemError("map", path_);
  return std::shared_ptr<void>(static_cast<char*>(start) + lead,
                               [start, length](void*) { munmap(start, length); });
}

bool File::IsAt(const std::string& path) const {
  struct stat info;
  return stat(path.c_str(), &info) == 0 && info.st_dev == device_ && info.st_ino == inode_;
}

absl::Status File::CheckUnchanged() const {
  struct stat info;
  if (fstat(descriptor_, &info) != 0) return SystemError("read", path_);
  if (info.st_size != size_ || ModifiedNs(info) != modified_ns_) return Changed(path_);
  return absl::OkStatus();
}

}  // namespace onnx_opt
