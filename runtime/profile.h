#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "onnx_opt/ir/node.h"

namespace onnx_opt {

// Where the time of one or more runs went. A node's time leaves out the nodes of its subgraphs and
// of the model's own functions, which are listed themselves.
class Profile {
 public:
  struct Entry {
    std::string op;
    // The node's name or else that of its first output; empty in ByOp().
    std::string node;
    int64_t calls = 0;
    double seconds = 0;
  };

  void Add(const Node& node, double seconds);
  double total_seconds() const { return total_seconds_; }

  // Slowest first.
  std::vector<Entry> ByNode() const;
  std::vector<Entry> ByOp() const;

 private:
  std::vector<Entry> entries_;
  std::unordered_map<const Node*, size_t> positions_;
  double total_seconds_ = 0;
};

}  // namespace onnx_opt
