// Resizing and its adjoint. Both are separable: along each axis an output is a
// weighted sum of a run of inputs. The runs are tabulated once per call, and
// the devices apply a table without knowing which direction it came from.
#ifndef CC_OPS_RESIZE_RESIZE_H_
#define CC_OPS_RESIZE_RESIZE_H_

#include "cc/common/elements.h"
#include "cc/common/functor.h"

namespace warp_ops {

enum class Align { kHalfPixel, kCorners, kAsymmetric };

enum class ResizeInterpolation {
  kLinear,
  kNearest,
  kCubic,
  kCatmullRom,
  kLanczos3,
  kLanczos5,
  kGaussian,
  kMitchell,
  kArea,
  kBSpline
};

// Axes are (depth, height, width), with size 1 for those that an image lacks.
// A channels-first image is `batch * channels` images of one channel.
struct ResizeParams {
  DType in_type, out_type;
  bool is_signed;  // Whether integers are.
  bool antialias, adjoint;
  ResizeInterpolation interpolation;
  Align align;
  int64_t batch, channels;
  int from[3], to[3];  // The sizes of the tensor read and of the one written.

  Element In() const { return {in_type, is_signed}; }
  Element Out() const { return {out_type, is_signed}; }

  // Whether each output is a copy of one input, and so exact for every type.
  bool Copies() const { return interpolation == ResizeInterpolation::kNearest && !adjoint; }
};

struct ResizeTensors {
  Input images;
  Output resized;
};

// Resizing, or its adjoint if the parameters say so.
template <class Device>
struct ResizeFunctor {
  Status operator()(const Device&, const ResizeParams&, const ResizeTensors&, Scratch&) const;
};

}  // namespace warp_ops

#endif  // CC_OPS_RESIZE_RESIZE_H_
