// The projection family's tuning constants. They change speed, and no result.
#ifndef CC_OPS_PROJECTION_TUNING_H_
#define CC_OPS_PROJECTION_TUNING_H_

#include <cstdint>

namespace warp_ops {
// The threads that share a row in which NaN may have to be marked. Nearly always they find nothing to do.
constexpr int kMarkingLanes = 4;
}  // namespace warp_ops

namespace warp_ops::cpu {
// A batch goes in chunks of whole images with about this many pixels, whose positions are still in the cache
// when they are read.
constexpr int64_t kChunkPoints = 1 << 19;
}  // namespace warp_ops::cpu

namespace warp_ops::cuda {
// Here chunks only bound the scratch memory. Those that fit the cache lose more in launches than they gain.
constexpr int64_t kChunkPoints = 1 << 24;

// The positions that a thread finds, a CUDA warp apart. They share the loads of their transform.
constexpr int kThreadPositions = 4;
}  // namespace warp_ops::cuda

#endif  // CC_OPS_PROJECTION_TUNING_H_
