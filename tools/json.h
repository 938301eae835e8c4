#pragma once

#include <iostream>
#include <nlohmann/json.hpp>

namespace onnx_opt {

using Json = nlohmann::ordered_json;

// A model's names need not be valid UTF-8.
inline void PrintJson(const Json& json) {
  std::cout << json.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) << "\n";
}

}  // namespace onnx_opt
