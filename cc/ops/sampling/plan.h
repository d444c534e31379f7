// The planners of the sampling family.
#ifndef CC_OPS_SAMPLING_PLAN_H_
#define CC_OPS_SAMPLING_PLAN_H_

#include "cc/common/plan.h"

namespace warp_ops {

Planner PlanSample, PlanSampleToFloat, PlanSplat, PlanCoordGrad, PlanSampleGrad;

}  // namespace warp_ops

#endif  // CC_OPS_SAMPLING_PLAN_H_
