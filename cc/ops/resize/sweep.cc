// The resize family's cases in the sweep of cc/tests.
#include "cc/tests/random_cases.h"

namespace warp_ops::testing {
namespace {

struct ResizeCases : RandomCases {
  explicit ResizeCases(int seed) : RandomCases(seed) {
    const int rank = Pick({1, 2, 2, 2, 3}), kind = Pick({0, 0, 1, 2});
    const int64_t channels = Channels();
    const Shape from = Sizes(rank, 100'000 / channels), to = Sizes(rank, 100'000 / channels);
    attributes_.strings.insert(
        {{"interpolation", kind == 2 ? "nearest" : "linear"},
         {"align", kind == 1 ? "half_pixel" : Pick({"half_pixel", "corners", "asymmetric"})}});
    attributes_.numbers["antialias"] = {kind == 1};
    const Tensor images = Images(from, channels);
    const Tensor resized = Add("WarpOpsResize", {images, Size(to)}, {type_});
    Add("WarpOpsResizeAdjoint", {resized, Size(from)}, {type_});
    Add("WarpOpsResize", {Noise(images.operand.shape, DType::kUInt8), Size(to)},
        {kind == 2 ? DType::kUInt8 : DType::kFloat32});
    if (!WantsLarge()) return;
    const Shape large = LargeShape(), half{large[0], large[1] / 2, large[2] / 2, large[3]};
    attributes_.strings["data_format"] = "channels_last";
    attributes_.strings["interpolation"] = "linear";
    Add("WarpOpsResize", {Noise(half), Size({large[1], large[2]})}, {type_});
  }
};

const bool kAdded = AddToSweep<ResizeCases>("resize", 1);

}  // namespace
}  // namespace warp_ops::testing
