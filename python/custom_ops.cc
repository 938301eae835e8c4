// Operators whose shape rule and kernel are written in Python.
#include "onnx_opt/ops/registry.h"
#include "onnx_opt/python/types.h"

namespace onnx_opt::python {
namespace {

// (shape_rule, kernel) by (domain, name, first version). Guarded by the GIL.
PyObject* definitions = nullptr;

// Calls one of the two with the attributes as keywords, and returns a result for each output.
nb::list Call(const OpContext& c, int which, const nb::list& inputs) {
  const Node& node = c.node();
  const int since = FindOp(node.op(), c.opset())->since;
  const nb::object pair =
      nb::handle(definitions)[nb::make_tuple(node.domain(), node.op_type(), since)];
  nb::dict keywords;
  for (const auto [name, attr] :
       ToPython({node.attributes().begin(), node.attributes().end()}, nullptr)) {
    keywords[name] = attr.attr("value");
  }
  const nb::object result = pair[which](*inputs, **keywords);
  const bool is_several = PyTuple_CheckExact(result.ptr()) || PyList_CheckExact(result.ptr());
  const nb::list results(is_several ? result : nb::make_tuple(result));
  if (results.size() < c.num_outputs()) {
    Raise(Invalid(node.Describe(), " has ", c.num_outputs(), " outputs, but got ", results.size()));
  }
  return results;
}

absl::Status InferInPython(InferContext& c) {
  // So that a rule need not deal with unknown types and ranks.
  for (int i = 0; i < c.num_inputs(); ++i) {
    if (c.has_input(i) && (!IsKnown(c.input(i).dtype) || !c.input(i).shape))
      return absl::OkStatus();
  }
  return CallPython([&] {
    nb::list inputs;
    for (int i = 0; i < c.num_inputs(); ++i) {
      inputs.append(c.has_input(i) ? ToTypeAndShape(c.input(i)) : nb::none());
    }
    const nb::list results = Call(c, 0, inputs);
    for (int i = 0; i < c.num_outputs(); ++i) {
      const Type type = FromTypeAndShape(results[i]);
      const auto is_negative = [](const Dim& dim) { return dim.range().max < 0; };
      if (!type.is_tensor() || (type.shape && std::ranges::any_of(*type.shape, is_negative))) {
        Raise(Invalid("the shape rule of ", c.node().Describe(), " gives ", type));
      }
      Ok(c.SetOutput(i, type));
    }
  });
}

absl::Status RunInPython(KernelContext& c) {
  return CallPython([&] {
    nb::list inputs;
    for (int i = 0; i < c.num_inputs(); ++i) {
      inputs.append(c.has_input(i) ? ToReadOnlyArray(c.input(i)) : nb::none());
    }
    const nb::list results = Call(c, 1, inputs);
    for (int i = 0; i < c.num_outputs(); ++i) {
      if (!c.has_output(i)) continue;
      const Type& promised = c.output_type(i);
      const Tensor tensor = Ok(ToTensor(results[i], promised.dtype).Load());
      if ((IsKnown(promised.dtype) && promised.dtype != tensor.dtype()) ||
          (promised.shape && !std::ranges::equal(*promised.shape, ToShape(tensor.dims()),
                                                 std::not_fn(ProvablyDifferent)))) {
        Raise(Invalid("the kernel of ", c.node().Describe(), " gives ", TypeOf(tensor),
                      ", but its shape rule says ", promised));
      }
      c.SetOutput(i, tensor);
    }
  });
}

void Register(const std::string& op_type, const std::string& domain, const nb::callable& shape_rule,
              const std::optional<nb::callable>& kernel, int since, bool is_random) {
  if (since < 1) Raise(Invalid("versions start at 1"));
  const nb::handle table = definitions;
  table[nb::make_tuple(domain, op_type, since)] = nb::make_tuple(shape_rule, kernel);
  Ok(RegisterOp({.name = op_type,
                 .domain = domain,
                 .since = since,
                 .required = 0,
                 .max_inputs = OpDef::kVariadic,
                 .traits = kSetsOutputs | (is_random ? kRandom : kNoTraits),
                 .infer = InferInPython,
                 .run = kernel ? RunInPython : nullptr}));
}

}  // namespace

void BindCustomOps(nb::module_& module) {
  definitions = nb::dict().release().ptr();
  module.def(
      "register_op", Register, "op_type"_a, nb::kw_only(), "domain"_a, "shape_rule"_a,
      "kernel"_a = nb::none(), "since"_a = 1, "is_random"_a = false,
      "Defines an operator of your own domain, so that it is inferred, matched, folded and run.\n\n"
      "Both functions get the inputs by position and the attributes by name, and return one result "
      "or a tuple. The shape rule works on TypeAndShape, and the kernel on arrays. Unless "
      "`is_random` is set, equal inputs must give equal outputs.");
}

}  // namespace onnx_opt::python
