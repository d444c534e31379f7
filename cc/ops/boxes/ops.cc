// The planners and definitions of RoIAlign and its adjoint.
#include "cc/ops/boxes/boxes.h"
#include "cc/runtime/op_builder.h"

namespace warp_ops {
namespace {

constexpr int64_t kMaxRatio = 1024;
// Along one side of a box. It keeps a place in the box's table within an int.
constexpr int64_t kMaxRuns = 1 << 28;

// Plans either op, from what its inputs show of the images and of the means, [N, B, rows, columns, C].
Plan PlanRoi(const Call& call, const Shape& given_images, const Shape& given_means, bool adjoint) {
  RequireCoordinateType("boxes", call.inputs[1], call.inputs[0].dtype);
  Shape means = Merge("the means", given_means, Shape(5, kUnknown));
  Shape images = Merge("images", given_images, {means[0], kUnknown, kUnknown, means[4]});
  Image::Of("images", images, false, 2, 2).Bounded("images");
  const Shape boxes = Merge("boxes", call.inputs[1].shape, {kUnknown, means[1], 4});
  images[0] = SharedBatch("boxes", boxes[0], images[0]);
  means = {images[0], boxes[1], means[2], means[3], images[3]};

  RoiParams p{};
  p.ratio = static_cast<int>(call.attributes.Number("sampling_ratio", 0, kMaxRatio));
  p.scale = call.attributes.Real("spatial_scale");
  Require(p.scale > 0, "spatial_scale must be positive, got ", p.scale);
  p.aligned = call.attributes.Number("aligned", 0, 1);
  const std::vector<int64_t>& order = call.attributes.List("order");
  for (size_t i = 0; i < order.size(); ++i) {
    Require(i < 4 && order[i] >= 0, "order must hold at most four numbers, none negative, got ", order);
    p.order[i] = static_cast<int>(Min<int64_t>(order[i], 2));  // Every weight is 0 from the second on.
  }
  for (const int64_t bins : {means[2], means[3]}) {
    Require(bins == kUnknown || (bins >= 1 && bins <= kMaxRuns / Max(p.ratio, 1)),
            "each entry of size must be at least 1, and times sampling_ratio at most 2^28; got ", bins);
  }
  Plan plan{{adjoint ? images : means}, {}};
  if (!Known(call) || !Known(images) || !Known(means)) return plan;
  p.dtype = call.inputs[0].dtype;
  p.batch = images[0];
  p.channels = images[3];
  p.lists = boxes[0];
  p.boxes = boxes[1];
  for (const int axis : {kX, kY}) {
    p.extent[axis] = static_cast<int>(images[2 - axis]);
    p.bins[axis] = static_cast<int>(means[3 - axis]);
    Elements({p.lists, p.boxes, p.extent[axis] + int64_t{p.bins[axis]} * Max(p.ratio, 1)});  // Of the tables.
  }
  plan.Set(p);
  return plan;
}

// images, boxes, and the rows and columns of bins
Plan PlanRoiAlign(const Call& call) {
  const Shape size = SizeInput(call.inputs[2], 2, 1);
  return PlanRoi(call, call.inputs[0].shape, {kUnknown, kUnknown, size[0], size[1], kUnknown}, false);
}

// means, boxes, and the height and width of the images
Plan PlanRoiAlignAdjoint(const Call& call) {
  const Shape size = SizeInput(call.inputs[2], 2, 0);
  return PlanRoi(call, {kUnknown, size[0], size[1], kUnknown}, call.inputs[0].shape, true);
}

const std::vector<const char*> kSampling = {"T: {" WARP_FLOAT_TYPES "}", "C: {float, double}",
                                            "sampling_ratio: int",       "aligned: bool",
                                            "spatial_scale: float = 1",  "order: list(int) = []"};

const bool kAlign = Op<RoiAlignFunctor>("WarpOpsRoiAlign", PlanRoiAlign)
                        .Attrs(kSampling)
                        .Input("images: T", &RoiTensors::from)
                        .Input("boxes: C", &RoiTensors::boxes)
                        .HostInput("size")
                        .Output("means: T", &RoiTensors::to)
                        .Register();

const bool kAdjoint = Op<RoiAlignAdjointFunctor>("WarpOpsRoiAlignAdjoint", PlanRoiAlignAdjoint)
                          .Attrs(kSampling)
                          .Input("means: T", &RoiTensors::from)
                          .Input("boxes: C", &RoiTensors::boxes)
                          .HostInput("size")
                          .Output("images: T", &RoiTensors::to)
                          .Register();

}  // namespace
}  // namespace warp_ops
