#include "onnx_opt/python/support.h"

NB_MODULE(_core, module) {  // NOLINT: nanobind's signature.
  using namespace onnx_opt::python;
  // Registered operators and cached classes live until the process ends.
  nb::set_leak_warnings(false);
  module.attr("__version__") = ONNX_OPT_VERSION;
  BindSupport(module);
  BindTensors(module);
  BindTypes(module);
  BindModel(module);
  BindSession(module);
  BindKernels(module);
  BindCheck(module);
  BindSamples(module);
  BindLoader(module);
  BindOptimize(module);
  BindCustomOps(module);
}
