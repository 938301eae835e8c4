#include "onnx_opt/runtime/check/input_values.h"

#include <algorithm>
#include <array>

#include "onnx_opt/ops/convert.h"
#include "onnx_opt/ops/random/generator.h"

namespace onnx_opt {
namespace {

// A float input this small is a setting, such as a speed or a temperature, rather than data.
constexpr int64_t kMaxSettingSize = 4;
constexpr int kItemsPerSequence = 3;
constexpr std::array kWords = {"a", "the", "Model", "runs", "42", "on two words"};

class Maker {
 public:
  Maker(const InputSpec& spec, const Ints& dims, const ValueRecipe& recipe)
      : spec_(spec), dims_(dims), recipe_(recipe), random_(recipe.seed) {}

  absl::StatusOr<Datum> Make(const Type& type) {
    if (!type.element) return MakeTensor();
    if (type.kind == Type::Kind::kOptional) return Flag() ? Make(*type.element) : Datum();
    std::vector<Datum> items(kItemsPerSequence);
    for (Datum& item : items) {
      ASSIGN_OR_RETURN(item, Make(*type.element));
    }
    return Datum::Sequence(spec_.dtype, std::move(items));
  }

 private:
  // True, then false, then both by turns among the inputs.
  bool Flag() const { return (recipe_.round < 2 ? recipe_.round : recipe_.position) % 2 == 0; }
  int64_t Below(int64_t bound) { return static_cast<int64_t>(random_.Uniform() * bound); }
  // In the upper half of [1, bound].
  int64_t MostOf(int64_t bound) { return bound - Below((bound + 1) / 2); }

  absl::StatusOr<Tensor> MakeTensor() {
    const bool is_text = spec_.dtype == DType::kString;
    ASSIGN_OR_RETURN(Tensor tensor,
                     Tensor::Allocate(is_text ? DType::kString : DType::kDouble, dims_));
    if (is_text) {
      std::generate_n(tensor.mutable_data<std::string>(), tensor.size(),
                      [&] { return kWords[Below(kWords.size())]; });
      return tensor;
    }
    const std::span elements(tensor.mutable_data<double>(), tensor.size());
    const int64_t row_size = dims_.empty() ? 1 : dims_.back();
    if (spec_.role == InputRole::kMask) {
      FillMask(elements, row_size);
    } else {
      for (int64_t i = 0; i < tensor.size(); ++i) {
        elements[i] = IsInteger(spec_.dtype) ? Integer(i, row_size) : Real(tensor.size());
      }
    }
    return Convert(tensor, spec_.dtype);
  }

  // Ones and then zeros, like padding: a row without any one makes attention meaningless.
  void FillMask(std::span<double> elements, int64_t row_size) {
    const bool is_flag = spec_.dtype == DType::kBool && elements.size() == 1;
    for (size_t first = 0; first < elements.size(); first += row_size) {
      const int64_t ones = is_flag ? Flag() : MostOf(row_size);
      for (int64_t i = 0; i < row_size; ++i) elements[first + i] = i < ones;
    }
  }

  double Real(int64_t count) {
    if (recipe_.style != ValueStyle::kVaried) return 0.1 + 0.9 * random_.Uniform();
    return count <= kMaxSettingSize ? 0.5 + random_.Uniform() : random_.Normal();
  }

  int64_t Integer(int64_t offset, int64_t row_size) {
    const bool is_varied = recipe_.style == ValueStyle::kVaried;
    if (recipe_.style == ValueStyle::kPlain) return spec_.role == InputRole::kIndex ? 0 : 1;
    const int bits = BitWidth(spec_.dtype);
    const int64_t representable = int64_t{1} << std::min(bits - !IsUnsigned(spec_.dtype), 53);
    switch (spec_.role) {
      case InputRole::kIndex:
        return Below(std::min({spec_.table_size, representable, is_varied ? INT64_MAX : 2}));
      case InputRole::kLength:
        return offset == 0 ? recipe_.max_length : MostOf(recipe_.max_length);
      case InputRole::kPosition:
        return offset % row_size;
      default:
        if (!is_varied) return Below(2);
        // Narrow integers are pixels or quantized values; wide ones are counts of something.
        return bits <= 8 ? Below(representable) : 1 + Below(4);
    }
  }

  const InputSpec& spec_;
  const Ints& dims_;
  const ValueRecipe& recipe_;
  Generator random_;
};

}  // namespace

absl::StatusOr<Datum> MakeInput(const InputSpec& spec, const Ints& dims,
                                const ValueRecipe& recipe) {
  return Maker(spec, dims, recipe).Make(spec.value->type());
}

}  // namespace onnx_opt
