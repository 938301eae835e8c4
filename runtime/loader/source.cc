#include "onnx_opt/runtime/loader/source.h"

#include <atomic>

#include "onnx_opt/runtime/interrupt.h"

namespace onnx_opt {
namespace {

class DirectReader final : public SampleReader {
 public:
  explicit DirectReader(const SampleSource& source) : source_(source) {}

  absl::StatusOr<Samples> Read(std::span<const int64_t> indices, uint64_t /*seed*/) override {
    Samples samples;
    samples.reserve(indices.size());
    for (const int64_t index : indices) {
      if (is_cancelled_) return absl::CancelledError("the loader is closed");
      RETURN_IF_ERROR(CheckInterrupt());
      try {
        samples.push_back(source_.Read(index));
      } catch (const std::exception& error) {
        samples.emplace_back(Invalid(error.what()));
      }
    }
    return samples;
  }

  void Cancel() override { is_cancelled_ = true; }

 private:
  const SampleSource& source_;
  std::atomic<bool> is_cancelled_ = false;
};

class MemorySource final : public SampleSource {
 public:
  explicit MemorySource(std::vector<NamedData> samples) : samples_(std::move(samples)) {}

  int64_t size() const override { return std::ssize(samples_); }
  absl::StatusOr<NamedData> Read(int64_t index) const override { return samples_[index]; }

 private:
  const std::vector<NamedData> samples_;
};

}  // namespace

std::string SampleSource::name(int64_t index) const { return absl::StrCat("sample ", index); }

absl::StatusOr<std::unique_ptr<SampleReader>> SampleSource::OpenReader(
    bool /*is_for_worker*/) const {
  return std::make_unique<DirectReader>(*this);
}

std::shared_ptr<SampleSource> SamplesInMemory(std::vector<NamedData> samples) {
  return std::make_shared<MemorySource>(std::move(samples));
}

}  // namespace onnx_opt
