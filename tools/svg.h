// The pictures of the HTML report.
#pragma once

#include <span>
#include <string>

#include "onnx_opt/diagnose/locate.h"

namespace onnx_opt {

// Users' text as inert HTML or SVG.
std::string Escaped(std::string_view text);

// Some nodes, producers first, below what they read from elsewhere. `inputs` are numbered in their
// order, so that two drawings agree. `results` matter only if there are no nodes.
std::string DrawNodes(std::span<const Node* const> nodes, std::span<const Value* const> inputs,
                      std::span<const Value* const> results);

// The relative error along the graph, on a logarithmic scale.
std::string PlotErrors(const Location& location);

}  // namespace onnx_opt
