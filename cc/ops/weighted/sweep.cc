// The weighted sampling family's cases in the sweep of cc/tests.
#include <numeric>

#include "cc/tests/random_cases.h"

namespace warp_ops::testing {
namespace {

struct WeightedCases : RandomCases {
  explicit WeightedCases(int seed) : RandomCases(seed) {
    const bool many = seed % 5 == 0;   // Enough samples for the GPU to sort them.
    const bool small = seed % 5 == 1;  // Groups so small that a lane of the GPU takes several.
    const std::string layout = small ? "shared" : Pick({"groups", "shared", "levels"});
    const int64_t groups = small ? 8 : Pick({1, 1, 2, 3, 8}),
                  each = many    ? Pick({16, 20, 33})
                         : small ? Between(1, 2)
                                 : Channels(),
                  channels = groups * each;
    int64_t samples = Pick({1, 1, 2, 4, 9, 16, 70});
    std::vector<int64_t> sizes, per_level;
    Shape image{batch_, 0, groups, each};
    if (layout == "levels") {
      for (int64_t level = Between(1, 4); level > 0; --level) {
        sizes.insert(sizes.end(), {Pick({1, 2, 8, 16}), Pick({1, 4, 16, 32})});
        image[1] += sizes.end()[-2] * sizes.back();
        per_level.push_back(Between(per_level.empty(), 5));
      }
      samples = std::accumulate(per_level.begin(), per_level.end(), int64_t{0});
    } else {
      image = Image{batch_, Sizes(2, 600), channels}.ToShape(false);
    }
    const int64_t slices = layout == "shared" ? 1 : groups,
                  points = many ? CeilDiv(66'000, batch_ * slices * samples)
                                : Between(1, 2 + 60'000 / (samples * channels));
    const Shape where =
        layout == "shared" ? Shape{batch_, points, samples, 2} : Shape{batch_, points, groups, samples, 2};
    Tensor coords = Coordinates(where, -2, layout == "levels" ? 18 : Pick<int64_t>({2, image[2] + 1}));
    for (int64_t i = 0; i < coords.size() && layout == "levels"; ++i) coords.Set(i, coords.Get(i) / 16);
    attributes_.strings.insert(
        {{"layout", layout}, {"indexing", Pick({"xy", "ij"})}, {"normalize", Pick({"sum", "mean"})}});
    attributes_.numbers = {{"groups", {groups}},
                           {"points_per_level", per_level},
                           {"order", {Between(0, 5) == 0, Between(0, 5) == 0}},
                           {"mark_missing", {0}}};
    const Tensor images = Noise(image),
                 levels = HostInput(sizes, {static_cast<int64_t>(per_level.size()), 2}),
                 values = Noise({batch_, points, channels});
    const DType weight_type = Pick({type_, AccType(type_)});
    const Tensor weights =
        Noise(Add("WarpOpsWeightedDot", {images, coords, values, levels}, {weight_type}).operand.shape,
              weight_type);
    Add("WarpOpsWeightedSample", {images, coords, weights, levels}, {type_});
    const int64_t wanted = Pick({7, 7, 1, 2, 3, 4, 6});
    attributes_.numbers.insert(
        {{"in_images", {wanted & 1}}, {"in_coords", {wanted >> 1 & 1}}, {"in_weights", {wanted >> 2}}});
    Add("WarpOpsWeightedGrad", {images, coords, weights, values, levels},
        {type_, AccType(type_), weight_type});
    if (!WantsCrowds() || layout == "levels") return;
    const int64_t crowd = 100'000 / slices, depth = groups * Pick({1, 16});
    const Shape all = layout == "shared" ? Shape{1, crowd, 1, 2} : Shape{1, crowd, groups, 1, 2};
    Add("WarpOpsWeightedGrad",
        {Noise({1, 9, 9, depth}), Filled(all, 0.25, AccType(type_)),
         Filled(layout == "shared" ? Shape{1, crowd, 1, groups} : Shape{1, crowd, groups, 1}, 0.3,
                weight_type),
         Filled({1, crowd, depth}, 0.01, type_), levels},
        {type_, AccType(type_), weight_type});
  }
};

const bool kAdded = AddToSweep<WeightedCases>("weighted", 2);

}  // namespace
}  // namespace warp_ops::testing
