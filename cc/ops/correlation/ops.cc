// The definitions of the correlation ops.
#include "cc/ops/correlation/correlation.h"
#include "cc/ops/correlation/plan.h"
#include "cc/runtime/op_builder.h"

namespace warp_ops {
namespace {

// Defines a form's three ops, with the attributes that all have and `more`.
template <template <class> class Dot, template <class> class Gather, template <class> class Scatter>
bool Define(const std::string& prefix, Planner* dot, Planner* sum, const std::vector<const char*>& more) {
  const std::vector<const char*> window = {"T: {" WARP_FLOAT_TYPES "}", "window: list(int)",
                                           "dilation: int = 1", "groups: int = 1",
                                           "normalize: string = 'mean'"};
  Op<Dot>((prefix + "Dot").c_str(), dot)
      .Attrs(window)
      .Attrs(more)
      .Input("a: T", &WindowDotTensors::a)
      .Input("b: T", &WindowDotTensors::b)
      .Output("volume: T", &WindowDotTensors::volume)
      .Register();
  Op<Gather>((prefix + "Gather").c_str(), sum)
      .Attrs(window)
      .Attrs(more)
      .Input("volume: T", &WindowSumTensors::volume)
      .Input("b: T", &WindowSumTensors::features)
      .Output("a: T", &WindowSumTensors::sums)
      .Register();
  return Op<Scatter>((prefix + "Scatter").c_str(), sum)
      .Attrs(window)
      .Attrs(more)
      .Input("volume: T", &WindowSumTensors::volume)
      .Input("a: T", &WindowSumTensors::features)
      .Output("b: T", &WindowSumTensors::sums)
      .Register();
}

const bool kImages = Define<WindowDotFunctor, WindowGatherFunctor, WindowScatterFunctor>(
    "WarpOpsWindow", PlanWindowDot, PlanWindowSum,
    {"kernel_size: int = 1", "stride: int = 1", "margin: int = 0", WARP_DATA_FORMAT});
const bool kVolumes = Define<VolumeDotFunctor, VolumeGatherFunctor, VolumeScatterFunctor>(
    "WarpOpsVolume", PlanVolumeDot, PlanVolumeSum, {});

}  // namespace
}  // namespace warp_ops
