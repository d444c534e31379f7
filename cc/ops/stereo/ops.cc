// The planners and definitions of the stereo ops.
#include <algorithm>

#include "cc/ops/stereo/stereo.h"
#include "cc/runtime/op_builder.h"

namespace warp_ops {
namespace {

constexpr int64_t kMaxStereoRadius = 1 << 10;

// Plans the op that yields the windows or, if those are given, the levels.
Plan PlanStereo(const Call& call, std::vector<Shape> levels, const Operand& coords, const Shape* windows) {
  const int64_t count = static_cast<int64_t>(levels.size()),
                radius = call.attributes.Number("radius", 0, kMaxStereoRadius);
  Require(count >= 1 && count <= kMaxStereoLevels, "pyramid must have 1 to ", kMaxStereoLevels,
          " levels, got ", count);
  RequireCoordinateType("x", coords, call.inputs[0].dtype);
  const int64_t lookups = call.attributes.Number("lookups", 1, kMaxAxis);
  Shape shape{kUnknown, kUnknown, kUnknown, count * (2 * radius + 1)};
  if (windows) shape = Merge("the windows", *windows, shape);
  Require(shape[1] == kUnknown || shape[1] % lookups == 0, "the height of the windows must be a multiple of ",
          lookups, ", got shape ", shape);
  Shape pixels{shape[0], shape[1] == kUnknown ? kUnknown : shape[1] / lookups, shape[2]};
  for (Shape& level : levels) {
    level = Merge("each level of pyramid", level, {pixels[0], pixels[1], pixels[2], kUnknown});
    Image::Of("pyramid", level, false, 2, 2).Bounded("pyramid");
    std::copy_n(level.begin(), 3, pixels.begin());
  }
  const Shape x = Merge("x", coords.shape,
                        {kUnknown, pixels[1] == kUnknown ? kUnknown : pixels[1] * lookups, pixels[2], 1});
  shape = {SharedBatch("x", x[0], pixels[0]), x[1], x[2], shape[3]};
  Plan plan{windows ? levels : std::vector<Shape>{shape}, {}};
  StereoParams p{};
  p.order = call.attributes.Order(0);
  if (!Known(call)) return plan;
  for (const Shape& level : levels) {
    if (!Known(level)) return plan;
    p.length[p.levels++] = static_cast<int>(level[3]);
  }
  p.dtype = call.inputs[0].dtype;
  p.batch = shape[0];
  p.pixels = Elements({pixels[1], pixels[2]});
  p.shared_coords = x[0] < p.batch;
  p.lookups = static_cast<int>(lookups);
  p.radius = static_cast<int>(radius);
  plan.Set(p);
  plan.longest_sum = windows ? 2 * lookups : 0;
  return plan;
}

// pyramid..., coords
Plan PlanStereoLookup(const Call& call) {
  std::vector<Shape> levels;
  for (size_t i = 0; i + 1 < call.inputs.size(); ++i) levels.push_back(call.inputs[i].shape);
  return PlanStereo(call, levels, call.inputs.back(), nullptr);
}

// windows, coords, and the length of each level's rows
Plan PlanStereoScatter(const Call& call) {
  std::vector<Shape> levels;
  for (const int64_t length : SizeInput(call.inputs[2], call.attributes.Number("N", 1, kMaxStereoLevels), 0))
    levels.push_back({kUnknown, kUnknown, kUnknown, length});
  return PlanStereo(call, levels, call.inputs[1], &call.inputs[0].shape);
}

const std::vector<const char*> kWindow = {
    "T: {" WARP_FLOAT_TYPES "}", "C: {float, double}", "N: int >= 1", "radius: int",
    "order: list(int) = []",     "lookups: int = 1"};

const bool kLookup = Op<StereoLookupFunctor>("WarpOpsStereoLookup", PlanStereoLookup)
                         .Attrs(kWindow)
                         .Input("pyramid: N * T", &StereoLookupTensors::pyramid)
                         .Input("coords: C", &StereoLookupTensors::coords)
                         .Output("windows: T", &StereoLookupTensors::windows)
                         .Register();

const bool kScatter = Op<StereoScatterFunctor>("WarpOpsStereoScatter", PlanStereoScatter)
                          .Attrs(kWindow)
                          .Input("windows: T", &StereoScatterTensors::windows)
                          .Input("coords: C", &StereoScatterTensors::coords)
                          .HostInput("size")
                          .Output("pyramid: N * T", &StereoScatterTensors::pyramid)
                          .Register();

}  // namespace
}  // namespace warp_ops
