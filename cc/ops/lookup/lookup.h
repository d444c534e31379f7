// One level of RAFT's lookup. All points of a pixel's window share one fraction,
// so the window is a bilinear blend of (2r + 2)^2 dot products on whole pixels.
// The devices implement the dot products and their two adjoints on that wider
// window; blend.h has the blend and its adjoint.
#ifndef CC_OPS_LOOKUP_LOOKUP_H_
#define CC_OPS_LOOKUP_LOOKUP_H_

#include "cc/common/functor.h"
#include "cc/common/interpolation.h"

namespace warp_ops {

// Per-axis arrays hold (y, x). Tensors are channels-last.
struct LookupParams {
  DType dtype;
  int64_t batch;
  int size[2];    // Of `a` and the coordinates.
  int target[2];  // Of `b`.
  int channels, radius;
  bool x_major, shared_coords;
  int order[2];
  double coord_scale, scale;

  WARP_INLINE int64_t pixels() const { return int64_t{size[0]} * size[1]; }
  WARP_INLINE int64_t target_pixels() const { return int64_t{target[0]} * target[1]; }
  WARP_INLINE int side() const { return 2 * radius + 2; }
};

struct LookupDotTensors {
  Input a, b, coords;
  Output volume;
};

// `features` is `b` for LookupGather and `a` for LookupScatter, and `sums` is the other.
struct LookupSumTensors {
  Input volume, features, coords;
  Output sums;
};

// Each pixel of `a` times a window of samples of `b`.
template <class Device>
struct LookupDotFunctor {
  Status operator()(const Device&, const LookupParams&, const LookupDotTensors&, Scratch&) const;
};

// Its adjoint in `a`.
template <class Device>
struct LookupGatherFunctor {
  Status operator()(const Device&, const LookupParams&, const LookupSumTensors&, Scratch&) const;
};

// Its adjoint in `b`.
template <class Device>
struct LookupScatterFunctor {
  Status operator()(const Device&, const LookupParams&, const LookupSumTensors&, Scratch&) const;
};

}  // namespace warp_ops

#endif  // CC_OPS_LOOKUP_LOOKUP_H_
