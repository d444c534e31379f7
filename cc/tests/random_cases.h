// The base of each family's seeded calls, over odd sizes and wild coordinates.
#ifndef CC_TESTS_RANDOM_CASES_H_
#define CC_TESTS_RANDOM_CASES_H_

#include <cmath>
#include <random>

#include "cc/tests/harness.h"

namespace warp_ops::testing {

class RandomCases {
 public:
  explicit RandomCases(int seed)
      : seed_(seed),
        random_(seed),
        type_(Pick({DType::kFloat32, DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kFloat64})),
        first_(Between(0, 2) == 0),
        batch_(Between(1, 3)) {
    attributes_.strings["data_format"] = first_ ? "channels_first" : "channels_last";
    attributes_.strings["boundary"] = Pick({"constant", "constant", "edge", "reflect", "symmetric", "wrap"});
  }

  const std::vector<Case>& cases() const { return cases_; }

 protected:
  int64_t Between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % (high - low + 1));
  }

  template <class T>
  T Pick(std::initializer_list<T> choices) {
    return choices.begin()[Between(0, choices.size() - 1)];
  }

  int64_t Channels() { return Pick({1, 1, 2, 3, 3, 4, 5, 6, 7, 8, 9, 12, 16, 19, 26, 33, 40, 64, 132}); }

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

  // Multiples of 1/16, which every device computes with exactly, and wild values. Some seeds have so many of
  // those that most warps diverge.
  Tensor Coordinates(const Shape& shape, int64_t low, int64_t high) {
    Tensor tensor(AccType(type_), shape);
    for (int64_t i = 0; i < tensor.size(); ++i) {
      tensor.Set(i, Between(0, seed_ % 3 == 1 ? 7 : 199)
                        ? Between(16 * low, 16 * high) / 16.0
                        : Pick<double>({NAN, INFINITY, -INFINITY, 3e9, -1e30, 1e9, -2147483648.0}));
    }
    return tensor;
  }

  Tensor Size(const Shape& size) { return HostInput(size, {static_cast<int64_t>(size.size())}); }

  // Adds a case, and returns noise in the shape of its first result.
  Tensor Add(const char* op, std::vector<Tensor> inputs, std::vector<DType> output_types) {
    cases_.push_back(
        {op, attributes_, std::move(inputs), std::move(output_types), follows_tf32_, rounds_terms_});
    return Noise(cases_.back().MakePlanOrFail().outputs[0]);
  }

  // Whether this seed should also send very many equal terms to the same few pixels.
  bool WantsCrowds() const { return seed_ % 8 == 5; }

  Tensor Filled(const Shape& shape, double value, DType dtype) {
    Tensor tensor(dtype, shape);
    for (int64_t i = 0; i < tensor.size(); ++i) tensor.Set(i, value);
    return tensor;
  }

  // Whether this seed should also try an output large enough for the CPU to write around its caches.
  bool WantsLarge() const { return seed_ % 40 == 2; }

  // The NHWC shape of such an output.
  Shape LargeShape() {
    const int64_t channels = Pick({3, 5, 19}), width = Between(300, 500);
    return {batch_, (8 << 20) / (batch_ * width * channels * SizeOf(type_)) + 1, width, channels};
  }

  int seed_;
  std::mt19937 random_;
  DType type_;
  bool first_;
  int64_t batch_;
  Attributes attributes_;
  bool follows_tf32_ = false, rounds_terms_ = false;
  std::vector<Case> cases_;
};

// Each family's way from a seed to its cases, and how many of every round of seeds it takes.
struct SweptFamily {
  std::vector<Case> (*cases)(int seed);
  int share;
};

inline std::map<std::string, SweptFamily>& SweptFamilies() {
  static std::map<std::string, SweptFamily> families;
  return families;
}

// Returns true, to initialise a constant with.
template <class Cases>
bool AddToSweep(const char* family, int share) {
  return SweptFamilies()
      .emplace(family, SweptFamily{[](int seed) { return Cases(seed).cases(); }, share})
      .second;
}

}  // namespace warp_ops::testing

#endif  // CC_TESTS_RANDOM_CASES_H_
