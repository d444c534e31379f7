// The weighted sampling family's tuning constants. They change speed, and results by rounding at most.
#ifndef CC_OPS_WEIGHTED_TUNING_H_
#define CC_OPS_WEIGHTED_TUNING_H_

#include <cstdint>

namespace warp_ops::cpu {

// Samples are located this many at a time, and their pixels prefetched, before any of those is read.
constexpr int kLocatedAtOnce = 32;

// Threads own separate slices of a gradient only if those fill a cache line, which they would otherwise
// share.
constexpr int kOwnedSliceBytes = 64;

}  // namespace warp_ops::cpu

namespace warp_ops::cuda {

// The samples that a CUDA warp of WeightedGrad locates at once, two a lane. More would take shared memory
// from the L1 cache, which serves most reads of the images.
constexpr int kStagedSamples = 64;

// A block keeps to one slice, whose neighbouring points read the same lines, if a row has this many bytes.
// Shorter rows are taken in the order of memory, so that they fill their sectors together.
constexpr int kSliceApartBytes = 64;

// The part of an L2 cache that one slice of an image can count on, and the pieces that the rows of a larger
// one are cut into: a cache line.
constexpr int64_t kCachedImageBytes = 20 << 20;
constexpr int kLeastPieceBytes = 128;

// Warps take fewer rows than they have room for until there are this many blocks, which fill a large GPU.
constexpr int64_t kWantedBlocks = 1024;

// Sorting samples by cell takes several launches, which fewer samples than this do not repay. Nor do narrow
// rows, whose teams take runs of samples that are too short to merge.
constexpr int64_t kSortedSamples = 1 << 16;
constexpr int kLeastSortedRun = 8;

// A sorted run merges its terms for one row. A long row may be cut into pieces, but their runs are this long.
constexpr int kSureRun = 16;

// The most samples that are sorted together, which bounds the scratch memory at 1 GB.
constexpr int64_t kMostSorted = 1 << 26;

// From this many channels on, listing a tap costs less than adding it atomically.
constexpr int kLeastListedRow = 128;

// A splat of listed taps first sums each aligned run of this many taps that share a pixel, so that no team
// waits long on a crowded one. It has this many taps in flight.
constexpr int kTapRun = 128, kTapsInFlight = 4;

// The rows of values that a lane of WeightedGrad has in flight.
constexpr int kValuesInFlight = 2;

// The samples of a row that a lane of WeightedSample or WeightedDot has in flight, as its registers allow.
template <class T>
constexpr int kSamplesInFlight = sizeof(T) == 4 ? 4 : 2;

// The blocks that a multiprocessor must hold, which bounds a thread's registers. The gradients of coordinates
// and weights keep four taps in registers, and would spill with more.
constexpr int kGatherBlocks = 4, kSplatBlocks = 4;
constexpr int kGradBlocks = 3;

}  // namespace warp_ops::cuda

#endif  // CC_OPS_WEIGHTED_TUNING_H_
