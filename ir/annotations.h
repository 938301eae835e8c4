#pragma once

#include <any>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace onnx_opt {

struct MetadataEntry {
  std::string key;
  std::string value;
  std::string residue;
};

// What values, nodes, graphs, functions and models carry beside their meaning.
struct Annotations {
  std::string doc_string;
  std::vector<MetadataEntry> metadata_props;
  // For analyses; never saved.
  std::map<std::string, std::any, std::less<>> meta;
  // The serialized fields that the IR does not model: unknown ones, and those that were present
  // but empty. They are written back as they came.
  std::string residue;
};

// Gives a class Annotations, at the cost of one pointer for the many objects that have none.
class Annotated {
 public:
  const Annotations& annotations() const;
  Annotations& mutable_annotations();
  void CopyAnnotationsFrom(const Annotated& other);

  const std::string& doc_string() const { return annotations().doc_string; }
  void set_doc_string(std::string text) { mutable_annotations().doc_string = std::move(text); }
  const std::vector<MetadataEntry>& metadata_props() const { return annotations().metadata_props; }
  // Adds an entry, or changes the one with this key.
  void SetMetadata(std::string key, std::string value);
  std::map<std::string, std::any, std::less<>>& meta() { return mutable_annotations().meta; }

 private:
  std::unique_ptr<Annotations> annotations_;
};

}  // namespace onnx_opt
