// The sampling family's cases in the sweep of cc/tests.
#include "cc/tests/random_cases.h"

namespace warp_ops::testing {
namespace {

struct SamplingCases : RandomCases {
  explicit SamplingCases(int seed) : RandomCases(seed) {
    const int64_t rank = Pick({1, 2, 2, 2, 3, 3}), channels = Channels(), shared = Between(0, 3) ? batch_ : 1;
    const Shape size = Sizes(rank, 30'000 / (channels + 2));
    const std::string source = Pick({"points", "flow", "flow", "matrix"}),
                      interpolation = Pick({"linear", "linear", "linear", "linear", "cubic", "bspline",
                                            "nearest", "nearest_away"});
    attributes_.strings.insert({{"source", source},
                                {"interpolation", interpolation},
                                {"units", "pixels"},
                                {"indexing", Pick({"xy", "ij"})}});
    attributes_.numbers = {{"order", {interpolation[0] != 'n' && Between(0, 5) == 0}}, {"mark_missing", {0}}};
    const Shape points =
        source == "flow" ? size : Sizes(source == "matrix" ? rank : Between(1, 3), 20'000 / (channels + 2));
    const int64_t reach = Pick<int64_t>({1, 3, size[0] + 2});
    const Tensor coords =
        source == "flow"     ? Coordinates(Image{shared, size, rank}.ToShape(first_), -reach, reach)
        : source == "matrix" ? Coordinates({shared, rank, rank + 1}, 0, 1)
                             : Coordinates(Image{shared, points, rank}.ToShape(false), -2, reach);
    const Tensor images = Images(size, channels), fill = Noise({});
    const Tensor values = Add("WarpOpsSample", {images, coords, fill, Size(points)}, {type_});
    Add("WarpOpsSplat", {values, coords, Size(size)}, {type_});
    Add("WarpOpsCoordGrad", {images, coords, fill, values}, {AccType(type_)});
    Add("WarpOpsSampleGrad", {images, coords, fill, values}, {type_, AccType(type_)});
    Add("WarpOpsSample", {images, coords, Noise({channels}), Size(points)}, {type_});
    if (interpolation[0] != 'n') {
      const DType integer = type_ == DType::kFloat64 ? Pick({DType::kBits32, DType::kBits64})
                                                     : Pick({DType::kUInt8, DType::kUInt8, DType::kBits16});
      attributes_.numbers["truncate"] = {Between(0, 1)};
      const Tensor integers = Noise(images.operand.shape, integer);
      Add("WarpOpsSample", {integers, coords, Noise({channels}, integer), Size(points)}, {integer});
      if (type_ != DType::kFloat64)
        Add("WarpOpsSampleToFloat", {integers, coords, Noise({}, DType::kFloat32), Size(points)},
            {DType::kFloat32});
    }
    if (WantsCrowds()) {
      attributes_.strings["source"] = "points";
      const int64_t crowd = 100'000, depth = Pick({1, 3, 12});
      // Nothing is wider than float64, so there the reference would drift unless the terms add exactly.
      const double term = type_ == DType::kFloat64 ? 0x1p-7 : 0.01;
      Add("WarpOpsSplat",
          {Filled(Image{batch_, {crowd}, depth}.ToShape(first_), term, type_),
           Filled({shared, crowd, rank}, 0.25, AccType(type_)), Size(Shape(rank, rank == 2 ? 200 : 20))},
          {type_});
      // So many channels that the runtime copies the tensors to float64.
      Add("WarpOpsSampleGrad",
          {Images(Shape(rank, 2), kLongSum + 1), Coordinates({shared, 3, rank}, -1, 2), fill,
           Images({3}, kLongSum + 1)},
          {type_, AccType(type_)});
    }
    if (!WantsLarge()) return;
    const Shape large = LargeShape(), half{large[0], large[1] / 2, large[2] / 2, large[3]};
    attributes_.strings["data_format"] = "channels_last";
    attributes_.strings["source"] = "matrix";
    attributes_.strings["interpolation"] = "linear";
    Add("WarpOpsSample", {Noise(half), Coordinates({1, 2, 3}, 0, 1), Noise({}), Size({large[1], large[2]})},
        {type_});
  }
};

const bool kAdded = AddToSweep<SamplingCases>("sampling", 3);

}  // namespace
}  // namespace warp_ops::testing
