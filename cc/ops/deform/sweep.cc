// The deformable convolution's cases in the sweep of cc/tests.
#include "cc/tests/random_cases.h"

namespace warp_ops::testing {
namespace {

struct DeformCases : RandomCases {
  explicit DeformCases(int seed) : RandomCases(seed) {
    first_ = false;
    follows_tf32_ = rounds_terms_ = true;
    const bool whole = seed % 4 > 0;  // Pixels of whole 16-byte pieces, which tensor cores need.
    const int64_t groups = Pick({1, 1, 2, 5, 8}), each = whole ? Pick({4, 8, 8, 16, 24, 40}) : Between(1, 9),
                  filters = whole ? Pick({4, 8, 24, 64, 72}) : Between(1, 40), taps = Pick({1, 2, 6});
    const Shape from = Sizes(2, 600), to = Sizes(2, 3'000'000 / (taps * groups * each * filters) + 30);
    const Shape samples{batch_, to[0], to[1], taps, groups};
    const DType wide = AccType(type_), weight_type = Pick({type_, wide});
    std::vector<Tensor> inputs{
        Images(from, groups * each),
        Coordinates({batch_, to[0], to[1], taps, groups, 2}, -2, Max(from[0], from[1]) + 1),
        Noise(samples, weight_type), Noise({Between(0, 3) ? 1 : batch_, taps, groups * each, filters})};
    inputs.back() = Add("WarpOpsDeformConv", inputs, {type_});
    Add("WarpOpsDeformKernelGrad", inputs, {wide});
  }
};

const bool kAdded = AddToSweep<DeformCases>("deform", 1);

}  // namespace
}  // namespace warp_ops::testing
