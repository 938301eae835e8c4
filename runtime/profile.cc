#include "onnx_opt/runtime/profile.h"

#include <algorithm>
#include <functional>

namespace onnx_opt {
namespace {

std::vector<Profile::Entry> SlowestFirst(std::vector<Profile::Entry> entries) {
  std::ranges::stable_sort(entries, std::greater(), &Profile::Entry::seconds);
  return entries;
}

}  // namespace

void Profile::Add(const Node& node, double seconds) {
  const auto [position, is_new] = positions_.try_emplace(&node, entries_.size());
  if (is_new) {
    const bool by_output = node.name().empty() && node.output();
    entries_.push_back({node.op().ToString(), by_output ? node.output()->name() : node.name()});
  }
  Entry& entry = entries_[position->second];
  ++entry.calls;
  entry.seconds += seconds;
  total_seconds_ += seconds;
}

std::vector<Profile::Entry> Profile::ByNode() const { return SlowestFirst(entries_); }

std::vector<Profile::Entry> Profile::ByOp() const {
  std::vector<Entry> sums;
  for (const Entry& entry : entries_) {
    auto sum = std::ranges::find(sums, entry.op, &Entry::op);
    if (sum == sums.end()) sum = sums.insert(sum, {entry.op});
    sum->calls += entry.calls;
    sum->seconds += entry.seconds;
  }
  return SlowestFirst(std::move(sums));
}

}  // namespace onnx_opt
