// The planners of the correlation family.
#ifndef CC_OPS_CORRELATION_PLAN_H_
#define CC_OPS_CORRELATION_PLAN_H_

#include "cc/common/plan.h"

namespace warp_ops {

Planner PlanWindowDot, PlanWindowSum, PlanVolumeDot, PlanVolumeSum;

// The rest also serves Addons' ops, which name the same options otherwise.

// Bounds displacements, dilations and patches, so that their products fit an int.
inline constexpr int64_t kMaxStep = 1 << 15;

struct WindowOptions {
  std::vector<int64_t> window;  // Inclusive: y_lo, y_hi, x_lo, x_hi.
  int64_t dilation, groups, kernel, stride, margin;
  double power;  // Of the group's channel count, which divides the sums.
  bool features_first, volume_first;
};

int64_t KernelSize(const Attributes& attributes);
// The shape of the first two inputs, which must agree.
Shape FeaturePair(const Call& call);
// Plans a kernel that yields the volume, or else `gradients` feature maps from the given volume.
Plan PlanWindow(const Call& call, const WindowOptions& options, const Shape& features,
                const Shape* given_volume, int gradients);

}  // namespace warp_ops

#endif  // CC_OPS_CORRELATION_PLAN_H_
