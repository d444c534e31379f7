// The convex family's cases in the sweep of cc/tests.
#include "cc/tests/random_cases.h"

namespace warp_ops::testing {
namespace {

struct ConvexCases : RandomCases {
  explicit ConvexCases(int seed) : RandomCases(seed) {
    const int64_t factor = Pick({1, 2, 3, 4, 5, 8, 8, 11}), channels = Pick({0, 1, 2, 2, 3, 9});
    const Shape size = Sizes(2, 4000 / (factor * factor));
    const Tensor padded = Noise({batch_, size[0] + 2, size[1] + 2, channels}, AccType(type_));
    Tensor mask = Noise({batch_, size[0], size[1], 9 * factor * factor});
    const double spread = Pick({1, 4, 200});
    for (int64_t i = 0; i < mask.size(); ++i) mask.Set(i, spread * mask.Get(i));
    const Shape fine = Add("WarpOpsConvexUpsample", {padded, mask}, {AccType(type_)}).operand.shape;
    Add("WarpOpsConvexGrad", {padded, mask, Noise(fine, AccType(type_))}, {AccType(type_), type_});
  }
};

const bool kAdded = AddToSweep<ConvexCases>("convex", 1);

}  // namespace
}  // namespace warp_ops::testing
