#include "onnx_opt/passes/rules/rearrangement.h"

#include <algorithm>

#include "onnx_opt/ops/tensor/layout.h"
#include "onnx_opt/passes/rules/emit.h"
#include "onnx_opt/passes/rules/query.h"

namespace onnx_opt {
namespace {

// The axes of `shape`, as runs whose products are the blocks' sizes, taken in `order`.
std::optional<Ints> AxesInOrder(const Shape& shape, const Shape& blocks, const Ints& order) {
  std::vector<Ints> axes(blocks.size());
  int64_t axis = 0;
  for (size_t block = 0; block < blocks.size(); ++block) {
    for (Dim product = 1; product != blocks[block]; product *= shape[axis++]) {
      if (axis == std::ssize(shape)) return std::nullopt;
      axes[block].push_back(axis);
    }
  }
  for (; axis < std::ssize(shape); ++axis) {
    if (shape[axis] != 1) return std::nullopt;
    axes.back().push_back(axis);
  }
  Ints result;
  for (const int64_t block : order)
    result.insert(result.end(), axes[block].begin(), axes[block].end());
  return result;
}

// Axes of size 1 can go anywhere. This sends them where `target` has its own, if that is all that
// stands between the permuted shape and the target.
Ints WithOnesPlaced(const Ints& permutation, const Shape& shape, const Shape& target) {
  if (shape.size() != target.size()) return permutation;
  Ints ones, others, placed;
  for (const int64_t axis : permutation) (shape[axis] == 1 ? ones : others).push_back(axis);
  std::ranges::sort(ones);
  for (const Dim& dim : target) {
    Ints& pool = dim == 1 ? ones : others;
    if (pool.empty() || shape[pool[0]] != dim) return permutation;
    placed.push_back(pool[0]);
    pool.erase(pool.begin());
  }
  return placed;
}

}  // namespace

Rearrangement::Rearrangement(const Shape& source) : source_(source), shape_(source) {
  for (int64_t axis = 0; axis < std::ssize(source); ++axis) {
    if (source[axis] != 1) factors_.push_back({source[axis], {axis}});
  }
}

auto Rearrangement::FactorsByAxis() const -> std::optional<std::vector<std::vector<Factor>>> {
  std::vector<Factor> rest(factors_.rbegin(), factors_.rend());
  std::vector<std::vector<Factor>> by_axis;
  for (Dim missing : shape_) {
    std::vector<Factor>& taken = by_axis.emplace_back();
    while (missing != 1) {
      if (rest.empty()) return std::nullopt;
      Factor& next = rest.back();
      taken.push_back(next);
      if (const std::optional<Dim> quotient = ExactDiv(missing, next.size)) {
        missing = *quotient;
        rest.pop_back();
      } else if (const std::optional<Dim> remainder = ExactDiv(next.size, missing)) {
        taken.back().size = std::exchange(missing, 1);
        taken.back().key.push_back(0);
        next.size = *remainder;
        next.key.push_back(1);
      } else {
        return std::nullopt;
      }
    }
  }
  return rest.empty() ? std::optional(by_axis) : std::nullopt;
}

bool Rearrangement::Transpose(const Ints& permutation) {
  const auto by_axis = FactorsByAxis();
  if (!by_axis) return false;
  factors_.clear();
  for (const int64_t axis : permutation)
    factors_.insert(factors_.end(), (*by_axis)[axis].begin(), (*by_axis)[axis].end());
  shape_ = Permute(shape_, permutation);
  return true;
}

const Value* Rearrangement::Emit(const Match& m, Patch& patch, const Value* x) const {
  // Factors that are neighbours both before and after move as one block.
  Ints by_key = Iota(std::ssize(factors_));
  std::ranges::sort(by_key, {}, [&](int64_t i) -> const Ints& { return factors_[i].key; });
  const Ints source_places = Inverse(by_key);
  Shape blocks;
  Ints block_places;
  for (size_t i = 0; i < factors_.size(); ++i) {
    if (i > 0 && source_places[i] == source_places[i - 1] + 1) {
      blocks.back() *= factors_[i].size;
    } else {
      blocks.push_back(factors_[i].size);
      block_places.push_back(source_places[i]);
    }
  }
  if (blocks.size() <= 1) return EmitReshape(m, patch, x, shape_);

  // Source block i is block backward[i] of the result, and result block i is source block
  // forward[i].
  Ints backward = Iota(std::ssize(blocks));
  std::ranges::sort(backward, {}, [&](int64_t i) { return block_places[i]; });
  const Ints forward = Inverse(backward);
  const Shape source_blocks = Permute(blocks, backward);

  if (const std::optional<Ints> axes = AxesInOrder(source_, source_blocks, forward)) {
    return EmitReshape(m, patch, EmitTranspose(patch, x, WithOnesPlaced(*axes, source_, shape_)),
                       shape_);
  }
  const std::optional<Ints> axes = AxesInOrder(shape_, blocks, backward);
  x = EmitReshape(m, patch, x, axes ? Permute(shape_, *axes) : source_blocks);
  if (!x) return nullptr;
  if (axes) return EmitTranspose(patch, x, Inverse(*axes));
  return EmitReshape(m, patch, EmitTranspose(patch, x, forward), shape_);
}

}  // namespace onnx_opt
