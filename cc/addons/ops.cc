// The definitions of Addons' ops, as Addons 0.23 has them.
#include "cc/addons/addons.h"
#include "cc/addons/plan.h"
#include "cc/runtime/op_builder.h"

namespace warp_ops {
namespace {

constexpr char kResamplerTypes[] = "T: {bfloat16, half, float, double}";

const bool kResampler = Op<ResamplerFunctor>("Addons>Resampler", PlanResampler)
                            .Attr(kResamplerTypes)
                            .Input("data: T", &ResamplerTensors::data)
                            .Input("warp: T", &ResamplerTensors::warp)
                            .Output("output: T", &ResamplerTensors::output)
                            .Register();

const bool kResamplerGrad = Op<ResamplerGradFunctor>("Addons>ResamplerGrad", PlanResamplerGrad)
                                .Attr(kResamplerTypes)
                                .Input("data: T", &ResamplerGradTensors::data)
                                .Input("warp: T", &ResamplerGradTensors::warp)
                                .Input("grad_output: T", &ResamplerGradTensors::grad_output)
                                .Output("grad_data: T", &ResamplerGradTensors::grad_data)
                                .Output("grad_warp: T", &ResamplerGradTensors::grad_warp)
                                .Register();

const std::vector<const char*> kCorrelation = {"kernel_size: int", "max_displacement: int",
                                               "stride_1: int",    "stride_2: int",
                                               "pad: int",         "data_format: {'NHWC', 'NCHW'} = 'NHWC'",
                                               "T: realnumbertype"};

const bool kCost = Op<WindowDotFunctor>("Addons>CorrelationCost", PlanCorrelationCost)
                       .Attrs(kCorrelation)
                       .Input("input_a: T", &WindowDotTensors::a)
                       .Input("input_b: T", &WindowDotTensors::b)
                       .Output("output: T", &WindowDotTensors::volume)
                       .Register();

const bool kCostGrad = Op<CorrelationCostGradFunctor>("Addons>CorrelationCostGrad", PlanCorrelationCostGrad)
                           .Attrs(kCorrelation)
                           .Input("orig_input_a: T", &CorrelationCostGradTensors::a)
                           .Input("orig_input_b: T", &CorrelationCostGradTensors::b)
                           .Input("top_diff: T", &CorrelationCostGradTensors::volume)
                           .Output("bottom_diff_a: T", &CorrelationCostGradTensors::to_a)
                           .Output("bottom_diff_b: T", &CorrelationCostGradTensors::to_b)
                           .Register();

}  // namespace
}  // namespace warp_ops
