// The lookup family's tuning constants. They change speed, and results by rounding at most.
#ifndef CC_OPS_LOOKUP_TUNING_H_
#define CC_OPS_LOOKUP_TUNING_H_

#include <cstdint>

namespace warp_ops {

// The rows of a window whose loads a blend has in flight. That is all of them at RAFT's radius.
constexpr int kBlendRows = 10;

// Lookups share one product in the gradient while their windows lie within this many pixels of one another.
// More would save little, as the box around two such windows is already larger than both.
constexpr int kMergeMargin = 6;

}  // namespace warp_ops

namespace warp_ops::cuda {

// The bytes of each pixel of a tile that LookupDot holds in shared memory. Longer pixels take several
// launches.
constexpr int kSlabBytes = 1024;

// A tile of a coarse level is reached by most pixels of `a`. It is summed in parts of about this many, so
// that its blocks take no longer than those of a fine level.
constexpr int64_t kSourcesPerPart = 1024;

// The terms that the scatter adds in float32 before it moves its sums to float64. An even part never has
// more.
constexpr int kMostFloatTerms = 2 * kSourcesPerPart;

// The blocks of a tiled kernel that a multiprocessor must hold, so that one multiplies while the other waits.
// With more, a thread's 64 sums would spill.
constexpr int kTileBlocks = 2;

// The blocks of the blend's adjoint that a multiprocessor must hold, to keep enough loads in flight.
constexpr int kMergeBlocks = 4;

// The shared memory that a block of the blend, or of its adjoint, may take. Wider windows, beyond a radius of
// 15 in float32, go straight to global memory, where their rows are long enough.
constexpr int kBlendBytes = 32 << 10;

// Without tensor cores: the pixels of `a` that a CUDA warp of the scatter has in flight, which hides their
// latency within its registers.
constexpr int kScatterLoads = 4;

}  // namespace warp_ops::cuda

#endif  // CC_OPS_LOOKUP_TUNING_H_
