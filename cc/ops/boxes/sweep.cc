// The boxes family's cases in the sweep of cc/tests.
#include "cc/tests/random_cases.h"

namespace warp_ops::testing {
namespace {

struct BoxCases : RandomCases {
  explicit BoxCases(int seed) : RandomCases(seed) {
    first_ = false;
    const Shape size = Sizes(2, 1600), bins = Sizes(2, Pick({1, 50}));
    Shape order(4);
    for (int64_t& each : order) each = Between(0, 7) == 0;
    attributes_.numbers = {
        {"sampling_ratio", {Pick({0, 0, 0, 1, 2, 2, 5})}}, {"aligned", {Between(0, 1)}}, {"order", order}};
    attributes_.reals = {{"spatial_scale", {Pick({1.0, 1.0, 0.5, 0.7})}}};
    const int64_t lists = Between(0, 3) ? batch_ : 1, count = Pick({0, 1, 5, 20, 150});
    // Most of these are reversed along some axis, so a share of them is put in order.
    Tensor boxes = Coordinates({lists, count, 4}, -6, Max(size[0], size[1]) + 6);
    for (int64_t i = 0; i < boxes.size(); ++i) {
      if (i % 4 >= 2 || Between(0, 4) == 0 || !(boxes.Get(i) > boxes.Get(i + 2))) continue;
      const double high = boxes.Get(i);
      boxes.Set(i, boxes.Get(i + 2));
      boxes.Set(i + 2, high);
    }
    const Tensor means = Add("WarpOpsRoiAlign", {Images(size, Channels()), boxes, Size(bins)}, {type_});
    Add("WarpOpsRoiAlignAdjoint", {means, boxes, Size(size)}, {type_});
  }
};

const bool kAdded = AddToSweep<BoxCases>("boxes", 1);

}  // namespace
}  // namespace warp_ops::testing
