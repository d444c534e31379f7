// The planners and definitions of the weighted sampling ops.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "cc/ops/weighted/weighted.h"
#include "cc/runtime/op_builder.h"

namespace warp_ops {
namespace {

// The shapes that each public function gives the same kernels.
enum class Layout {
  kGroups,  // images [N, H, W, C], coords [N, ..., G, K, 2], weights [N, ..., G, K]
  kShared,  // images [N, H, W, C], coords [N, ..., K, 2], weights [N, ..., K, G]
  kLevels,  // images [N, S, G, C / G], coords [N, Q, G, L, P, 2] or [N, Q, G, K, 2], weights as coords
};

// The length of a sum over points is not known from the shapes, so the kernels look after those.
enum class Sums { kTaps, kChannels, kPoints };

// What the public functions call the tensors in each layout.
struct Names {
  const char *images, *coords, *weights, *values;
};
constexpr Names kNames[] = {{"images", "coords", "weights", "values"},
                            {"b", "coords", "the correlation", "a"},
                            {"values", "locations", "weights", "the result"}};

// Every op's inputs are the images, the coordinates, then weights or values or both, and the levels' sizes.
class Weighted {
 public:
  Weighted(const Call& call, const Operand* weights, const Operand* values)
      : call_(call),
        layout_(static_cast<Layout>(call.attributes.Choice("layout", {"groups", "shared", "levels"}))),
        names_(kNames[static_cast<int>(layout_)]),
        images_(call.inputs[0].shape),
        coords_(call.inputs[1].shape),
        per_level_(call.attributes.List("points_per_level")),
        sample_axes_(layout_ == Layout::kLevels && per_level_.empty() ? 2 : 1),
        point_axes_(static_cast<int>(coords_.size()) - 1 - sample_axes_ - (layout_ != Layout::kShared)) {
    Image::Of(names_.images, images_, false, 2, 2).Bounded(names_.images);
    RequireCoordinateType(names_.coords, call.inputs[1], call.inputs[0].dtype);
    const char* form = layout_ == Layout::kGroups   ? "[N, ..., G, K, 2]"
                       : layout_ == Layout::kShared ? "[N, ..., K, 2]"
                       : per_level_.empty()         ? "[N, Q, heads, L, P, 2]"
                                                    : "[N, Q, heads, sum(points_per_level), 2]";
    const bool ranked = layout_ == Layout::kLevels ? point_axes_ == 2 : point_axes_ >= 1;
    Require(ranked && Agree(coords_.back(), 2) && Agree(coords_[0], images_[0]) &&
                (layout_ != Layout::kLevels || Agree(coords_[2], images_[2])),
            names_.coords, " must have shape ", form, " for ", names_.images, " of shape ", images_, ", got ",
            coords_);
    coords_[0] = images_[0] = Either(coords_[0], images_[0]);
    coords_.back() = 2;
    if (layout_ == Layout::kLevels) coords_[2] = images_[2] = Either(coords_[2], images_[2]);
    groups_ =
        layout_ == Layout::kShared ? call.attributes.Number("groups", 1, kMaxAxis) : coords_[point_axes_];
    channels_ = layout_ == Layout::kLevels ? Elements({images_[2], images_[3]}) : images_[3];
    if (layout_ != Layout::kLevels && groups_ != kUnknown) {
      Require(groups_ > 0 && (channels_ == kUnknown || channels_ % groups_ == 0), "the ", groups_, " groups",
              layout_ == Layout::kGroups ? " of coords" : "", " must divide the channels of ", names_.images,
              "; got ", names_.images, " of shape ", images_, " and coords of shape ", coords_);
    }
    if (weights) Merge(names_.weights, weights->shape, Weights());
    if (values) Merge(names_.values, values->shape, Values());
  }

  const Shape& Images() const { return images_; }
  const Shape& Coords() const { return coords_; }

  Shape Weights() const {
    Shape shape(coords_.begin(), coords_.end() - 1);
    if (layout_ == Layout::kShared) shape.push_back(groups_);
    return shape;
  }

  Shape Values() const {
    Shape shape(coords_.begin(), coords_.begin() + point_axes_);
    shape.push_back(channels_);
    return shape;
  }

  // `p` holds what is particular to the op, and `sums` is what it sums over.
  Plan Finish(std::vector<Shape> outputs, DType weights, WeightedParams p, Sums sums) const {
    Plan plan{std::move(outputs), {}};
    const Attributes& attributes = call_.attributes;
    p.dtype = call_.inputs[0].dtype;
    Require(weights == p.dtype || weights == AccType(p.dtype),
            "the weights must have the images' type, or float32 for half images");
    p.wide_weights = weights != p.dtype;
    p.boundary = attributes.BoundaryMode();
    p.reversed = attributes.Choice("indexing", {"ij", "xy"});
    p.normalized = layout_ == Layout::kLevels;
    for (int axis = 0; axis < 2; ++axis) p.order[axis] = attributes.Order(p.reversed ? 1 - axis : axis);
    const double power = attributes.Choice("normalize", {"sum", "sqrt", "mean"}) / 2.0;
    const int64_t samples = Elements(Shape(coords_.end() - 1 - sample_axes_, coords_.end() - 1));
    Require(samples <= kMaxAxis && channels_ <= kMaxAxis && groups_ <= kMaxAxis, "a point may have ",
            kMaxAxis, " samples and channels at most, got ", names_.coords, " of shape ", coords_);
    const bool placed = layout_ == Layout::kLevels ? SetLevels(p) : Known(images_);
    if (!placed || !Known(call_)) return plan;

    p.batch = images_[0];
    p.pixels = layout_ == Layout::kLevels ? images_[1] : Elements({images_[1], images_[2]});
    p.points = Elements(Shape(coords_.begin() + 1, coords_.begin() + point_axes_));
    p.slices = layout_ == Layout::kShared ? 1 : static_cast<int>(groups_);
    p.groups = layout_ == Layout::kShared ? static_cast<int>(groups_) : 1;
    p.group_channels = static_cast<int>(channels_ / Max<int64_t>(groups_, 1));
    p.samples = static_cast<int>(samples);
    p.scale = 1 / std::pow(Max(p.group_channels, 1), power);
    if (layout_ != Layout::kLevels)
      p.levels[0] = {{static_cast<int>(images_[1]), static_cast<int>(images_[2])}, 0, p.samples};
    Require(Elements({p.batch, Max(p.pixels, p.points), p.slices}) < kNoRow,
            "a batch must have fewer than 2^32 groups of pixels and of points, got ", names_.images,
            " of shape ", images_, " and ", names_.coords, " of shape ", coords_);
    Require(p.pixels > 0 || p.all_samples() == 0 || p.boundary == Boundary::kConstant, names_.images,
            " of shape ", images_, " have no pixel to repeat; only the constant boundary can sample them");
    plan.Set(p);
    plan.longest_sum = sums == Sums::kTaps ? 4 * samples : sums == Sums::kChannels ? p.row_size() : 0;
    return plan;
  }

 private:
  // Checks the levels against the other tensors, and returns whether their sizes are known.
  bool SetLevels(WeightedParams& p) const {
    const Operand& sizes = call_.inputs.back();
    const int64_t count = per_level_.empty() ? coords_[3] : static_cast<int64_t>(per_level_.size());
    Require(sizes.shape.size() == 2 && Agree(sizes.shape[0], count) && Agree(sizes.shape[1], 2),
            "level_sizes must hold a pair (H, W) for each level, got shape ", sizes.shape,
            " for locations of shape ", coords_);
    Require(Either(sizes.shape[0], count) <= kMaxLevels, "there may be ", kMaxLevels,
            " levels at most, got level_sizes of shape ", sizes.shape);
    const auto in_range = [](int64_t n) { return n >= 0 && n <= kMaxAxis; };
    Require(per_level_.empty() ||
                (std::all_of(per_level_.begin(), per_level_.end(), in_range) &&
                 Agree(std::accumulate(per_level_.begin(), per_level_.end(), int64_t{0}), coords_[3])),
            "points_per_level ", per_level_, " must sum to axis 3 of locations, which have shape ", coords_);
    if (!Known(sizes.shape) || static_cast<int64_t>(sizes.values.size()) != 2 * sizes.shape[0]) return false;
    Require(std::all_of(sizes.values.begin(), sizes.values.end(), in_range),
            "each entry of level_sizes must be in [0, ", kMaxAxis, "], got ", sizes.values);
    int64_t pixels = 0, end = 0;
    for (int64_t i = 0; i < sizes.shape[0]; ++i) {
      const int64_t height = sizes.values[2 * i], width = sizes.values[2 * i + 1];
      end += per_level_.empty() ? Either(coords_[4], 0) : per_level_[i];
      p.levels[i] = {{static_cast<int>(height), static_cast<int>(width)},
                     static_cast<uint32_t>(pixels),
                     static_cast<int>(end)};
      pixels += Elements({height, width});
    }
    Require(Agree(pixels, images_[1]), "level_sizes ", sizes.values, " hold ", pixels,
            " pixels, but values of shape ", images_, " hold ", images_[1]);
    return true;
  }

  const Call& call_;
  Layout layout_;
  Names names_;
  Shape images_, coords_, per_level_;
  int sample_axes_, point_axes_;  // Of the coordinates. The batch counts among the points' axes.
  int64_t groups_, channels_;
};

WeightedParams Marking(const Call& call) {
  WeightedParams p{};
  p.mark_missing = call.attributes.Number("mark_missing", 0, 1);
  return p;
}

// images, coords, weights, level_sizes
Plan PlanWeightedSample(const Call& call) {
  const Weighted form(call, &call.inputs[2], nullptr);
  return form.Finish({form.Values()}, call.inputs[2].dtype, Marking(call), Sums::kTaps);
}

// images, coords, values, level_sizes
Plan PlanWeightedDot(const Call& call) {
  const Weighted form(call, nullptr, &call.inputs[2]);
  return form.Finish({form.Weights()}, call.output_types[0], Marking(call), Sums::kChannels);
}

// images, coords, weights, values, level_sizes. A result that is not asked for is [N, 0].
Plan PlanWeightedGrad(const Call& call) {
  const Weighted form(call, &call.inputs[2], &call.inputs[3]);
  WeightedParams p{};
  p.to_images = call.attributes.Number("in_images", 0, 1);
  p.to_coords = call.attributes.Number("in_coords", 0, 1);
  p.to_weights = call.attributes.Number("in_weights", 0, 1);
  const Shape none{form.Images()[0], 0};
  return form.Finish({p.to_images ? form.Images() : none, p.to_coords ? form.Coords() : none,
                      p.to_weights ? form.Weights() : none},
                     call.inputs[2].dtype, p, p.to_coords || p.to_weights ? Sums::kChannels : Sums::kPoints);
}

template <template <class> class Functor, class Tensors>
Op<Functor> WeightedOp(const char* name, Planner* planner) {
  return Op<Functor>(name, planner)
      .Input("images: T", &Tensors::images)
      .Input("locations: C", &Tensors::coords)
      .Attr("T: {" WARP_FLOAT_TYPES "}")
      .Attr("C: {float, double}")
      .Attr("layout: string = 'groups'")
      .Attr("boundary: string = 'constant'")
      .Attr("indexing: string = 'xy'")
      .Attr("groups: int = 1")
      .Attr("normalize: string = 'sum'")
      .Attr("points_per_level: list(int) = []")
      .Attr("order: list(int) = []");
}

const bool kSample =
    WeightedOp<WeightedSampleFunctor, WeightedSampleTensors>("WarpOpsWeightedSample", PlanWeightedSample)
        .Attr("W: {" WARP_FLOAT_TYPES "}")
        .Input("weights: W", &WeightedSampleTensors::weights)
        .HostInput("level_sizes")
        .Attr("mark_missing: bool = true")
        .Output("values: T", &WeightedSampleTensors::values)
        .Register();

const bool kDot = WeightedOp<WeightedDotFunctor, WeightedDotTensors>("WarpOpsWeightedDot", PlanWeightedDot)
                      .Input("values: T", &WeightedDotTensors::values)
                      .HostInput("level_sizes")
                      .Attr("mark_missing: bool = true")
                      .Attr("out_type: {" WARP_FLOAT_TYPES "}")
                      .Output("weights: out_type", &WeightedDotTensors::weights)
                      .Register();

const bool kGrad =
    WeightedOp<WeightedGradFunctor, WeightedGradTensors>("WarpOpsWeightedGrad", PlanWeightedGrad)
        .Attr("W: {" WARP_FLOAT_TYPES "}")
        .Input("weights: W", &WeightedGradTensors::weights)
        .Input("values: T", &WeightedGradTensors::values)
        .HostInput("level_sizes")
        .Attr("in_images: bool = true")
        .Attr("in_coords: bool = true")
        .Attr("in_weights: bool = true")
        .Output("to_images: T", &WeightedGradTensors::to_images)
        .Output("to_coords: C", &WeightedGradTensors::to_coords)
        .Output("to_weights: W", &WeightedGradTensors::to_weights)
        .Register();

}  // namespace
}  // namespace warp_ops
