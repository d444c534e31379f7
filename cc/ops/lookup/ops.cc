// The planners and definitions of the lookup ops.
#include <algorithm>
#include <cmath>

#include "cc/ops/lookup/lookup.h"
#include "cc/runtime/op_builder.h"

namespace warp_ops {
namespace {

constexpr int64_t kMaxLookupRadius = 1 << 10;

enum class Result { kVolume, kA, kB };

// Completes what is known of a lookup's tensors from one another, and plans it.
Plan PlanLookup(const Call& call, const Shape& a_shape, std::vector<Shape> levels,
                const Operand& given_coords, const Shape& volume_shape, Result result) {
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
  Plan plan{result == Result::kB ? levels : std::vector<Shape>{result == Result::kA ? a : volume}, {}};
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
  p.shared_coords = coords[0] == 1;
  p.order[0] = attributes.Order(1), p.order[1] = attributes.Order(0);
  p.coord_scale = std::ldexp(1.0, -narrow(first_level));
  p.scale = 1 / std::sqrt(Max<double>(a[3], 1));
  plan.Set(p);
  int64_t window = 0;  // The pixels of all levels that one pixel of `a` meets.
  for (const Shape& b : levels) window += Min<int64_t>(b[1], p.side()) * Min<int64_t>(b[2], p.side());
  plan.longest_sum = result == Result::kVolume ? a[3] : result == Result::kA ? window : 0;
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

// volume, b..., coords
Plan PlanLookupGather(const Call& call) {
  return PlanLookup(call, AnyImage(), GivenLevels(call), call.inputs.back(), call.inputs[0].shape,
                    Result::kA);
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
  Op<LookupGatherFunctor>((prefix + "Gather").c_str(), PlanLookupGather)
      .Attrs(kWindow)
      .Attrs(length)
      .Input("volume: T", &LookupGatherTensors::volume)
      .Input(b, &LookupGatherTensors::b)
      .Input("coords: C", &LookupGatherTensors::coords)
      .Output("a: T", &LookupGatherTensors::a)
      .Register();
  return Op<LookupScatterFunctor>((prefix + "Scatter").c_str(), PlanLookupScatter)
      .Attrs(kWindow)
      .Attrs(length)
      .Input("volume: T", &LookupScatterTensors::volume)
      .Input("a: T", &LookupScatterTensors::a)
      .Input("coords: C", &LookupScatterTensors::coords)
      .HostInput("size")
      .Output(b, &LookupScatterTensors::b)
      .Register();
}

const bool kPyramid = Define("WarpOpsPyramid", "b: N * T", {"N: int >= 1"});

// Only stored models name these, which take one level. New graphs use the pyramid's ops.
const bool kOneLevel = Define("WarpOpsLookup", "b: T", {});

}  // namespace
}  // namespace warp_ops
