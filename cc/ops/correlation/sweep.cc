// The correlation family's cases in the sweep of cc/tests.
#include "cc/tests/random_cases.h"

namespace warp_ops::testing {
namespace {

struct CorrelationCases : RandomCases {
  explicit CorrelationCases(int seed) : RandomCases(seed) {
    const int64_t groups = Pick({1, 1, 1, 3}), rows = Pick({1, 1, 3, 9, 11}),
                  columns = Pick({1, 5, 9, 9, 21, 27, 60});
    const int64_t y = Between(-rows, 1), x = Between(-columns, 1), channels = groups * Channels();
    const bool patch = Between(0, 4) == 0;
    attributes_.strings["normalize"] = "sqrt";
    attributes_.numbers = {{"window", {y, y + rows - 1, x, x + columns - 1}},
                           {"dilation", {Pick({1, 1, 2, 3})}},
                           {"groups", {groups}},
                           {"kernel_size", {patch ? 3 : 1}},
                           {"stride", {patch ? Between(1, 3) : 1}},
                           {"margin", {patch ? Between(-2, 0) : 0}}};
    const int64_t widest = Clamp<int64_t>(1'000'000 / (rows * columns * channels), 9, Pick({75, 75, 300}));
    const Shape size{Between(1, 11), Between(1, widest)};
    const Tensor a = Images(size, channels), b = Images(size, channels);
    const Tensor volume = Add("WarpOpsWindowDot", {a, b}, {type_});
    Add("WarpOpsWindowGather", {volume, b}, {type_});
    Add("WarpOpsWindowScatter", {volume, a}, {type_});
  }
};

struct VolumeCases : RandomCases {
  explicit VolumeCases(int seed) : RandomCases(seed) {
    first_ = false;
    const int64_t groups = Pick({1, 1, 3}), channels = groups * Channels();
    Shape window;
    for (int axis = 0; axis < 3; ++axis) {
      const int64_t count = Pick({1, 2, 3, 3, 5}), low = Between(-count, 1);
      window.insert(window.end(), {low, low + count - 1});
    }
    attributes_.strings["normalize"] = "sqrt";
    attributes_.numbers = {{"window", window}, {"dilation", {Pick({1, 1, 2})}}, {"groups", {groups}}};
    const Shape size = Sizes(3, 40'000 / (channels + 8));
    const Tensor a = Images(size, channels), b = Images(size, channels),
                 volume = Add("WarpOpsVolumeDot", {a, b}, {type_});
    Add("WarpOpsVolumeGather", {volume, b}, {type_});
    Add("WarpOpsVolumeScatter", {volume, a}, {type_});
  }
};

const bool kVolumes = AddToSweep<VolumeCases>("volumes", 1);
const bool kAdded = AddToSweep<CorrelationCases>("correlation", 2);

}  // namespace
}  // namespace warp_ops::testing
