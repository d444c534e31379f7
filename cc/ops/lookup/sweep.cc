// The lookup family's cases in the sweep of cc/tests.
#include "cc/tests/random_cases.h"

namespace warp_ops::testing {
namespace {

struct LookupCases : RandomCases {
  explicit LookupCases(int seed) : RandomCases(seed) {
    first_ = false;
    follows_tf32_ = true;
    const bool large = seed % 8 == 3;  // Enough pixels for the GPU to sum a coarse level in parts.
    const Shape size = large ? Shape{Between(30, 40), Between(40, 60)} : Sizes(2, 300);
    const int64_t channels = large           ? Pick({8, 24})
                             : Between(0, 4) ? Channels()
                                             : Pick({96, 264, 520}),
                  levels = Between(1, 4);
    attributes_.strings["window_order"] = Pick({"xy", "yx"});
    attributes_.numbers = {{"radius", {WantsCrowds() ? 1 : Between(0, 4)}},
                           {"level", {Between(0, 2)}},
                           {"order", {Between(0, 3) == 0}},
                           {"N", {levels}},
                           {"K", {1}}};
    const Tensor a = Images(size, channels);
    Tensor coords =
        Coordinates(Image{Between(0, 3) ? batch_ : 1, size, 2}.ToShape(false), -6, Pick({-3, 4, 40, 150}));
    // Half of the cases are a flow, whose windows move with their pixels.
    for (int64_t i = 0; i < coords.size() && seed % 2; ++i)
      coords.Set(i, coords.Get(i) + (i % 2 ? i / 2 / size[1] % size[0] : i / 2 % size[1]));
    std::vector<Tensor> inputs{a}, pyramid;
    Shape sizes;
    for (Shape target = Sizes(2, Pick({700, 700, 6000})); static_cast<int64_t>(inputs.size()) <= levels;
         target = {target[0] / 2, target[1] / 2}) {
      inputs.push_back(Images(target, channels));
      if (!large) pyramid.push_back(Noise({batch_, size[0], size[1], target[0], target[1]}));
      sizes.insert(sizes.end(), target.begin(), target.end());
    }
    if (!large) {
      pyramid.insert(pyramid.begin(), inputs.begin(), inputs.end());
      pyramid.push_back(coords);
      Add("WarpOpsPyramidRead", pyramid, {type_});
    }
    inputs.push_back(coords);
    const Tensor volume = inputs[0] = Add("WarpOpsPyramidDot", inputs, {type_});
    Add("WarpOpsPyramidGather", inputs, {type_});
    Add("WarpOpsPyramidScatter", {volume, a, coords, Size(sizes)}, std::vector<DType>(levels, type_));
    inputs.insert(inputs.begin() + 1, a);
    Add("WarpOpsPyramidGrad", inputs, std::vector<DType>(levels + 1, type_));
    AddSeveral(std::vector<Tensor>(inputs.begin() + 1, inputs.end() - 1), volume.operand.shape, coords);
    if (!WantsCrowds()) return;
    follows_tf32_ = false;
    const Shape all{1, 200, 200, levels * 9};
    Add("WarpOpsPyramidScatter",
        {Filled(all, 0.3, type_), Filled({1, 200, 200, 8}, 0.01, type_),
         Filled({1, 200, 200, 2}, 0.25, AccType(type_)), Size(Shape(2 * levels, 200))},
        std::vector<DType>(levels, type_));
  }

 private:
  // The gradient of lookups whose windows wander, some of them too far to be merged.
  void AddSeveral(std::vector<Tensor> inputs, const Shape& volume, Tensor coords) {
    const std::vector<DType> types(inputs.size(), type_);
    const int64_t lookups = Between(2, 5), stride = Pick({0, 1, 4, 20});
    attributes_.numbers["K"] = {lookups};
    for (int64_t k = 0; k < lookups; ++k) {
      inputs.insert(inputs.begin(), Noise(volume));
      const Tensor steps = Noise(coords.operand.shape, coords.operand.dtype);
      for (int64_t i = 0; i < coords.size(); ++i) coords.Set(i, coords.Get(i) + stride * steps.Get(i));
      inputs.push_back(coords);
    }
    Add("WarpOpsPyramidGrad", inputs, types);
  }
};

const bool kAdded = AddToSweep<LookupCases>("lookup", 1);

}  // namespace
}  // namespace warp_ops::testing
