// The definitions of the lookup ops.
#include "cc/ops/lookup/lookup.h"
#include "cc/ops/lookup/plan.h"
#include "cc/runtime/op_builder.h"

namespace warp_ops {
namespace {

const std::vector<const char*> kWindow = {
    "T: {" WARP_FLOAT_TYPES "}",   "C: {float, double}",   "radius: int", "level: int = 0",
    "window_order: string = 'xy'", "order: list(int) = []"};

const bool kDot = Op<LookupDotFunctor>("WarpOpsLookupDot", PlanLookupDot)
                      .Attrs(kWindow)
                      .Input("a: T", &LookupDotTensors::a)
                      .Input("b: T", &LookupDotTensors::b)
                      .Input("coords: C", &LookupDotTensors::coords)
                      .Output("volume: T", &LookupDotTensors::volume)
                      .Register();

const bool kGather = Op<LookupGatherFunctor>("WarpOpsLookupGather", PlanLookupGather)
                         .Attrs(kWindow)
                         .Input("volume: T", &LookupSumTensors::volume)
                         .Input("b: T", &LookupSumTensors::features)
                         .Input("coords: C", &LookupSumTensors::coords)
                         .Output("a: T", &LookupSumTensors::sums)
                         .Register();

const bool kScatter = Op<LookupScatterFunctor>("WarpOpsLookupScatter", PlanLookupScatter)
                          .Attrs(kWindow)
                          .Input("volume: T", &LookupSumTensors::volume)
                          .Input("a: T", &LookupSumTensors::features)
                          .Input("coords: C", &LookupSumTensors::coords)
                          .HostInput("size")
                          .Output("b: T", &LookupSumTensors::sums)
                          .Register();

}  // namespace
}  // namespace warp_ops
