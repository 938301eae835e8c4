// Sessions that run some nodes on a device.
#include "onnx_opt/runtime/profile.h"
#include "tests/kernels/backends.h"

namespace onnx_opt {
namespace {

// Checks that the device changes no output, and gives the operators that ran on it.
std::vector<std::string> RunOn(Device& device, const Model& model, Profile* profile = nullptr) {
  const Session session = Ok(Session::Create(model));
  const NamedData inputs = RandomInputs(model), expected = Ok(session.Run(inputs));
  std::vector<std::string> offloaded;
  const auto note = [&](const Node& node, bool is_on_device) {
    if (is_on_device) offloaded.push_back(node.op_type());
  };
  const NamedData outputs =
      Ok(session.Run(inputs, {.profile = profile, .device = &device, .on_placement = note}));
  for (size_t i = 0; i < outputs.size(); ++i) {
    REQUIRE(outputs[i].datum.tensor().is_loaded());
    CheckClose(outputs[i].datum, expected[i].datum);
  }
  return offloaded;
}

constexpr char kChain[] = R"(
  g (float[1,2,5,6] x, float[1,3,4,2] grid) => (y, shape) <int64[8] pads = {0,0,1,2,0,0,2,1}> {
    padded = Pad<mode = "reflect">(x, pads)
    shape = Shape(padded)
    once = GridSample(padded, grid)
    twice = GridSample<mode = "cubic">(once, grid)
    y = Relu(twice)
  })";

TEST_CASE("tensors stay on the device between its nodes") {
  Traffic traffic;
  RunOn(*EmulatedDevice(&traffic), Parse(kChain));
  CHECK(traffic.uploads == 2);
  CHECK(traffic.launches == 3);
  CHECK(traffic.downloads == 1);
}

TEST_CASE("a session says which nodes ran on the device") {
  Device& device = *DeviceOf(GENERATE(Backend::kEmulated, Backend::kGpu));
  Profile profile;
  CHECK(RunOn(device, Parse(kChain), &profile) ==
        std::vector<std::string>{"Pad", "GridSample", "GridSample"});
  CHECK(profile.ByNode().size() == 5);
  CHECK(RunOn(device, Parse(R"(
    g () => (y) <string[1] x = {"a"}, int64[2] pads = {1,1}> { y = Pad(x, pads) })"))
            .empty());
}

TEST_CASE("results of the device reach loops, branches, functions and other nodes' parameters") {
  Device& device = *DeviceOf(GENERATE(Backend::kEmulated, Backend::kGpu));
  const Model model = Parse(R"(
    <ir_version: 10, opset_import: ["" : 21, "local" : 1]>
    g (float[3] x) => (grown, all, called) <int64[1] one = {1}, int64[2] after = {0,1}, int64 n = {3}> {
      pads = Pad(one, after)
      outer = Pad<mode = "wrap">(x, pads)
      grown, all = Loop(n, , x) <body = body (int64 i, bool go, float[?] state) => (go, next, each) {
        next = Pad<mode = "edge">(state, pads)
        each = Pad(outer, after)
      }>
      called = local.Grow(outer, pads)
    }
    <domain: "local", opset_import: ["" : 21]>
    Grow (a, b) => (c) { c = Pad(a, b) })");
  CHECK(RunOn(device, model).size() == 9);
}

TEST_CASE("copies that are larger than the pinned buffers arrive whole") {
  Device& device = *DeviceOf(Backend::kGpu);
  const Tensor x = RandomTensor(DType::kDouble, {5'000'001});
  CHECK(SameBits(Ok(device.Download(Ok(device.Upload(x)))), x));
}

}  // namespace
}  // namespace onnx_opt
