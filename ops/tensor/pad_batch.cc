#include "onnx_opt/ops/tensor/pad_batch.h"

#include <algorithm>

#include "onnx_opt/ir/dim.h"
#include "onnx_opt/ops/convert.h"
#include "onnx_opt/ops/tensor/copy.h"
#include "onnx_opt/ops/tensor/parameters.h"

namespace onnx_opt {
namespace {

using Lists = PadBatchOptions::Lists;

const Ints& ListFor(const Lists& lists, size_t sample) {
  return lists.index() == 0 ? std::get<0>(lists) : std::get<1>(lists)[sample];
}

absl::Status RequireOneEach(std::string_view name, const Lists& lists, size_t samples) {
  if (lists.index() == 0 || std::get<1>(lists).size() == samples) return absl::OkStatus();
  return Invalid(name, " has ", std::get<1>(lists).size(), " lists for ", samples, " samples");
}

// What `shape` or `align` says of the `index`th of a sample's `count` selected axes.
absl::StatusOr<int64_t> EntryOf(std::string_view name, const Lists& lists, size_t sample,
                                size_t index, size_t count, int64_t fallback) {
  const Ints& list = ListFor(lists, sample);
  if (list.empty()) return fallback;
  const bool broadcasts = list.size() == 1 && lists.index() == 0;
  if (!broadcasts && list.size() != count) {
    return Invalid(name, " ", ToString(list), " does not match ", count, " axes");
  }
  const int64_t entry = list[broadcasts ? 0 : index];
  if (entry > Dim::kMaxSize) return Invalid(name, " ", ToString(list), " is too large");
  return entry;
}

absl::StatusOr<Lists> AxesOf(const PadBatchOptions& options, size_t rank) {
  const std::string& layout = options.layout;
  if (!layout.empty() && layout.size() != rank) {
    return Invalid("layout ", Quote(layout), " does not fit samples of rank ", rank);
  }
  if (options.axis_names.empty()) return options.axes;
  if (options.axes != Lists()) return Invalid("axes and axis_names cannot both be given");
  Ints axes;
  for (const char name : options.axis_names) {
    if (std::ranges::count(layout, name) != 1) {
      return Invalid("axis ", Quote({&name, 1}), " must occur once in the layout ", Quote(layout));
    }
    axes.push_back(static_cast<int64_t>(layout.find(name)));
  }
  return axes;
}

absl::StatusOr<Tensor> FillsOf(const std::optional<Tensor>& given, DType dtype, int64_t samples) {
  if (!given) {
    ASSIGN_OR_RETURN(Tensor zero, Tensor::Allocate(dtype, {}));
    Fill(zero);
    return zero;
  }
  if (given->rank() > 0 && given->dims() != Ints{samples}) {
    return Invalid("fill_value has the shape ", ToString(given->dims()), " for ", samples,
                   " samples");
  }
  return ConvertFill(*given, dtype);
}

}  // namespace

absl::StatusOr<Tensor> ConvertFill(const Tensor& loaded, DType dtype) {
  ASSIGN_OR_RETURN(Tensor fills, Convert(loaded, dtype));
  if (!IsInteger(dtype) && dtype != DType::kBool) return fills;
  ASSIGN_OR_RETURN(const std::vector<double> wanted, ToDoubles(loaded));
  ASSIGN_OR_RETURN(const std::vector<double> held, ToDoubles(fills));
  const auto wrong = std::ranges::mismatch(wanted, held).in1;
  if (wrong != wanted.end())
    return Invalid("the fill value ", *wrong, " does not fit into ", dtype);
  return fills;
}

absl::StatusOr<PadBatchPlan> PadBatchPlan::Make(DType dtype, std::span<const Ints> sample_dims,
                                                const PadBatchOptions& options) {
  PadBatchPlan plan;
  const size_t count = sample_dims.size();
  if (count == 0) return plan;
  const size_t rank = sample_dims[0].size();
  Ints largest(rank);
  for (size_t i = 0; i < count; ++i) {
    if (sample_dims[i].size() != rank) {
      return Invalid("sample ", i, " has rank ", sample_dims[i].size(), ", but sample 0 has ",
                     rank);
    }
    std::ranges::transform(largest, sample_dims[i], largest.begin(), std::ranges::max);
  }
  ASSIGN_OR_RETURN(const Lists selection, AxesOf(options, rank));
  RETURN_IF_ERROR(RequireOneEach("axes", selection, count));
  RETURN_IF_ERROR(RequireOneEach("shape", options.shape, count));
  RETURN_IF_ERROR(RequireOneEach("align", options.align, count));
  ASSIGN_OR_RETURN(plan.fills_, FillsOf(options.fill_value, dtype, count));

  plan.samples_.reserve(count);
  Ints axes, pads;
  for (size_t i = 0; i < count; ++i) {
    if (i == 0 || selection.index() == 1) {
      ASSIGN_OR_RETURN(axes, AxesOrFirst(ListFor(selection, i), rank, rank));
    }
    pads.assign(2 * rank, 0);
    for (size_t j = 0; j < axes.size(); ++j) {
      ASSIGN_OR_RETURN(const int64_t shape, EntryOf("shape", options.shape, i, j, axes.size(), -1));
      ASSIGN_OR_RETURN(const int64_t align, EntryOf("align", options.align, i, j, axes.size(), 1));
      if (align < 1) return Invalid("align must be positive, not ", align);
      const int64_t own = sample_dims[i][axes[j]];
      const int64_t extent = std::max(own, shape > 0 ? shape : largest[axes[j]]);
      pads[rank + axes[j]] = (extent + align - 1) / align * align - own;
    }
    ASSIGN_OR_RETURN(PadPlan sample, PadPlan::Make(sample_dims[i], pads, PadMode::kConstant));
    plan.offsets_.push_back(plan.size() + sample.size);
    if (plan.size() > Dim::kMaxSize) return Invalid("the padded batch has too many elements");
    plan.samples_.push_back(std::move(sample));
  }
  return plan;
}

absl::StatusOr<Ints> PadBatchPlan::DenseDims() const {
  if (samples_.empty()) return Invalid("a batch without samples has no dense form");
  for (int64_t i = 1; i < num_samples(); ++i) {
    if (dims(i) == dims(0)) continue;
    return Invalid("the batch stays ragged: sample ", i, " becomes ", ToString(dims(i)),
                   ", but sample 0 ", ToString(dims(0)));
  }
  Ints dense = dims(0);
  dense.insert(dense.begin(), num_samples());
  return dense;
}

std::vector<PadJob> PadBatchPlan::Jobs(std::span<const void* const> samples, void* buffer) const {
  const int width = ElementSize(fills_.dtype());
  std::vector<PadJob> jobs;
  jobs.reserve(samples_.size());
  for (int64_t i = 0; i < num_samples(); ++i) {
    jobs.push_back({&samples_[i], samples[i], static_cast<std::byte*>(buffer) + offset(i) * width,
                    fills_.data() + (fills_.rank() == 0 ? 0 : i * width)});
  }
  return jobs;
}

absl::StatusOr<std::vector<Tensor>> PadBatch(std::span<const Tensor> samples,
                                             const PadBatchOptions& options) {
  std::vector<Tensor> results;
  if (samples.empty()) return results;
  const DType dtype = samples[0].dtype();
  std::vector<Ints> dims;
  std::vector<const void*> sources;
  for (const Tensor& sample : samples) {
    if (sample.dtype() != dtype) {
      return Invalid("sample ", dims.size(), " is ", sample.dtype(), ", but sample 0 is ", dtype);
    }
    dims.push_back(sample.dims());
    sources.push_back(sample.data());
  }
  ASSIGN_OR_RETURN(const PadBatchPlan plan, PadBatchPlan::Make(dtype, dims, options));
  const auto buffer = std::make_shared<Tensor>();
  ASSIGN_OR_RETURN(*buffer, Tensor::Allocate(dtype, {plan.size()}));
  const std::vector<PadJob> jobs = plan.Jobs(sources, buffer->mutable_data());
  RunPadJobs(dtype, jobs);
  results.reserve(jobs.size());
  for (const PadJob& job : jobs) {
    results.push_back(Tensor::Wrap(dtype, job.plan->dims, {buffer, job.to}));
  }
  return results;
}

}  // namespace onnx_opt
