// CropAndResize and its two gradients. The sampling family cannot serve them: a box names its own image,
// where there a batch element reads only the image of the same number.
//
// A box that is not finite or names no image reads and writes nothing. Its crop and its gradient are NaN,
// which only shows under XLA: elsewhere the call is refused.
#ifndef CC_STOCK_CROP_H_
#define CC_STOCK_CROP_H_

#include "cc/common/elements.h"
#include "cc/common/functor.h"
#include "cc/common/rounding/product.h"

namespace warp_ops {

// Axes are (y, x). Boxes are float32 (y1, x1, y2, x2), with 0 and 1 at the centres of the outermost pixels.
struct CropParams {
  Element type;  // Of the images. Crops are float32.
  bool nearest;
  float beyond;  // The value of a point outside its image.
  int64_t batch, boxes, channels;
  int size[2], crop[2];

  WARP_INLINE int64_t row_size() const { return size[1] * channels; }
  WARP_INLINE int64_t image_size() const { return size[0] * row_size(); }
};

struct CropTensors {
  Input images, boxes, indices;
  Output crops;
};

struct CropImageGradTensors {
  Input crops, boxes, indices;
  Output images;
};

struct CropBoxGradTensors {
  Input crops, images, boxes, indices;
  Output to_boxes;
};

template <class Device>
struct CropFunctor {
  Status operator()(const Device&, const CropParams&, const CropTensors&, Scratch&) const;
};

template <class Device>
struct CropImageGradFunctor {
  Status operator()(const Device&, const CropParams&, const CropImageGradTensors&, Scratch&) const;
};

template <class Device>
struct CropBoxGradFunctor {
  Status operator()(const Device&, const CropParams&, const CropBoxGradTensors&, Scratch&) const;
};

// The pixels on either side of a point along one axis, which are the same if it lies on one.
struct CropTaps {
  int low, high;  // Negative for a point outside the image.
  float fraction;

  WARP_INLINE bool inside() const { return low >= 0; }
};

// One box, with its points placed in float32 by TensorFlow's own steps. Whether a box that ends on the edge
// of its image reads the last pixel hangs on their rounding.
class CropBox {
 public:
  // The gradient in the boxes divides before it multiplies.
  WARP_INLINE CropBox(const CropParams& p, Input boxes, Input indices, int64_t box,
                      bool divides_first = false)
      : item(static_cast<const int32_t*>(indices)[box]),
        valid(item >= 0 && item < p.batch),
        nearest_(p.nearest) {
    WARP_UNROLL
    for (int axis = 0; axis < 2; ++axis) {
      const float* const ends = static_cast<const float*>(boxes) + 4 * box + axis;
      const float last = static_cast<float>(p.size[axis] - 1), steps = static_cast<float>(p.crop[axis] - 1);
      valid &= IsFinite(ends[0]) && IsFinite(ends[2]);
      last_[axis] = p.size[axis] - 1;
      start_[axis] = RoundedProduct(steps > 0 ? ends[0] : 0.5f * (ends[0] + ends[2]), last);
      step_[axis] = steps == 0      ? 0
                    : divides_first ? (ends[2] - ends[0]) * (last / steps)
                                    : (ends[2] - ends[0]) * last / steps;
    }
  }

  WARP_INLINE CropTaps Taps(int axis, int point) const {
    const float at = start_[axis] + RoundedProduct(static_cast<float>(point), step_[axis]);
    if (!(valid && at >= 0 && at <= static_cast<float>(last_[axis]))) return {-1, -1, 0};
    const int low = Min(static_cast<int>(at), last_[axis]);
    const float fraction = at - static_cast<float>(low);
    const int high = Min(low + (nearest_ ? fraction >= 0.5f : fraction > 0), last_[axis]);
    return nearest_ ? CropTaps{high, high, 0} : CropTaps{low, high, fraction};
  }

  int64_t item;
  bool valid;

 private:
  bool nearest_;
  int last_[2];
  float start_[2], step_[2];
};

// The four pixels around a point, by row and column.
struct CropCorners {
  float at[2][2];

  WARP_INLINE float Mix(float y, float x) const {
    const float top = at[0][0] + (at[0][1] - at[0][0]) * x, bottom = at[1][0] + (at[1][1] - at[1][0]) * x;
    return top + (bottom - top) * y;
  }

  WARP_INLINE float SlopeDown(float x) const {
    return (1 - x) * (at[1][0] - at[0][0]) + x * (at[1][1] - at[0][1]);
  }
  WARP_INLINE float SlopeAcross(float y) const {
    return (1 - y) * (at[0][1] - at[0][0]) + y * (at[1][1] - at[1][0]);
  }
};

// Adds the slope at one of a box's points along an axis to the gradients of the box's two ends there.
WARP_INLINE void AddToEnds(const CropParams& p, int axis, int point, double slope, double (&ends)[4]) {
  const double share = p.crop[axis] > 1 ? point / (p.crop[axis] - 1.0) : 0.5, pixels = p.size[axis] - 1;
  ends[axis] += slope * (1 - share) * pixels;
  ends[axis + 2] += slope * share * pixels;
}

}  // namespace warp_ops

#endif  // CC_STOCK_CROP_H_
