// The lookup family's cases in the sweep of cc/tests.
#include "cc/tests/random_cases.h"

namespace warp_ops::testing {
namespace {

struct LookupCases : RandomCases {
  explicit LookupCases(int seed) : RandomCases(seed) {
    first_ = false;
    const Shape size = Sizes(2, 300), target = Sizes(2, 700);
    const int64_t channels = Channels();
    attributes_.strings["window_order"] = Pick({"xy", "yx"});
    attributes_.numbers = {
        {"radius", {Between(0, 4)}}, {"level", {Between(0, 2)}}, {"order", {Between(0, 3) == 0}}};
    const Tensor a = Images(size, channels), b = Images(target, channels);
    const Tensor coords =
        Coordinates(Image{Between(0, 3) ? batch_ : 1, size, 2}.ToShape(false), -6, Pick({4, 40}));
    const Tensor volume = Add("WarpOpsLookupDot", {a, b, coords}, {type_});
    Add("WarpOpsLookupGather", {volume, b, coords}, {type_});
    Add("WarpOpsLookupScatter", {volume, a, coords, Size(target)}, {type_});
  }
};

const bool kAdded = AddToSweep<LookupCases>("lookup", 1);

}  // namespace
}  // namespace warp_ops::testing
