#include "onnx_opt/passes/rules/fusable.h"

#include <algorithm>

#include "onnx_opt/passes/rules/query.h"

namespace onnx_opt {

bool IsAttentionMaskStep(const Node& node) {
  const Node* last = &node;
  for (int step = 0; step < 4 && last && !last->Is("Mul"); ++step) last = SoleUser(last->output());
  const Node* inverted = last && last->Is("Mul") ? ProducedBy(last->input(0), "Sub") : nullptr;
  if (!inverted || ScalarOf(inverted->input(0)) != 1.0 || !(ScalarOf(last->input(1)) <= -1000.0))
    return false;
  const Node* cast = ProducedBy(inverted->input(1), "Cast");
  const Node* second = ProducedBy(cast ? cast->input(0) : inverted->input(1), "Unsqueeze");
  const Node* first = second ? ProducedBy(second->input(0), "Unsqueeze") : nullptr;
  return first && first->input(0)->rank() == 2;
}

bool FeedsMaskedAttention(const Value* value) {
  for (int step = 0; step < 8; ++step) {
    const Node* user = SoleUser(value);
    if (!user || user->Is("Softmax")) break;
    // DistilBERT's mask is expanded to the scores, and GPT-2's is cut from a constant triangle.
    if (user->Is("Where") &&
        (ProducedBy(user->input(0), "Expand") || ProducedBy(user->input(0), "Slice")))
      return true;
    for (const Value* input : user->Is("Add") ? user->inputs() : std::span<Value* const>()) {
      if (ProducedBy(input, "Mul") && IsAttentionMaskStep(*input->producer())) return true;
    }
    value = user->output();
  }
  return false;
}

bool EndsWrittenOutOperator(const Node& node) {
  const auto reaches = [](const auto& self, const Node& from, int steps) -> bool {
    return std::ranges::any_of(from.inputs(), [&](const Value* input) {
      const Node* producer = input ? input->producer() : nullptr;
      if (!producer || producer->num_inputs() > 2) return false;
      if (producer->Is("Erf") || producer->Is("Tanh") || producer->Is("Sqrt")) return true;
      const bool is_arithmetic =
          producer->Is("Mul") || producer->Is("Add") || producer->Is("Div") || producer->Is("Cast");
      return is_arithmetic && steps > 1 && self(self, *producer, steps - 1);
    });
  };
  return reaches(reaches, node, 3);
}

}  // namespace onnx_opt
