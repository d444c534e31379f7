// The lookup family's tuning constants. They change speed, and results by rounding at most.
#ifndef CC_OPS_LOOKUP_TUNING_H_
#define CC_OPS_LOOKUP_TUNING_H_

#include <cstdint>

namespace warp_ops::cuda {

// The entries of a tile's list whose weights wait in shared memory at once. They take 20 KB, which leaves
// room for three blocks on a multiprocessor and most of its L1 cache.
constexpr int kListedAtOnce = 128;

// A tile of a coarse level is reached by most pixels of `a`. It is summed in parts of about this many, so
// that its blocks take no longer than those of a fine level.
constexpr int64_t kSourcesPerPart = 1024;

// The terms that LookupScatter adds in float32 before it moves its sums to float64. An even part never has
// more.
constexpr int kMostFloatTerms = 2 * kSourcesPerPart;

// The blocks of each tiled kernel that a multiprocessor must hold, which bounds a thread's registers.
// With more, they spill.
constexpr int kDotTileBlocks = 2, kGatherTileBlocks = 2, kScatterTileBlocks = 3;

// The shared memory that a block of the blend may take. Wider windows, beyond a radius of 15 in float32, go
// straight to global memory, where their rows are long enough.
constexpr int kBlendBytes = 32 << 10;

// Without tensor cores: the pixels of `a` that a CUDA warp of LookupScatter has in flight, which hides their
// latency within its registers.
constexpr int kScatterLoads = 4;

}  // namespace warp_ops::cuda

#endif  // CC_OPS_LOOKUP_TUNING_H_
