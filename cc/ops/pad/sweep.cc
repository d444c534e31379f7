// The pad family's cases in the sweep of cc/tests.
#include "cc/tests/random_cases.h"

namespace warp_ops::testing {
namespace {

struct PadCases : RandomCases {
  explicit PadCases(int seed) : RandomCases(seed) {
    const int64_t rank = Between(1, 5);
    const Shape shape = Sizes(rank, 200'000);
    std::vector<int64_t> widths;
    for (const int64_t size : shape) {
      const int64_t most = Pick<int64_t>({0, 0, 2, Min<int64_t>(2 * size, 9)});
      for (int side = 0; side < 2; ++side) widths.push_back(Between(-Min(most, size / 2), most));
    }
    const Tensor paddings = HostInput(widths, {rank, 2});
    const Tensor padded = Add("WarpOpsPad", {Noise(shape), Noise({}), paddings}, {type_});
    Add("WarpOpsPadAdjoint", {padded, paddings}, {type_});
    Add("WarpOpsPad", {Noise(shape, DType::kUInt8), Noise({}, DType::kUInt8), paddings}, {DType::kUInt8});
    const Tensor wide = HostInput({0, 1, Between(-3, 300), Between(0, 300), 0, 0}, {3, 2});
    const Tensor rows =
        Add("WarpOpsPad", {Noise({3, Between(4, 200), Between(1, 5)}), Noise({}), wide}, {type_});
    Add("WarpOpsPadAdjoint", {rows, wide}, {type_});
    if (!WantsLarge()) return;
    const Tensor around = HostInput({0, 0, 1, 2, 3, 1, 0, 0}, {4, 2});
    Add("WarpOpsPadAdjoint", {Add("WarpOpsPad", {Noise(LargeShape()), Noise({}), around}, {type_}), around},
        {type_});
  }
};

const bool kAdded = AddToSweep<PadCases>("pad", 1);

}  // namespace
}  // namespace warp_ops::testing
