// The pad family's tuning constants. They change speed, and results by rounding at most.
#ifndef CC_OPS_PAD_TUNING_H_
#define CC_OPS_PAD_TUNING_H_

#include <cstdint>

namespace warp_ops::cpu {

// The most pixels of a border that are looked up once, for all rows. Finding one may divide. Wider borders go
// in stretches, which vectors can reverse.
constexpr int kListed = 64;

// The adjoint adds stretches on axes of at least this many pixels, and otherwise each pixel's copies.
constexpr int kShortestStretch = 8;

// Rows go in runs, a column of the border at a time, if at least this many fit the writer's buffer. Longer
// rows repay a call each.
constexpr int kShortestRun = 8;

}  // namespace warp_ops::cpu

namespace warp_ops::cuda {

// The axes above a row that the row kernels handle: those of a batch of volumes. Each costs a division a row.
constexpr int kOuterAxes = 3;

// The words that a lane has in flight, which hides their latency within its registers.
template <class U>
constexpr int kEach = sizeof(U) == 16 ? 4 : 8;

// Rows of up to this many words take four lanes, so that eight of them share a warp.
constexpr int kShortRow = 48;

// Rows of up to this many words take half a warp, as they would leave a quarter of a whole one idle.
template <class U>
constexpr int kMediumRow = 24 * kEach<U>;

// From this many words on, a row has work for two warps, and is split among several.
template <class U>
constexpr int kShortestSplitRow = 64 * kEach<U>;

// The copies that one thread of a pass adds. Under `edge` most elements have only one, and would leave more
// threads idle.
constexpr int kPassTerms = 128;

// The blocks of the adjoint that a multiprocessor must hold, which bounds a thread's registers. Words of N >
// 1 elements need more of them.
template <int N>
constexpr int kAdjointBlocks = N > 1 ? 4 : 6;

}  // namespace warp_ops::cuda

#endif  // CC_OPS_PAD_TUNING_H_
