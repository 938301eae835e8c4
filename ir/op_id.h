#pragma once

#include <string>
#include <string_view>

namespace onnx_opt {

// The interned name of an operator or function: cheap to copy, compare and use as a table index.
class OpId {
 public:
  OpId(std::string_view type, std::string_view domain = "", std::string_view overload = "");
  OpId(const char* type) : OpId(std::string_view(type)) {}  // NOLINT: "Add" names an operator.

  const std::string& type() const { return entry_->type; }
  // As the file spells it.
  const std::string& domain() const { return entry_->domain; }
  const std::string& overload() const { return entry_->overload; }
  // Whether the domain is ONNX's own: "" or "ai.onnx".
  bool is_standard() const { return entry_->is_standard; }
  // Small and dense, but not stable between runs.
  int index() const { return entry_->index; }
  // "Add", "com.microsoft.Attention".
  std::string ToString() const;

  bool operator==(const OpId&) const = default;

 private:
  struct Entry {
    std::string type;
    std::string domain;
    std::string overload;
    bool is_standard;
    int index;
  };

  const Entry* entry_;
};

// "" for either spelling of ONNX's own domain.
inline std::string_view CanonicalDomain(std::string_view domain) {
  return domain == "ai.onnx" ? "" : domain;
}

}  // namespace onnx_opt
