// The planners of the resize family.
#ifndef CC_OPS_RESIZE_PLAN_H_
#define CC_OPS_RESIZE_PLAN_H_

#include "cc/common/plan.h"

namespace warp_ops {

Planner PlanResize, PlanResizeAdjoint;

}  // namespace warp_ops

#endif  // CC_OPS_RESIZE_PLAN_H_
