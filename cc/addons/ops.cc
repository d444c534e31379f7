// The definitions of Addons' ops, as Addons 0.23 has them. Each is planned as a call of one of ours.
#include "cc/addons/addons.h"
#include "cc/runtime/op_builder.h"

namespace warp_ops {
namespace {

// Addons' resampler as a call of ours. Its coordinates have the images' type and no shared batch.
Plan PlanAsResampler(const Call& addons, bool gradient) {
  static const Attributes* const kDefaults = new Attributes{{{"interpolation", "linear"},
                                                             {"boundary", "constant"},
                                                             {"source", "points"},
                                                             {"units", "pixels"},
                                                             {"indexing", "xy"},
                                                             {"data_format", "channels_last"}},
                                                            {{"order", {}}, {"mark_missing", {0}}},
                                                            {}};
  const Operand &data = addons.inputs[0], &warp = addons.inputs[1];
  Image::Of("data", data.shape, false, 2, 2);
  Call call{*kDefaults, {data, {AccType(data.dtype), warp.shape, {}}, {data.dtype, {}, {}}, {}}, {}};
  const Plan forward = FindOp("WarpOpsSample")->planner(call);
  Shape points = forward.outputs[0];
  points.back() = 2;
  Merge("warp", warp.shape, points);
  if (!gradient) return forward;
  call.inputs.back() = {data.dtype, Merge("grad_output", addons.inputs[2].shape, forward.outputs[0]), {}};
  return FindOp("WarpOpsSampleGrad")->planner(call);
}

// Addons' options as ours. Its cost volume has its channels first in either layout.
Attributes WindowAttributes(const Attributes& a) {
  constexpr int64_t kMaxReach = 1 << 15;
  const int64_t reach = a.Number("max_displacement", 0, kMaxReach),
                dilation = a.Number("stride_2", 1, kMaxReach), kernel = a.Number("kernel_size", 1, kMaxReach),
                radius = reach / dilation;
  return {{{"normalize", "mean"},
           {"data_format", a.Choice("data_format", {"NHWC", "NCHW"}) ? "channels_first" : "channels_last"}},
          {{"window", {-radius, radius, -radius, radius}},
           {"dilation", {dilation}},
           {"groups", {1}},
           {"kernel_size", {kernel}},
           {"stride", {a.Number("stride_1", 1, kMaxAxis)}},
           {"margin", {reach + kernel / 2 - a.Number("pad", 0, kMaxAxis)}},
           {"volume_first", {1}}},
          {}};
}

// data, warp
Plan PlanResampler(const Call& call) { return PlanAsResampler(call, false); }

// data, warp, grad_output
Plan PlanResamplerGrad(const Call& call) { return PlanAsResampler(call, true); }

// a, b
Plan PlanCorrelationCost(const Call& call) {
  return FindOp("WarpOpsWindowDot")->planner({WindowAttributes(call.attributes), call.inputs, {}});
}

// a, b, volume
Plan PlanCorrelationCostGrad(const Call& call) {
  Operand features = call.inputs[0];
  features.shape = Merge("the second feature map", call.inputs[1].shape, features.shape);
  Plan plan = FindOp("WarpOpsWindowGather")
                  ->planner({WindowAttributes(call.attributes), {call.inputs[2], features}, {}});
  plan.outputs.push_back(features.shape);
  return plan;
}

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
