// The planners and definitions of the resize ops.
#include "cc/ops/resize/resize.h"
#include "cc/runtime/op_builder.h"

namespace warp_ops {
namespace {

// images, size
Plan PlanEither(const Call& call, bool adjoint) {
  const Attributes& attributes = call.attributes;
  const bool first = attributes.ChannelsFirst();
  const Image from = Image::Of("images", call.inputs[0].shape, first, 1, 3).Bounded("images");
  const Image to{from.batch, SizeInput(call.inputs[1], from.spatial.size(), 1), from.channels};
  Require(Elements(from.spatial) != 0, "images must have a pixel to resize, got shape ",
          call.inputs[0].shape);

  ResizeParams p{};
  p.in_type = call.inputs[0].dtype;
  p.out_type = call.output_types[0];
  p.is_signed = attributes.NamesSignedType("T");
  p.interpolation = static_cast<ResizeInterpolation>(
      attributes.Choice("interpolation", {"linear", "nearest", "cubic", "catmull_rom", "lanczos3", "lanczos5",
                                          "gaussian", "mitchell", "area", "bspline"}));
  p.antialias = attributes.Number("antialias", 0, 1);
  p.adjoint = adjoint;
  p.align = static_cast<Align>(attributes.Choice("align", {"half_pixel", "corners", "asymmetric"}));
  const bool nearest = p.interpolation == ResizeInterpolation::kNearest;
  Require(!p.antialias || (!nearest && p.align == Align::kHalfPixel),
          "antialias needs half_pixel alignment, and an interpolation other than nearest");
  Require(p.interpolation != ResizeInterpolation::kArea || p.align == Align::kHalfPixel,
          "area interpolation needs half_pixel alignment");
  Require(p.out_type == p.in_type || (!IsFloat(p.in_type) && !nearest && p.out_type == DType::kFloat32),
          "out_type must be the images' type, or float32 for integers that are interpolated");

  Plan plan{{to.ToShape(first)}, {}};
  if (!Known(call, to.spatial)) return plan;
  p.batch = first ? Elements({from.batch, from.channels}) : from.batch;
  p.channels = first ? 1 : from.channels;
  const int missing = 3 - static_cast<int>(from.spatial.size());
  for (int axis = 0; axis < 3; ++axis) {
    p.from[axis] = axis < missing ? 1 : static_cast<int>(from.spatial[axis - missing]);
    p.to[axis] = axis < missing ? 1 : static_cast<int>(to.spatial[axis - missing]);
  }
  plan.Set(p);
  return plan;
}

Plan PlanResize(const Call& call) { return PlanEither(call, false); }
Plan PlanResizeAdjoint(const Call& call) { return PlanEither(call, true); }

Op<ResizeFunctor> ResizeOp(const char* name, Planner* planner, const char* types) {
  return Op<ResizeFunctor>(name, planner)
      .Input("images: T", &ResizeTensors::images)
      .HostInput("size")
      .Attr(types)
      .Attr("interpolation: string = 'linear'")
      .Attr("align: string = 'half_pixel'")
      .Attr("antialias: bool = false")
      .Attr(WARP_DATA_FORMAT);
}

const bool kResize =
    ResizeOp("WarpOpsResize", PlanResize, "T: {" WARP_FLOAT_TYPES ", " WARP_INTEGER_TYPES "}")
        .Attr("out_type: {" WARP_FLOAT_TYPES ", " WARP_INTEGER_TYPES "}")
        .Output("resized: out_type", &ResizeTensors::resized)
        .Register();

const bool kAdjoint = ResizeOp("WarpOpsResizeAdjoint", PlanResizeAdjoint, "T: {" WARP_FLOAT_TYPES "}")
                          .Output("resized: T", &ResizeTensors::resized)
                          .Register();

}  // namespace
}  // namespace warp_ops
