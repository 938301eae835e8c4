// NumPy's .npy and .npz files.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "onnx_opt/runtime/named_data.h"

namespace onnx_opt {

// NumPy saves bfloat16, float8 and narrower types as anonymous bytes. Those are read as `hint` if
// it is such a type and has their width.
absl::StatusOr<Tensor> ParseNpy(std::string_view bytes, DType hint = DType::kUndefined);
absl::StatusOr<std::string> SerializeNpy(const Tensor& loaded);

using DTypeHints = std::function<DType(const std::string& name)>;

absl::StatusOr<NamedData> ReadNpz(const std::string& path, const DTypeHints& hints = nullptr);
absl::StatusOr<NamedData> ParseNpz(std::string_view bytes, const DTypeHints& hints = nullptr);
// Only tensors can be written. The same data gives the same bytes.
absl::Status WriteNpz(const std::string& path, const NamedData& data);

}  // namespace onnx_opt
