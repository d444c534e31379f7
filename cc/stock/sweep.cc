// The cases of TensorFlow's own ops in the sweep of cc/tests.
#include "cc/tests/random_cases.h"

namespace warp_ops::testing {
namespace {

struct StockCases : RandomCases {
  explicit StockCases(int seed) : RandomCases(seed) {
    first_ = false;
    const int64_t channels = Channels();
    const Shape from = Sizes(2, 50'000 / channels), to = Sizes(2, 50'000 / channels);
    const Tensor images = Images(from, channels), grads = Noise({batch_, to[0], to[1], channels}, kFloat);
    const Tensor any =
        Between(0, 2) ? images : Noise(images.operand.shape, Pick({DType::kUInt8, DType::kBits16}));
    const int64_t alignment = Between(0, 2);
    attributes_.numbers = {{"align_corners", {alignment == 0}},
                           {"half_pixel_centers", {alignment == 1}},
                           {"antialias", {Between(0, 1)}}};
    const bool cubic = Between(0, 1);
    Add(cubic ? "ResizeBicubic" : "ResizeBilinear", {any, Size(to)}, {kFloat});
    Add(cubic ? "ResizeBicubicGrad" : "ResizeBilinearGrad", {grads, images}, {type_});
    Add("ResizeArea", {any, Size(to)}, {kFloat});
    Add("ResizeNearestNeighborGrad", {images, Size(to)}, {type_});

    attributes_.strings["kernel_type"] =
        Pick({"lanczos1", "lanczos5", "gaussian", "box", "triangle", "keyscubic"});
    const auto zoom = [&](int axis) { return Pick({1.0, 0.4, 1.7}) * to[axis] / from[axis]; };
    const auto shift = [&] { return Pick<double>({0, 0, 0.5, -7.3, 20, 1e30, NAN}); };
    const Tensor scale = HostReals(zoom(0), zoom(1)), translation = HostReals(shift(), shift());
    Add("ScaleAndTranslate", {any, Size(to), scale, translation}, {kFloat});
    Add("ScaleAndTranslateGrad", {grads, Noise(images.operand.shape, kFloat), scale, translation}, {kFloat});
    if (type_ != DType::kBFloat16) AddCrops(any, channels);
  }

  void AddCrops(const Tensor& images, int64_t channels) {
    const int64_t count = Between(1, 9);
    const Shape crop = Sizes(2, 5'000 / channels);
    Tensor boxes = Noise({count, 4}, kFloat), indices(DType::kBits32, {count});
    for (int64_t i = 0; i < boxes.size(); ++i) boxes.Set(i, 0.5 + 0.7 * boxes.Get(i));
    for (int64_t i = 0; i < count; ++i) indices.bytes[4 * i] = static_cast<char>(Between(0, batch_ - 1));
    attributes_.strings["method"] = Pick({"bilinear", "bilinear", "nearest"});
    attributes_.reals["extrapolation_value"] = {0.25};
    const Tensor grads = Noise({count, crop[0], crop[1], channels}, kFloat);
    Add("CropAndResize", {images, boxes, indices, Size(crop)}, {kFloat});
    // Float32 terms add up to a float64 gradient only as closely as they were rounded.
    Add("CropAndResizeGradImage", {grads, boxes, indices, Size(images.operand.shape)},
        {type_ == DType::kFloat64 ? kFloat : type_});
    attributes_.strings["method"] = "bilinear";
    Add("CropAndResizeGradBoxes", {grads, images, boxes, indices}, {kFloat});
  }

  static Tensor HostReals(float y, float x) {
    return HostInput({BitCast<int32_t>(y), BitCast<int32_t>(x)}, {2});
  }

  static constexpr DType kFloat = DType::kFloat32;
};

const bool kAdded = AddToSweep<StockCases>("stock", 1);

}  // namespace
}  // namespace warp_ops::testing
