// The definitions of the correlation ops.
#include "cc/ops/correlation/correlation.h"
#include "cc/ops/correlation/plan.h"
#include "cc/runtime/op_builder.h"

namespace warp_ops {
namespace {

const std::vector<const char*> kWindow = {"T: {" WARP_FLOAT_TYPES "}",
                                          "window: list(int)",
                                          "dilation: int = 1",
                                          "groups: int = 1",
                                          "normalize: string = 'mean'",
                                          "kernel_size: int = 1",
                                          "stride: int = 1",
                                          "margin: int = 0",
                                          WARP_DATA_FORMAT};

const bool kDot = Op<WindowDotFunctor>("WarpOpsWindowDot", PlanWindowDot)
                      .Attrs(kWindow)
                      .Input("a: T", &WindowDotTensors::a)
                      .Input("b: T", &WindowDotTensors::b)
                      .Output("volume: T", &WindowDotTensors::volume)
                      .Register();

const bool kGather = Op<WindowGatherFunctor>("WarpOpsWindowGather", PlanWindowSum)
                         .Attrs(kWindow)
                         .Input("volume: T", &WindowSumTensors::volume)
                         .Input("b: T", &WindowSumTensors::features)
                         .Output("a: T", &WindowSumTensors::sums)
                         .Register();

const bool kScatter = Op<WindowScatterFunctor>("WarpOpsWindowScatter", PlanWindowSum)
                          .Attrs(kWindow)
                          .Input("volume: T", &WindowSumTensors::volume)
                          .Input("a: T", &WindowSumTensors::features)
                          .Output("b: T", &WindowSumTensors::sums)
                          .Register();

}  // namespace
}  // namespace warp_ops
