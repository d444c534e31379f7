// Means over a window, and the measures that compare two images window by window.
//
// Blur, SSIM and local NCC are one separable filter, which carries a different state from axis to axis:
//
//   states.h    what is carried, and how a few adjacent windows are summed
//   measures.h  the formulas, and the filters that make up each op
//   tiles       in cpu/ and cuda/: all axes at once, for a window that fits in fast memory
//   passes.h    one axis at a time, for a window of any width
//
// The census is not separable, and has kernels of its own. Every measure is symmetric in its two images, so
// one op gives the gradient in the second, and is called with the two exchanged for the first.
#ifndef CC_OPS_SIMILARITY_SIMILARITY_H_
#define CC_OPS_SIMILARITY_SIMILARITY_H_

#include "cc/common/boundary.h"
#include "cc/common/dtype.h"
#include "cc/common/functor.h"

namespace warp_ops {

inline constexpr int kMaxWindow = (1 << 24) - 1;
// The census compares each pair of pixels in a patch, so its time grows with the patch's area.
inline constexpr int kMaxCensusWindow = 127;

// Output o is a weighted sum of the `taps` positions from o - before on.
struct FilterAxis {
  int in = 1, out = 1, taps = 1, before = 0;
  int first_weight = 0;  // Where this axis starts in the tensor of weights.
  int crop = 0;          // The pixels at each end whose windows overhang, and so are not in a measure's map.
};

// The adjoint of a symmetric window is the same window, but for the two end pixels of each axis.
enum class Ends {
  kPlain,
  kMirrored,  // Of reflect, which shows them half as often. They count twice as inputs, and half as outputs.
  kHeld,      // Of edge. As outputs they also take the weights of all taps that fell beyond them.
};

// A separable filter over [items, axis 0, axis 1, axis 2, channels].
struct Filter {
  int64_t items, channels;
  FilterAxis axis[3];
  Boundary boundary;
  Ends ends;
  int box;       // Whether all taps weigh the same, so that there is no tensor of weights.
  int reversed;  // Whether the weights are read from last to first.

  int64_t inputs() const { return items * axis[0].in * axis[1].in * axis[2].in * channels; }
  int64_t outputs() const { return items * axis[0].out * axis[1].out * axis[2].out * channels; }

  Filter Adjoint() const {
    Filter adjoint = *this;
    for (FilterAxis& a : adjoint.axis)
      a = {a.out, a.in, a.taps, a.taps - 1 - a.before, a.first_weight, a.crop};
    adjoint.reversed = !reversed;
    if (boundary == Boundary::kReflect) adjoint.ends = Ends::kMirrored;
    if (boundary == Boundary::kEdge) adjoint.ends = Ends::kHeld, adjoint.boundary = Boundary::kConstant;
    return adjoint;
  }

  // The same filter with an output for every input. Those that it lacked are marked as cropped.
  Filter Uncropped() const {
    Filter whole = *this;
    for (FilterAxis& a : whole.axis) a = {a.in, a.in, a.taps, a.taps / 2, a.first_weight, (a.in - a.out) / 2};
    return whole;
  }
};

// These parameters have no padding, since GCC 12 does not clear all of it in a struct that holds an array of
// structs, and their bytes go into XLA's programs.
struct BlurParams {
  Filter filter;
  DType dtype;
  int spare = 0;
};

struct BlurTensors {
  Input images, weights;
  Output blurred;
};

enum class Measure { kSsim, kNcc };

struct MeasureParams {
  Filter filter;
  double constants[2];  // SSIM's c1 and c2, or the least variance of NCC.
  DType dtype;
  Measure measure;
  int64_t with_slopes;  // Whether the measure writes them, or its gradient is given them.
};

struct MeasureTensors {
  Input a, b, weights;
  Output map, at_pixel, in_a, in_b;  // The last three are the slopes; see measures.h.
};

struct MeasureGradTensors {
  Input a, b, weights, at_pixel, in_a, in_b, upstream;
  Output to_b;
};

struct CensusParams {
  int64_t batch;
  Strides strides;
  double to_grey[3];  // Each channel's share of a grey value from 0 to 255.
  FilterAxis y, x;
  int channels;
  Boundary boundary;
  DType dtype;
  int spare = 0;
};

struct CensusTensors {
  Input a, b;
  Output map;
};

struct CensusGradTensors {
  Input a, b, upstream;
  Output to_b;
};

// The filter or its adjoint, as the planner chose.
template <class Device>
struct BlurFunctor {
  Status operator()(const Device&, const BlurParams&, const BlurTensors&, Scratch&) const;
};

template <class Device>
struct MeasureFunctor {
  Status operator()(const Device&, const MeasureParams&, const MeasureTensors&, Scratch&) const;
};

template <class Device>
struct MeasureGradFunctor {
  Status operator()(const Device&, const MeasureParams&, const MeasureGradTensors&, Scratch&) const;
};

template <class Device>
struct CensusFunctor {
  Status operator()(const Device&, const CensusParams&, const CensusTensors&, Scratch&) const;
};

template <class Device>
struct CensusGradFunctor {
  Status operator()(const Device&, const CensusParams&, const CensusGradTensors&, Scratch&) const;
};

}  // namespace warp_ops

#endif  // CC_OPS_SIMILARITY_SIMILARITY_H_
