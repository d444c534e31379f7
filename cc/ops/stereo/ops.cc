// The definitions of the stereo ops.
#include "cc/ops/stereo/plan.h"
#include "cc/ops/stereo/stereo.h"
#include "cc/runtime/op_builder.h"

namespace warp_ops {
namespace {

const std::vector<const char*> kWindow = {"T: {" WARP_FLOAT_TYPES "}", "C: {float, double}", "N: int >= 1",
                                          "radius: int", "order: list(int) = []"};

const bool kLookup = Op<StereoLookupFunctor>("WarpOpsStereoLookup", PlanStereoLookup)
                         .Attrs(kWindow)
                         .Input("pyramid: N * T", &StereoLookupTensors::pyramid)
                         .Input("coords: C", &StereoLookupTensors::coords)
                         .Output("windows: T", &StereoLookupTensors::windows)
                         .Register();

const bool kScatter = Op<StereoScatterFunctor>("WarpOpsStereoScatter", PlanStereoScatter)
                          .Attrs(kWindow)
                          .Input("windows: T", &StereoScatterTensors::windows)
                          .Input("coords: C", &StereoScatterTensors::coords)
                          .HostInput("size")
                          .Output("pyramid: N * T", &StereoScatterTensors::pyramid)
                          .Register();

}  // namespace
}  // namespace warp_ops
