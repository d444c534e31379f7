// The stereo family's tuning constants. They change only speed.
#ifndef CC_OPS_STEREO_TUNING_H_
#define CC_OPS_STEREO_TUNING_H_

namespace warp_ops {

// The columns of the first level that a lane of the adjoint writes, which repays placing the windows.
constexpr int kColumnsPerLane = 12;

}  // namespace warp_ops

#endif  // CC_OPS_STEREO_TUNING_H_
