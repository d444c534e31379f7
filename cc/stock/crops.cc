// The planners of TensorFlow's CropAndResize and its gradients, and the checks of their boxes.
#include "cc/runtime/op_builder.h"
#include "cc/stock/crop.h"

namespace warp_ops {
namespace {

// `boxes` is the number of that input, which box_ind follows.
CropParams Cropping(const Call& call, const Shape& images, DType dtype, int boxes, const Shape& crop) {
  const Image image = Image::Of("image", images, false, 2, 2).Bounded("image");
  Require(image.spatial[0] > 0 && image.spatial[1] > 0, "image must have a pixel, got shape ", images);
  const Shape corners = Merge("boxes", call.inputs[boxes].shape, {kUnknown, kUnknown}),
              indices = Merge("box_ind", call.inputs[boxes + 1].shape, {kUnknown});
  CropParams p{};
  // No boxes may have any number of columns.
  if (Elements(corners) > 0 || Elements(indices) > 0) {
    p.boxes = Merge("boxes", corners, {kUnknown, 4})[0];
    Merge("box_ind", indices, {p.boxes});
  }
  p.type = {dtype, call.attributes.NamesSignedType("T")};
  p.nearest = call.attributes.Choice("method", {"bilinear", "nearest"});
  p.batch = image.batch;
  p.channels = image.channels;
  for (int axis = 0; axis < 2; ++axis) {
    p.size[axis] = static_cast<int>(image.spatial[axis]);
    p.crop[axis] = static_cast<int>(crop[axis]);
  }
  return p;
}

Shape Crops(const CropParams& p) { return {p.boxes, p.crop[0], p.crop[1], p.channels}; }

// The same for a gradient op, whose first input is the crops' gradient.
CropParams Uncropping(const Call& call, const Shape& images, DType dtype, int boxes) {
  const Shape& grads = call.inputs[0].shape;
  const CropParams p =
      Cropping(call, images, dtype, boxes, Image::Of("grads", grads, false, 2, 2).Bounded("grads").spatial);
  Require(p.crop[0] > 0 && p.crop[1] > 0, "grads must have a pixel, got shape ", grads);
  Merge("grads", grads, Crops(p));
  return p;
}

Plan Finish(const CropParams& p, const Shape& result) {
  Plan plan{{result}, {}};
  plan.Set(p);
  return plan;
}

// image, boxes, box_ind, crop_size
Plan PlanCrop(const Call& call) {
  CropParams p =
      Cropping(call, call.inputs[0].shape, call.inputs[0].dtype, 1, SizeInput(call.inputs[3], 2, 1));
  p.beyond = static_cast<float>(call.attributes.reals.at("extrapolation_value").at(0));
  return Finish(p, Crops(p));
}

// grads, boxes, box_ind, image_size
Plan PlanImageGrad(const Call& call) {
  Merge("image_size", call.inputs[3].shape, {4});
  const Shape& images = call.inputs[3].values;
  Require(images[0] >= 0, "image_size must not be negative, got ", images);
  return Finish(Uncropping(call, images, call.output_types[0], 1), images);
}

// grads, image, boxes, box_ind
Plan PlanBoxGrad(const Call& call) {
  const CropParams p = Uncropping(call, call.inputs[1].shape, call.inputs[1].dtype, 2);
  return Finish(p, {p.boxes, 4});
}

// Checks box_ind, which is input kIndices, and the boxes before it if their values are given.
template <Planner* kPlanner, int kIndices>
Plan CheckBoxes(const Call& call) {
  const int64_t batch = ParamsOf<CropParams>(kPlanner(call)).batch;
  for (const int64_t index : call.inputs[kIndices].values) {
    if (index < 0 || index >= batch)
      throw Refusal{Refusal::kOutOfRange,
                    "box_index has values outside [0, batch_size): " + std::to_string(index)};
  }
  for (const int64_t value : call.inputs[kIndices - 1].values)
    Require(IsFinite(RealOf(value)), "boxes must be finite, got ", RealOf(value));
  return {};
}

const bool kCrop = Op<CropFunctor>("CropAndResize", PlanCrop)
                       .Stock()
                       .Input("image", &CropTensors::images)
                       .Input("boxes", &CropTensors::boxes, Use::kChecked)
                       .Input("box_ind", &CropTensors::indices, Use::kChecked)
                       .Planned("crop_size", Use::kValues)
                       .Output("crops", &CropTensors::crops)
                       .CheckedBy(CheckBoxes<PlanCrop, 2>)
                       .Register();

const bool kImageGrad = Op<CropImageGradFunctor>("CropAndResizeGradImage", PlanImageGrad)
                            .Stock()
                            .Input("grads", &CropImageGradTensors::crops)
                            .Input("boxes", &CropImageGradTensors::boxes)
                            .Input("box_ind", &CropImageGradTensors::indices, Use::kChecked)
                            .Planned("image_size", Use::kValues)
                            .Output("output", &CropImageGradTensors::images)
                            .CheckedBy(CheckBoxes<PlanImageGrad, 2>)
                            .Register();

const bool kBoxGrad = Op<CropBoxGradFunctor>("CropAndResizeGradBoxes", PlanBoxGrad)
                          .Stock()
                          .Input("grads", &CropBoxGradTensors::crops)
                          .Input("image", &CropBoxGradTensors::images)
                          .Input("boxes", &CropBoxGradTensors::boxes)
                          .Input("box_ind", &CropBoxGradTensors::indices, Use::kChecked)
                          .Output("output", &CropBoxGradTensors::to_boxes)
                          .CheckedBy(CheckBoxes<PlanBoxGrad, 3>)
                          .Register();

}  // namespace
}  // namespace warp_ops
