// The stereo family's cases in the sweep of cc/tests.
#include "cc/tests/random_cases.h"

namespace warp_ops::testing {
namespace {

struct StereoCases : RandomCases {
  explicit StereoCases(int seed) : RandomCases(seed) {
    first_ = false;
    const Shape size = Sizes(2, 400);
    const int64_t levels = Between(1, 5), width = Between(1, 200), lookups = Pick({1, 1, 2, 7});
    attributes_.numbers = {{"radius", {Pick({0, 1, 4, 20})}},
                           {"order", {Between(0, 3) == 0}},
                           {"N", {levels}},
                           {"lookups", {lookups}}};
    std::vector<Tensor> inputs;
    Shape lengths;
    for (int level = 0; level < levels; ++level)
      inputs.push_back(Images(size, lengths.emplace_back(width >> level)));
    inputs.push_back(Coordinates(
        Image{Between(0, 3) ? batch_ : 1, {lookups * size[0], size[1]}, 1}.ToShape(false), -9, width + 9));
    const Tensor windows = Add("WarpOpsStereoLookup", inputs, {type_});
    Add("WarpOpsStereoScatter", {windows, inputs.back(), Size(lengths)}, std::vector<DType>(levels, type_));
  }
};

const bool kAdded = AddToSweep<StereoCases>("stereo", 1);

}  // namespace
}  // namespace warp_ops::testing
