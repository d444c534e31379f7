#include "cc/ops/correlation/plan.h"

#include <cmath>

#include "cc/ops/correlation/correlation.h"

namespace warp_ops {
namespace {

WindowOptions OwnOptions(const Attributes& a) {
  const bool first = a.ChannelsFirst();
  return {a.List("window"),
          a.Number("dilation", 1, kMaxStep),
          a.Number("groups", 1, kMaxAxis),
          KernelSize(a),
          a.Number("stride", 1, kMaxAxis),
          a.Number("margin", -kMaxAxis, kMaxAxis),
          a.Choice("normalize", {"sum", "sqrt", "mean"}) / 2.0,
          first,
          first};
}

// The shape of the volume for a pair of feature maps.
Image VolumeOf(const WindowOptions& o, const Image& features) {
  const auto& w = o.window;
  const auto ordered = [&](int i) { return -kMaxStep <= w[i] && w[i] <= w[i + 1] && w[i + 1] <= kMaxStep; };
  Require(w.size() == 4 && ordered(0) && ordered(2),
          "the displacement window must be (y_lo, y_hi, x_lo, x_hi) with lo <= hi, within +-", kMaxStep,
          ", got ", w);
  Require(features.channels == kUnknown || features.channels % o.groups == 0,
          "groups must divide the channel count ", features.channels, ", got ", o.groups);
  Image volume{features.batch, features.spatial, o.groups * (w[1] - w[0] + 1) * (w[3] - w[2] + 1)};
  for (int64_t& size : volume.spatial) {
    if (size == kUnknown) continue;
    Require(size - 2 * o.margin >= 1 || (size == 0 && o.margin == 0), "no output fits an axis of ", size,
            " pixels: max_displacement and kernel_size reach ", o.margin, " further than pad on each side");
    size = CeilDiv(size - 2 * o.margin, o.stride);
  }
  return volume.Bounded("the cost volume");
}

}  // namespace

int64_t KernelSize(const Attributes& attributes) {
  const int64_t kernel = attributes.Number("kernel_size", 1, kMaxStep);
  Require(kernel % 2 == 1, "kernel_size must be odd, got ", kernel);
  return kernel;
}

Plan PlanWindow(const Call& call, const WindowOptions& o, const Shape& shape, const Shape* given_volume,
                int gradients) {
  const Image features =
      Image::Of("the feature maps", shape, o.features_first, 2, 2).Bounded("the feature maps");
  const Image volume = VolumeOf(o, features);
  Plan plan{{volume.ToShape(o.volume_first)}, {}};
  if (given_volume) {
    Merge("the cost volume", *given_volume, plan.outputs[0]);
    plan.outputs.assign(gradients, shape);
  }
  Require(IsFloat(call.inputs[0].dtype), "the feature maps must be float16, bfloat16, float32 or float64");
  if (!Known(call)) return plan;

  const int64_t pixels = Elements(features.spatial), channels = features.channels / o.groups;
  Elements({features.batch, pixels, volume.channels});
  const auto axis = [&](int i) {
    return WindowAxis{static_cast<int>(features.spatial[i]), static_cast<int>(o.window[2 * i]),
                      static_cast<int>(o.window[2 * i + 1] - o.window[2 * i] + 1),
                      static_cast<int>(o.dilation)};
  };
  CorrelationParams p{};
  p.window = {call.inputs[0].dtype,
              features.batch,
              axis(0),
              axis(1),
              static_cast<int>(o.groups),
              static_cast<int>(channels),
              o.features_first,
              Strides::Of(pixels, features.channels, o.features_first),
              Strides::Of(pixels, volume.channels, o.volume_first),
              1 / (std::pow(Max<int64_t>(channels, 1), o.power) * o.kernel * o.kernel)};
  p.has_patch = o.kernel > 1 || o.stride > 1 || o.margin != 0;
  p.patch = {false,
             features.batch,
             volume.channels,
             {features.spatial[0], features.spatial[1]},
             {volume.spatial[0], volume.spatial[1]},
             o.kernel,
             o.stride,
             o.margin - o.kernel / 2,
             p.window.volume,
             Strides::Of(Elements(volume.spatial), volume.channels, o.volume_first)};
  plan.Set(p);
  return plan;
}

Shape FeaturePair(const Call& call) {
  return Merge("the second feature map", call.inputs[1].shape, call.inputs[0].shape);
}

// a, b
Plan PlanWindowDot(const Call& call) {
  return PlanWindow(call, OwnOptions(call.attributes), FeaturePair(call), nullptr, 0);
}

// volume, features
Plan PlanWindowSum(const Call& call) {
  return PlanWindow(call, OwnOptions(call.attributes), call.inputs[1].shape, &call.inputs[0].shape, 1);
}

}  // namespace warp_ops
