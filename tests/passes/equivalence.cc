#include "tests/passes/equivalence.h"

#include <cmath>
#include <map>

#include "onnx_opt/ir/clone.h"
#include "onnx_opt/ir/names.h"
#include "onnx_opt/ir/traverse.h"
#include "onnx_opt/ir/verify.h"
#include "onnx_opt/ops/convert.h"
#include "onnx_opt/passes/inference.h"
#include "onnx_opt/runtime/compare.h"
#include "onnx_opt/runtime/session.h"
#include "onnx_opt/tests/support/run.h"
#include "tests/passes/sketch.h"

namespace onnx_opt {
namespace {

// Sums cancel, so an error is measured against the largest element too.
Tolerance RoundingTolerance(const Datum& expected) {
  if (!expected.is_tensor() || !IsFloat(expected.tensor().dtype())) return {};
  const double relative = BitWidth(expected.tensor().dtype()) <= 16 ? 2e-2 : 1e-4;
  double largest = 1;
  const Tensor numbers = Convert(expected.tensor(), DType::kDouble).value();
  for (const double number : numbers.elements<double>()) {
    if (std::isfinite(number)) largest = std::max(largest, std::abs(number));
  }
  return {relative, relative * largest};
}

std::string Describe(const NamedData& feed) {
  std::string text = "with";
  for (const auto& [name, datum] : feed) absl::StrAppend(&text, " ", name, " ", datum.type());
  return text;
}

absl::Status CheckSameResults(const Model& optimized, const Model& original, bool exact,
                              const std::vector<NamedData>& feeds) {
  ASSIGN_OR_RETURN(const Session before, Session::Create(original));
  ASSIGN_OR_RETURN(const Session after, Session::Create(optimized));
  absl::Status result = Invalid("there are no feeds");
  for (const NamedData& feed : feeds) {
    const absl::StatusOr<NamedData> wanted = before.Run(feed);
    if (!wanted.ok()) {
      if (&feed == feeds.data()) result = Annotate(wanted.status(), "the original never runs");
      continue;
    }
    result = absl::OkStatus();
    const absl::StatusOr<NamedData> got = after.Run(feed);
    if (!got.ok()) return Annotate(got.status(), Describe(feed));
    if (got->size() != wanted->size()) return Invalid("the number of outputs has changed");
    for (size_t i = 0; i < got->size(); ++i) {
      const auto& [name, datum] = (*wanted)[i];
      const Comparison comparison =
          Compare((*got)[i].datum, datum, exact ? Tolerance{0, 0} : RoundingTolerance(datum));
      if ((*got)[i].name != name) return Invalid(name, " has been renamed");
      if (!comparison.ok()) return Invalid(Describe(feed), ", ", name, ": ", comparison.ToString());
    }
  }
  return result;
}

// The sizes that one run gives to symbols.
class Bindings {
 public:
  // A symbol that is met alone for the first time takes the value.
  bool Agree(const Dim& dim, int64_t actual) {
    if (!dim.is_known()) return true;
    if (const DimAtom* atom = dim.atom(); atom && atom->kind == DimAtom::Kind::kSymbol) {
      sizes_.try_emplace(atom->id, actual);
    }
    const Dim value = dim.Substitute([&](const DimAtom& atom) -> std::optional<Dim> {
      if (atom.kind != DimAtom::Kind::kSymbol || !sizes_.contains(atom.id)) return std::nullopt;
      return sizes_[atom.id];
    });
    return dim.range().min <= actual && actual <= dim.range().max &&
           !ProvablyDifferent(value, actual);
  }

  bool Agree(const Type& type, const Tensor& tensor) {
    bool agrees = !IsKnown(type.dtype) || type.dtype == tensor.dtype();
    if (type.shape && type.rank() != tensor.rank()) return false;
    for (int i = 0; i < type.rank(); ++i) agrees &= Agree(type.dim(i), tensor.dim(i));
    const Ints elements = type.contents ? tensor.ToInts().value_or(Ints()) : Ints();
    for (size_t i = 0; i < elements.size(); ++i) agrees &= Agree(type.contents->at(i), elements[i]);
    return agrees;
  }

 private:
  std::map<uint64_t, int64_t> sizes_;
};

}  // namespace

NamedData Feed(const Model& model, const Ints& sizes, uint64_t seed, bool names_bind) {
  std::map<std::string, int64_t> named;
  size_t turn = 0;
  NamedData feed;
  for (Value* input : model.graph().inputs()) {
    // Odd seeds leave out the inputs that have a default.
    if (input->is_initializer() && (seed % 2 == 1 || model.ir_version < 4)) continue;
    Ints dims;
    for (const Dim& dim : SketchedShape(*input)) {
      const std::string name = dim.ToString();
      if (!dim.is_constant() && !(names_bind && dim.is_known() && named.contains(name))) {
        named[name] = sizes[turn++ % sizes.size()];
      }
      dims.push_back(dim.is_constant() ? dim.value() : named[name]);
    }
    feed.push_back(
        {input->name(), RandomTensor(IsKnown(input->dtype()) ? input->dtype() : DType::kFloat, dims,
                                     seed * 64 + feed.size())});
  }
  return feed;
}

std::vector<NamedData> Feeds(const Model& model, uint64_t seed) {
  std::vector<NamedData> feeds;
  for (const Ints& sizes : {Ints{5, 7, 2}, {2, 3, 4}, {1}, {0, 3}, {4, 0}, {1, 6}, {6, 1}}) {
    feeds.push_back(Feed(model, sizes, ++seed));
  }
  feeds.push_back(Feed(model, {1, 3}, ++seed, /*names_bind=*/false));
  feeds.push_back(Feed(model, {2, 2, 1}, ++seed, /*names_bind=*/false));
  return feeds;
}

absl::StatusOr<Model> OptimizeChecked(const Model& model, const OptimizeOptions& options,
                                      const std::vector<NamedData>& feeds) {
  Model optimized = Clone(model);
  absl::Status soundness;
  OptimizeOptions verifying = options;
  verifying.observer = [&](const RewriteEvent& event) {
    if (options.observer) options.observer(event);
    if (event.refusal.empty()) soundness.Update(Annotate(Verify(optimized), event.pass));
  };
  ASSIGN_OR_RETURN(const OptimizeReport report, Optimize(optimized, verifying));
  soundness.Update(Verify(optimized));
  RETURN_IF_ERROR(soundness);
  const auto explained = [&](const absl::Status& status) {
    std::string passes;
    for (const auto& [pass, count] : report.rewrites) absl::StrAppend(&passes, " ", pass);
    return Invalid(status.message(), "\nafter", passes, "\nas ", ToSketch(optimized.graph()));
  };
  for (const std::string& note : report.notes) {
    if (note.starts_with("stopped early")) return explained(Invalid(note));
  }
  if (const auto same = CheckSameResults(optimized, model, options.exact, feeds); !same.ok()) {
    return explained(same);
  }
  Model again = Clone(optimized);
  verifying.observer = nullptr;
  ASSIGN_OR_RETURN(const OptimizeReport second, Optimize(again, verifying));
  if (second.rewrites.empty()) return optimized;
  return explained(Invalid("a second run applies ", second.rewrites.begin()->first));
}

absl::Status CheckInference(const Model& model, const std::vector<NamedData>& feeds) {
  Model inferred = Clone(model), runnable = Clone(model);
  MakeNamesUnique(runnable.graph());
  SessionOptions options;
  for (const Value* value : DefinedValues(runnable.graph())) {
    options.outputs.push_back(value->name());
  }
  ASSIGN_OR_RETURN(const Session session, Session::Create(runnable, options));

  std::vector<Type> input_types;
  for (const Value* input : inferred.graph().inputs()) input_types.push_back(input->type());
  Inference inference(inferred, /*trust_dims=*/false);
  inference.Reset(input_types);
  inference.InferModel();
  const std::vector<Value*> values = DefinedValues(inferred.graph());
  for (const NamedData& feed : feeds) {
    const absl::StatusOr<NamedData> results = session.Run(feed);
    if (!results.ok()) continue;
    RETURN_IF_ERROR(inference.contradiction());
    Bindings bindings;
    for (size_t i = 0; i < values.size(); ++i) {
      const Datum& datum = (*results)[i].datum;
      if (!datum.is_tensor() || bindings.Agree(values[i]->type(), datum.tensor())) continue;
      const Node* node = values[i]->producer();
      return Invalid(Describe(feed), ", ", node ? node->op_type() : "an input", " gives ",
                     datum.type(), " but is inferred as ", values[i]->type(),
                     values[i]->type().contents ? ToString(*values[i]->type().contents) : "");
    }
  }
  return absl::OkStatus();
}

}  // namespace onnx_opt
