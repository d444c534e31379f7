// The definitions of the resize ops.
#include "cc/ops/resize/plan.h"
#include "cc/ops/resize/resize.h"
#include "cc/runtime/op_builder.h"

namespace warp_ops {
namespace {

Op<ResizeFunctor> ResizeOp(const char* name, Planner* planner, const char* types) {
  return Op<ResizeFunctor>(name, planner)
      .Input("images: T", &ResizeTensors::images)
      .HostInput("size")
      .Attr(types)
      .Attr("interpolation: string = 'linear'")
      .Attr("align: string = 'half_pixel'")
      .Attr("antialias: bool = false")
      .Attr(WARP_DATA_FORMAT);
}

const bool kResize =
    ResizeOp("WarpOpsResize", PlanResize, "T: {" WARP_FLOAT_TYPES ", " WARP_INTEGER_TYPES "}")
        .Attr("out_type: {" WARP_FLOAT_TYPES ", " WARP_INTEGER_TYPES "}")
        .Output("resized: out_type", &ResizeTensors::resized)
        .Register();

const bool kAdjoint = ResizeOp("WarpOpsResizeAdjoint", PlanResizeAdjoint, "T: {" WARP_FLOAT_TYPES "}")
                          .Output("resized: T", &ResizeTensors::resized)
                          .Register();

}  // namespace
}  // namespace warp_ops
