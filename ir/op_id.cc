#include "onnx_opt/ir/op_id.h"

#include <deque>
#include <mutex>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"

namespace onnx_opt {

OpId::OpId(std::string_view type, std::string_view domain, std::string_view overload) {
  using Key = std::tuple<std::string_view, std::string_view, std::string_view>;
  struct Table {
    std::mutex mutex;
    std::deque<Entry> entries;
    absl::flat_hash_map<Key, const Entry*> by_name;
  };
  static Table& table = *new Table;

  const std::scoped_lock lock(table.mutex);
  if (const auto found = table.by_name.find(Key(type, domain, overload));
      found != table.by_name.end()) {
    entry_ = found->second;
    return;
  }
  table.entries.push_back({std::string(type), std::string(domain), std::string(overload),
                           CanonicalDomain(domain).empty(),
                           static_cast<int>(table.entries.size())});
  entry_ = &table.entries.back();
  table.by_name.emplace(Key(entry_->type, entry_->domain, entry_->overload), entry_);
}

std::string OpId::ToString() const {
  return absl::StrCat(is_standard() ? "" : domain() + ".", type(), overload().empty() ? "" : ":",
                      overload());
}

}  // namespace onnx_opt
