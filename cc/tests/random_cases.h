// Seeded calls of every op, over odd sizes and wild coordinates.
#ifndef CC_TESTS_RANDOM_CASES_H_
#define CC_TESTS_RANDOM_CASES_H_

#include <cmath>
#include <random>

#include "cc/tests/harness.h"

namespace warp_ops::testing {

class RandomCases {
 public:
  explicit RandomCases(int seed)
      : random_(seed),
        type_(Pick({DType::kFloat32, DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kFloat64})),
        first_(Between(0, 2) == 0),
        batch_(Between(1, 3)) {
    attributes_.strings["data_format"] = first_ ? "channels_first" : "channels_last";
    attributes_.strings["boundary"] = Pick({"constant", "constant", "edge", "reflect", "symmetric", "wrap"});
    const int family = seed % 8;
    family < 3 ? Sampling() : family < 5 ? Window() : family == 5 ? Lookup() : family == 6 ? Resize() : Pad();
    if (seed % 200 == 19) Large();
  }

  const std::vector<Case>& cases() const { return cases_; }

 private:
  int64_t Between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % (high - low + 1));
  }

  template <class T>
  T Pick(std::initializer_list<T> choices) {
    return choices.begin()[Between(0, choices.size() - 1)];
  }

  int64_t Channels() { return Pick({1, 1, 2, 3, 3, 4, 5, 8, 12, 16, 19, 33, 40, 64, 132}); }

  // Sizes of `rank` axes, for about `elements` at most.
  Shape Sizes(int rank, int64_t elements) {
    Shape sizes(rank);
    for (int64_t& size : sizes)
      size = Between(0, 7) == 0 ? Between(1, 3)
                                : Between(1, 2 + static_cast<int64_t>(std::pow(elements, 1.0 / rank)));
    return sizes;
  }

  Tensor Noise(const Shape& shape, DType dtype) {
    Tensor tensor(dtype, shape);
    for (int64_t i = 0; i < tensor.size(); ++i) tensor.Set(i, Between(-1000, 1000) / 997.0);
    return tensor;
  }
  Tensor Noise(const Shape& shape) { return Noise(shape, type_); }
  Tensor Images(const Shape& size, int64_t channels) {
    return Noise(Image{batch_, size, channels}.ToShape(first_));
  }

  // Multiples of 1/16, which every device computes with exactly, and a few wild values.
  Tensor Coordinates(const Shape& shape, int64_t low, int64_t high) {
    Tensor tensor(AccType(type_), shape);
    for (int64_t i = 0; i < tensor.size(); ++i) {
      tensor.Set(i, Between(0, 199)
                        ? Between(16 * low, 16 * high) / 16.0
                        : Pick<double>({NAN, INFINITY, -INFINITY, 3e9, -1e30, 1e9, -2147483648.0}));
    }
    return tensor;
  }

  Tensor Size(const Shape& size) { return HostInput(size, {static_cast<int64_t>(size.size())}); }

  // Adds a case, and returns noise in the shape of its result.
  Tensor Add(const char* op, std::vector<Tensor> inputs, DType output_type) {
    cases_.push_back({op, attributes_, std::move(inputs), output_type});
    return Noise(cases_.back().MakePlanOrFail().outputs[0]);
  }

  void Sampling() {
    const int64_t rank = Pick({1, 2, 2, 2, 3, 3}), channels = Channels(), shared = Between(0, 3) ? batch_ : 1;
    const Shape size = Sizes(rank, 30'000 / (channels + 2));
    const std::string source = Pick({"points", "flow", "flow", "matrix"}),
                      interpolation =
                          Pick({"linear", "linear", "linear", "linear", "cubic", "nearest", "nearest_away"});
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
    const Tensor values = Add("WarpOpsSample", {images, coords, fill, Size(points)}, type_);
    Add("WarpOpsSplat", {values, coords, Size(size)}, type_);
    Add("WarpOpsCoordGrad", {images, coords, fill, values}, AccType(type_));
    Add("WarpOpsSampleGrad", {images, coords, fill, values}, type_);
  }

  void Window() {
    const int64_t groups = Pick({1, 1, 1, 3}), rows = Pick({1, 1, 3, 9, 11}),
                  columns = Pick({1, 5, 9, 9, 21, 27, 60});
    const int64_t y = Between(-rows, 1), x = Between(-columns, 1), channels = groups * Channels();
    const bool patch = Between(0, 4) == 0;
    attributes_.strings["normalize"] = "sqrt";
    attributes_.numbers = {{"window", {y, y + rows - 1, x, x + columns - 1}},
                           {"dilation", {Pick({1, 1, 2, 3})}},
                           {"groups", {groups}},
                           {"kernel_size", {patch ? 3 : 1}},
                           {"stride", {patch ? Between(1, 3) : 1}},
                           {"margin", {patch ? Between(-2, 0) : 0}}};
    const int64_t widest = Clamp<int64_t>(1'000'000 / (rows * columns * channels), 9, Pick({75, 75, 300}));
    const Shape size{Between(1, 11), Between(1, widest)};
    const Tensor a = Images(size, channels), b = Images(size, channels);
    const Tensor volume = Add("WarpOpsWindowDot", {a, b}, type_);
    Add("WarpOpsWindowGather", {volume, b}, type_);
    Add("WarpOpsWindowScatter", {volume, a}, type_);
  }

  void Lookup() {
    first_ = false;
    const Shape size = Sizes(2, 300), target = Sizes(2, 700);
    const int64_t channels = Channels();
    attributes_.strings["window_order"] = Pick({"xy", "yx"});
    attributes_.numbers = {
        {"radius", {Between(0, 4)}}, {"level", {Between(0, 2)}}, {"order", {Between(0, 3) == 0}}};
    const Tensor a = Images(size, channels), b = Images(target, channels);
    const Tensor coords =
        Coordinates(Image{Between(0, 3) ? batch_ : 1, size, 2}.ToShape(false), -6, Pick({4, 40}));
    const Tensor volume = Add("WarpOpsLookupDot", {a, b, coords}, type_);
    Add("WarpOpsLookupGather", {volume, b, coords}, type_);
    Add("WarpOpsLookupScatter", {volume, a, coords, Size(target)}, type_);
  }

  void Resize() {
    const int rank = Pick({1, 2, 2, 2, 3}), kind = Pick({0, 0, 1, 2});
    const int64_t channels = Channels();
    const Shape from = Sizes(rank, 100'000 / channels), to = Sizes(rank, 100'000 / channels);
    attributes_.strings.insert(
        {{"interpolation", kind == 2 ? "nearest" : "linear"},
         {"align", kind == 1 ? "half_pixel" : Pick({"half_pixel", "corners", "asymmetric"})}});
    attributes_.numbers["antialias"] = {kind == 1};
    const Tensor images = Images(from, channels);
    const Tensor resized = Add("WarpOpsResize", {images, Size(to)}, type_);
    Add("WarpOpsResizeAdjoint", {resized, Size(from)}, type_);
    Add("WarpOpsResize", {Noise(images.operand.shape, DType::kUInt8), Size(to)},
        kind == 2 ? DType::kUInt8 : DType::kFloat32);
  }

  void Pad() {
    const int64_t rank = Between(1, 5);
    const Shape shape = Sizes(rank, 200'000);
    std::vector<int64_t> widths;
    for (const int64_t size : shape) {
      const int64_t most = Pick<int64_t>({0, 0, 2, Min<int64_t>(2 * size, 9)});
      for (int side = 0; side < 2; ++side) widths.push_back(Between(-Min(most, size / 2), most));
    }
    const Tensor paddings = HostInput(widths, {rank, 2});
    const Tensor padded = Add("WarpOpsPad", {Noise(shape), Noise({}), paddings}, type_);
    Add("WarpOpsPadAdjoint", {padded, paddings}, type_);
    Add("WarpOpsPad", {Noise(shape, DType::kUInt8), Noise({}, DType::kUInt8), paddings}, DType::kUInt8);
  }

  // Outputs that the CPU writes around its caches.
  void Large() {
    const int64_t channels = Pick({3, 5, 19}), width = Between(300, 500),
                  height = (8 << 20) / (batch_ * width * channels * SizeOf(type_)) + 1;
    attributes_.strings = {{"data_format", "channels_last"},
                           {"boundary", attributes_.strings["boundary"]},
                           {"interpolation", "linear"},
                           {"align", "half_pixel"},
                           {"source", "matrix"},
                           {"units", "pixels"},
                           {"indexing", "xy"}};
    attributes_.numbers = {{"antialias", {0}}, {"order", {}}, {"mark_missing", {0}}};
    const Tensor images = Noise({batch_, height / 2, width / 2, channels}),
                 paddings = HostInput({0, 0, 1, 2, 3, 1, 0, 0}, {4, 2});
    Add("WarpOpsSample", {images, Coordinates({1, 2, 3}, 0, 1), Noise({}), Size({height, width})}, type_);
    const Tensor large = Add("WarpOpsResize", {images, Size({height, width})}, type_);
    Add("WarpOpsPadAdjoint", {Add("WarpOpsPad", {large, Noise({}), paddings}, type_), paddings}, type_);
  }

  std::mt19937 random_;
  DType type_;
  bool first_;
  int64_t batch_;
  Attributes attributes_;
  std::vector<Case> cases_;
};

}  // namespace warp_ops::testing

#endif  // CC_TESTS_RANDOM_CASES_H_
