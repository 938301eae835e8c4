#include "onnx_opt/tests/support/support.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "absl/strings/match.h"
#include "onnx_opt/ir/file.h"
#include "onnx_opt/ir/io/load.h"

namespace onnx_opt {

namespace fs = std::filesystem;

void Ok(const absl::Status& status) {
  if (!status.ok()) FAIL(status.message());
}

void CheckError(const absl::Status& status, std::string_view part) {
  INFO("the message is: " << status.message());
  INFO("it should have: " << part);
  CHECK((!status.ok() && absl::StrContains(status.message(), part)));
}

Model Parse(std::string_view text, int opset) {
  if (absl::StrContains(text, "ir_version")) return Ok(ParseModelText(text));
  return Ok(
      ParseModelText(absl::StrCat(R"(<ir_version: 10, opset_import: ["" : )", opset, "]>", text)));
}

std::string TempFolder() {
  const char* root = std::getenv("TEST_TMPDIR");
  std::string path = (root ? fs::path(root) : fs::temp_directory_path()) / "onnx-opt-XXXXXX";
  REQUIRE(mkdtemp(path.data()) != nullptr);
  return path + "/";
}

std::string ReadFile(const std::string& path) { return Ok(Ok(File::Open(path))->ReadAll()); }

std::vector<std::string> BackendCases() {
  const char* root = std::getenv("ONNX_TEST_DATA");
  REQUIRE(root != nullptr);
  std::vector<std::string> folders;
  for (const auto& entry : fs::recursive_directory_iterator(root)) {
    if (entry.path().filename() == "model.onnx") folders.push_back(entry.path().parent_path());
  }
  REQUIRE(folders.size() > 1800);
  std::ranges::sort(folders);
  return folders;
}

}  // namespace onnx_opt
