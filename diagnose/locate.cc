#include "onnx_opt/diagnose/locate.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "onnx_opt/diagnose/distance.h"
#include "onnx_opt/ir/clone.h"
#include "onnx_opt/ir/traverse.h"
#include "onnx_opt/runtime/session.h"
#include "onnx_opt/runtime/trace.h"

namespace onnx_opt {
namespace {

constexpr int64_t kFewElements = 16;

using ValueSet = std::unordered_set<const Value*>;

// The reference's values, to be found by name or by what they hold.
class Counterparts {
 public:
  explicit Counterparts(const std::vector<TracedValue>& trace) {
    for (const auto& [value, datum] : trace) {
      if (!IsNumeric(datum)) continue;
      by_name_[value->name()] = &datum.tensor();
      by_size_.emplace(std::pair(datum.tensor().size(), Measure::Of(datum.tensor()).norm),
                       &datum.tensor());
    }
  }

  const Tensor* Namesake(const Value& value, const Tensor& tensor) const {
    const auto found = by_name_.find(value.name());
    return found != by_name_.end() && found->second->dims() == tensor.dims() ? found->second
                                                                             : nullptr;
  }

  // The distance to the nearest one, if that is within `reach`; else infinity.
  double Nearest(const Tensor& tensor, double reach) const {
    const double norm = Measure::Of(tensor).norm;
    double nearest = INFINITY;
    const auto last = by_size_.upper_bound({tensor.size(), norm * (1 + 2 * reach)});
    for (auto each = by_size_.lower_bound({tensor.size(), norm * (1 - 2 * reach)});
         each != last && nearest > reach; ++each) {
      nearest = std::min(nearest, RelativeDistance(tensor, *each->second));
    }
    return nearest <= reach ? nearest : INFINITY;
  }

 private:
  std::unordered_map<std::string_view, const Tensor*> by_name_;
  std::multimap<std::pair<int64_t, double>, const Tensor*> by_size_;
};

// The values among `suspects` that reach one of `ends` through suspects alone.
ValueSet Upstream(std::vector<const Value*> ends, const ValueSet& suspects) {
  ValueSet reached;
  while (!ends.empty()) {
    const Value* value = ends.back();
    ends.pop_back();
    if (!value->producer() || !suspects.contains(value) || !reached.insert(value).second) continue;
    for (const Value* needed : Dependencies(*value->producer())) ends.push_back(needed);
  }
  return reached;
}

std::optional<Place> FirstNonFinite(const Graph& graph, const std::vector<TracedValue>& trace) {
  ValueSet nans, infinities;
  for (const auto& [value, datum] : trace) {
    const Measure measure = IsNumeric(datum) ? Measure::Of(datum.tensor()) : Measure();
    if (measure.has_nan) nans.insert(value);
    if (measure.has_infinity) infinities.insert(value);
  }
  // Masks hold infinities on purpose, so those count only if an output does.
  for (const ValueSet& suspects : {nans, infinities}) {
    const ValueSet reached = Upstream({graph.outputs().begin(), graph.outputs().end()}, suspects);
    for (const TracedValue& traced : trace) {
      if (reached.contains(traced.value)) return Place::Of(*traced.value);
    }
  }
  return std::nullopt;
}

}  // namespace

Place Place::Of(const Value& value, double error) {
  return {value.producer()->op().ToString(), value.producer()->name(), value.name(), error};
}

std::string Place::ToString() const {
  return absl::StrCat(Printable(op), " node", node.empty() ? "" : " " + Quote(node), ", output ",
                      Quote(value));
}

absl::StatusOr<Location> LocateParting(const Model& reference, const Model& candidate,
                                       const NamedData& inputs,
                                       const std::vector<std::string>& differing, uint64_t seed) {
  ASSIGN_OR_RETURN(const std::vector<TracedValue> wanted, Trace(reference, inputs, seed));
  ASSIGN_OR_RETURN(const std::vector<TracedValue> trace, Trace(candidate, inputs, seed));
  const Counterparts counterparts(wanted);
  Location location{.first_non_finite = FirstNonFinite(candidate.graph(), trace)};

  // Rounding adds up along the graph, so a value may be several times as far off as its inputs.
  std::unordered_map<const Value*, double> rounding, namesake_errors;
  ValueSet strangers;
  for (const auto& [value, datum] : trace) {
    if (!value->producer()) continue;
    double& inherited = rounding[value];
    for (const Value* needed : Dependencies(*value->producer()))
      inherited = std::max(inherited, rounding[needed]);
    const bool is_blamed =
        value->is_graph_output() && std::ranges::count(differing, value->name()) > 0;
    if (is_blamed || !IsNumeric(datum)) strangers.insert(value);
    if (!IsNumeric(datum)) continue;
    const double epsilon = Epsilon(datum.tensor().dtype());
    const double reach = epsilon == 0 ? 0 : std::min(std::max(100 * epsilon, 16 * inherited), 0.02);
    const Tensor* namesake = counterparts.Namesake(*value, datum.tensor());
    const double error = namesake ? RelativeDistance(datum.tensor(), *namesake)
                                  : counterparts.Nearest(datum.tensor(), reach);
    if (namesake) namesake_errors[value] = error;
    if (namesake || error <= reach) location.errors.push_back(Place::Of(*value, error));
    // A few numbers may equal some others by chance, which does not undo what went wrong before.
    const bool may_be_chance =
        !namesake && datum.tensor().size() < kFewElements &&
        std::ranges::any_of(
            value->producer()->inputs(),
            [&](const Value* v) {
              return strangers.contains(v) && !value->producer()->Is("Shape");
            });
    if (error > reach || may_be_chance) strangers.insert(value);
    if (error <= reach) inherited = std::max(inherited, error);
  }

  std::vector<const Value*> ends;
  for (const Value* output : candidate.graph().outputs()) {
    if (std::ranges::count(differing, output->name()) > 0) ends.push_back(output);
  }
  const ValueSet tainted = Upstream(ends, strangers);
  for (const auto& [value, datum] : trace) {
    if (!tainted.contains(value)) continue;
    const bool is_named = namesake_errors.contains(value);
    if (!location.culprit || is_named) {
      (location.culprit ? location.confirmed_at : location.culprit) =
          Place::Of(*value, is_named ? namesake_errors[value] : 0);
    }
    if (is_named) break;
  }
  return location;
}

absl::StatusOr<Location> LocateInDump(const Model& model, const DataSet& dump,
                                      const Tolerance& tolerance, uint64_t seed) {
  ASSIGN_OR_RETURN(const std::vector<TracedValue> trace, Trace(model, dump.inputs, seed));
  Location location{.first_non_finite = FirstNonFinite(model.graph(), trace)};

  // In a copy, each value that the dump has gives way to an input.
  std::unordered_map<std::string_view, const Datum*> dumped;
  for (const auto& [name, datum] : dump.expected) dumped[name] = &datum;
  Model cut = Clone(model);
  NamedData inputs = dump.inputs;
  SessionOptions options;
  std::vector<const Value*> values;
  for (Value* value : DefinedValues(cut.graph())) {
    if (!value->producer() || !dumped.contains(value->name())) continue;
    values.push_back(value);
    options.outputs.push_back(value->name());
    // No name in a file holds a zero byte.
    Value* given = cut.graph().AddInput(value->name() + '\0');
    inputs.push_back({given->name(), *dumped[value->name()]});
    for (const Use& use : std::vector(value->uses().begin(), value->uses().end()))
      use.node->SetInput(use.index, given);
  }
  if (std::ranges::all_of(values, &Value::is_graph_output)) return location;
  ASSIGN_OR_RETURN(const Session session, Session::Create(cut, options));
  ASSIGN_OR_RETURN(const NamedData results, session.Run(inputs, {.seed = seed}));
  for (size_t i = 0; i < values.size(); ++i) {
    const Datum &ours = results[i].datum, &theirs = *dumped[values[i]->name()];
    const bool is_numeric = IsNumeric(ours) && IsNumeric(theirs);
    const Place place =
        Place::Of(*values[i], is_numeric ? RelativeDistance(theirs.tensor(), ours.tensor()) : 0);
    location.errors.push_back(place);
    if (!location.culprit && !Compare(ours, theirs, tolerance).ok()) location.culprit = place;
  }
  return location;
}

}  // namespace onnx_opt
