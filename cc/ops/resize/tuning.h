// The resize family's tuning constants. They change speed, and results by rounding at most.
#ifndef CC_OPS_RESIZE_TUNING_H_
#define CC_OPS_RESIZE_TUNING_H_

#include <cstdint>

namespace warp_ops::cpu {

// The groups of rows that an enlargement keeps once their columns are mixed. One that reads more mixes rows
// first.
constexpr int kCachedRows = 16;

// An enlargement writes this many bytes at a time, so that they are streamed out while in the first cache.
constexpr int64_t kPieceBytes = 1024;

// Up to this many channels fill too little of a vector, so rows are transposed and vectors run across them.
constexpr int kMostTransposedChannels = 5;

// The longest row that is transposed. It bounds the scratch memory, which is several groups of rows a thread.
constexpr int64_t kLongestRow = 1 << 15;

// The weights of a table that are found together, and share the search for their run.
constexpr int kTablePiece = 1024;

// The elements that a pass converts and sums at a time, within the first cache.
constexpr int kPassElements = 1024;

// Signals with this many channels in all their rows repay a table. The others go in pieces that read and
// write about kSignalElements, which stay in the first cache with their weights.
constexpr int kSignalChannels = 32, kSignalElements = 4096;

}  // namespace warp_ops::cpu

namespace warp_ops::cuda {

// The rows that a thread walks down in plain linear resizing: enough to reuse its mixed rows, while small
// images still fill the GPU.
constexpr int kWalkRows = 6;

// The most taps along an axis whose weights and mixed rows a thread holds in registers, and the rows that it
// then walks down: enough to repay mixing the first few.
constexpr int kSlideTaps = 4, kSlideRows = 32;

// The output rows of a block that enlarges, and the input rows that its 40 KB of shared memory hold.
constexpr int kGrowRows = 32, kGrowMaxInputRows = 40;

// The output rows of a block that shrinks, whose weights are one 16-byte load, and the input rows that it
// weighs.
constexpr int kShrinkRows = 4, kShrinkMaxInputRows = 512;

// The input rows that a thread has in flight, which hides their latency without spilling registers.
constexpr int kGrowLoads = 6, kShrinkLoads = 5;

// The weights of a table that one thread finds. Kernels wait for the table, so its threads should be short.
constexpr int kTablePiece = 2;

// Past this many terms for each element of the larger tensor, passes are faster than reading all taps at
// once.
constexpr int kMostDirectTerms = 24;

// From this many channels on, a quarter of them fills a sector of the cache.
constexpr int kQuarteredChannels = 32;

// The terms of a pass's sum that one thread adds.
constexpr int kPassTerms = 32;

// The blocks of each kernel that a multiprocessor must hold, which bounds a thread's registers. Sliding keeps
// K mixed rows in them.
constexpr int kWalkBlocks = 5, kShrinkBlocks = 4;
template <int K>
constexpr int kSlideBlocks = K <= 3 ? 4 : 3;

}  // namespace warp_ops::cuda

#endif  // CC_OPS_RESIZE_TUNING_H_
