// The definitions of the convex upsampling ops.
#include "cc/ops/convex/convex.h"
#include "cc/ops/convex/plan.h"
#include "cc/runtime/op_builder.h"

namespace warp_ops {
namespace {

const std::vector<const char*> kTypes = {"T: {float, double}", "W: {" WARP_FLOAT_TYPES "}"};

const bool kUpsample = Op<ConvexUpsampleFunctor>("WarpOpsConvexUpsample", PlanConvexUpsample)
                           .Attrs(kTypes)
                           .Input("padded: T", &ConvexUpsampleTensors::padded)
                           .Input("mask: W", &ConvexUpsampleTensors::mask)
                           .Output("fine: T", &ConvexUpsampleTensors::fine)
                           .Register();

const bool kGrad = Op<ConvexGradFunctor>("WarpOpsConvexGrad", PlanConvexGrad)
                       .Attrs(kTypes)
                       .Input("padded: T", &ConvexGradTensors::padded)
                       .Input("mask: W", &ConvexGradTensors::mask)
                       .Input("fine: T", &ConvexGradTensors::fine)
                       .Output("to_padded: T", &ConvexGradTensors::to_padded)
                       .Output("to_mask: W", &ConvexGradTensors::to_mask)
                       .Register();

}  // namespace
}  // namespace warp_ops
