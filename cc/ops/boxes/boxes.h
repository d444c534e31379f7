// RoIAlign, and its adjoint in the images. RoiParams::order differentiates either in the boxes.
#ifndef CC_OPS_BOXES_BOXES_H_
#define CC_OPS_BOXES_BOXES_H_

#include "cc/common/dtype.h"
#include "cc/common/functor.h"

namespace warp_ops {

// Arrays of two are indexed by axis, in the order of a box's components.
inline constexpr int kX = 0, kY = 1;

struct RoiParams {
  DType dtype;
  int64_t batch, channels;
  int64_t lists, boxes;  // There is a list of boxes for each batch element, or one for all.
  int extent[2];         // The pixels of an image.
  int bins[2];
  int ratio;     // The samples along each side of a bin, or 0 for as many as it has pixels.
  double scale;  // From the boxes' units to pixels.
  bool aligned;
  int order[4];  // Of the derivative in x1, y1, x2 and y2.
};

struct RoiTensors {
  Input from, boxes;
  Output to;
};

// From images to the mean of each bin.
template <class Device>
struct RoiAlignFunctor {
  Status operator()(const Device&, const RoiParams&, const RoiTensors&, Scratch&) const;
};

// From a value for each bin to images.
template <class Device>
struct RoiAlignAdjointFunctor {
  Status operator()(const Device&, const RoiParams&, const RoiTensors&, Scratch&) const;
};

}  // namespace warp_ops

#endif  // CC_OPS_BOXES_BOXES_H_
