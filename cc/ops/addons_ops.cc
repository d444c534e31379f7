// The four ops that models saved with TensorFlow Addons name. They are in a
// library of their own, so that only tf_warp_ops.addons claims the names.
#include "cc/kernels/register.h"
#include "cc/ops/bridge.h"
#include "tensorflow/core/framework/op.h"

namespace warp_ops {

#define RESAMPLER_OP(name)             \
  REGISTER_OP(name)                    \
      .SetShapeFn(ShapeFunction(name)) \
      .Input("data: T")                \
      .Input("warp: T")                \
      .Attr("T: {bfloat16, half, float, double}")

RESAMPLER_OP("Addons>Resampler").Output("output: T");
RESAMPLER_OP("Addons>ResamplerGrad").Input("grad_output: T").Output("grad_data: T").Output("grad_warp: T");

#define CORRELATION_OP(name)                          \
  REGISTER_OP(name)                                   \
      .SetShapeFn(ShapeFunction(name))                \
      .Attr("kernel_size: int")                       \
      .Attr("max_displacement: int")                  \
      .Attr("stride_1: int")                          \
      .Attr("stride_2: int")                          \
      .Attr("pad: int")                               \
      .Attr("data_format: {'NHWC', 'NCHW'} = 'NHWC'") \
      .Attr("T: realnumbertype")

CORRELATION_OP("Addons>CorrelationCost").Input("input_a: T").Input("input_b: T").Output("output: T");
CORRELATION_OP("Addons>CorrelationCostGrad")
    .Input("orig_input_a: T")
    .Input("orig_input_b: T")
    .Input("top_diff: T")
    .Output("bottom_diff_a: T")
    .Output("bottom_diff_b: T");

[[maybe_unused]] static const bool kRegistered = RegisterKernels(/*addons=*/true);

}  // namespace warp_ops
