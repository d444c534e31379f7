// Resizing and its adjoint. Both are separable: along each axis an output is a
// weighted sum of a run of inputs. The runs are tabulated once per call, and
// the devices apply a table without knowing which direction it came from.
#ifndef CC_OPS_RESIZE_RESIZE_H_
#define CC_OPS_RESIZE_RESIZE_H_

#include "cc/common/elements.h"
#include "cc/common/functor.h"

namespace warp_ops {

// The last has the step of kCorners and the centres of kHalfPixel. Only ResizeNearestNeighborGrad asks for
// it.
enum class Align { kHalfPixel, kCorners, kAsymmetric, kBoth };

// Whose results a resize gives. TensorFlow's ops work out positions in float32 on an axis of any length, and
// read some pixels with a weight of zero, through which a NaN spreads.
enum class Habits {
  kNone,
  kResize,            // ResizeBilinear, ResizeBicubic, ResizeNearestNeighbor and ResizeArea.
  kScaleAndTranslate  // It places pixels by `scale` and `translation`, and gives zeros beyond the image.
};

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
  kBSpline,
  kLanczos1,  // This and the next are ScaleAndTranslate's alone.
  kBox
};

// Axes are (depth, height, width), with size 1 for those that an image lacks.
// A channels-first image is `batch * channels` images of one channel.
struct ResizeParams {
  DType in_type, out_type;
  bool is_signed;  // Whether integers are.
  bool antialias, adjoint;
  ResizeInterpolation interpolation;
  Align align;
  Habits habits;
  int64_t batch, channels;
  int from[3], to[3];  // The sizes of the tensor read and of the one written.
  float scale[3], translation[3];

  Element In() const { return {in_type, is_signed}; }
  Element Out() const { return {out_type, is_signed}; }

  // TensorFlow's gradient ops take a tensor with no pixels, whose adjoint is zero.
  bool ReadsNothing() const { return from[1] == 0 || from[2] == 0; }
  int64_t OutputBytes() const { return batch * to[0] * to[1] * to[2] * channels * SizeOf(out_type); }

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
