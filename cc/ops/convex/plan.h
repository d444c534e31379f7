// The planners of the convex family.
#ifndef CC_OPS_CONVEX_PLAN_H_
#define CC_OPS_CONVEX_PLAN_H_

#include "cc/common/plan.h"

namespace warp_ops {

Planner PlanConvexUpsample, PlanConvexGrad;

}  // namespace warp_ops

#endif  // CC_OPS_CONVEX_PLAN_H_
