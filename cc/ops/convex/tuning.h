// The convex family's tuning constants. They change speed, and results by rounding at most.
#ifndef CC_OPS_CONVEX_TUNING_H_
#define CC_OPS_CONVEX_TUNING_H_

namespace warp_ops::cuda {

// Up to 2^kLogConvexLanes lanes share a coarse pixel. That many half logits fill a sector of the cache, and
// more lanes would spend longer on adding their shares together.
constexpr int kLogConvexLanes = 4;

// The channels whose nine neighbours a lane holds in registers: those of a flow.
constexpr int kConvexChannels = 2;

// The blocks of the gradient that a multiprocessor must hold, which bounds a thread's registers. Sums of
// float64 take twice as many.
template <class A>
constexpr int kConvexGradBlocks = sizeof(A) == 4 ? 3 : 1;

}  // namespace warp_ops::cuda

#endif  // CC_OPS_CONVEX_TUNING_H_
