#include "onnx_opt/runtime/loader/remote.h"

#include <algorithm>

#include "onnx_opt/runtime/buffer_pool.h"
#include "onnx_opt/runtime/loader/mailbox.h"

namespace onnx_opt {
namespace {

// In place of a sample's number of tensors.
constexpr int64_t kBadSample = -1;
constexpr size_t kMaxIdleBytes = 256 << 20;

void PutInts(Mailbox& mailbox, std::span<const int64_t> ints) {
  mailbox.Put(std::ssize(ints));
  mailbox.PutBytes(std::as_bytes(ints));
}

Ints TakeInts(Mailbox& mailbox) {
  Ints ints(mailbox.TakeNumber());
  for (int64_t& number : ints) number = mailbox.TakeNumber();
  return ints;
}

void PutSample(Mailbox& mailbox, const absl::StatusOr<NamedData>& sample) {
  mailbox.Put(sample.ok() ? std::ssize(*sample) : kBadSample);
  if (!sample.ok()) return mailbox.Put(sample.status().message());
  for (const auto& [name, datum] : *sample) {
    const Tensor& tensor = datum.tensor();
    mailbox.Put(name);
    mailbox.Put(static_cast<int64_t>(tensor.dtype()));
    PutInts(mailbox, tensor.dims());
    if (tensor.dtype() == DType::kString) {
      for (const std::string& text : tensor.elements<std::string>()) mailbox.Put(text);
    } else {
      mailbox.PutBytes({tensor.data(), static_cast<size_t>(tensor.bytes_in_memory())});
    }
  }
}

class Remote final : public SampleReader {
 public:
  Remote(int socket, int memory) : mailbox_(socket, memory) {}

  absl::Status WaitUntilReady() override {
    return mailbox_.Receive().ok() ? absl::OkStatus()
                                   : absl::UnavailableError("a worker process could not start");
  }

  absl::StatusOr<Samples> Read(std::span<const int64_t> indices, uint64_t seed) override {
    PutInts(mailbox_, indices);
    mailbox_.Put(static_cast<int64_t>(seed));
    absl::Status status = mailbox_.Send();
    if (status.ok()) status = mailbox_.Receive();
    if (!status.ok()) {
      return Annotate(status, absl::StrCat("cannot read the samples ", ToString(indices)));
    }
    Samples samples(indices.size());
    for (absl::StatusOr<NamedData>& sample : samples) {
      const int64_t count = mailbox_.TakeNumber();
      if (count == kBadSample) {
        sample = Invalid(mailbox_.TakeText());
        continue;
      }
      for (auto& [name, datum] : sample.emplace(count)) {
        name = mailbox_.TakeText();
        ASSIGN_OR_RETURN(datum, TakeTensor());
      }
    }
    return samples;
  }

  void Cancel() override { mailbox_.Close(); }

 private:
  // A copy, so that the shared memory is free for the next batch whoever keeps this one.
  absl::StatusOr<Tensor> TakeTensor() {
    const auto dtype = static_cast<DType>(mailbox_.TakeNumber());
    ASSIGN_OR_RETURN(Tensor tensor, buffers_->Allocate(dtype, TakeInts(mailbox_)));
    if (dtype == DType::kString) {
      for (int64_t i = 0; i < tensor.size(); ++i)
        tensor.mutable_data<std::string>()[i] = mailbox_.TakeText();
    } else {
      const int64_t bytes = tensor.bytes_in_memory();
      std::copy_n(mailbox_.TakeBytes(bytes), bytes, tensor.mutable_data());
    }
    return tensor;
  }

  Mailbox mailbox_;
  const std::shared_ptr<BufferPool> buffers_ = std::make_shared<BufferPool>(kMaxIdleBytes);
};

}  // namespace

std::unique_ptr<SampleReader> RemoteReader(int socket, int memory) {
  return std::make_unique<Remote>(socket, memory);
}

absl::Status ServeSamples(
    int socket, int memory,
    absl::FunctionRef<absl::Status(std::span<const int64_t>, uint64_t, SampleSink)> read) {
  Mailbox mailbox(socket, memory);
  // The first message only says that this end is ready.
  mailbox.Put(0);
  while (true) {
    absl::Status status = mailbox.Send();
    if (status.ok()) status = mailbox.Receive();
    if (!status.ok()) return absl::IsUnavailable(status) ? absl::OkStatus() : status;
    const Ints indices = TakeInts(mailbox);
    const auto seed = static_cast<uint64_t>(mailbox.TakeNumber());
    RETURN_IF_ERROR(read(indices, seed, [&](const auto& sample) { PutSample(mailbox, sample); }));
  }
}

}  // namespace onnx_opt
