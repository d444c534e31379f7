// The definitions of the sampling ops.
#include "cc/ops/sampling/plan.h"
#include "cc/ops/sampling/sampling.h"
#include "cc/runtime/op_builder.h"

namespace warp_ops {
namespace {

const std::vector<const char*> kConventions = {"C: {float, double}",
                                               "interpolation: string = 'linear'",
                                               "boundary: string = 'constant'",
                                               "source: string = 'points'",
                                               "units: string = 'pixels'",
                                               "indexing: string = 'xy'",
                                               WARP_DATA_FORMAT,
                                               "order: list(int) = []"};

const bool kSample = Op<SampleFunctor>("WarpOpsSample", PlanSample)
                         .Attr("T: {" WARP_FLOAT_TYPES ", " WARP_INTEGER_TYPES "}")
                         .Attrs(kConventions)
                         .Input("images: T", &SampleTensors::images)
                         .Input("coords: C", &SampleTensors::coords)
                         .Input("fill_value: T", &SampleTensors::fill)
                         .HostInput("size")
                         .Attr("mark_missing: bool = true")
                         .Attr("truncate: bool = false")
                         .Output("values: T", &SampleTensors::values)
                         .Register();

const bool kSampleToFloat = Op<SampleFunctor>("WarpOpsSampleToFloat", PlanSampleToFloat)
                                .Attr("T: {" WARP_INTEGER_TYPES "}")
                                .Attrs(kConventions)
                                .Input("images: T", &SampleTensors::images)
                                .Input("coords: C", &SampleTensors::coords)
                                .Input("fill_value: float", &SampleTensors::fill)
                                .HostInput("size")
                                .Attr("mark_missing: bool = true")
                                .Output("values: float", &SampleTensors::values)
                                .Register();

const bool kSplat = Op<SplatFunctor>("WarpOpsSplat", PlanSplat)
                        .Attr("T: {" WARP_FLOAT_TYPES "}")
                        .Attrs(kConventions)
                        .Input("values: T", &SplatTensors::values)
                        .Input("coords: C", &SplatTensors::coords)
                        .HostInput("size")
                        .Output("images: T", &SplatTensors::images)
                        .Register();

template <template <class> class Functor, class Tensors>
Op<Functor> GradientOp(const char* name, Planner* planner) {
  return Op<Functor>(name, planner)
      .Attr("T: {" WARP_FLOAT_TYPES "}")
      .Attrs(kConventions)
      .Input("images: T", &Tensors::images)
      .Input("coords: C", &Tensors::coords)
      .Input("fill_value: T", &Tensors::fill)
      .Input("values: T", &Tensors::values);
}

const bool kCoordGrad = GradientOp<CoordGradFunctor, CoordGradTensors>("WarpOpsCoordGrad", PlanCoordGrad)
                            .Output("gradient: C", &CoordGradTensors::to_coords)
                            .Register();

const bool kSampleGrad = GradientOp<SampleGradFunctor, SampleGradTensors>("WarpOpsSampleGrad", PlanSampleGrad)
                             .Output("to_images: T", &SampleGradTensors::to_images)
                             .Output("to_coords: C", &SampleGradTensors::to_coords)
                             .Register();

}  // namespace
}  // namespace warp_ops
