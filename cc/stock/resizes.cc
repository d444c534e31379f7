// TensorFlow's resizing ops and their gradients, as calls of our functor with TensorFlow's habits.
#include <algorithm>

#include "cc/ops/resize/resize.h"
#include "cc/runtime/op_builder.h"

namespace warp_ops {
namespace {

using Filter = ResizeInterpolation;

Image ImagesOf(const char* name, const Operand& images) {
  return Image::Of(name, images.shape, false, 2, 2).Bounded(name);
}

void RequirePixels(const char* name, const Operand& images) {
  Require(images.shape[1] > 0 && images.shape[2] > 0, name, " must have a pixel, got shape ", images.shape);
}

// Resizes the first input to `size`.
Plan Finish(const Call& call, ResizeParams p, const Shape& size) {
  const Image from = ImagesOf(p.adjoint ? "grads" : "images", call.inputs[0]);
  p.in_type = call.inputs[0].dtype;
  p.out_type = call.output_types[0];
  p.is_signed = call.attributes.NamesSignedType("T");
  p.batch = from.batch;
  p.channels = from.channels;
  for (int axis = 0; axis < 3; ++axis) {
    p.from[axis] = axis == 0 ? 1 : static_cast<int>(from.spatial[axis - 1]);
    p.to[axis] = axis == 0 ? 1 : static_cast<int>(size[axis - 1]);
  }
  Plan plan{{Image{from.batch, size, from.channels}.ToShape(false)}, {}};
  plan.Set(p);
  return plan;
}

// images, size
Plan FinishForward(const Call& call, const ResizeParams& p) {
  Require(ImagesOf("images", call.inputs[0]).channels > 0, "images must have a channel, got shape ",
          call.inputs[0].shape);
  RequirePixels("images", call.inputs[0]);
  return Finish(call, p, SizeInput(call.inputs[1], 2, 1));
}

ResizeParams Aligned(const Attributes& attributes, Filter filter, bool adjoint) {
  const bool corners = attributes.Number("align_corners", 0, 1),
             centres = filter != Filter::kArea && attributes.Number("half_pixel_centers", 0, 1);
  Require(!(corners && centres) || (adjoint && filter == Filter::kNearest),
          "if half_pixel_centers is True, align_corners must be False");
  ResizeParams p{};
  p.habits = Habits::kResize;
  p.adjoint = adjoint;
  p.align = corners   ? (centres ? Align::kBoth : Align::kCorners)
            : centres ? Align::kHalfPixel
                      : Align::kAsymmetric;
  p.interpolation = filter == Filter::kCubic && centres ? Filter::kCatmullRom : filter;
  return p;
}

// images, size
template <Filter kFilter>
Plan PlanResize(const Call& call) {
  const Plan plan = FinishForward(call, Aligned(call.attributes, kFilter, false));
  const Shape& shape = call.inputs[0].shape;
  Require(kFilter != Filter::kNearest || Max(shape[1], shape[2]) < 1 << 24,
          "the height and width of images must be below 2^24, got shape ", shape);
  return plan;
}

// grads, original_image
template <Filter kFilter>
Plan PlanResizeGrad(const Call& call) {
  const Plan plan = Finish(call, Aligned(call.attributes, kFilter, true),
                           ImagesOf("original_image", call.inputs[1]).spatial);
  RequirePixels("grads", call.inputs[0]);
  RequirePixels("original_image", call.inputs[1]);
  return plan;
}

// grads, size
Plan PlanNearestGrad(const Call& call) {
  return Finish(call, Aligned(call.attributes, Filter::kNearest, true), SizeInput(call.inputs[1], 2, 1));
}

// Its inputs 2 and 3 are the scale and the translation.
ResizeParams Translated(const Call& call, bool adjoint) {
  Attributes lower = call.attributes;
  std::string& name = lower.strings["kernel_type"];
  std::transform(name.begin(), name.end(), name.begin(), [](unsigned char c) { return std::tolower(c); });
  constexpr Filter kFilters[] = {Filter::kLanczos1,   Filter::kLanczos3, Filter::kLanczos5,
                                 Filter::kGaussian,   Filter::kBox,      Filter::kLinear,
                                 Filter::kCatmullRom, Filter::kMitchell};
  ResizeParams p{};
  p.habits = Habits::kScaleAndTranslate;
  p.adjoint = adjoint;
  p.align = Align::kHalfPixel;
  p.interpolation = kFilters[lower.Choice("kernel_type", {"lanczos1", "lanczos3", "lanczos5", "gaussian",
                                                          "box", "triangle", "keyscubic", "mitchellcubic"})];
  p.antialias = call.attributes.Number("antialias", 0, 1);
  Merge("scale", call.inputs[2].shape, {2});
  Merge("translation", call.inputs[3].shape, {2});
  for (int axis = 1; axis < 3; ++axis) {
    p.scale[axis] = RealOf(call.inputs[2].values.at(axis - 1));
    p.translation[axis] = RealOf(call.inputs[3].values.at(axis - 1));
    Require(p.scale[axis] > 0, "scale must be greater than zero, got ", p.scale[axis]);
  }
  return p;
}

// images, size, scale, translation
Plan PlanScale(const Call& call) { return FinishForward(call, Translated(call, false)); }

// grads, original_image, scale, translation
Plan PlanScaleGrad(const Call& call) {
  return Finish(call, Translated(call, true), ImagesOf("original_image", call.inputs[1]).spatial);
}

Op<ResizeFunctor> Forward(const char* name, Planner* planner, const char* images = "images") {
  return Op<ResizeFunctor>(name, planner)
      .Stock()
      .Input(images, &ResizeTensors::images)
      .Planned("size", Use::kValues)
      .Output("resized", &ResizeTensors::resized);
}

Op<ResizeFunctor> Backward(const char* name, Planner* planner) {
  return Op<ResizeFunctor>(name, planner)
      .Stock()
      .Input("grads", &ResizeTensors::images)
      .Planned("original_image", Use::kShape)
      .Output("output", &ResizeTensors::resized);
}

bool Translating(Op<ResizeFunctor> op) {
  return op.Planned("scale", Use::kValues).Planned("translation", Use::kValues).Register();
}

const bool kRegistered[] = {
    Forward("ResizeBilinear", PlanResize<Filter::kLinear>).Register(),
    Backward("ResizeBilinearGrad", PlanResizeGrad<Filter::kLinear>).Register(),
    Forward("ResizeBicubic", PlanResize<Filter::kCubic>).Register(),
    Backward("ResizeBicubicGrad", PlanResizeGrad<Filter::kCubic>).Register(),
    Forward("ResizeNearestNeighbor", PlanResize<Filter::kNearest>).Register(),
    Forward("ResizeNearestNeighborGrad", PlanNearestGrad, "grads").OnlyTypes(WARP_FLOAT_TYPES).Register(),
    Forward("ResizeArea", PlanResize<Filter::kArea>).Register(),
    Translating(Forward("ScaleAndTranslate", PlanScale)),
    Translating(Backward("ScaleAndTranslateGrad", PlanScaleGrad))};

}  // namespace
}  // namespace warp_ops
