// The definitions of the padding ops.
#include "cc/ops/pad/pad.h"
#include "cc/ops/pad/plan.h"
#include "cc/runtime/op_builder.h"

namespace warp_ops {
namespace {

const bool kPad = Op<PadFunctor>("WarpOpsPad", PlanPad)
                      .Attr("T: {" WARP_FLOAT_TYPES ", " WARP_INTEGER_TYPES ", complex64, complex128}")
                      .Attr("boundary: string = 'constant'")
                      .Input("x: T", &PadTensors::x)
                      .Input("constant_value: T", &PadTensors::constant)
                      .HostInput("paddings")
                      .Output("padded: T", &PadTensors::padded)
                      .Register();

const bool kAdjoint = Op<PadAdjointFunctor>("WarpOpsPadAdjoint", PlanPadAdjoint)
                          .Attr("T: {" WARP_FLOAT_TYPES ", complex64, complex128}")
                          .Attr("boundary: string = 'constant'")
                          .Input("padded: T", &PadAdjointTensors::padded)
                          .HostInput("paddings")
                          .Output("x: T", &PadAdjointTensors::x)
                          .Register();

}  // namespace
}  // namespace warp_ops
