// A skeleton is a serialized model in which a numbered mark stands for the bytes of each large
// tensor. Protobuf handles only skeletons, so weights never pass through it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "onnx_opt/ir/file.h"

namespace onnx_opt {

// A mark is an external_data entry with this key, and the payload's number as its value.
inline constexpr std::string_view kMarkKey = "onnx-opt:payload";

// Of messages in messages. A subgraph takes three levels.
inline constexpr int kMaxMessageDepth = 400;

// The content of a TensorProto's field. The offset is only known when reading.
struct PayloadField {
  int number;
  int64_t size;
  int64_t offset = 0;
};

struct Skeleton {
  std::string bytes;
  std::vector<PayloadField> payloads;
};

// Steps over the payloads without reading them.
absl::StatusOr<Skeleton> ReadSkeleton(const File& file);

// Bytes of the model file, and the payload that follows them, or -1.
struct Piece {
  std::string bytes;
  int payload = -1;
};

// The file that a skeleton stands for.
std::vector<Piece> LayOut(const Skeleton& skeleton);

}  // namespace onnx_opt
