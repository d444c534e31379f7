// Reading images through flat transforms, as TensorFlow's ImageProjectiveTransformV3 and so Addons do. That
// op rounds each step of a position to float32, folds the position into the image, and only then
// interpolates. Here one kernel writes those positions into scratch memory, and Sample reads the images at
// them.
#ifndef CC_OPS_PROJECTION_PROJECTION_H_
#define CC_OPS_PROJECTION_PROJECTION_H_

#include "cc/ops/sampling/sampling.h"

namespace warp_ops {

// The entries of a 3 x 3 matrix but its last, which is 1.
inline constexpr int kFlatEntries = 8;

struct ProjectParams {
  SampleParams sample;  // Of the folded positions, under a constant boundary.
  Boundary boundary;    // How they are folded.
  int height, width;    // Of the result.
  bool stock;  // Whether this is TensorFlow's op, whose fill is float32 and which spreads NaN further.

  WARP_INLINE bool nearest() const { return sample.interpolation != Interpolation::kLinear; }
};

// `fill` is zero if it is null.
struct ProjectTensors {
  Input images, transforms, fill;
  Output values;
};

template <class Device>
struct ProjectFunctor {
  Status operator()(const Device&, const ProjectParams&, const ProjectTensors&, Scratch&) const;
};

}  // namespace warp_ops

#endif  // CC_OPS_PROJECTION_PROJECTION_H_
