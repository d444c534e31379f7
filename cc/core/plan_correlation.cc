#include <cmath>

#include "cc/core/lookup.h"
#include "cc/core/plan.h"

namespace warp_ops {
namespace {

// Bounds displacements, dilations and patches, so that their products fit an int.
constexpr int64_t kMaxStep = 1 << 15;
constexpr int64_t kMaxLookupRadius = 1 << 10;

struct WindowOptions {
  std::vector<int64_t> window;  // Inclusive: y_lo, y_hi, x_lo, x_hi.
  int64_t dilation, groups, kernel, stride, margin;
  double power;  // Of the group's channel count, which divides the sums.
  bool features_first, volume_first;
};

int64_t KernelSize(const Attributes& attributes) {
  const int64_t kernel = attributes.Number("kernel_size", 1, kMaxStep);
  Require(kernel % 2 == 1, "kernel_size must be odd, got ", kernel);
  return kernel;
}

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

WindowOptions AddonsOptions(const Attributes& a) {
  const int64_t reach = a.Number("max_displacement", 0, kMaxStep),
                dilation = a.Number("stride_2", 1, kMaxStep);
  const int64_t radius = reach / dilation, kernel = KernelSize(a);
  return {{-radius, radius, -radius, radius},
          dilation,
          1,
          kernel,
          a.Number("stride_1", 1, kMaxAxis),
          reach + kernel / 2 - a.Number("pad", 0, kMaxAxis),
          1,
          a.Choice("data_format", {"NHWC", "NCHW"}) == 1,
          true};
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

// Plans a kernel that yields the volume, or else `gradients` feature maps from the given volume.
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

Shape Pair(const Call& call) {
  return Merge("the second feature map", call.inputs[1].shape, call.inputs[0].shape);
}

// Completes what is known of a lookup's tensors from one another, and plans it.
Plan PlanLookup(const Call& call, const Shape& a_shape, const Shape& b_shape, const Shape& volume_shape,
                int output) {
  const Attributes& attributes = call.attributes;
  const int64_t radius = attributes.Number("radius", 0, kMaxLookupRadius),
                level = attributes.Number("level", 0, 30);
  const Image given = Image::Of("a", a_shape, false, 2, 2);
  const Shape b = Merge("b", b_shape, {given.batch, kUnknown, kUnknown, given.channels});
  const Shape coords =
      Merge("coords", call.inputs[2].shape, {kUnknown, given.spatial[0], given.spatial[1], 2});
  const Shape volume = Merge(
      "the cost volume", volume_shape,
      {SharedBatch("coords", coords[0], b[0]), coords[1], coords[2], (2 * radius + 1) * (2 * radius + 1)});
  const Shape a{volume[0], volume[1], volume[2], b[3]};
  RequireCoordinateType("coords", call.inputs[2], call.inputs[0].dtype);
  Image::Of("a", a, false, 2, 2).Bounded("a");
  Image::Of("b", b, false, 2, 2).Bounded("b");
  Plan plan{{output == 0 ? volume : output == 1 ? a : b}, {}};
  if (!Known(call, b)) return plan;
  Require(b[1] * b[2] <= INT32_MAX, "b must have fewer than 2^31 pixels an image, got shape ", b);
  const auto narrow = [](int64_t n) { return static_cast<int>(n); };
  LookupParams p{};
  p = {call.inputs[0].dtype,
       a[0],
       {narrow(a[1]), narrow(a[2])},
       {narrow(b[1]), narrow(b[2])},
       narrow(a[3]),
       narrow(radius),
       attributes.Choice("window_order", {"yx", "xy"}) == 1,
       coords[0] == 1,
       {attributes.Order(1), attributes.Order(0)},
       std::ldexp(1.0, -narrow(level)),
       1 / std::sqrt(Max<double>(a[3], 1))};
  plan.Set(p);
  return plan;
}

const Shape& AnyImage() {
  static const Shape* const shape = new Shape(4, kUnknown);
  return *shape;
}

}  // namespace

// a, b
Plan PlanWindowDot(const Call& call) {
  return PlanWindow(call, OwnOptions(call.attributes), Pair(call), nullptr, 0);
}

// volume, features
Plan PlanWindowSum(const Call& call) {
  return PlanWindow(call, OwnOptions(call.attributes), call.inputs[1].shape, &call.inputs[0].shape, 1);
}

// a, b
Plan PlanCorrelationCost(const Call& call) {
  return PlanWindow(call, AddonsOptions(call.attributes), Pair(call), nullptr, 0);
}

// a, b, volume
Plan PlanCorrelationCostGrad(const Call& call) {
  return PlanWindow(call, AddonsOptions(call.attributes), Pair(call), &call.inputs[2].shape, 2);
}

// a, b, coords
Plan PlanLookupDot(const Call& call) {
  return PlanLookup(call, call.inputs[0].shape, call.inputs[1].shape, AnyImage(), 0);
}

// volume, b, coords
Plan PlanLookupGather(const Call& call) {
  return PlanLookup(call, AnyImage(), call.inputs[1].shape, call.inputs[0].shape, 1);
}

// volume, a, coords, size
Plan PlanLookupScatter(const Call& call) {
  return PlanLookup(call, call.inputs[1].shape,
                    Image{kUnknown, SizeInput(call.inputs[3], 2, 0), kUnknown}.ToShape(false),
                    call.inputs[0].shape, 2);
}

}  // namespace warp_ops
