// The planners of Addons' ops.
#ifndef CC_ADDONS_PLAN_H_
#define CC_ADDONS_PLAN_H_

#include "cc/common/plan.h"

namespace warp_ops {

Planner PlanResampler, PlanResamplerGrad, PlanCorrelationCost, PlanCorrelationCostGrad;

}  // namespace warp_ops

#endif  // CC_ADDONS_PLAN_H_
