// The planners of the stereo family.
#ifndef CC_OPS_STEREO_PLAN_H_
#define CC_OPS_STEREO_PLAN_H_

#include "cc/common/plan.h"

namespace warp_ops {

Planner PlanStereoLookup, PlanStereoScatter;

}  // namespace warp_ops

#endif  // CC_OPS_STEREO_PLAN_H_
