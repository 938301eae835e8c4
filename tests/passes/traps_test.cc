#include <catch2/catch_test_macros.hpp>
#include <filesystem>

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "onnx_opt/ir/io/load.h"
#include "onnx_opt/tests/support/support.h"
#include "tests/passes/equivalence.h"

namespace onnx_opt {
namespace {

// A trap's comment can ask for sizes, as in "# sizes: 0 3".
std::vector<NamedData> TrapFeeds(const Model& model, const std::string& text) {
  std::vector<NamedData> feeds = Feeds(model);
  for (std::string_view line : absl::StrSplit(text, '\n')) {
    if (!absl::ConsumePrefix(&line, "# sizes:")) continue;
    Ints sizes;
    for (const std::string_view size : absl::StrSplit(line, ' ', absl::SkipEmpty())) {
      sizes.push_back(std::stoi(std::string(size)));
    }
    feeds.push_back(Feed(model, sizes, 0, /*names_bind=*/false));
  }
  return feeds;
}

TEST_CASE("tempting rewrites that are wrong are not made") {
  int count = 0;
  for (const auto& entry : std::filesystem::directory_iterator("tests/passes/traps")) {
    const Model model = Ok(LoadModel(entry.path()));
    const std::vector<NamedData> feeds = TrapFeeds(model, ReadFile(entry.path()));
    for (const bool exact : {false, true}) {
      const absl::Status status = OptimizeChecked(model, {.exact = exact}, feeds).status();
      if (!status.ok()) FAIL_CHECK(entry.path() << ": " << status.message());
    }
    ++count;
  }
  CHECK(count >= 50);
}

}  // namespace
}  // namespace onnx_opt
