#include "onnx_opt/tools/html.h"

#include <algorithm>

#include "absl/strings/str_split.h"
#include "onnx_opt/diagnose/region.h"
#include "onnx_opt/ir/io/output_file.h"
#include "onnx_opt/tools/svg.h"

namespace onnx_opt {
namespace {

using absl::StrAppend;

constexpr std::string_view kHead = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2430; max-width: 60em; margin: 2em auto; padding: 0 1em }
h1 { font-size: 1.4em; overflow-wrap: anywhere } h2 { margin-top: 1.6em; font-size: 1.15em }
h3 { font-size: 1em; margin: 0 } h3 small, .summary { color: #5a6675; font-weight: normal; margin: 0 }
table { border-collapse: collapse } th, td { padding: 1px 10px; text-align: right }
th:first-child, td:first-child { text-align: left; padding-left: 0 } tfoot { font-weight: bold }
td:last-child { width: 22em } .bar { height: 6px; background: #b9c2cf; margin: 1px 0 } .bar + .bar { background: #2563b8 }
section { border-top: 1px solid #dde2e9; padding: .8em 0 }
figure { display: flex; align-items: center; gap: 1.5em; margin: .6em 0 0; overflow-x: auto }
figure svg { flex: none; overflow: visible } .arrow { font-size: 1.6em; color: #5a6675 }
pre { background: #f3f5f8; padding: .8em; white-space: pre-wrap; overflow-wrap: anywhere; font-size: 13px }
svg text { font: 13px monospace; text-anchor: middle; fill: #1c2430 } svg path { fill: none; stroke: #8793a3 }
.node rect { fill: #e3edfb; stroke: #2563b8 } .value rect { fill: #fff; stroke: #b9c2cf }
.plot path { stroke: #dde2e9 } .point { fill: #2563b8 } .culprit { fill: #c62828 }
</style>)";

}  // namespace

void HtmlReport::Observe(const Proposal& proposal) {
  std::string& drawing = drawings_[std::string(proposal.pass)];
  if (!drawing.empty()) return;
  const Region region = Region::Of(proposal);
  std::vector<const Value*> results;
  for (const auto& [value, replacement] : proposal.replacements) results.push_back(replacement);
  drawing = absl::StrCat("<figure>", DrawNodes(region.before, region.inputs, {}),
                         "<span class=arrow>&rarr;</span>",
                         DrawNodes(region.after, region.inputs, results), "</figure>");
}

void HtmlReport::AddOptimization(OpCounts before, OpCounts after, const OptimizeReport& report) {
  int64_t most = 1;
  for (const auto& [op, count] : after) before.try_emplace(op, 0);
  for (const auto& [op, count] : before) most = std::max({most, count, after[op]});
  StrAppend(&body_,
            "<h2>Operators</h2><table><thead><tr><th>Operator<th>Before<th>After<th><tbody>");
  for (const auto& [op, count] : before) {
    StrAppend(&body_, "<tr><td>", Escaped(op), "<td>", count, "<td>", after[op], "<td>");
    for (const int64_t each : {count, after[op]})
      StrAppend(&body_, "<div class=bar style='width:", 100.0 * each / most, "%'></div>");
  }
  StrAppend(&body_, "<tfoot><tr><td>All<td>", Total(before), "<td>", Total(after), "<td></table>");
  for (const std::string& note : report.notes)
    StrAppend(&body_, "<p>Note: ", Escaped(note), "</p>");

  StrAppend(&body_, "<h2>Rewrites</h2>", report.rewrites.empty() ? "<p>None applied.</p>" : "");
  const std::vector<PassInfo> passes = ListPasses();
  for (const auto& [name, count] : report.rewrites) {
    const auto pass = std::ranges::find(passes, name, &PassInfo::name);
    StrAppend(&body_, "<section><h3>", Escaped(name), " <small>&times; ", count,
              "</small></h3><p class=summary>", pass == passes.end() ? "" : Escaped(pass->summary),
              "</p>", drawings_[name], "</section>");
  }
}

void HtmlReport::AddCheck(const Examination& examination) {
  StrAppend(&body_, "<h2>Check: the outputs ", examination.report.ok() ? "agree" : "differ",
            "</h2><pre>");
  for (const std::string_view line :
       absl::StrSplit(examination.ToString(), '\n', absl::SkipEmpty())) {
    StrAppend(&body_, Escaped(line), "\n");
  }
  StrAppend(&body_, "</pre>");
  if (examination.location.errors.empty()) return;
  StrAppend(&body_, "<h2>Relative error along the graph</h2>", PlotErrors(examination.location));
}

absl::Status HtmlReport::Write(const std::string& path) const {
  return WriteFile(path,
                   absl::StrCat(kHead, "<title>", Escaped(title_), "</title></head><body><h1>",
                                Escaped(title_), "</h1>", body_, "</body></html>\n"));
}

}  // namespace onnx_opt
