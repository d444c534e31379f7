// The weighted sampling family. Its kernels are the partial derivatives of one form, the sum over points p,
// groups g, samples k and the group's channels c of
//
//   weights[p, g, k] * values[p, g, c] * S(images, coords[p, g, k])[g, c]
//
// where S is linear sampling in 2-D. None of them stores the samples. WeightedParams::order differentiates S
// in its coordinates, so the three ops close under differentiation.
//
// A "slice" is the channels that share their coordinates: one group, or in correlation_at all of them. The
// images and the values are lists of "rows", each one slice of one pixel or point, and coordinates are
// [row][k]. Weights are [row][k][group of the slice].
#ifndef CC_OPS_WEIGHTED_WEIGHTED_H_
#define CC_OPS_WEIGHTED_WEIGHTED_H_

#include "cc/common/boundary.h"
#include "cc/common/dtype.h"
#include "cc/common/functor.h"

namespace warp_ops {

inline constexpr int kMaxLevels = 32;

// Rows are numbered in 32 bits across the batch, and this number is none of them.
inline constexpr uint32_t kNoRow = UINT32_MAX;

// One of the images that a batch element holds, one after another. Attention has several.
struct Level {
  int size[2];  // (height, width)
  uint32_t first_pixel;
  int end;  // The samples k below this, and not of an earlier level, read this one.
};

struct WeightedParams {
  DType dtype;
  Boundary boundary;
  bool wide_weights;  // The weights are float32 although the images are of a half type.
  bool reversed;      // Components are (x, y) rather than in array order.
  bool normalized;    // A level spans [0, 1], edge to edge. Otherwise coordinates are pixels.
  bool mark_missing;  // A sample that names no pixel is NaN rather than 0.
  bool to_images, to_coords, to_weights;  // The results that WeightedGrad is asked for.
  int64_t batch, pixels, points;
  int slices, groups, group_channels;  // `groups` is the number in one slice.
  int samples;
  int order[2];  // Of the derivative along (y, x).
  double scale;
  Level levels[kMaxLevels];

  WARP_INLINE int row_size() const { return groups * group_channels; }
  WARP_INLINE int64_t point_rows() const { return points * slices; }
  WARP_INLINE int64_t image_rows() const { return pixels * slices; }
  int64_t all_samples() const { return batch * point_rows() * samples; }
  int64_t image_elements() const { return batch * image_rows() * row_size(); }
};

struct WeightedSampleTensors {
  Input images, coords, weights;
  Output values;
};

struct WeightedDotTensors {
  Input images, coords, values;
  Output weights;
};

struct WeightedGradTensors {
  Input images, coords, weights, values;
  OptionalOutput to_images, to_coords, to_weights;
};

// The derivative in `values`: each point's weighted sum of its samples.
template <class Device>
struct WeightedSampleFunctor {
  Status operator()(const Device&, const WeightedParams&, const WeightedSampleTensors&, Scratch&) const;
};

// The derivative in `weights`: each sample's product with its point's values.
template <class Device>
struct WeightedDotFunctor {
  Status operator()(const Device&, const WeightedParams&, const WeightedDotTensors&, Scratch&) const;
};

// Any of the derivatives in `images`, which is a weighted splat, in `coords` and in `weights`, in one pass.
template <class Device>
struct WeightedGradFunctor {
  Status operator()(const Device&, const WeightedParams&, const WeightedGradTensors&, Scratch&) const;
};

}  // namespace warp_ops

#endif  // CC_OPS_WEIGHTED_WEIGHTED_H_
