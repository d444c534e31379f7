// The projection family's cases in the sweep of cc/tests.
#include "cc/tests/random_cases.h"

namespace warp_ops::testing {
namespace {

struct ProjectionCases : RandomCases {
  explicit ProjectionCases(int seed) : RandomCases(seed) {
    first_ = false;
    attributes_.strings["boundary"] = Pick({"constant", "edge", "symmetric", "wrap"});
    attributes_.strings["interpolation"] = Pick({"linear", "linear", "nearest_away"});
    const int64_t channels = Channels();
    const Shape from = Sizes(2, 50'000 / channels), to = Sizes(2, 50'000 / channels);
    Tensor transforms(DType::kFloat32, {Pick<int64_t>({1, batch_}), 8});
    constexpr double kSpread[] = {2, 2, 40, 2, 2, 40, 0.02, 0.02};
    for (int64_t i = 0; i < transforms.size(); ++i)
      transforms.Set(i, kSpread[i % 8] * Between(-1000, 1000) / 997);
    if (seed % 5 == 0) transforms.Set(2, Pick<double>({1e9, -1e30}));
    Add("WarpOpsProject", {Images(from, channels), transforms, Noise({}), Size(to)}, {type_});
    const DType integer = Pick({DType::kUInt8, DType::kBits32});
    Add("WarpOpsProject",
        {Noise({batch_, from[0], from[1], channels}, integer), transforms, Noise({}, integer), Size(to)},
        {integer});
  }
};

const bool kAdded = AddToSweep<ProjectionCases>("projection", 1);

}  // namespace
}  // namespace warp_ops::testing
