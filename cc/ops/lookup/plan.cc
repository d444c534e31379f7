#include "cc/ops/lookup/plan.h"

#include <cmath>

#include "cc/ops/lookup/lookup.h"

namespace warp_ops {
namespace {

constexpr int64_t kMaxLookupRadius = 1 << 10;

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
