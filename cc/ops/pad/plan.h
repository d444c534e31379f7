// The planners of the pad family.
#ifndef CC_OPS_PAD_PLAN_H_
#define CC_OPS_PAD_PLAN_H_

#include "cc/common/plan.h"

namespace warp_ops {

Planner PlanPad, PlanPadAdjoint;

}  // namespace warp_ops

#endif  // CC_OPS_PAD_PLAN_H_
