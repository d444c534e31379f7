// The planners and definitions of the lookup ops.
#include <algorithm>
#include <cmath>

#include "cc/ops/lookup/lookup.h"
#include "cc/ops/lookup/tuning.h"
#include "cc/runtime/op_builder.h"

namespace warp_ops {
namespace {

constexpr int64_t kMaxLookupRadius = 1 << 10;

enum class Result { kVolume, kA, kB, kBoth };

// The most pixels of all levels that one pixel of `a` meets in one product.
int64_t PixelsMet(const LookupParams& p) {
  int64_t pixels = 0;
  for (int level = 0; level < p.levels; ++level)
    pixels += Min(p.target[level][0], p.pitch()) * Min(p.target[level][1], p.pitch());
  return pixels;
}

// Completes what is known of a lookup's tensors from one another, and plans it.
Plan PlanLookup(const Call& call, const Shape& a_shape, std::vector<Shape> levels,
                const Operand& given_coords, const Shape& volume_shape, Result result, int64_t lookups = 1) {
  const Attributes& attributes = call.attributes;
  const int64_t count = static_cast<int64_t>(levels.size()),
                radius = attributes.Number("radius", 0, kMaxLookupRadius);
  Require(count >= 1 && count <= kMaxLookupLevels, "b must have 1 to ", kMaxLookupLevels, " levels, got ",
          count);
  const int64_t first_level = attributes.Number("level", 0, kMaxLookupLevels - count);
  Image given = Image::Of("a", a_shape, false, 2, 2);
  for (Shape& b : levels) {
    b = Merge("b", b, {given.batch, kUnknown, kUnknown, given.channels});
    given.batch = b[0], given.channels = b[3];
  }
  const Shape coords = Merge("coords", given_coords.shape, {kUnknown, given.spatial[0], given.spatial[1], 2});
  const Shape volume = Merge("the cost volume", volume_shape,
                             {SharedBatch("coords", coords[0], given.batch), coords[1], coords[2],
                              count * (2 * radius + 1) * (2 * radius + 1)});
  const Shape a{volume[0], volume[1], volume[2], given.channels};
  RequireCoordinateType("coords", given_coords, call.inputs[0].dtype);
  Image::Of("a", a, false, 2, 2).Bounded("a");
  bool known = Known(call);
  for (const Shape& b : levels) {
    Image::Of("b", b, false, 2, 2).Bounded("b");
    known &= Known(b);
  }
  const bool to_a = result == Result::kA || result == Result::kBoth, to_b = result >= Result::kB;
  Plan plan{to_b ? levels : std::vector<Shape>{}, {}};
  if (result != Result::kB) plan.outputs.push_back(to_a ? a : volume);
  if (!known) return plan;

  const auto narrow = [](int64_t n) { return static_cast<int>(n); };
  LookupParams p{};
  p.dtype = call.inputs[0].dtype;
  p.batch = a[0];
  p.size[0] = narrow(a[1]), p.size[1] = narrow(a[2]);
  for (const Shape& b : levels) {
    Require(b[1] * b[2] <= INT32_MAX, "b must have fewer than 2^31 pixels an image, got shape ", b);
    std::transform(b.begin() + 1, b.end() - 1, p.target[p.levels++], narrow);
  }
  p.channels = narrow(a[3]);
  p.radius = narrow(radius);
  p.x_major = attributes.Choice("window_order", {"yx", "xy"}) == 1;
  p.to_a = to_a, p.to_b = to_b;
  p.shared_coords = coords[0] == 1;
  p.order[0] = attributes.Order(1), p.order[1] = attributes.Order(0);
  p.coord_scale = std::ldexp(1.0, -narrow(first_level));
  p.scale = 1 / std::sqrt(Max<double>(a[3], 1));
  p.lookups = narrow(lookups);
  p.margin = lookups > 1 ? kMergeMargin : 0;
  while (p.margin > 0 && PixelsMet(p) > kLongSum) --p.margin;
  plan.Set(p);
  plan.longest_sum = result == Result::kVolume ? a[3] : to_a ? PixelsMet(p) : 0;
  return plan;
}

Shape AnyImage() { return Shape(4, kUnknown); }

// The shapes of all inputs but the first and the last.
std::vector<Shape> GivenLevels(const Call& call) {
  std::vector<Shape> levels;
  for (size_t i = 1; i + 1 < call.inputs.size(); ++i) levels.push_back(call.inputs[i].shape);
  return levels;
}

// a, b..., coords
Plan PlanLookupDot(const Call& call) {
  return PlanLookup(call, call.inputs[0].shape, GivenLevels(call), call.inputs.back(), AnyImage(),
                    Result::kVolume);
}

// a, b..., pyramid..., coords
Plan PlanLookupRead(const Call& call) {
  std::vector<Shape> levels = GivenLevels(call);
  const std::vector<Shape> pyramid(levels.begin() + levels.size() / 2, levels.end());
  levels.resize(pyramid.size());
  Shape a = Merge("a", call.inputs[0].shape, AnyImage());
  for (size_t i = 0; i < levels.size(); ++i) {
    const Shape b = Merge("b", levels[i], AnyImage()),
                pairs = Merge("each level of pyramid", pyramid[i], {a[0], a[1], a[2], b[1], b[2]});
    a = {pairs[0], pairs[1], pairs[2], a[3]};
    levels[i] = {b[0], pairs[3], pairs[4], b[3]};
  }
  Plan plan = PlanLookup(call, a, levels, call.inputs.back(), AnyImage(), Result::kVolume);
  const DType dtype = call.inputs[1 + levels.size()].dtype;
  Require(AccType(dtype) == AccType(call.inputs[0].dtype), "pyramid must have the type of a");
  if (plan.params.empty()) return plan;
  auto p = ParamsOf<LookupParams>(plan);
  p.dtype = dtype;
  p.scale = 1;
  plan.Set(p);
  plan.longest_sum = 0;
  return plan;
}

// volume, b..., coords
Plan PlanLookupGather(const Call& call) {
  return PlanLookup(call, AnyImage(), GivenLevels(call), call.inputs.back(), call.inputs[0].shape,
                    Result::kA);
}

// volume..., a, b..., coords...
Plan PlanLookupGrad(const Call& call) {
  const int64_t lookups = call.attributes.Number("K", 1, kMaxLookups), end = call.inputs.size() - lookups;
  Shape volume = AnyImage();
  Operand coords = call.inputs.back();
  for (int64_t k = 0; k < lookups; ++k) {
    volume = Merge("the cost volume", call.inputs[k].shape, volume);
    coords.shape = Merge("coords", call.inputs[end + k].shape, coords.shape);
  }
  std::vector<Shape> levels;
  for (int64_t i = lookups + 1; i < end; ++i) levels.push_back(call.inputs[i].shape);
  return PlanLookup(call, call.inputs[lookups].shape, levels, coords, volume, Result::kBoth, lookups);
}

// volume, a, coords, and the height and width of each level
Plan PlanLookupScatter(const Call& call) {
  const int64_t count =
      call.attributes.numbers.count("N") ? call.attributes.Number("N", 1, kMaxLookupLevels) : 1;
  const Shape sizes = SizeInput(call.inputs[3], 2 * count, 0);
  std::vector<Shape> levels;
  for (int64_t i = 0; i < count; ++i) levels.push_back({kUnknown, sizes[2 * i], sizes[2 * i + 1], kUnknown});
  return PlanLookup(call, call.inputs[1].shape, levels, call.inputs[2], call.inputs[0].shape, Result::kB);
}

const std::vector<const char*> kWindow = {
    "T: {" WARP_FLOAT_TYPES "}",   "C: {float, double}",   "radius: int", "level: int = 0",
    "window_order: string = 'xy'", "order: list(int) = []"};

const Op<LookupGradFunctor>::Counted kVolumes{&LookupGradTensors::volumes, &LookupParams::lookups},
    kCoords{&LookupGradTensors::coords, &LookupParams::lookups};

// Defines the three ops, with `b` as one level or as a list.
bool Define(const std::string& prefix, const char* b, const std::vector<const char*>& length) {
  Op<LookupDotFunctor>((prefix + "Dot").c_str(), PlanLookupDot)
      .Attrs(kWindow)
      .Attrs(length)
      .Input("a: T", &LookupDotTensors::a)
      .Input(b, &LookupDotTensors::b)
      .Input("coords: C", &LookupDotTensors::coords)
      .Output("volume: T", &LookupDotTensors::volume)
      .Register();
  Op<LookupGradFunctor>((prefix + "Gather").c_str(), PlanLookupGather)
      .Attrs(kWindow)
      .Attrs(length)
      .Input("volume: T", kVolumes)
      .Input(b, &LookupGradTensors::b)
      .Input("coords: C", kCoords)
      .Output("a: T", &LookupGradTensors::to_a)
      .Register();
  return Op<LookupGradFunctor>((prefix + "Scatter").c_str(), PlanLookupScatter)
      .Attrs(kWindow)
      .Attrs(length)
      .Input("volume: T", kVolumes)
      .Input("a: T", &LookupGradTensors::a)
      .Input("coords: C", kCoords)
      .HostInput("size")
      .Output(b, &LookupGradTensors::to_b)
      .Register();
}

const bool kPyramid = Define("WarpOpsPyramid", "b: N * T", {"N: int >= 1"});

// The gradients in both feature maps, summed over K lookups.
const bool kGrad = Op<LookupGradFunctor>("WarpOpsPyramidGrad", PlanLookupGrad)
                       .Attrs(kWindow)
                       .Attrs({"N: int >= 1", "K: int >= 1 = 1"})
                       .Input("volume: K * T", kVolumes)
                       .Input("a: T", &LookupGradTensors::a)
                       .Input("b: N * T", &LookupGradTensors::b)
                       .Input("coords: K * C", kCoords)
                       .Output("to_b: N * T", &LookupGradTensors::to_b)
                       .Output("to_a: T", &LookupGradTensors::to_a)
                       .Register();

// Under float16 the features may have been widened for their gradient's sake, so the pyramid has its own
// type.
const bool kRead = Op<LookupReadFunctor>("WarpOpsPyramidRead", PlanLookupRead)
                       .Attrs(kWindow)
                       .Attrs({"N: int >= 1", "V: {" WARP_FLOAT_TYPES "}"})
                       .Input("a: T", &LookupReadTensors::a)
                       .Input("b: N * T", &LookupReadTensors::b)
                       .Input("pyramid: N * V", &LookupReadTensors::pyramid)
                       .Input("coords: C", &LookupReadTensors::coords)
                       .Output("volume: V", &LookupReadTensors::volume)
                       .Register();

// Only stored models name these, which take one level. New graphs use the pyramid's ops.
const bool kOneLevel = Define("WarpOpsLookup", "b: T", {});

}  // namespace
}  // namespace warp_ops
