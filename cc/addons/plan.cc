#include "cc/addons/plan.h"

#include "cc/ops/correlation/plan.h"
#include "cc/ops/sampling/plan.h"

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
  Call call{*kDefaults, {data, {AccType(data.dtype), warp.shape, {}}, {data.dtype, {}, {}}, {}}};
  const Plan forward = PlanSample(call);
  Shape points = forward.outputs[0];
  points.back() = 2;
  Merge("warp", warp.shape, points);
  if (!gradient) return forward;
  call.inputs.back() = {data.dtype, Merge("grad_output", addons.inputs[2].shape, forward.outputs[0]), {}};
  return PlanSampleGrad(call);
}

WindowOptions AddonsOptions(const Attributes& a) {
  const int64_t reach = a.Number("max_displacement", 0, kMaxStep),
                dilation = a.Number("stride_2", 1, kMaxStep);
  const int64_t radius = reach / dilation, kernel = KernelSize(a);
  return {{-radius, radius, -radius, radius},
          dilation,
          1,
          kernel,
          a.Number("stride_1", 1, kMaxAxis),
          reach + kernel / 2 - a.Number("pad", 0, kMaxAxis),
          1,
          a.Choice("data_format", {"NHWC", "NCHW"}) == 1,
          true};
}

}  // namespace

// data, warp
Plan PlanResampler(const Call& call) { return PlanAsResampler(call, false); }

// data, warp, grad_output
Plan PlanResamplerGrad(const Call& call) { return PlanAsResampler(call, true); }

// a, b
Plan PlanCorrelationCost(const Call& call) {
  return PlanWindow(call, AddonsOptions(call.attributes), FeaturePair(call), nullptr, 0);
}

// a, b, volume
Plan PlanCorrelationCostGrad(const Call& call) {
  return PlanWindow(call, AddonsOptions(call.attributes), FeaturePair(call), &call.inputs[2].shape, 2);
}

}  // namespace warp_ops
