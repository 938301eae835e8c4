// The optimizer, with rules and passes that are written in Python.
#include "onnx_opt/passes/optimize.h"

#include <nanobind/stl/map.h>

#include <set>

#include "absl/container/flat_hash_set.h"
#include "onnx_opt/diagnose/referee.h"
#include "onnx_opt/diagnose/sample.h"
#include "onnx_opt/ir/clone.h"
#include "onnx_opt/ir/traverse.h"
#include "onnx_opt/passes/input_shapes.h"
#include "onnx_opt/passes/rule.h"
#include "onnx_opt/passes/surgery/extract.h"
#include "onnx_opt/python/handles.h"
#include "onnx_opt/python/samples.h"
#include "onnx_opt/python/types.h"

namespace onnx_opt::python {
namespace {

using Access = ModelHandle::Access;

// Lends Python a model for the length of one callback.
class Loan {
 public:
  Loan(std::shared_ptr<Model> model, Access access) : object_(Wrap(std::move(model))) {
    handle().access = access;
  }
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan() { handle().access = Access::kNone; }

  const nb::object& object() const { return object_; }
  ModelHandle& handle() const { return *nb::inst_ptr<ModelHandle>(object_); }

 private:
  nb::object object_;
};

// A reference to the driver's stack, which is good while the loan is.
template <typename T>
struct Lent {
  ModelHandle& owner() const { return *nb::inst_ptr<ModelHandle>(loan); }
  T& get() const {
    owner().CheckReadable();
    return *target;
  }

  nb::object loan;
  T* target;
};

using PyMatch = Lent<const Match>;

struct PyPatch : Lent<Patch> {
  // Raises for a value that the root could not read, which would make a cycle or break the order.
  const Value* Available(const Value* value) const {
    owner().CheckReadable();
    if (!value || made.contains(value)) return value;
    CheckInScope(value, *root->graph());
    if (!value->producer()) return value;
    absl::flat_hash_set<const Node*> seen = {nullptr};
    std::vector<const Node*> queue = {root};
    for (size_t i = 0; i < queue.size(); ++i) {
      for (const Value* input : Dependencies(*queue[i])) {
        if (input->producer() == value->producer()) return value;
        if (seen.insert(input->producer()).second) queue.push_back(input->producer());
      }
    }
    Raise(Invalid("a rule can use only what its root depends on, not ", Quote(value->name())));
  }

  Values Operands(nb::handle values) const {
    Values operands;
    for (const Value* value : UnwrapValues(owner(), values)) operands.push_back(Available(value));
    return operands;
  }

  Values AddMulti(const std::string& op_type, nb::handle inputs, nb::handle attributes,
                  const std::string& domain, int64_t num_outputs) {
    const Values operands = Operands(inputs);
    const Attributes converted = ToAttributes(attributes);
    const int count = CheckedCount(num_outputs, 1);
    Opsets& opsets = owner().Read().opsets;
    if (OpsetVersion(opsets, domain) == 0) opsets.push_back({domain, 1});
    const Values outputs = Use().AddMulti({op_type, domain}, operands, converted, count);
    made.insert(outputs.begin(), outputs.end());
    return outputs;
  }

  PyValue Constant(const PyTensorLike& data) {
    const Tensor tensor = ToTensor(data);
    return Wrap(owner(), *made.insert(Use().Constant(tensor)).first);
  }

  // Adding can run a shape rule in Python, during which the rule might end on its own thread.
  Patch& Use() const {
    if (PyThread_get_thread_ident() != thread)
      Raise(Invalid("a patch belongs to its rule's thread"));
    return get();
  }

  const Node* root;
  absl::flat_hash_set<const Value*> made;
  uint64_t thread = PyThread_get_thread_ident();
};

constexpr std::string_view kDeclined = "the rule declined";

Rewrite CallRule(nb::handle function, const std::shared_ptr<Model>& model, const Match& match,
                 Patch& patch) {
  Rewrite rewrite = Skip(kDeclined);
  const absl::Status status = CallPython([&] {
    const Loan loan(model, Access::kRead);
    const nb::object lent = nb::cast(PyPatch{{loan.object(), &patch}, &match.root()});
    const nb::object result = function(PyMatch{loan.object(), &match}, lent);
    if (result.is_none()) return;
    Values outputs = nb::cast<PyPatch&>(lent).Operands(
        nb::isinstance<ValueHandle>(result) ? nb::make_tuple(result) : result);
    if (std::ssize(outputs) > match.root().num_outputs()) {
      Raise(Invalid(match.root().Describe(), " has fewer outputs than the rule gives"));
    }
    rewrite = std::move(outputs);
  });
  return status.ok() ? rewrite : Skip(kDeclined);
}

absl::StatusOr<bool> CallPass(nb::handle function, Model& model) {
  bool changed = false;
  RETURN_IF_ERROR(CallPython([&] {
    // The pass gets the model for good, so that nothing that it keeps can dangle.
    const Loan loan(std::make_shared<Model>(std::exchange(model, Model())), Access::kEdit);
    changed = Expect<bool>(function(loan.object()), "a pass to return True or False");
    model = std::move(*PrivateModel(loan.object()));
  }));
  return changed;
}

using Names = std::vector<std::string>;

nb::tuple OptimizeCopy(nb::handle source, std::optional<Names> passes, Names skip, bool exact,
                       bool trust_dims, bool freeze_initializers, const nb::dict& input_shapes,
                       const std::map<std::string, int64_t>& dims, const nb::tuple& rules,
                       const nb::tuple& custom_passes, Names inputs, Names outputs, int opset,
                       bool fp16, bool check_each, nb::handle data) {
  const std::shared_ptr<Model> model = PrivateModel(source);
  OptimizeOptions options{.passes = std::move(passes),
                          .skip = std::move(skip),
                          .exact = exact,
                          .trust_dims = trust_dims,
                          .freeze_initializers = freeze_initializers,
                          .dims = {dims.begin(), dims.end()},
                          .inputs = std::move(inputs),
                          .outputs = std::move(outputs),
                          .opset = opset,
                          .fp16 = fp16};
  for (const nb::handle item : input_shapes.items()) {
    const std::optional<Shape> shape = ToShapeOrUnknown(item[1]);
    if (!shape) RaiseWrongType(item[1], "a shape");
    options.input_shapes.emplace_back(Expect<std::string>(item[0], "a name"), *shape);
  }
  // The tuples keep the functions alive, so the options hold nothing that needs the GIL.
  bool has_proposed = false;
  for (const nb::handle rule : rules) {
    options.custom_rules.push_back({Expect<std::string>(rule.attr("name"), "a name"),
                                    Expect<std::string>(rule.attr("pattern"), "a pattern"),
                                    [&, rule](const Match& match, Patch& patch) {
                                      Rewrite rewrite = CallRule(rule, model, match, patch);
                                      has_proposed = rewrite.refusal.empty();
                                      return rewrite;
                                    },
                                    Expect<bool>(rule.attr("changes_rounding"), "a bool")});
  }
  for (const nb::handle pass : custom_passes) {
    options.custom_passes.push_back(
        {Expect<std::string>(nb::getattr(pass, "__name__", nb::str("custom")), "a name"),
         [pass](Model& current) { return CallPass(pass, current); }});
  }
  std::set<std::string> objections;
  options.observer = [&](const RewriteEvent& event) {
    if (!std::exchange(has_proposed, false) || event.refusal.empty()) return;
    objections.insert(
        absl::StrCat("a rewrite by ", Quote(event.pass), " was dropped: ", event.refusal));
  };

  OptimizeReport report;
  const Feed feed = {ToSource(data, &model->graph())};
  WithoutGil([&]() -> absl::Status {
    if (fp16) {
      ASSIGN_OR_RETURN(options.samples, SomeInputs(feed, model->graph()));
    }
    std::optional<Referee> referee;
    if (check_each) {
      Model sized = Clone(*model);
      if (options.inputs.empty()) RETURN_IF_ERROR(SetInputShapes(sized.graph(), options));
      ASSIGN_OR_RETURN(NamedData sample, SampleInputs(sized, feed));
      ASSIGN_OR_RETURN(sample, WithValuesAtCut(sized, std::move(sample), options.inputs));
      referee.emplace(*model, std::move(sample), Tolerance());
      options.review = std::bind_front(&Referee::Allows, &*referee);
    }
    ASSIGN_OR_RETURN(report, Optimize(*model, options));
    if (!referee) return absl::OkStatus();
    for (const Foul& foul : referee->fouls()) report.notes.push_back(foul.ToString());
    return absl::OkStatus();
  });
  report.notes.insert(report.notes.end(), objections.begin(), objections.end());
  return nb::make_tuple(Wrap(model), report.rewrites, report.notes);
}

void BindRuleArguments(nb::module_& module) {
  nb::class_<PyMatch>(module, "Match", nb::is_final(),
                      "One way in which a rule's pattern fits. It is valid until the rule returns.")
      .def_prop_ro(
          "root",
          [](const PyMatch& self) -> PyNode { return Wrap(self.owner(), &self.get().root()); },
          "The outermost node, whose outputs the rule replaces.")
      .def_prop_ro(
          "opset", [](const PyMatch& self) { return self.get().opset(); },
          "The model's version of ONNX's own domain.")
      .def(
          "__getitem__",
          [](const PyMatch& self, const std::string& name) -> PyValue {
            const Value* value = self.get()[name];
            if (!value) throw nb::key_error(name.c_str());
            return Wrap(self.owner(), value);
          },
          "The value of a name in the pattern.");
  nb::class_<PyPatch>(module, "Patch", nb::is_final(),
                      "What a rule proposes. Nothing of it stays unless the rule returns it.")
      .def(
          "add",
          [](PyPatch& self, const std::string& op_type, const PyInputs& inputs,
             const PyAttributes& attributes, const std::string& domain) -> PyValue {
            return Wrap(self.owner(), self.AddMulti(op_type, inputs, attributes, domain, 1)[0]);
          },
          "op_type"_a, "inputs"_a, "attributes"_a = nb::none(), nb::kw_only(), "domain"_a = "",
          "Adds a node, and returns its output with the inferred type.")
      .def(
          "add_multi",
          [](PyPatch & self, const std::string& op_type, const PyInputs& inputs,
             const PyAttributes& attributes, const std::string& domain, int64_t num_outputs)
              ->Py<"tuple[Value, ...]"> {
                return WrapAll(self.owner(),
                               self.AddMulti(op_type, inputs, attributes, domain, num_outputs));
              },
          "op_type"_a, "inputs"_a, "attributes"_a = nb::none(), nb::kw_only(), "domain"_a = "",
          "num_outputs"_a, "Adds a node with several outputs.")
      .def("constant", &PyPatch::Constant, "value"_a, "An initializer with these elements.");
}

}  // namespace

void BindOptimize(nb::module_& module) {
  BindRuleArguments(module);
  module.def("_optimize", OptimizeCopy, "model"_a, "passes"_a.none(), "skip"_a, "exact"_a,
             "trust_dims"_a, "freeze_initializers"_a, "input_shapes"_a, "dims"_a, "rules"_a,
             "custom_passes"_a, "inputs"_a, "outputs"_a, "opset"_a, "fp16"_a, "check_each"_a,
             "data"_a.none());
  module.def("_list_passes", [] {
    nb::list rows;
    for (const PassInfo& pass : ListPasses()) {
      rows.append(nb::make_tuple(std::string(pass.name), std::string(pass.family),
                                 std::string(pass.summary), pass.is_exact, pass.is_opt_in));
    }
    return rows;
  });
}

}  // namespace onnx_opt::python
