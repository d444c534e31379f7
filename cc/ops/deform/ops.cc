// The planner and definitions of the deformable convolution's ops.
#include "cc/ops/deform/deform.h"
#include "cc/runtime/op_builder.h"

namespace warp_ops {
namespace {

// images, coords, weights, and then the kernel, or the values for its gradient.
template <bool kGradient>
Plan PlanDeform(const Call& call) {
  const Image image = Image::Of("images", call.inputs[0].shape, false, 2, 2).Bounded("images");
  const Shape last =
      kGradient ? Merge("values", call.inputs[3].shape, {image.batch, kUnknown, kUnknown, kUnknown})
                : Merge("kernel", call.inputs[3].shape, {kUnknown, kUnknown, image.channels, kUnknown});
  const Shape given = Merge("coords", call.inputs[1].shape,
                            kGradient ? Shape{last[0], last[1], last[2], kUnknown, kUnknown, 2}
                                      : Shape{image.batch, kUnknown, kUnknown, last[1], kUnknown, 2});
  const Shape weights = Merge("weights", call.inputs[2].shape, Shape(given.begin(), given.end() - 1));
  const int64_t taps = weights[3], groups = weights[4];
  const Shape kernel = kGradient ? Shape{weights[0], taps, image.channels, last[3]} : last;
  const int64_t batch = SharedBatch("kernel", kernel[0], weights[0]);
  const Shape images{batch, image.spatial[0], image.spatial[1], kernel[2]},
      values{batch, weights[1], weights[2], kernel[3]};
  Image::Of("the result", values, false, 2, 2).Bounded("the result");
  Require(groups == kUnknown || (groups > 0 && (images[3] == kUnknown || images[3] % groups == 0)), "the ",
          groups, " groups of coords must divide the channels of images, which have shape ", images);

  DeformParams p{};
  WeightedParams& columns = p.columns;
  columns.dtype = call.inputs[0].dtype;
  columns.wide_weights = call.inputs[2].dtype != columns.dtype;
  RequireCoordinateType("coords", call.inputs[1], columns.dtype);
  Require(!columns.wide_weights || call.inputs[2].dtype == AccType(columns.dtype),
          "the weights must have the images' type, or float32 for half images");
  Plan plan{{kGradient ? kernel : values}, {}};
  if (!Known(call)) return plan;

  const int64_t depth = Elements({taps, kernel[2]});
  Require(Max(Max(depth, kernel[3]), Max(taps, groups)) <= kMaxAxis, "kernel may have ", kMaxAxis,
          " rows and filters at most, got shape ", kernel);
  columns.boundary = Boundary::kConstant;
  columns.batch = batch;
  columns.pixels = Elements(image.spatial);
  columns.points = Elements({weights[1], weights[2], taps});
  Require(Elements({batch, Max(columns.pixels, columns.points), groups}) < kNoRow,
          "a batch must have fewer than 2^32 groups of pixels and of taps, got images of shape ", images,
          " and coords of shape ", given);
  Elements({weights[1], weights[2], depth});
  columns.slices = static_cast<int>(groups);
  columns.groups = columns.samples = 1;
  columns.group_channels = static_cast<int>(images[3] / groups);
  columns.scale = 1;
  columns.levels[0] = {{static_cast<int>(images[1]), static_cast<int>(images[2])}, 0, 1};
  p.size[0] = static_cast<int>(weights[1]), p.size[1] = static_cast<int>(weights[2]);
  p.taps = static_cast<int>(taps), p.filters = static_cast<int>(kernel[3]);
  p.shared_kernel = kernel[0] == 1;
  plan.Set(p);
  if (!kGradient) plan.longest_sum = depth;
  return plan;
}

template <template <class> class Functor, class Tensors>
Op<Functor> DeformOp(const char* name) {
  return Op<Functor>(name, PlanDeform<std::is_same_v<Tensors, DeformKernelGradTensors>>)
      .Attrs({"T: {" WARP_FLOAT_TYPES "}", "C: {float, double}", "W: {" WARP_FLOAT_TYPES "}"})
      .Input("images: T", &Tensors::images)
      .Input("locations: C", &Tensors::coords)
      .Input("weights: W", &Tensors::weights);
}

const bool kConv = DeformOp<DeformConvFunctor, DeformConvTensors>("WarpOpsDeformConv")
                       .Input("kernel: T", &DeformConvTensors::kernel)
                       .Output("values: T", &DeformConvTensors::values)
                       .Register();

const bool kGrad = DeformOp<DeformKernelGradFunctor, DeformKernelGradTensors>("WarpOpsDeformKernelGrad")
                       .Input("values: T", &DeformKernelGradTensors::values)
                       .Output("to_kernel: C", &DeformKernelGradTensors::to_kernel)
                       .Register();

}  // namespace
}  // namespace warp_ops
