// The planners and definitions of the similarity ops.
//
// All take the window's `size` on each spatial axis, and a `boundary`, which may also be 'none'. `weights`
// holds the taps of each axis in turn, or nothing for a box. An axis's taps add up to 1. Unless the boundary
// is 'none', they are also symmetric.
#include <algorithm>

#include "cc/ops/similarity/similarity.h"
#include "cc/runtime/op_builder.h"

namespace warp_ops {
namespace {

// A call's images and window.
struct Window {
  bool channels_first, cropped;
  Boundary boundary;
  Image image;
  Shape size, result;  // The latter is spatial.

  // For the `adjoint`, `shape` is that of the result.
  Window(const Call& call, const Shape& shape, size_t least_axes, size_t most_axes, int widest,
         bool adjoint = false)
      : channels_first(call.attributes.ChannelsFirst()),
        image(Image::Of("images", shape, channels_first, least_axes, most_axes).Bounded("images")),
        size(call.attributes.List("size")),
        result(image.spatial) {
    const int mode =
        call.attributes.Choice("boundary", {"constant", "edge", "reflect", "symmetric", "wrap", "none"});
    cropped = mode == 5;
    boundary = cropped ? Boundary::kConstant : static_cast<Boundary>(mode);
    Require(size.size() == result.size(), "size must have an entry for each of the ", result.size(),
            " spatial axes, got ", size);
    for (size_t i = 0; i < size.size(); ++i) {
      Require(size[i] >= 1 && size[i] <= widest, "each entry of size must be in [1, ", widest, "], got ",
              size);
      if (!cropped || result[i] == kUnknown) continue;
      if (adjoint) image.spatial[i] += size[i] - 1;
      result[i] = image.spatial[i] - size[i] + 1;
      Require(result[i] > 0, "size ", size, " is larger than the images, ", image.spatial,
              ", so no window fits; choose a smaller size, or a boundary");
    }
    image.Bounded("images");
    if (!cropped) RequireOdd();
  }

  void RequireOdd() const {
    for (const int64_t each : size) Require(each % 2 == 1, "size must be odd, got ", size);
  }

  Shape Result(int64_t channels) const {
    return Image{image.batch, result, channels}.ToShape(channels_first);
  }

  FilterAxis Axis(size_t i, int first_weight = 0) const {
    const int taps = static_cast<int>(size[i]);
    return {static_cast<int>(image.spatial[i]), static_cast<int>(result[i]), taps, cropped ? 0 : taps / 2,
            first_weight};
  }

  // Whether the weights say that the window is a box.
  bool IsBox(const Operand& weights, DType images) const {
    int64_t taps = 0;
    for (const int64_t each : size) taps += each;
    const int64_t count = Merge("weights", weights.shape, {kUnknown})[0];
    Require(count == 0 || Agree(count, taps), "weights must be empty or hold ", taps, " numbers, got ",
            count);
    RequireCoordinateType("weights", weights, images);
    return count == 0;
  }

  // Unfiltered axes at the front join the items, and those at the back the channels.
  Filter ToFilter(bool box) const {
    Filter f{image.batch * (channels_first ? image.channels : 1), channels_first ? 1 : image.channels};
    f.boundary = boundary, f.box = box;
    std::vector<FilterAxis> axes;
    for (size_t i = 0, first_weight = 0; i < size.size(); first_weight += size[i++]) {
      // One pixel that is repeated is its own mean.
      const bool repeated = image.spatial[i] == 1 && boundary != Boundary::kConstant;
      axes.push_back(repeated ? FilterAxis{} : Axis(i, static_cast<int>(first_weight)));
    }
    for (; !axes.empty() && axes.back().taps == 1; axes.pop_back()) f.channels *= axes.back().in;
    for (; !axes.empty() && axes.front().taps == 1; axes.erase(axes.begin())) f.items *= axes.front().in;
    std::copy(axes.begin(), axes.end(), f.axis + 3 - axes.size());
    return f;
  }
};

// The `constants`, which are given as the bits of float64 numbers because a float attribute is only float32.
std::vector<double> Constants(const Call& call, size_t count) {
  std::vector<double> constants;
  for (const int64_t bits : call.attributes.List("constants")) constants.push_back(BitCast<double>(bits));
  const auto valid = [](double x) { return x >= 0 && IsFinite(x); };
  Require(constants.size() == count && std::all_of(constants.begin(), constants.end(), valid),
          "constants must be the bits of ", count, " finite float64 numbers, none negative");
  return constants;
}

// Whether there are parameters to work out.
bool Runs(const Call& call) { return Known(call) && Elements(call.inputs[0].shape) > 0; }

// An op on empty images has nothing to compute, and blank parameters.
template <class Params, class Make>
Plan WithParams(const Call& call, const Shape& result, const Make& make) {
  Plan plan{{result}, {}};
  Elements(result);
  if (Known(call)) plan.Set(Runs(call) ? make() : Params{});
  return plan;
}

// images, weights
Plan PlanBlur(const Call& call) {
  const Operand& images = call.inputs[0];
  const bool adjoint = call.attributes.Number("adjoint", 0, 1);
  const Window window(call, images.shape, 1, 3, kMaxWindow, adjoint);
  const bool box = window.IsBox(call.inputs[1], images.dtype);
  const Shape result =
      adjoint ? window.image.ToShape(window.channels_first) : window.Result(window.image.channels);
  return WithParams<BlurParams>(call, result, [&] {
    return BlurParams{adjoint ? window.ToFilter(box).Adjoint() : window.ToFilter(box), images.dtype};
  });
}

// a, b, weights, and for the gradient the slopes and that of the map. Slopes that are left out are [N, 0].
template <bool kGrad>
Plan PlanMeasure(const Call& call) {
  const Shape shape = Merge("b", call.inputs[1].shape, call.inputs[0].shape);
  const DType dtype = call.inputs[0].dtype;
  const Window window(call, shape, 1, 3, kMaxWindow);
  const auto measure = static_cast<Measure>(call.attributes.Choice("measure", {"ssim", "ncc"}));
  if (measure == Measure::kNcc) Merge("weights, since NCC takes a box,", call.inputs[2].shape, {0});
  const bool box = window.IsBox(call.inputs[2], dtype);
  window.RequireOdd();
  const std::vector<double> constants = Constants(call, measure == Measure::kSsim ? 2 : 1);
  const Shape map = window.Result(window.image.channels);
  const bool with_slopes =
      kGrad ? call.inputs[3].shape.size() != 2 : call.attributes.Number("with_slopes", 0, 1);
  for (int i = 3; kGrad && i < 6; ++i)
    Merge("the slopes", call.inputs[i].shape, with_slopes ? shape : Shape{kUnknown, 0});
  if (kGrad) Merge("the gradient", call.inputs[6].shape, map);
  Plan plan = WithParams<MeasureParams>(call, kGrad ? shape : map, [&] {
    return MeasureParams{window.ToFilter(box), {constants[0], constants.back()}, dtype, measure, with_slopes};
  });
  if (!kGrad) plan.outputs.resize(4, with_slopes ? shape : Shape{shape[0], 0});
  return plan;
}

// a, b, and for the gradient that of the map. The one constant takes the images to the range from 0 to 255.
template <bool kGrad>
Plan PlanCensus(const Call& call) {
  const Shape shape = Merge("b", call.inputs[1].shape, call.inputs[0].shape);
  const Window window(call, shape, 2, 2, kMaxCensusWindow);
  const int64_t channels = window.image.channels;
  Require(Agree(channels, 1) || channels == 3, "a and b must have 1 or 3 channels, got ", channels);
  window.RequireOdd();
  const double scale = Constants(call, 1)[0];
  if (kGrad) Merge("the gradient", call.inputs[2].shape, window.Result(1));
  return WithParams<CensusParams>(call, kGrad ? shape : window.Result(1), [&] {
    return CensusParams{window.image.batch,
                        Strides::Of(Elements(window.image.spatial), channels, window.channels_first),
                        {channels == 1 ? scale : 0.2989 * scale, 0.587 * scale, 0.114 * scale},
                        window.Axis(0),
                        window.Axis(1),
                        static_cast<int>(channels),
                        window.boundary,
                        call.inputs[0].dtype};
  });
}

const std::vector<const char*> kWindow = {"size: list(int)", "boundary: string", WARP_DATA_FORMAT};
const std::vector<const char*> kPair = {"T: {float, double}", "constants: list(int)"};

const bool kBlur = Op<BlurFunctor>("WarpOpsBlur", PlanBlur)
                       .Attrs({"T: {" WARP_FLOAT_TYPES "}", "W: {float, double}", "adjoint: bool = false"})
                       .Attrs(kWindow)
                       .Input("images: T", &BlurTensors::images)
                       .Input("weights: W", &BlurTensors::weights)
                       .Output("blurred: T", &BlurTensors::blurred)
                       .Register();

const bool kMeasure = Op<MeasureFunctor>("WarpOpsMeasure", PlanMeasure<false>)
                          .Attrs(kPair)
                          .Attrs(kWindow)
                          .Attrs({"measure: string", "with_slopes: bool = false"})
                          .Input("a: T", &MeasureTensors::a)
                          .Input("b: T", &MeasureTensors::b)
                          .Input("weights: T", &MeasureTensors::weights)
                          .Output("map: T", &MeasureTensors::map)
                          .Output("at_pixel: T", &MeasureTensors::at_pixel)
                          .Output("in_a: T", &MeasureTensors::in_a)
                          .Output("in_b: T", &MeasureTensors::in_b)
                          .Register();

const bool kMeasureGrad = Op<MeasureGradFunctor>("WarpOpsMeasureGrad", PlanMeasure<true>)
                              .Attrs(kPair)
                              .Attrs(kWindow)
                              .Attr("measure: string")
                              .Input("a: T", &MeasureGradTensors::a)
                              .Input("b: T", &MeasureGradTensors::b)
                              .Input("weights: T", &MeasureGradTensors::weights)
                              .Input("at_pixel: T", &MeasureGradTensors::at_pixel)
                              .Input("in_a: T", &MeasureGradTensors::in_a)
                              .Input("in_b: T", &MeasureGradTensors::in_b)
                              .Input("upstream: T", &MeasureGradTensors::upstream)
                              .Output("to_b: T", &MeasureGradTensors::to_b)
                              .Register();

const bool kCensus = Op<CensusFunctor>("WarpOpsCensus", PlanCensus<false>)
                         .Attrs(kPair)
                         .Attrs(kWindow)
                         .Input("a: T", &CensusTensors::a)
                         .Input("b: T", &CensusTensors::b)
                         .Output("map: T", &CensusTensors::map)
                         .Register();

const bool kCensusGrad = Op<CensusGradFunctor>("WarpOpsCensusGrad", PlanCensus<true>)
                             .Attrs(kPair)
                             .Attrs(kWindow)
                             .Input("a: T", &CensusGradTensors::a)
                             .Input("b: T", &CensusGradTensors::b)
                             .Input("upstream: T", &CensusGradTensors::upstream)
                             .Output("to_b: T", &CensusGradTensors::to_b)
                             .Register();

}  // namespace
}  // namespace warp_ops
