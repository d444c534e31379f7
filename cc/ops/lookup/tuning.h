// The lookup family's tuning constants. They change speed, and results by rounding at most.
#ifndef CC_OPS_LOOKUP_TUNING_H_
#define CC_OPS_LOOKUP_TUNING_H_

#include <cstdint>

namespace warp_ops::cuda {

// The pixels of `a` that a warp of LookupScatter has in flight, which hides their latency within its
// registers.
constexpr int kScatterLoads = 4;

}  // namespace warp_ops::cuda

#endif  // CC_OPS_LOOKUP_TUNING_H_
