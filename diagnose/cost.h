#pragma once

#include "onnx_opt/ir/model.h"

namespace onnx_opt {

// What one run takes, in terms of the inputs' named dims, of which equal names mean equal sizes.
struct Cost {
  static Cost Of(const Model& model);

  // Elements of the weights: of all constants but those of int64 and bool, and single numbers.
  int64_t parameters = 0;
  // Of the main graph's matrix products, convolutions, attention and recurrent layers.
  Dim multiply_adds = 0;
  // What is alive at once if the nodes run in order and reshapes copy nothing. Of the candidates it
  // is the one that is largest when each dim is kProbeSize.
  Dim peak_bytes = 0;
  // Whether both count all they should. Sizes that depend on data, loops and branches do not.
  bool is_complete = true;

  static constexpr int64_t kProbeSize = 128;
};

}  // namespace onnx_opt
