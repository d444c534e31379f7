// The planners of the weighted sampling family.
#ifndef CC_OPS_WEIGHTED_PLAN_H_
#define CC_OPS_WEIGHTED_PLAN_H_

#include "cc/common/plan.h"

namespace warp_ops {

Planner PlanWeightedSample, PlanWeightedDot, PlanWeightedGrad;

}  // namespace warp_ops

#endif  // CC_OPS_WEIGHTED_PLAN_H_
