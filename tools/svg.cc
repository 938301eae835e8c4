#include "onnx_opt/tools/svg.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"

namespace onnx_opt {
namespace {

constexpr size_t kMaxNodes = 16;
constexpr int kRowHeight = 46, kBoxHeight = 24, kGap = 12, kLetterWidth = 8;

struct Box {
  std::string label, title;
  const char* style;
  std::vector<size_t> sources;
  int row = 0, x = 0;

  int width() const { return 16 + kLetterWidth * static_cast<int>(label.size()); }
};

std::string Draw(std::vector<Box> boxes) {
  // What has no source stands right above its first user.
  for (auto box = boxes.rbegin(); box != boxes.rend(); ++box) {
    for (const size_t source : box->sources) {
      if (boxes[source].sources.empty()) boxes[source].row = box->row - 1;
    }
  }
  std::map<int, int> widths;
  for (Box& box : boxes) {
    box.x = widths[box.row];
    widths[box.row] += box.width() + kGap;
  }
  int width = 0;
  for (const auto& [row, used] : widths) width = std::max(width, used);
  for (Box& box : boxes) box.x += (width - widths[box.row] + kGap) / 2;

  std::string svg =
      absl::StrFormat(R"(<svg role="img" width="%d" height="%d">)", width,
                      widths.empty() ? 0 : widths.rbegin()->first * kRowHeight + kBoxHeight + 2);
  for (const Box& box : boxes) {
    for (const size_t index : box.sources) {
      const Box& source = boxes[index];
      const int x0 = source.x + source.width() / 2, y0 = source.row * kRowHeight + kBoxHeight + 1;
      const int x1 = box.x + box.width() / 2, y1 = box.row * kRowHeight + 1;
      // A long edge swings round the rows between.
      const int swing = box.row - source.row > 1 ? -70 : 0;
      absl::StrAppendFormat(&svg, R"(<path d="M%d %d Q%d %d %d %d"/>)", x0, y0,
                            (x0 + x1) / 2 + swing, (y0 + y1) / 2, x1, y1);
    }
  }
  for (const Box& box : boxes) {
    absl::StrAppendFormat(
        &svg,
        R"(<g class="%s"><title>%s</title><rect x="%d" y="%d" width="%d" height="%d" rx="4"/><text x="%d" y="%d">%s</text></g>)",
        box.style, Escaped(box.title), box.x, box.row * kRowHeight + 1, box.width(), kBoxHeight,
        box.x + box.width() / 2, box.row * kRowHeight + 17, Escaped(box.label));
  }
  return svg + "</svg>";
}

}  // namespace

std::string Escaped(std::string_view text) {
  return absl::StrReplaceAll(
      Printable(text),
      {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}});
}

std::string DrawNodes(std::span<const Node* const> nodes, std::span<const Value* const> inputs,
                      std::span<const Value* const> results) {
  std::vector<Box> boxes;
  std::map<const void*, size_t> places;
  const auto box_of = [&](const Value* value) {
    if (places.contains(value->producer())) return places[value->producer()];
    const auto [place, is_new] = places.try_emplace(value, boxes.size());
    const auto input = std::ranges::find(inputs, value);
    const std::string label = input != inputs.end() ? absl::StrCat("x", input - inputs.begin() + 1)
                              : value->constant()   ? "const"
                                                    : "...";
    if (is_new) boxes.push_back({label, absl::StrCat(value->name(), " ", value->type()), "value"});
    return place->second;
  };
  for (const Node* node : nodes.last(std::min(nodes.size(), kMaxNodes))) {
    Box box{node->op_type().substr(0, 32), node->Describe(), "node"};
    for (const Value* input : node->inputs().first(std::min<size_t>(node->num_inputs(), 6))) {
      if (input)
        box.row = std::max(box.row, boxes[box.sources.emplace_back(box_of(input))].row + 1);
    }
    places[node] = boxes.size();
    boxes.push_back(std::move(box));
  }
  for (const Value* result : nodes.empty() ? results : results.first(0)) box_of(result);
  return Draw(std::move(boxes));
}

std::string PlotErrors(const Location& location) {
  constexpr int kLeft = 56, kWidth = 800, kTop = 10, kDecade = 22, kLowest = -10, kHighest = 1;
  constexpr int kBottom = kTop + (kHighest - kLowest) * kDecade;
  const auto height_of = [](double error) {
    return kBottom - (std::clamp<double>(std::log10(error), kLowest, kHighest) - kLowest) * kDecade;
  };
  std::string svg = absl::StrFormat(R"(<svg role="img" class="plot" viewBox="0 0 %d %d">)",
                                    kLeft + kWidth + 10, kBottom + 34);
  for (int power = kLowest; power <= kHighest; power += 2) {
    const double y = height_of(std::pow(10, power));
    absl::StrAppendFormat(&svg, R"(<path d="M%d %.0f h%d"/><text x="24" y="%.0f">%s</text>)", kLeft,
                          y, kWidth, y + 4, power == kLowest ? "0" : absl::StrCat("1e", power));
  }
  const std::vector<Place>& errors = location.errors;
  for (size_t i = 0; i < errors.size(); ++i) {
    const auto is_here = [&](const std::optional<Place>& place) {
      return place && place->value == errors[i].value;
    };
    const bool is_culprit = is_here(location.culprit) || is_here(location.confirmed_at);
    absl::StrAppendFormat(
        &svg, R"(<circle class="%s" cx="%.1f" cy="%.1f" r="%d"><title>%s: %.2g</title></circle>)",
        is_culprit ? "culprit" : "point", kLeft + (i + 0.5) * kWidth / errors.size(),
        height_of(errors[i].error), is_culprit ? 6 : 2, Escaped(errors[i].ToString()),
        errors[i].error);
  }
  return svg +
         absl::StrFormat(R"(<text x="%d" y="%d">%d values, in the order of the nodes</text></svg>)",
                         kLeft + kWidth / 2, kBottom + 26, errors.size());
}

}  // namespace onnx_opt
