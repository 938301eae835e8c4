#include "onnx_opt/runtime/session.h"

#include "onnx_opt/python/handles.h"
#include "onnx_opt/python/samples.h"
#include "onnx_opt/python/tensors.h"

namespace onnx_opt::python {
namespace {

using PyFeed = Py<"collections.abc.Mapping[str, typing.Any]">;

class PySession {
 public:
  PySession(const PyModelLike& source, const std::optional<std::vector<std::string>>& outputs)
      : model_(PrivateModel(source)) {
    WithoutGil([&]() -> absl::Status {
      ASSIGN_OR_RETURN(session_,
                       Session::Create(*model_, {outputs.value_or(std::vector<std::string>())}));
      return absl::OkStatus();
    });
  }

  Py<"dict[str, typing.Any]"> Run(const PyFeed& feed, uint64_t seed) const {
    const NamedData inputs = BorrowData(feed, model_->graph());
    NamedData outputs;
    WithoutGil([&]() -> absl::Status {
      ASSIGN_OR_RETURN(outputs, session_->Run(inputs, {.seed = seed}));
      return absl::OkStatus();
    });
    nb::dict results;
    for (const auto& [name, datum] : outputs) results[nb::cast(name)] = ToPython(datum);
    return results;
  }

 private:
  std::shared_ptr<const Model> model_;
  std::optional<Session> session_;
};

}  // namespace

void BindSession(nb::module_& module) {
  nb::class_<PySession>(module, "Session",
                        "A model that is ready to run, from any number of threads at once. Later "
                        "edits of the model do not affect it.")
      .def(nb::init<const PyModelLike&, const std::optional<std::vector<std::string>>&>(),
           "model"_a, "outputs"_a = nb::none(), "`outputs` may name any values of the main graph.")
      .def("run", &PySession::Run, "inputs"_a, nb::kw_only(), "seed"_a = 0,
           "Takes and gives arrays by name. Sequences are lists, and maps are dicts.");
}

}  // namespace onnx_opt::python
