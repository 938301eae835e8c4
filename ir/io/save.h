#pragma once

#include <functional>
#include <string>

#include "absl/functional/function_ref.h"
#include "onnx_opt/ir/model.h"

namespace onnx_opt {

struct SaveOptions {
  // Put large tensors into PATH.data. That also happens if the model was loaded with external data,
  // or would not fit into 2 GiB.
  bool external_data = false;
  // Called now and then with the bytes written so far and in all.
  std::function<void(int64_t, int64_t)> progress;
};

struct SavedFiles {
  // Of the model and its external data together.
  int64_t bytes = 0;
  // Empty if there is no external data.
  std::string data_path;
};

// Writes a binary model, or a text model if the path ends in .onnxtxt. Whenever this fails or is
// killed, the files that the model came from are intact, and no model is left beside other weights
// than its own. The path may be the one that the model was loaded from.
absl::StatusOr<SavedFiles> SaveModel(const Model& model, const std::string& path,
                                     const SaveOptions& options = {});

// With all tensors inside.
absl::StatusOr<std::string> SerializeModel(const Model& model);
// The same into memory of the caller's, which `allocate` is asked for once.
using Allocator = absl::FunctionRef<absl::StatusOr<char*>(int64_t size)>;
absl::Status SerializeModel(const Model& model, Allocator allocate);

// Roughly what SaveModel() would write, without computing any tensor.
absl::StatusOr<int64_t> SavedSize(const Model& model);

}  // namespace onnx_opt
