// The planners and definitions of the sampling ops.
#include "cc/ops/sampling/sampling.h"
#include "cc/runtime/op_builder.h"

namespace warp_ops {
namespace {

constexpr size_t kMaxPointAxes = 30;

Source SourceOf(const Attributes& attributes) {
  return static_cast<Source>(attributes.Choice("source", {"points", "flow", "matrix"}));
}

Interpolation InterpolationOf(const Attributes& attributes) {
  return static_cast<Interpolation>(
      attributes.Choice("interpolation", {"nearest", "nearest_away", "linear", "cubic", "bspline"}));
}

// An image, the points that read it, and the values there.
class Sampling {
 public:
  // `points` is their shape as other inputs give it, or null.
  Sampling(const Call& call, const Image& images, const Shape* points, bool widens = false)
      : call_(call),
        widens_(widens),
        first_(call.attributes.ChannelsFirst()),
        source_(SourceOf(call.attributes)),
        images_(images.Bounded("images")) {
    const Shape& coords = call.inputs[1].shape;
    const auto rank = static_cast<int64_t>(images.spatial.size());
    const char* name = source_ == Source::kPoints ? "coords" : source_ == Source::kFlow ? "flow" : "matrix";
    const DType dtype = call.inputs[0].dtype;
    if (IsFloat(dtype) || widens || TapsPerAxis(InterpolationOf(call.attributes)) == 1) {
      RequireCoordinateType(name, call.inputs[1], dtype);
    } else {
      Require(call.inputs[1].dtype == SumType(dtype), name,
              " must be float64 for results of 32-bit or 64-bit integers, and float32 for smaller ones");
    }
    if (source_ == Source::kMatrix) {
      Require(coords.size() == 3 && (Agree(coords[1], rank) || coords[1] == rank + 1) &&
                  Agree(coords[2], rank + 1),
              "matrix must have shape [N, ", rank, ", ", rank + 1, "] or [N, ", rank + 1, ", ", rank + 1,
              "], got ", coords);
      points_ = Merge("the transformed size", *points, Shape(rank, kUnknown));
      Image{0, points_, 0}.Bounded("the transformed image");
    } else if (source_ == Source::kFlow) {
      const Shape flow = Merge(name, coords, Image{kUnknown, images.spatial, rank}.ToShape(first_));
      points_ = images_.spatial = Image::Of(name, flow, first_, 1, 3).spatial;
    } else {
      Require(coords.size() >= 2 && Agree(coords.back(), rank), "coords must have shape [N, ..., ", rank,
              "] for images with ", rank, " spatial axes, got ", coords);
      points_ = Image::Of(name, coords, false, 0, kMaxPointAxes).spatial;
    }
    if (points) points_ = Merge("the points of values", *points, points_);
    images_.batch = SharedBatch(name, coords[0], images.batch);
  }

  Shape Images() const { return images_.ToShape(first_); }
  Shape Values() const { return Image{images_.batch, points_, images_.channels}.ToShape(first_); }
  Shape Gradient() const {
    return Image{images_.batch, points_, static_cast<int64_t>(images_.spatial.size())}.ToShape(
        first_ && source_ == Source::kFlow);
  }

  Plan Finish(std::vector<Shape> outputs, bool mark_missing = false, bool fill_per_channel = false) const {
    Plan plan{std::move(outputs), {}};
    SampleParams p = Conventions();
    if (!Known(call_, Values()) || !Known(Images())) return plan;
    p.mark_missing = mark_missing;
    p.fill_per_channel = fill_per_channel && p.boundary == Boundary::kConstant;
    p.batch = images_.batch;
    p.channels = images_.channels;
    p.pixels = Elements(images_.spatial);
    p.points = Elements(points_);
    Require(p.pixels > 0 || p.points == 0 || p.boundary == Boundary::kConstant, "images of shape ", Images(),
            " have no pixel to repeat; only the constant boundary can sample them");
    p.shared_coords = call_.inputs[1].shape[0] == 1;
    p.projective = source_ == Source::kMatrix && call_.inputs[1].shape[1] > p.rank;
    SetAxes(p);
    SetGrid(p);
    plan.Set(p);
    return plan;
  }

 private:
  SampleParams Conventions() const {
    const Attributes& attributes = call_.attributes;
    SampleParams p{};
    p.dtype = call_.inputs[0].dtype;
    p.rank = static_cast<int>(images_.spatial.size());
    p.interpolation = InterpolationOf(attributes);
    p.is_signed = attributes.NamesSignedType("T");
    p.widens = widens_;
    p.truncates = !IsFloat(p.dtype) && !widens_ && attributes.numbers.count("truncate") &&
                  attributes.Number("truncate", 0, 1);
    p.boundary = attributes.BoundaryMode();
    p.source = source_;
    p.channels_first = first_;
    p.reversed = attributes.Choice("indexing", {"ij", "xy"});
    for (int axis = 0; axis < p.rank; ++axis)
      p.order[axis] = attributes.Order(p.reversed ? p.rank - 1 - axis : axis);
    Require(!widens_ || p.taps() > 1, "nearest interpolation keeps the images' type");
    Require(p.taps() > 1 || p.order[0] + p.order[1] + p.order[2] == 0,
            "order must be zero for nearest interpolation");
    return p;
  }

  void SetAxes(SampleParams& p) const {
    enum { kPixels, kNegated, kEdges, kCorners };
    const int units = call_.attributes.Choice("units", {"pixels", "negated", "edges", "corners"});
    Require(units == kPixels || source_ != Source::kMatrix, "units must be pixels for a matrix");
    Require(units <= kNegated || source_ == Source::kPoints, "units must be pixels or negated for a flow");
    for (int axis = 0; axis < p.rank; ++axis) {
      const int size = p.size[axis] = static_cast<int>(images_.spatial[axis]);
      const double scales[] = {1, -1, size / 2.0, (size - 1) / 2.0};
      p.scale[axis] = scales[units];
      p.offset[axis] = units <= kNegated ? 0 : (size - 1) / 2.0;
    }
  }

  // A list of points is tiled by its last two axes, unless they are too short to matter.
  void SetGrid(SampleParams& p) const {
    const size_t axes = points_.size();
    const int64_t height = axes > 1 ? points_[axes - 2] : 1, width = axes > 0 ? points_[axes - 1] : 1;
    const bool flat = p.points == 0 || (source_ == Source::kPoints && height * width < 256);
    p.grid[0] = flat ? 1 : p.points / (height * width);
    p.grid[1] = flat ? 1 : height;
    p.grid[2] = flat ? p.points : width;
  }

  const Call& call_;
  bool widens_, first_;
  Source source_;
  Image images_;
  Shape points_;
};

Image ImagesOf(const Call& call) {
  return Image::Of("images", call.inputs[0].shape, call.attributes.ChannelsFirst(), 1, 3);
}

Image ValuesOf(const Call& call, int input) {
  return Image::Of("values", call.inputs[input].shape, call.attributes.ChannelsFirst(), 0, kMaxPointAxes);
}

// images, coords, fill, values
Plan PlanGradients(const Call& call, bool both) {
  const Shape points = ValuesOf(call, 3).spatial;
  const Sampling sampling(call, ImagesOf(call), &points);
  Merge("fill_value", call.inputs[2].shape, {});
  Merge("values", call.inputs[3].shape, sampling.Values());
  Plan plan = both ? sampling.Finish({sampling.Images(), sampling.Gradient()})
                   : sampling.Finish({sampling.Gradient()});
  if (TapsPerAxis(InterpolationOf(call.attributes)) > 1) plan.longest_sum = ImagesOf(call).channels;
  return plan;
}

// images, coords, fill, size
Plan PlanValues(const Call& call, bool widens) {
  const Image images = ImagesOf(call);
  const bool matrix = SourceOf(call.attributes) == Source::kMatrix;
  const Shape& fill = call.inputs[2].shape;
  Require(fill.empty() || (fill.size() == 1 && Agree(fill[0], images.channels)),
          "fill_value must be a scalar or hold one value for each channel, ", Shape{images.channels},
          ", got shape ", fill);
  const Shape size = matrix ? SizeInput(call.inputs[3], images.spatial.size(), 0) : Shape{};
  const Sampling sampling(call, images, matrix ? &size : nullptr, widens);
  return sampling.Finish({sampling.Values()}, call.attributes.Number("mark_missing", 0, 1), !fill.empty());
}

Plan PlanSample(const Call& call) { return PlanValues(call, false); }
Plan PlanSampleToFloat(const Call& call) { return PlanValues(call, true); }

// values, coords, size
Plan PlanSplat(const Call& call) {
  const Image values = ValuesOf(call, 0);
  const Shape& size = call.inputs[2].shape;
  Require(size.size() == 1 && (size[0] == kUnknown || (size[0] >= 1 && size[0] <= 3)),
          "size must be a vector of 1 to 3 spatial sizes, got shape ", size);
  if (size[0] == kUnknown) return {};
  const Sampling sampling(call, {values.batch, SizeInput(call.inputs[2], size[0], 0), values.channels},
                          &values.spatial);
  return sampling.Finish({sampling.Images()});
}

Plan PlanCoordGrad(const Call& call) { return PlanGradients(call, false); }
Plan PlanSampleGrad(const Call& call) { return PlanGradients(call, true); }

const std::vector<const char*> kConventions = {"C: {float, double}",
                                               "interpolation: string = 'linear'",
                                               "boundary: string = 'constant'",
                                               "source: string = 'points'",
                                               "units: string = 'pixels'",
                                               "indexing: string = 'xy'",
                                               WARP_DATA_FORMAT,
                                               "order: list(int) = []"};

const bool kSample = Op<SampleFunctor>("WarpOpsSample", PlanSample)
                         .Attr("T: {" WARP_FLOAT_TYPES ", " WARP_INTEGER_TYPES "}")
                         .Attrs(kConventions)
                         .Input("images: T", &SampleTensors::images)
                         .Input("coords: C", &SampleTensors::coords)
                         .Input("fill_value: T", &SampleTensors::fill)
                         .HostInput("size")
                         .Attr("mark_missing: bool = true")
                         .Attr("truncate: bool = false")
                         .Output("values: T", &SampleTensors::values)
                         .Register();

const bool kSampleToFloat = Op<SampleFunctor>("WarpOpsSampleToFloat", PlanSampleToFloat)
                                .Attr("T: {" WARP_INTEGER_TYPES "}")
                                .Attrs(kConventions)
                                .Input("images: T", &SampleTensors::images)
                                .Input("coords: C", &SampleTensors::coords)
                                .Input("fill_value: float", &SampleTensors::fill)
                                .HostInput("size")
                                .Attr("mark_missing: bool = true")
                                .Output("values: float", &SampleTensors::values)
                                .Register();

const bool kSplat = Op<SplatFunctor>("WarpOpsSplat", PlanSplat)
                        .Attr("T: {" WARP_FLOAT_TYPES "}")
                        .Attrs(kConventions)
                        .Input("values: T", &SplatTensors::values)
                        .Input("coords: C", &SplatTensors::coords)
                        .HostInput("size")
                        .Output("images: T", &SplatTensors::images)
                        .Register();

template <template <class> class Functor, class Tensors>
Op<Functor> GradientOp(const char* name, Planner* planner) {
  return Op<Functor>(name, planner)
      .Attr("T: {" WARP_FLOAT_TYPES "}")
      .Attrs(kConventions)
      .Input("images: T", &Tensors::images)
      .Input("coords: C", &Tensors::coords)
      .Input("fill_value: T", &Tensors::fill)
      .Input("values: T", &Tensors::values);
}

const bool kCoordGrad = GradientOp<CoordGradFunctor, CoordGradTensors>("WarpOpsCoordGrad", PlanCoordGrad)
                            .Output("gradient: C", &CoordGradTensors::to_coords)
                            .Register();

const bool kSampleGrad = GradientOp<SampleGradFunctor, SampleGradTensors>("WarpOpsSampleGrad", PlanSampleGrad)
                             .Output("to_images: T", &SampleGradTensors::to_images)
                             .Output("to_coords: C", &SampleGradTensors::to_coords)
                             .Register();

}  // namespace
}  // namespace warp_ops
