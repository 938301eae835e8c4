#include "onnx_opt/tools/report.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "onnx_opt/ir/file.h"
#include "onnx_opt/ir/traverse.h"

namespace onnx_opt {

OpCounts CountOps(const Model& model) {
  std::map<int, std::pair<OpId, int64_t>> by_index;
  const auto count = [&](const Node& node) {
    ++by_index.try_emplace(node.op().index(), node.op(), 0).first->second.second;
  };
  ForEachNode(model.graph(), count);
  for (const Function& function : model.functions) ForEachNode(*function.body, count);
  OpCounts counts;
  for (const auto& [index, entry] : by_index) counts[entry.first.ToString()] += entry.second;
  return counts;
}

int64_t Total(const OpCounts& counts) {
  int64_t total = 0;
  for (const auto& [op, count] : counts) total += count;
  return total;
}

int64_t FileBytes(const Model& model) {
  int64_t bytes = model.source_file ? model.source_file->size() : 0;
  for (const auto& file : model.data_files) bytes += file->size();
  return bytes;
}

std::string HumanBytes(int64_t bytes) {
  if (bytes < 1024) return absl::StrCat(bytes, " B");
  double amount = static_cast<double>(bytes) / 1024;
  const char* unit = "KMGTPE";
  for (; amount >= 1024; ++unit) amount /= 1024;
  return absl::StrFormat("%.1f %ciB", amount, *unit);
}

std::string Table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<int> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max<int>(widths[i], Printable(row[i]).size());
  }
  std::string text;
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      absl::StrAppendFormat(&text, "%*s", i == 0 ? -widths[i] : widths[i] + 2, Printable(row[i]));
    }
    text += "\n";
  }
  return text;
}

}  // namespace onnx_opt
