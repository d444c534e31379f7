// The planners and definitions of the convex upsampling ops.
#include <cmath>

#include "cc/ops/convex/convex.h"
#include "cc/runtime/op_builder.h"

namespace warp_ops {
namespace {

int64_t FactorOf(int64_t logits) {
  if (logits == kUnknown) return kUnknown;
  const int64_t factor = std::llround(std::sqrt(Min<int64_t>(logits, kMaxAxis) / kNeighbours));
  Require(factor > 0 && kNeighbours * factor * factor == logits,
          "mask must have 9 * factor^2 channels, such as 576 for a factor of 8; got ", logits);
  return factor;
}

// padded, mask
Plan PlanConvexUpsample(const Call& call) {
  const Operand &padded = call.inputs[0], &mask = call.inputs[1];
  Require(AccType(mask.dtype) == padded.dtype, "values must be float64 for a float64 mask, and else float32");
  const Image image = Image::Of("values", padded.shape, false, 2, 2).Bounded("values");
  Shape coarse{image.batch};
  for (const int64_t size : image.spatial) {
    Require(size == kUnknown || size >= 2, "values must have a border of one pixel, got ", padded.shape);
    coarse.push_back(size == kUnknown ? size : size - 2);
  }
  coarse.push_back(kUnknown);
  coarse = Merge("mask", mask.shape, coarse);
  const int64_t factor = FactorOf(coarse[3]);
  const auto scaled = [&](int64_t size) {
    return size == kUnknown || factor == kUnknown ? kUnknown : Elements({size, factor});
  };
  Plan plan{{{coarse[0], scaled(coarse[1]), scaled(coarse[2]), image.channels}}, {}};
  if (Known(call))
    plan.Set(
        ConvexParams{mask.dtype, coarse[0], coarse[1], coarse[2], image.channels, static_cast<int>(factor)});
  return plan;
}

// padded, mask, and the gradient of the fine pixels
Plan PlanConvexGrad(const Call& call) {
  Plan plan = PlanConvexUpsample(call);
  Merge("the gradient", call.inputs[2].shape, plan.outputs[0]);
  plan.outputs = {call.inputs[0].shape, call.inputs[1].shape};
  plan.longest_sum = Max(call.inputs[0].shape[3], call.inputs[1].shape[3] / kNeighbours);
  return plan;
}

const std::vector<const char*> kTypes = {"T: {float, double}", "W: {" WARP_FLOAT_TYPES "}"};

const bool kUpsample = Op<ConvexUpsampleFunctor>("WarpOpsConvexUpsample", PlanConvexUpsample)
                           .Attrs(kTypes)
                           .Input("padded: T", &ConvexUpsampleTensors::padded)
                           .Input("mask: W", &ConvexUpsampleTensors::mask)
                           .Output("fine: T", &ConvexUpsampleTensors::fine)
                           .Register();

const bool kGrad = Op<ConvexGradFunctor>("WarpOpsConvexGrad", PlanConvexGrad)
                       .Attrs(kTypes)
                       .Input("padded: T", &ConvexGradTensors::padded)
                       .Input("mask: W", &ConvexGradTensors::mask)
                       .Input("fine: T", &ConvexGradTensors::fine)
                       .Output("to_padded: T", &ConvexGradTensors::to_padded)
                       .Output("to_mask: W", &ConvexGradTensors::to_mask)
                       .Register();

}  // namespace
}  // namespace warp_ops
