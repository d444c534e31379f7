// The camera family's cases in the sweep of cc/tests.
#include "cc/tests/random_cases.h"

namespace warp_ops::testing {
namespace {

struct CameraCases : RandomCases {
  explicit CameraCases(int seed) : RandomCases(seed) {
    const DType type = AccType(type_);
    const Shape size = Sizes(2, 4000), shape{batch_, size[0], size[1], Pick({0, 1, 1, 2, 7})};
    // Depths are of ordinary size or holes, as a far point would set the scale of the comparison.
    Tensor depth = Noise(shape, type), matrix = Noise({Pick<int64_t>({1, batch_}), 3, 4}, type);
    const bool holes = Between(0, 1);
    for (int64_t i = 0; i < depth.size(); ++i)
      depth.Set(i, holes && Between(0, 9) == 0 ? Pick<double>({0, -1, NAN, INFINITY}) : 2 + depth.Get(i));
    for (int64_t i = 0; i < matrix.size(); ++i) {
      if (i % 12 >= 8) matrix.Set(i, i % 4 < 2 ? matrix.Get(i) / 1000 : 2 + matrix.Get(i));
    }
    const bool return_depth = Between(0, 1);
    attributes_.numbers["return_depth"] = {return_depth};
    const Shape coords = Add("WarpOpsReproject", {depth, matrix}, {type, type}).operand.shape;
    const Tensor new_depth = Noise({batch_, size[0], size[1], return_depth * shape[3]}, type);
    Add("WarpOpsReprojectGrad", {depth, matrix, Noise(coords, type), new_depth}, {type, type});
  }
};

const bool kAdded = AddToSweep<CameraCases>("cameras", 1);

}  // namespace
}  // namespace warp_ops::testing
