// What the calls of a model's functions come to, found without writing them out.
#include <algorithm>
#include <unordered_map>

#include "onnx_opt/runtime/program.h"

namespace onnx_opt {
namespace {

constexpr int kMaxCallDepth = 100;
// Deeper graphs could be saved, but not loaded again.
constexpr double kMaxGraphDepth = 130;
// Calls may add kFreeNodes, and kMaxFactor for each node that is written down, up to kMaxNodes.
constexpr double kFreeNodes = 100'000;
constexpr double kMaxFactor = 1000;
constexpr double kMaxNodes = 10'000'000;
// Long lists and names are copied with their node, so these many bytes count as a node.
constexpr double kNodeBytes = 512;

// What a piece of a model comes to. In double, since it can grow exponentially.
struct Extent {
  double nodes = 0;
  // The places at which an attribute of the enclosing function's call is put in.
  double references = 0;
  // Of graphs within graphs.
  double depth = 0;

  void Add(const Extent& other) {
    *this = {nodes + other.nodes, references + other.references, std::max(depth, other.depth)};
  }
  void Cover(const Extent& other) {
    *this = {std::max(nodes, other.nodes), std::max(references, other.references),
             std::max(depth, other.depth)};
  }
};

// Tensors share their elements.
size_t CopiedBytes(const Attribute& attribute) {
  const auto bytes = []<typename T>(const T& payload) -> size_t {
    if constexpr (std::is_same_v<T, std::vector<std::string>>) {
      size_t sum = 0;
      for (const std::string& text : payload) sum += sizeof(std::string) + text.size();
      return sum;
    } else if constexpr (requires { payload.front(); }) {
      return payload.size() * sizeof payload.front();
    }
    return 0;
  };
  return attribute.name.size() + std::visit(bytes, attribute.payload);
}

size_t CopiedBytes(const Node& node) {
  size_t bytes = node.name().size() + node.inputs().size_bytes();
  for (const Value* output : node.outputs()) bytes += output ? 64 + output->name().size() : 0;
  return bytes;
}

absl::Status TooDeep() {
  return Invalid("the model's functions nest graphs more than ", kMaxGraphDepth, " deep");
}

// Visits each function once.
class Surveyor {
 public:
  explicit Surveyor(const Model& model) {
    for (const Function& function : model.functions) callees_[function.id.index()] = {&function};
  }

  double written() const { return written_; }

  absl::StatusOr<Extent> Measure(const Graph& graph) {
    Extent total = {Own(graph.initializers().size() * kNodeBytes)};
    for (const Node* node : graph) {
      Extent attributes, largest;
      for (const Attribute& attribute : node->attributes()) {
        ASSIGN_OR_RETURN(const Extent extent, Measure(attribute));
        attributes.Add(extent);
        largest.Cover(extent);
      }
      total.nodes += Own(std::max<double>(CopiedBytes(*node), kNodeBytes));
      total.Add(attributes);
      const auto found = callees_.find(node->op().index());
      if (found == callees_.end()) continue;
      RETURN_IF_ERROR(Survey(found->second));
      const Extent& body = found->second.body;
      largest.Cover(found->second.largest_default);
      if (body.references == 0) largest = {};
      total.Add({body.nodes + body.references * largest.nodes, body.references * largest.references,
                 body.depth + largest.depth});
    }
    return total;
  }

 private:
  struct Callee {
    const Function* function;
    enum { kUnseen, kOpen, kDone } state = kUnseen;
    Extent body, largest_default;
    int call_depth = 0;
  };

  double Own(double bytes) {
    written_ += bytes / kNodeBytes;
    return bytes / kNodeBytes;
  }

  absl::StatusOr<Extent> Measure(const Attribute& attribute) {
    if (!attribute.reference.empty()) return Extent{.references = 1};
    Extent total = {Own(CopiedBytes(attribute))};
    for (const auto& graph : attribute.graphs()) {
      if (++open_graphs_ > kMaxGraphDepth) return TooDeep();
      ASSIGN_OR_RETURN(Extent inner, Measure(*graph));
      --open_graphs_;
      if (++inner.depth > kMaxGraphDepth) return TooDeep();
      total.Add(inner);
    }
    return total;
  }

  absl::Status Survey(Callee& callee) {
    const Function& function = *callee.function;
    const std::string name = Quote(function.id.ToString());
    if (callee.state == Callee::kOpen)
      return Invalid("the function ", name, " calls itself without end");
    if (std::ssize(callers_) + callee.call_depth >= kMaxCallDepth)
      return Invalid("calls are nested more than ", kMaxCallDepth, " deep at ", name);
    if (callee.state == Callee::kUnseen) {
      callee.state = Callee::kOpen;
      callers_.push_back(&callee);
      ASSIGN_OR_RETURN(callee.body, Measure(*function.body));
      for (const Attribute& attribute : function.attribute_defaults) {
        ASSIGN_OR_RETURN(const Extent extent, Measure(attribute));
        callee.largest_default.Cover(extent);
      }
      callers_.pop_back();
      callee.state = Callee::kDone;
    }
    if (!callers_.empty())
      callers_.back()->call_depth = std::max(callers_.back()->call_depth, callee.call_depth + 1);
    return absl::OkStatus();
  }

  std::unordered_map<int, Callee> callees_;
  std::vector<Callee*> callers_;
  int open_graphs_ = 0;
  double written_ = 0;
};

}  // namespace

absl::Status CheckExpansion(const Model& model) {
  if (model.functions.empty()) return absl::OkStatus();
  Surveyor surveyor(model);
  ASSIGN_OR_RETURN(const Extent extent, surveyor.Measure(model.graph()));
  if (extent.depth > kMaxGraphDepth) return TooDeep();
  const double written = surveyor.written();
  const double limit = written + std::min(kFreeNodes + kMaxFactor * written, kMaxNodes);
  if (extent.nodes <= limit) return absl::OkStatus();
  return Invalid("the model's functions expand to more than ", static_cast<int64_t>(limit),
                 " nodes");
}

}  // namespace onnx_opt
