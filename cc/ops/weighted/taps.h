// Where a weighted sample falls, and the arithmetic on its four taps that both devices share.
#ifndef CC_OPS_WEIGHTED_TAPS_H_
#define CC_OPS_WEIGHTED_TAPS_H_

#include "cc/common/interpolation.h"
#include "cc/ops/weighted/weighted.h"

namespace warp_ops {

// The four rows of the images that a sample reads, with x varying fastest. One beyond a constant boundary is
// kNoRow, and so are all four if the sample names no pixel.
struct alignas(16) TapRows {
  uint32_t at[4];

  WARP_INLINE bool found() const { return (at[0] & at[1] & at[2] & at[3]) != kNoRow; }
};

// A sample's place within its cell of four pixels.
template <class A>
struct Fractions {
  A t[2], pixels_per_unit[2];

  // Each tap's weight, times `scale`.
  WARP_INLINE void Weigh(const int (&order)[2], A scale, A (&weights)[4]) const {
    A y[2], x[2];
    LinearWeights(t[0], order[0], pixels_per_unit[0], y);
    LinearWeights(t[1], order[1], pixels_per_unit[1], x);
    WARP_UNROLL
    for (int tap = 0; tap < 4; ++tap) weights[tap] = scale * y[tap / 2] * x[tap % 2];
  }

  // The interpolant through a number at each tap, or its derivative.
  WARP_INLINE A Mix(int order_y, int order_x, const A (&taps)[4]) const {
    A y[2], x[2];
    LinearWeights(t[0], order_y, pixels_per_unit[0], y);
    LinearWeights(t[1], order_x, pixels_per_unit[1], x);
    return y[0] * (x[0] * taps[0] + x[1] * taps[1]) + y[1] * (x[0] * taps[2] + x[1] * taps[3]);
  }
};

template <class A>
struct Located {
  TapRows rows;
  Fractions<A> fractions;
};

// The level that sample k reads. The loop is the same for every k, so a GPU's lanes read each level together.
WARP_INLINE Level LevelOf(const WeightedParams& p, int k) {
  Level level = p.levels[0];
  for (int i = 0; p.levels[i].end < p.samples; ++i) {
    if (k >= p.levels[i].end) level = p.levels[i + 1];
  }
  return level;
}

// LocateAxis under a constant boundary, without its branches, which many samples of a small level would take.
template <class A>
WARP_INLINE bool LocateInZeros(A x, int size, int (&taps)[2], A& t) {
  const bool near = x > -1 && x <= kNear;
  const A whole = near ? std::floor(x) : 0;
  t = x - whole;
  taps[0] = static_cast<int>(whole);
  taps[1] = taps[0] + 1 < size ? taps[0] + 1 : -1;
  return near && taps[0] < size;
}

// Finds the two taps along (y, x) of a sample's two coordinates, or returns false if they name no pixel.
template <class A>
WARP_INLINE bool LocateTaps(const WeightedParams& p, const Level& level, A first, A second, int (&taps)[2][2],
                            Fractions<A>& fractions) {
  bool found = level.size[0] > 0 && level.size[1] > 0;
  WARP_UNROLL
  for (int axis = 0; axis < 2; ++axis) {
    const A units = fractions.pixels_per_unit[axis] = p.normalized ? level.size[axis] : 1;
    const A x = (p.reversed == (axis == 1) ? first : second) * units - (p.normalized ? A(0.5) : 0);
    if (p.boundary == Boundary::kConstant) {
      found &= LocateInZeros(x, level.size[axis], taps[axis], fractions.t[axis]);
    } else {
      found = found && LocateAxis(x, 0, level.size[axis], p.boundary, false, taps[axis], fractions.t[axis]);
    }
  }
  return found;
}

// Locates sample k of a row. `first_row` is that of its slice in its batch element's first pixel.
template <class A>
WARP_INLINE Located<A> LocateSample(const WeightedParams& p, A first, A second, int k, uint32_t first_row) {
  const Level level = LevelOf(p, k);
  Located<A> sample;
  int taps[2][2];
  const bool found = LocateTaps(p, level, first, second, taps, sample.fractions);
  if (!found) return {{{kNoRow, kNoRow, kNoRow, kNoRow}}, {}};
  WARP_UNROLL
  for (int tap = 0; tap < 4; ++tap) {
    const int y = taps[0][tap / 2], x = taps[1][tap % 2];
    const uint32_t pixel = level.first_pixel + static_cast<uint32_t>(y) * level.size[1] + x;
    sample.rows.at[tap] = (y | x) < 0 ? kNoRow : first_row + pixel * p.slices;
  }
  return sample;
}

// The value of a sample that names no pixel.
template <class A>
WARP_INLINE A MissingSample(const WeightedParams& p) {
  return p.mark_missing && p.boundary != Boundary::kConstant ? static_cast<A>(NAN) : 0;
}

template <class T>
WARP_INLINE Acc<T> ReadWeight(const WeightedParams& p, Input weights, int64_t i) {
  if (sizeof(T) == 2 && p.wide_weights) return static_cast<const float*>(weights)[i];
  return Widen(static_cast<const T*>(weights)[i]);
}

template <class T>
WARP_INLINE void WriteWeight(const WeightedParams& p, Output weights, int64_t i, Acc<T> weight) {
  if (sizeof(T) == 2 && p.wide_weights) {
    static_cast<float*>(weights)[i] = weight;
  } else {
    static_cast<T*>(weights)[i] = Narrow<T>(weight);
  }
}

// The coordinate gradient of a sample, given the product of its values with each tap, and their factor.
template <class A>
WARP_INLINE void CoordGradOf(const WeightedParams& p, const Located<A>& sample, const A (&dots)[4], A factor,
                             A* gradient) {
  const bool found = sample.rows.found();
  const A y = found ? factor * sample.fractions.Mix(p.order[0] + 1, p.order[1], dots) : 0,
          x = found ? factor * sample.fractions.Mix(p.order[0], p.order[1] + 1, dots) : 0;
  gradient[0] = p.reversed ? x : y;
  gradient[1] = p.reversed ? y : x;
}

// Those results of a WeightedGrad that are asked for, read by the graph and not empty.
struct WantedGradients {
  bool images, coords, weights;

  WantedGradients(const WeightedParams& p, const WeightedGradTensors& t)
      : images(p.to_images && t.to_images.needed && p.image_elements() > 0),
        coords(p.to_coords && t.to_coords.needed && p.all_samples() > 0),
        weights(p.to_weights && t.to_weights.needed && p.all_samples() > 0) {}
};

// WeightedGrad, given the device's fused(device, params, tensors, wanted, scratch). That sums each tap's
// product over a whole slice, so it finds the weights' gradient only if a slice is one group.
template <class Device, class Fused>
Status WeightedGradients(const Device& device, const WeightedParams& p, const WeightedGradTensors& t,
                         Scratch& scratch, Fused fused) {
  WantedGradients wanted(p, t);
  if (wanted.weights && p.groups > 1) {
    WARP_RETURN_IF_ERROR(
        WeightedDotFunctor<Device>()(device, p, {t.images, t.coords, t.values, t.to_weights.data}, scratch));
    wanted.weights = false;
  }
  return wanted.images || wanted.coords || wanted.weights ? fused(device, p, t, wanted, scratch) : Status{};
}

}  // namespace warp_ops

#endif  // CC_OPS_WEIGHTED_TAPS_H_
