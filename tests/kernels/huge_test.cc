// Tensors of more than 2^31 elements. These need 7 GB, and so run only when asked for:
//   ./dev test //tests/kernels --test_arg='[huge]'
#include <cstring>

#include "tests/kernels/backends.h"

namespace onnx_opt {
namespace {

// Zeros, but for the last element.
Tensor EndingInSeven(const Ints& dims) {
  const int64_t size = Ok(CheckedElementCount(dims));
  Tensor x = Tensor::Wrap(DType::kUint8, dims, {std::calloc(size, 1), std::free});
  x.mutable_data<uint8_t>()[size - 1] = 7;
  return x;
}

Tensor RunOnce(Device* device, std::string_view text, const NamedData& inputs) {
  const Model model = Parse(text);
  return Ok(Ok(Session::Create(model)).Run(inputs, {.device = device}))[0].datum.tensor();
}

TEST_CASE("Pad takes more than 2^31 elements", "[.huge]") {
  Device* device = EACH_DEVICE();
  const Tensor y = RunOnce(
      device, R"(g (x) => (y) <int64[4] pads = {0,1,1,1}> { y = Pad<mode = "edge">(x, pads) })",
      {{"x", EndingInSeven({1 << 16, (1 << 15) + 1})}});
  const auto at = [&](int64_t row, int64_t column) {
    return y.data<uint8_t>()[(y.dim(0) + row + 1) * y.dim(1) + column];
  };
  CHECK(Ints{at(-1, -1), at(-1, -3), at(-2, -1), at(-2, -2), at(-3, -1)} == Ints{7, 0, 7, 7, 0});
}

TEST_CASE("GridSample takes more than 2^31 elements", "[.huge]") {
  Device* device = EACH_DEVICE();
  const char* text = R"(
    g (x, grid) => (y) { y = GridSample<mode = "nearest", padding_mode = "border">(x, grid) })";
  // In one plane, and in many.
  for (const Ints& dims : {Ints{1, 1, 1 << 16, (1 << 15) + 1}, {1, 33, 1 << 13, 1 << 13}}) {
    const Tensor y = RunOnce(device, text,
                             {{"x", EndingInSeven(dims)}, {"grid", T("float[1,1,2,2] {0,0,2,2}")}});
    CHECK(y.data<uint8_t>()[y.size() - 2] == 0);
    CHECK(y.data<uint8_t>()[y.size() - 1] == 7);
  }
}

}  // namespace
}  // namespace onnx_opt
