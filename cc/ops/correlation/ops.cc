// The planners and definitions of the correlation ops.
#include <cmath>

#include "cc/ops/correlation/correlation.h"
#include "cc/runtime/op_builder.h"

namespace warp_ops {
namespace {

// Bounds displacements, dilations and patches, so that their products fit an int.
constexpr int64_t kMaxStep = 1 << 15;

struct WindowOptions {
  std::vector<int64_t> window;  // Inclusive: y_lo, y_hi, x_lo, x_hi.
  int64_t dilation, groups, kernel, stride, margin;
  double power;  // Of the group's channel count, which divides the sums.
  bool features_first, volume_first;

  explicit WindowOptions(const Attributes& a)
      : window(a.List("window")),
        dilation(a.Number("dilation", 1, kMaxStep)),
        groups(a.Number("groups", 1, kMaxAxis)),
        kernel(a.Number("kernel_size", 1, kMaxStep)),
        stride(a.Number("stride", 1, kMaxAxis)),
        margin(a.Number("margin", -kMaxAxis, kMaxAxis)),
        power(a.Choice("normalize", {"sum", "sqrt", "mean"}) / 2.0),
        features_first(a.ChannelsFirst()),
        volume_first(features_first || a.numbers.count("volume_first")) {  // Only Addons' ops give that.
    Require(kernel % 2 == 1, "kernel_size must be odd, got ", kernel);
  }
};

// `w` holds an inclusive range for each axis, as `form` shows.
void RequireWindow(const std::vector<int64_t>& w, size_t axes, const char* form, int64_t groups,
                   int64_t channels) {
  bool valid = w.size() == 2 * axes;
  for (size_t i = 0; valid && i < w.size(); i += 2)
    valid = -kMaxStep <= w[i] && w[i] <= w[i + 1] && w[i + 1] <= kMaxStep;
  Require(valid, "the displacement window must be ", form, " with lo <= hi, within +-", kMaxStep, ", got ",
          w);
  Require(channels == kUnknown || channels % groups == 0, "groups must divide the channel count ", channels,
          ", got ", groups);
}

WindowAxis AxisOf(const std::vector<int64_t>& w, int axis, int64_t size, int64_t dilation) {
  return {static_cast<int>(size), static_cast<int>(w[2 * axis]),
          static_cast<int>(w[2 * axis + 1] - w[2 * axis] + 1), static_cast<int>(dilation)};
}

// The most neighbours that a pixel has along an axis.
int64_t Neighbours(const WindowAxis& axis) { return Min(axis.count, axis.size); }

// The shape of the volume for a pair of feature maps.
Image VolumeOf(const WindowOptions& o, const Image& features) {
  const auto& w = o.window;
  RequireWindow(w, 2, "(y_lo, y_hi, x_lo, x_hi)", o.groups, features.channels);
  Image volume{features.batch, features.spatial, o.groups * (w[1] - w[0] + 1) * (w[3] - w[2] + 1)};
  for (int64_t& size : volume.spatial) {
    if (size == kUnknown) continue;
    Require(size - 2 * o.margin >= 1 || (size == 0 && o.margin == 0), "no output fits an axis of ", size,
            " pixels: max_displacement and kernel_size reach ", o.margin, " further than pad on each side");
    size = CeilDiv(size - 2 * o.margin, o.stride);
  }
  return volume.Bounded("the cost volume");
}

// Plans the correlation of volumes, or else one gradient from the given costs.
Plan PlanVolume(const Call& call, const Shape& shape, const Shape* given_costs) {
  const Image features = Image::Of("the feature maps", shape, false, 3, 3).Bounded("the feature maps");
  const auto& w = call.attributes.List("window");
  const int64_t groups = call.attributes.Number("groups", 1, kMaxAxis),
                dilation = call.attributes.Number("dilation", 1, kMaxStep);
  const double power = call.attributes.Choice("normalize", {"sum", "sqrt", "mean"}) / 2.0;
  RequireWindow(w, 3, "(z_lo, z_hi, y_lo, y_hi, x_lo, x_hi)", groups, features.channels);
  const Image costs{features.batch, features.spatial,
                    Elements({groups, w[1] - w[0] + 1, w[3] - w[2] + 1, w[5] - w[4] + 1})};
  Plan plan{{costs.Bounded("the cost volume").ToShape(false)}, {}};
  if (given_costs) {
    Merge("the cost volume", *given_costs, plan.outputs[0]);
    plan.outputs[0] = shape;
  }
  if (!Known(call)) return plan;
  const auto axis = [&](int i) { return AxisOf(w, i, features.spatial[i], dilation); };
  const int64_t channels = features.channels / groups;
  VolumeParams p{};
  p = {call.inputs[0].dtype,
       features.batch,
       axis(0),
       axis(1),
       axis(2),
       static_cast<int>(groups),
       static_cast<int>(channels),
       1 / std::pow(Max<int64_t>(channels, 1), power)};
  plan.Set(p);
  plan.longest_sum = given_costs ? Neighbours(p.z) * Neighbours(p.y) * Neighbours(p.x) : channels;
  return plan;
}

// Plans the correlation of images, or else one gradient from the given volume.
Plan PlanWindow(const Call& call, const Shape& shape, const Shape* given_volume) {
  const WindowOptions o(call.attributes);
  const Image features =
      Image::Of("the feature maps", shape, o.features_first, 2, 2).Bounded("the feature maps");
  const Image volume = VolumeOf(o, features);
  Plan plan{{volume.ToShape(o.volume_first)}, {}};
  if (given_volume) {
    Merge("the cost volume", *given_volume, plan.outputs[0]);
    plan.outputs[0] = shape;
  }
  Require(IsFloat(call.inputs[0].dtype), "the feature maps must be float16, bfloat16, float32 or float64");
  if (!Known(call)) return plan;

  const int64_t pixels = Elements(features.spatial), channels = features.channels / o.groups;
  Elements({features.batch, pixels, volume.channels});
  const auto axis = [&](int i) { return AxisOf(o.window, i, features.spatial[i], o.dilation); };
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
  plan.longest_sum = Max(given_volume ? Neighbours(p.window.y) * Neighbours(p.window.x) : channels, o.kernel);
  return plan;
}

Shape FeaturePair(const Call& call) {
  return Merge("the second feature map", call.inputs[1].shape, call.inputs[0].shape);
}

// a, b
Plan PlanWindowDot(const Call& call) { return PlanWindow(call, FeaturePair(call), nullptr); }

// volume, features
Plan PlanWindowSum(const Call& call) { return PlanWindow(call, call.inputs[1].shape, &call.inputs[0].shape); }

// a, b
Plan PlanVolumeDot(const Call& call) { return PlanVolume(call, FeaturePair(call), nullptr); }

// volume, features
Plan PlanVolumeSum(const Call& call) { return PlanVolume(call, call.inputs[1].shape, &call.inputs[0].shape); }

// Defines a form's three ops, with the attributes that all have and `more`.
template <template <class> class Dot, template <class> class Gather, template <class> class Scatter>
bool Define(const std::string& prefix, Planner* dot, Planner* sum, const std::vector<const char*>& more) {
  const std::vector<const char*> window = {"T: {" WARP_FLOAT_TYPES "}", "window: list(int)",
                                           "dilation: int = 1", "groups: int = 1",
                                           "normalize: string = 'mean'"};
  Op<Dot>((prefix + "Dot").c_str(), dot)
      .Attrs(window)
      .Attrs(more)
      .Input("a: T", &WindowDotTensors::a)
      .Input("b: T", &WindowDotTensors::b)
      .Output("volume: T", &WindowDotTensors::volume)
      .Register();
  Op<Gather>((prefix + "Gather").c_str(), sum)
      .Attrs(window)
      .Attrs(more)
      .Input("volume: T", &WindowSumTensors::volume)
      .Input("b: T", &WindowSumTensors::features)
      .Output("a: T", &WindowSumTensors::sums)
      .Register();
  return Op<Scatter>((prefix + "Scatter").c_str(), sum)
      .Attrs(window)
      .Attrs(more)
      .Input("volume: T", &WindowSumTensors::volume)
      .Input("a: T", &WindowSumTensors::features)
      .Output("b: T", &WindowSumTensors::sums)
      .Register();
}

const bool kImages = Define<WindowDotFunctor, WindowGatherFunctor, WindowScatterFunctor>(
    "WarpOpsWindow", PlanWindowDot, PlanWindowSum,
    {"kernel_size: int = 1", "stride: int = 1", "margin: int = 0", WARP_DATA_FORMAT});
const bool kVolumes = Define<VolumeDotFunctor, VolumeGatherFunctor, VolumeScatterFunctor>(
    "WarpOpsVolume", PlanVolumeDot, PlanVolumeSum, {});

}  // namespace
}  // namespace warp_ops
