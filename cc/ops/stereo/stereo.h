// RAFT-Stereo's lookup. Each pixel has a row of correlations in every level of a pyramid, and reads a window
// of each, linearly, about its coordinate. StereoParams::order differentiates that in the coordinate.
#ifndef CC_OPS_STEREO_STEREO_H_
#define CC_OPS_STEREO_STEREO_H_

#include "cc/common/dtype.h"
#include "cc/common/functor.h"

namespace warp_ops {

inline constexpr int kMaxStereoLevels = 31;

struct StereoParams {
  DType dtype;
  int64_t pixels;   // Of the whole batch.
  int64_t located;  // The pixels that have coordinates: those of one batch element, if it serves all.
  int levels, radius, order;
  int length[kMaxStereoLevels];  // Of a row.

  WARP_INLINE int span() const { return 2 * radius + 1; }
};

struct StereoLookupTensors {
  InputList pyramid;
  Input coords;
  Output windows;
};

struct StereoScatterTensors {
  Input windows, coords;
  OutputList pyramid;
};

template <class Device>
struct StereoLookupFunctor {
  Status operator()(const Device&, const StereoParams&, const StereoLookupTensors&, Scratch&) const;
};

// Its adjoint in the pyramid. A row belongs to one pixel, so nothing is added twice.
template <class Device>
struct StereoScatterFunctor {
  Status operator()(const Device&, const StereoParams&, const StereoScatterTensors&, Scratch&) const;
};

}  // namespace warp_ops

#endif  // CC_OPS_STEREO_STEREO_H_
