// The resize family's cases in the sweep of cc/tests.
#include "cc/tests/random_cases.h"

namespace warp_ops::testing {
namespace {

struct ResizeCases : RandomCases {
  explicit ResizeCases(int seed) : RandomCases(seed) {
    const int rank = Pick({1, 2, 2, 2, 3});
    const int64_t channels = Channels();
    const Shape from = Sizes(rank, 100'000 / channels), to = Sizes(rank, 100'000 / channels);
    const std::string interpolation = Between(0, 1)
                                          ? Pick({"linear", "linear", "nearest"})
                                          : Pick({"cubic", "cubic", "catmull_rom", "lanczos3", "lanczos5",
                                                  "gaussian", "mitchell", "area", "bspline"});
    const bool copies = interpolation == "nearest", antialias = !copies && Between(0, 2) == 0;
    attributes_.strings.insert(
        {{"interpolation", interpolation},
         {"align", antialias || interpolation == "area" ? "half_pixel"
                                                        : Pick({"half_pixel", "corners", "asymmetric"})},
         {"T", Pick({"int", "uint"})}});
    attributes_.numbers["antialias"] = {antialias};
    const Tensor images = Images(from, channels);
    const Tensor resized = Add("WarpOpsResize", {images, Size(to)}, {type_});
    Add("WarpOpsResizeAdjoint", {resized, Size(from)}, {type_});
    const DType integer =
        Pick({DType::kUInt8, DType::kUInt8, DType::kBits8, DType::kBits16, DType::kBits32, DType::kBits64});
    if (integer == DType::kUInt8) attributes_.strings.erase("T");
    Add("WarpOpsResize", {Noise(images.operand.shape, integer), Size(to)},
        {copies || Between(0, 1) ? integer : DType::kFloat32});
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
