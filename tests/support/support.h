// What all tests share.
#pragma once

#include <catch2/catch_test_macros.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "onnx_opt/ir/model.h"

namespace onnx_opt {

// These fail the test on an error.
void Ok(const absl::Status& status);
template <typename T>
T Ok(absl::StatusOr<T> result) {
  Ok(result.status());
  return *std::move(result);
}

// Checks for an error whose message contains `part`.
void CheckError(const absl::Status& status, std::string_view part);

// A model from text. Text without a header gets IR version 10 and this opset.
Model Parse(std::string_view text, int opset = 21);

// A new, empty folder; the path ends in a slash.
std::string TempFolder();
std::string ReadFile(const std::string& path);

// The folders of ONNX's backend test data that hold a model.onnx, sorted.
std::vector<std::string> BackendCases();

}  // namespace onnx_opt
