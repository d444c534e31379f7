// The planners of the lookup family.
#ifndef CC_OPS_LOOKUP_PLAN_H_
#define CC_OPS_LOOKUP_PLAN_H_

#include "cc/common/plan.h"

namespace warp_ops {

// They serve the ops on one level and those on a pyramid, whose inputs differ only in the length of `b`.
Planner PlanLookupDot, PlanLookupGather, PlanLookupScatter;

}  // namespace warp_ops

#endif  // CC_OPS_LOOKUP_PLAN_H_
