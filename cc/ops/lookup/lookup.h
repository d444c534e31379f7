// RAFT's lookup in a pyramid `b`. All points of a pixel's window share one fraction, so the window is a
// bilinear blend of (2r + 2)^2 dot products on whole pixels. The devices implement the dot products and their
// two adjoints on that wider window, for all levels at once; blend.h has the blend, and merge.h its adjoint.
#ifndef CC_OPS_LOOKUP_LOOKUP_H_
#define CC_OPS_LOOKUP_LOOKUP_H_

#include "cc/common/dtype.h"
#include "cc/common/functor.h"

namespace warp_ops {

inline constexpr int kMaxLookupLevels = 31;
// The most lookups whose gradients one op sums.
inline constexpr int kMaxLookups = 32;

// Per-axis arrays hold (y, x). Tensors are NHWC.
struct LookupParams {
  DType dtype;
  int64_t batch;
  int size[2];  // Of `a` and the coordinates.
  int levels;
  int target[kMaxLookupLevels][2];  // The size of each level of `b`.
  int channels, radius;
  int lookups;  // Whose gradients LookupGrad sums.
  int margin;   // By which a window that merges several of those may be wider than one of them.
  bool x_major, shared_coords;
  bool to_a, to_b;  // The results that LookupGrad is asked for.
  int order[2];
  double coord_scale;  // From the coordinates to the first level. Each further level halves it.
  double scale;

  WARP_INLINE int64_t pixels() const { return int64_t{size[0]} * size[1]; }
  WARP_INLINE int64_t target_pixels(int level) const { return int64_t{target[level][0]} * target[level][1]; }
  WARP_INLINE int64_t windows() const { return batch * pixels() * levels; }
  WARP_INLINE int side() const { return 2 * radius + 2; }
  // The rows of a wide window in scratch memory, and the length of each.
  WARP_INLINE int pitch() const { return side() + margin; }
};

struct LookupDotTensors {
  Input a;
  InputList b;
  Input coords;
  Output volume;
};

// `a` and `b` are there only to receive the gradient.
struct LookupReadTensors {
  Input a;
  InputList b, pyramid;
  Input coords;
  Output volume;
};

// The gradient in each feature map reads the other one. Each lookup has a volume and coordinates.
struct LookupGradTensors {
  InputList volumes;
  Input a;
  InputList b, coords;
  Output to_a;
  OutputList to_b;
};

// Each pixel of `a` times a window of samples of each level of `b`.
template <class Device>
struct LookupDotFunctor {
  Status operator()(const Device&, const LookupParams&, const LookupDotTensors&, Scratch&) const;
};

// The same, from a stored pyramid of the products of all pairs of pixels.
template <class Device>
struct LookupReadFunctor {
  Status operator()(const Device&, const LookupParams&, const LookupReadTensors&, Scratch&) const;
};

// The adjoint of both in `a`, which is a gather, or in `b`, which is a scatter, or the two together.
template <class Device>
struct LookupGradFunctor {
  Status operator()(const Device&, const LookupParams&, const LookupGradTensors&, Scratch&) const;
};

}  // namespace warp_ops

#endif  // CC_OPS_LOOKUP_LOOKUP_H_
