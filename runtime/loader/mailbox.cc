#include "onnx_opt/runtime/loader/mailbox.h"

#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>

namespace onnx_opt {
namespace {

constexpr size_t kMinCapacity = 1 << 16;

absl::Status Gone() { return absl::UnavailableError("a worker process has died"); }

}  // namespace

Mailbox::~Mailbox() {
  if (data_) munmap(data_, capacity_);
  close(socket_);
  close(memory_);
}

absl::Status Mailbox::Reserve(size_t bytes) {
  if (data_ && bytes <= capacity_) return absl::OkStatus();
  // Both ends see every message, so they arrive at the same sizes, and neither shrinks the file.
  const size_t capacity = std::bit_ceil(std::max(bytes, kMinCapacity));
  if (is_writing_ && ftruncate(memory_, static_cast<off_t>(capacity)) != 0) {
    return SystemError("grow", "shared memory");
  }
  // ThreadSanitizer would lose track of an mremap().
  void* data = mmap(nullptr, capacity, PROT_READ | PROT_WRITE, MAP_SHARED, memory_, 0);
  if (data == MAP_FAILED) return SystemError("map", "shared memory");
  if (data_) munmap(data_, capacity_);
  data_ = static_cast<std::byte*>(data);
  capacity_ = capacity;
  return absl::OkStatus();
}

void Mailbox::Put(std::string_view text) {
  Put(std::ssize(text));
  PutBytes(std::as_bytes(std::span(text)));
}

void Mailbox::PutBytes(std::span<const std::byte> bytes) {
  if (!std::exchange(is_writing_, true)) at_ = 0;
  failure_.Update(Reserve(at_ + bytes.size()));
  if (!failure_.ok()) return;
  std::ranges::copy(bytes, data_ + at_);
  at_ += bytes.size();
}

absl::Status Mailbox::Send() {
  RETURN_IF_ERROR(failure_);
  const ssize_t sent = TEMP_FAILURE_RETRY(send(socket_, &at_, sizeof at_, MSG_NOSIGNAL));
  return sent == sizeof at_ ? absl::OkStatus() : Gone();
}

absl::Status Mailbox::Receive() {
  size_t size = 0;
  if (TEMP_FAILURE_RETRY(recv(socket_, &size, sizeof size, MSG_WAITALL)) != sizeof size) {
    return Gone();
  }
  is_writing_ = false;
  at_ = 0;
  return Reserve(size);
}

int64_t Mailbox::TakeNumber() {
  int64_t number;
  std::memcpy(&number, TakeBytes(sizeof number), sizeof number);
  return number;
}

std::string_view Mailbox::TakeText() {
  const size_t size = TakeNumber();
  return {reinterpret_cast<const char*>(TakeBytes(size)), size};
}

void Mailbox::Close() const { shutdown(socket_, SHUT_RDWR); }

}  // namespace onnx_opt
