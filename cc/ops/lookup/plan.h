// The planners of the lookup family.
#ifndef CC_OPS_LOOKUP_PLAN_H_
#define CC_OPS_LOOKUP_PLAN_H_

#include "cc/common/plan.h"

namespace warp_ops {

Planner PlanLookupDot, PlanLookupGather, PlanLookupScatter;

}  // namespace warp_ops

#endif  // CC_OPS_LOOKUP_PLAN_H_
