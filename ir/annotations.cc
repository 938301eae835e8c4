#include "onnx_opt/ir/annotations.h"

namespace onnx_opt {

const Annotations& Annotated::annotations() const {
  static const Annotations none;
  return annotations_ ? *annotations_ : none;
}

Annotations& Annotated::mutable_annotations() {
  if (!annotations_) annotations_ = std::make_unique<Annotations>();
  return *annotations_;
}

void Annotated::CopyAnnotationsFrom(const Annotated& other) {
  annotations_ = other.annotations_ ? std::make_unique<Annotations>(*other.annotations_) : nullptr;
}

void Annotated::SetMetadata(std::string key, std::string value) {
  std::vector<MetadataEntry>& entries = mutable_annotations().metadata_props;
  for (MetadataEntry& entry : entries) {
    if (entry.key != key) continue;
    entry.value = std::move(value);
    return;
  }
  entries.push_back({std::move(key), std::move(value)});
}

}  // namespace onnx_opt
