// Remembers what the optimizer did, to tell it afterwards.
#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "onnx_opt/diagnose/region.h"

namespace onnx_opt {

class History {
 public:
  // Makes `options` report here. The model must be the one that is then optimized.
  History(const Model& model, OptimizeOptions& options);
  History(const History&) = delete;
  History& operator=(const History&) = delete;

  // For a node or value of the original or of the result: what it came from, what became of it, or
  // why it stayed.
  absl::StatusOr<std::string> Explain(std::string_view name) const;

 private:
  struct Step {
    std::string pass;
    Region region;
    // What stands for the replaced values.
    std::vector<const Value*> results;
  };
  struct Original {
    std::string description;
    std::vector<std::string> names;
  };

  std::string Describe(const Node* node) const;
  std::string Describe(const Step& step) const;
  std::string Fate(const Node* node) const;
  std::string Ancestry(const Node* node) const;
  std::string Reasons(const Node* node) const;

  const Model& model_;
  std::vector<const Node*> in_order_;
  std::unordered_map<const Node*, Original> originals_;
  std::vector<Step> steps_;
  // The steps that made and removed each node.
  std::unordered_map<const Node*, size_t> births_, deaths_;
  // The last reason of each pass.
  std::unordered_map<const Node*, std::map<std::string, std::string>> refusals_;
};

}  // namespace onnx_opt
