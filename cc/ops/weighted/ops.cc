// The definitions of the weighted sampling ops. plan.cc describes their layouts.
#include "cc/ops/weighted/plan.h"
#include "cc/ops/weighted/weighted.h"
#include "cc/runtime/op_builder.h"

namespace warp_ops {
namespace {

template <template <class> class Functor, class Tensors>
Op<Functor> WeightedOp(const char* name, Planner* planner) {
  return Op<Functor>(name, planner)
      .Input("images: T", &Tensors::images)
      .Input("locations: C", &Tensors::coords)
      .Attr("T: {" WARP_FLOAT_TYPES "}")
      .Attr("C: {float, double}")
      .Attr("layout: string = 'groups'")
      .Attr("boundary: string = 'constant'")
      .Attr("indexing: string = 'xy'")
      .Attr("groups: int = 1")
      .Attr("normalize: string = 'sum'")
      .Attr("points_per_level: list(int) = []")
      .Attr("order: list(int) = []");
}

const bool kSample =
    WeightedOp<WeightedSampleFunctor, WeightedSampleTensors>("WarpOpsWeightedSample", PlanWeightedSample)
        .Attr("W: {" WARP_FLOAT_TYPES "}")
        .Input("weights: W", &WeightedSampleTensors::weights)
        .HostInput("level_sizes")
        .Attr("mark_missing: bool = true")
        .Output("values: T", &WeightedSampleTensors::values)
        .Register();

const bool kDot = WeightedOp<WeightedDotFunctor, WeightedDotTensors>("WarpOpsWeightedDot", PlanWeightedDot)
                      .Input("values: T", &WeightedDotTensors::values)
                      .HostInput("level_sizes")
                      .Attr("mark_missing: bool = true")
                      .Attr("out_type: {" WARP_FLOAT_TYPES "}")
                      .Output("weights: out_type", &WeightedDotTensors::weights)
                      .Register();

const bool kGrad =
    WeightedOp<WeightedGradFunctor, WeightedGradTensors>("WarpOpsWeightedGrad", PlanWeightedGrad)
        .Attr("W: {" WARP_FLOAT_TYPES "}")
        .Input("weights: W", &WeightedGradTensors::weights)
        .Input("values: T", &WeightedGradTensors::values)
        .HostInput("level_sizes")
        .Attr("in_images: bool = true")
        .Attr("in_coords: bool = true")
        .Attr("in_weights: bool = true")
        .Output("to_images: T", &WeightedGradTensors::to_images)
        .Output("to_coords: C", &WeightedGradTensors::to_coords)
        .Output("to_weights: W", &WeightedGradTensors::to_weights)
        .Register();

}  // namespace
}  // namespace warp_ops
