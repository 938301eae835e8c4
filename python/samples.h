// Samples from Python's objects.
#pragma once

#include "onnx_opt/python/support.h"
#include "onnx_opt/runtime/loader/source.h"

namespace onnx_opt::python {

// From what _datasets.opened() gives; null for None. Use it inside WithoutGil(), and let go of it
// outside.
std::shared_ptr<SampleSource> ToSource(nb::handle data, const Graph* graph = nullptr);

// A count, or "auto".
int ToWorkers(nb::handle workers);

// Arrays by name, with the types of the graph's inputs and outputs where they have none.
NamedData BorrowData(nb::handle feed, const Graph& graph);

}  // namespace onnx_opt::python
