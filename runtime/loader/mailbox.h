#pragma once

#include <span>
#include <string_view>

#include "onnx_opt/ir/status.h"

namespace onnx_opt {

// One end of a conversation between two processes, which speak in turns. Each message takes the
// place of the last in shared memory, which grows to the largest. A socket tells when it is whole.
class Mailbox {
 public:
  // It takes over two descriptors: its end of a socket pair, and a file in memory that both share.
  Mailbox(int socket, int memory) : socket_(socket), memory_(memory) {}
  Mailbox(const Mailbox&) = delete;
  Mailbox& operator=(const Mailbox&) = delete;
  ~Mailbox();

  // These add to the next message. Send() reports if they have failed.
  void Put(int64_t number) { PutBytes(std::as_bytes(std::span(&number, 1))); }
  void Put(std::string_view text);
  void PutBytes(std::span<const std::byte> bytes);
  absl::Status Send();

  // Waits for a message. It is Unavailable once the other end is gone, or after Close().
  absl::Status Receive();
  // These take from the message what was put, in the same order.
  int64_t TakeNumber();
  std::string_view TakeText();
  const std::byte* TakeBytes(size_t count) { return data_ + std::exchange(at_, at_ + count); }

  // From any thread.
  void Close() const;

 private:
  absl::Status Reserve(size_t bytes);

  const int socket_;
  const int memory_;
  std::byte* data_ = nullptr;
  size_t capacity_ = 0;
  size_t at_ = 0;
  bool is_writing_ = true;
  absl::Status failure_;
};

}  // namespace onnx_opt
