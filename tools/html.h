// One self-contained page on an optimization or a check. It has no script, and loads nothing.
#pragma once

#include <map>
#include <string>

#include "onnx_opt/diagnose/examine.h"
#include "onnx_opt/passes/optimize.h"
#include "onnx_opt/tools/report.h"

namespace onnx_opt {

class HtmlReport {
 public:
  explicit HtmlReport(std::string title) : title_(std::move(title)) {}

  // Draws the region of each pass's first rewrite.
  void Observe(const Proposal& proposal);

  void AddOptimization(OpCounts before, OpCounts after, const OptimizeReport& report);
  void AddCheck(const Examination& examination);
  absl::Status Write(const std::string& path) const;

 private:
  std::string title_, body_;
  // By pass.
  std::map<std::string, std::string> drawings_;
};

}  // namespace onnx_opt
