// The similarity family's cases in the sweep of cc/tests.
#include "cc/tests/random_cases.h"

namespace warp_ops::testing {
namespace {

struct SimilarityCases : RandomCases {
  explicit SimilarityCases(int seed)
      : RandomCases(seed), cropped_(Between(0, 4) == 0), sums_(AccType(type_)) {
    if (cropped_) attributes_.strings["boundary"] = "none";
    const int64_t channels = Pick({1, 1, 1, 2, 3, 3, 5, 19, 70});
    const bool smallest = seed % 3 == 0;  // A window of 3 x 3, which has methods of its own on the GPU.
    const Shape size = Sizes(smallest ? 2 : Between(1, 3), 30'000 / channels);
    const Tensor weights =
        Window(size, smallest ? 3 : Pick({3, 3, 5, 7, 9, 11, 13, 0, 0, 0}), 301, Between(0, 1));
    attributes_.numbers["adjoint"] = {0};
    const Tensor blurred = Add("WarpOpsBlur", {Images(size, channels), weights}, {type_});
    attributes_.numbers["adjoint"] = {1};
    Add("WarpOpsBlur", {blurred, weights}, {type_});

    if (cropped_) BlurByEvenBox(size, channels);

    const Tensor a = Wide(size, channels), b = Wide(size, channels);
    for (const bool ssim : {true, false}) {
      attributes_.strings["measure"] = ssim ? "ssim" : "ncc";
      // These are large, so that no window is ill-conditioned.
      attributes_.numbers["constants"] =
          std::vector<int64_t>(ssim ? 2 : 1, BitCast<int64_t>(ssim ? 0.1 : 2.0));
      const Tensor taps = ssim ? weights : Noise({0}, sums_);
      attributes_.numbers["with_slopes"] = {Between(0, 1)};
      const Shape map = Add("WarpOpsMeasure", {a, b, taps}, std::vector<DType>(4, sums_)).operand.shape;
      attributes_.numbers["with_slopes"] = {1};
      const Case forward{"WarpOpsMeasure", attributes_, {a, b, taps}, std::vector<DType>(4, sums_)};
      const std::vector<Tensor> slopes = Prepared<HostMemory, cpu::Device>(forward, {}).Results();
      Add("WarpOpsMeasureGrad", {a, b, taps, slopes[1], slopes[2], slopes[3], Noise(map, sums_)}, {sums_});
      const Tensor none(sums_, {batch_, 0});
      Add("WarpOpsMeasureGrad", {a, b, taps, none, none, none, Noise(map, sums_)}, {sums_});
    }

    const Shape plane = Sizes(2, 8000);
    const int64_t colours = Pick({1, 3});
    Window(plane, Pick({3, 5, 7, 7, 9, 0, 0}), 25, true);
    attributes_.numbers["constants"] = {BitCast<int64_t>(2.0)};
    const Tensor first = Wide(plane, colours), second = Wide(plane, colours);
    const Shape map = Add("WarpOpsCensus", {first, second}, {sums_}).operand.shape;
    Add("WarpOpsCensusGrad", {first, second, Noise(map, sums_)}, {sums_});
  }

 private:
  Tensor Wide(const Shape& size, int64_t channels) {
    return Noise(Image{batch_, size, channels}.ToShape(first_), sums_);
  }

  // Addons' filters may be even.
  void BlurByEvenBox(const Shape& size, int64_t channels) {
    const Attributes odd = attributes_;
    for (int64_t& taps : attributes_.numbers["size"]) taps -= taps > 1;
    attributes_.numbers["adjoint"] = {0};
    const Tensor blurred = Add("WarpOpsBlur", {Images(size, channels), Noise({0}, sums_)}, {type_});
    attributes_.numbers["adjoint"] = {1};
    Add("WarpOpsBlur", {blurred, Noise({0}, sums_)}, {type_});
    attributes_ = odd;
  }

  // Sets a window of `common` taps on all axes, or if that is 0 of various widths. Returns its weights.
  Tensor Window(const Shape& size, int64_t common, int64_t widest, bool box) {
    std::vector<double> weights;
    std::vector<int64_t>& window = attributes_.numbers["size"] = {};
    for (const int64_t length : size) {
      int64_t taps = common ? common : Pick<int64_t>({1, 3, 5, Between(1, 20), Between(1, widest)});
      taps = (Min(taps, cropped_ ? length : widest) - 1) / 2 * 2 + 1;
      window.push_back(taps);
      const int64_t radius = taps / 2;
      for (int64_t k = -radius; k <= radius && !box; ++k)
        weights.push_back((radius + 1.0 - std::abs(k)) / ((radius + 1) * (radius + 1)));
    }
    Tensor tensor(sums_, {static_cast<int64_t>(weights.size())});
    for (size_t i = 0; i < weights.size(); ++i) tensor.Set(i, weights[i]);
    return tensor;
  }

  bool cropped_;
  DType sums_;
};

const bool kAdded = AddToSweep<SimilarityCases>("similarity", 1);

}  // namespace
}  // namespace warp_ops::testing
